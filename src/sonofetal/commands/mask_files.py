"""The files that `placenta` and `fuse` write for each scan."""

from pathlib import Path

from scipy import ndimage

from sonofetal.geometry import Volume
from sonofetal.geometry.resample import coarsen
from sonofetal.io.atomic import write_files
from sonofetal.io.loadsave import save
from sonofetal.io.segmentation import save_segmentation
from sonofetal.report.planes import SCAN_PLANES, draw_planes
from sonofetal.study.result import MASK


def write_mask_files(folder: Path, scan: Volume, labels: Volume, probability: Volume, name: str) -> None:
    """`labels` is not empty. `name` is that of its segment in Slicer."""
    save(labels, folder / MASK)
    save(probability, folder / "probability.nii.gz")
    save_segmentation(labels, folder / "mask.seg.nrrd", name)
    tight = labels.cropped(labels.occupied_box(1))
    inside = Volume(tight.array != 0, tight.grid)
    coarse = coarsen(inside, tight.grid.extent_mm.max() / 32)
    centre = coarse.grid.to_world(ndimage.center_of_mass(coarse.array))
    write_files(folder, draw_planes(scan, inside, SCAN_PLANES, centre, 1.8 * tight.grid.extent_mm.max()))
