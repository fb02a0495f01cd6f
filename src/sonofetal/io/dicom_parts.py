"""Pieces of a DICOM dataset that several readers need: private elements and grey pixels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import pixels, uid
from pydicom.dataset import Dataset

from sonofetal.errors import ScanError
from sonofetal.io.itk_paths import path_for_itk
from sonofetal.io.reading import check_size, truncated

_ITK_SYNTAXES = (uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEGLSNearLossless)
"""pydicom has no decoder of its own for these, and ITK has."""


def open_dicom(path: Path) -> Dataset:
    """Large values stay on disk until they are used.

    Reading goes on past the pixels, where GE's volume is.
    """
    dataset = pydicom.dcmread(path, defer_size=4096, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        )
    return dataset


def has_creator(dataset: Dataset, group: int, creator: str) -> bool:
    return creator in dataset.private_creators(group)


def private(dataset: Dataset, group: int, creator: str, element: int) -> Any:
    """A private element's value, wherever its creator's block lies; None if there is none."""
    if not has_creator(dataset, group, creator):
        return None
    block = dataset.private_block(group, creator)
    return block[element].value if element in block else None


def frame_count(dataset: Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def grey_frames(
    dataset: Dataset, indices: Sequence[int] | None = None, *, colour: bool = False
) -> np.ndarray:
    """Decoded frames `[frame, row, column]`, bright where echoes are strong. `colour` admits screenshots."""
    shape = (frame_count(dataset), int(dataset.Rows), int(dataset.Columns))
    check_size(shape[::-1])
    syntax = dataset.file_meta.TransferSyntaxUID
    if not syntax.is_compressed and len(dataset.PixelData) < pixels.utils.get_expected_length(dataset):
        raise truncated()
    try:
        if syntax in _ITK_SYNTAXES:
            import SimpleITK as sitk

            # ITK applies the palette, inversion and rescaling itself.
            with path_for_itk(Path(str(dataset.filename))) as path:
                decoded = sitk.GetArrayFromImage(sitk.ReadImage(path, imageIO="GDCMImageIO"))
            return _grey(decoded.reshape(*shape, -1), indices, colour)
        array = pixels.pixel_array(dataset, allow_excess_frames=False)
    except (RuntimeError, NotImplementedError):
        raise ScanError(
            "its compressed pixels are damaged or of an unknown kind. Export it uncompressed."
        ) from None
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        array = pixels.apply_color_lut(array, dataset)
    array = _grey(array.reshape(*shape, -1), indices, colour)
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        array = ~array if dataset.PixelRepresentation else (2**dataset.BitsStored - 1) - array
    slope, intercept = float(dataset.get("RescaleSlope") or 1), float(dataset.get("RescaleIntercept") or 0)
    return array if (slope, intercept) == (1, 0) else array * np.float32(slope) + np.float32(intercept)


def _grey(frames: np.ndarray, indices: Sequence[int] | None, colour: bool) -> np.ndarray:
    """The chosen frames of `[frame, row, column, channel]`."""
    chosen = frames if indices is None else frames[list(indices)]
    if colour:
        return chosen.mean(axis=3, dtype=np.float32)
    if chosen.shape[3] > 1 and np.ptp(chosen, axis=3).max() > 0.02 * chosen.max():
        raise ScanError("it is in colour, as screenshots are. Export the grey 3D volume.", "DICOM screenshot")
    return chosen[..., 0]
