"""MetaImage (.mha, and .mhd with its data file)."""

import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from sonofetal.geometry import Volume, transforms
from sonofetal.io.reading import Reading, ReadOptions, check_3d, check_size, in_colour, truncated


def recognise(start: bytes) -> bool:
    return all(re.search(rb"(?m)^\s*%s\s*=" % key, start) for key in (b"NDims", b"DimSize"))


def read(path: Path, start: bytes, options: ReadOptions) -> Reading:
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    sizes = reader.GetSize()
    check_size(sizes)
    check_3d(sizes)
    if reader.GetNumberOfComponents() > 1:
        raise in_colour()
    frames = int(np.prod(sizes[3:]))
    index = options.frame_of(frames)
    try:
        array = sitk.GetArrayFromImage(reader.Execute())
    except RuntimeError:
        raise truncated() from None
    directions = np.reshape(reader.GetDirection(), (len(sizes), -1))[:3, :3]
    to_lps = transforms.affine(directions * reader.GetSpacing()[:3], reader.GetOrigin()[:3])
    # ITK reports 1 mm for a header that says nothing, so look for the statement itself.
    stated = re.search(rb"(?m)^\s*Element(Spacing|Size)\s*=", start.partition(b"ElementDataFile")[0])
    source = "MetaImage spacing" if stated else None
    return Reading(
        "MetaImage", array.reshape(-1, *sizes[2::-1])[index].T, transforms.RAS_TO_LPS @ to_lps, source, frames
    )


def write(volume: Volume, path: Path) -> None:
    to_lps = transforms.RAS_TO_LPS @ volume.grid.affine
    image = sitk.GetImageFromArray(volume.array.T)
    image.SetSpacing(volume.grid.spacing_mm.tolist())
    image.SetDirection((to_lps[:3, :3] / volume.grid.spacing_mm).ravel().tolist())
    image.SetOrigin(to_lps[:3, 3].tolist())
    sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
