"""A standard plane as a file of its own, for a figure or another program."""

from math import ceil
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from sonofetal import anatomy
from sonofetal.brain.measure import PLANE_FIELD, PLANE_PIXELS, cut_plane, plane_named
from sonofetal.brain.result import BrainAlignment
from sonofetal.errors import UsageError
from sonofetal.geometry import Volume
from sonofetal.io.atomic import replacing
from sonofetal.io.loadsave import WRITERS, FilePath, save
from sonofetal.keywords import checks_keywords
from sonofetal.report.drawing import toned
from sonofetal.study.planes import stored_planes
from sonofetal.study.result import Result
from sonofetal.study.sources import Sources

_ENDINGS = (".png", *WRITERS)
_MOST_PIXELS = 4096
_MM_PER_INCH = 25.4


@checks_keywords
def save_plane(brain: BrainAlignment | Result, name: str, path: FilePath) -> float:
    """Save a standard plane with nothing drawn on it, in pixels no larger than the scan's finest voxel side.

    Parameters
    ----------
    brain : BrainAlignment or Result
        A result's plane is as you corrected it. Its scan must still be there.
    name : str
        As in `standard_plane`.
    path : path
        A `.png` is upright and states its pixel size. A `.nii`, `.nii.gz`, `.nrrd` or `.mha` has the scan's
        grey values, and lies where the plane does in the scan.

    Returns
    -------
    float
        The pixel size in millimetres.

    Examples
    --------
    >>> save_plane(open_study("out")[0], "transthalamic", "plane.png")  # doctest: +SKIP
    """
    key = plane_named(name)
    if not str(path).lower().endswith(_ENDINGS):
        raise UsageError(f"{path}: cannot tell the format. End the name with {', '.join(_ENDINGS)}.")
    if isinstance(brain, BrainAlignment):
        scan = brain.scan
        plane_to_scan = brain.planes[key]
        size_mm = brain.size_mm
    else:
        scan = _scan_of(brain, Path(path))
        plane_to_scan = stored_planes(brain)[key]
        size_mm = anatomy.size_mm(brain.value("icv_ml"))
    pixels = max(ceil(PLANE_FIELD * size_mm / scan.grid.spacing_mm.min()), PLANE_PIXELS)
    plane = cut_plane(scan, plane_to_scan, size_mm, min(pixels, _MOST_PIXELS))
    if Path(path).suffix.lower() == ".png":
        _save_png(plane, Path(path), is_8_bit=scan.array.dtype == np.uint8)
    else:
        save(plane.moved(plane_to_scan), path)
    return float(plane.grid.spacing_mm[0])


def _scan_of(result: Result, output: Path) -> Volume:
    if not isinstance(result, Result) or result.folder is None or result.value("scan_to_brain") is None:
        raise UsageError(f"{result!r}: has no standard planes. Give an aligned brain, or the result of one.")
    scan = Sources(result.folder.parent).scan_of(result)
    if scan is None:
        raise UsageError(f"{result.case}: its scan is missing or changed. Put it back at {result.source}.")
    if output.resolve() == scan.path.resolve():
        raise UsageError(f"{output}: is the scan itself. Choose another name.")
    return scan.load()


def _save_png(plane: Volume, path: Path, *, is_8_bit: bool) -> None:
    upright = plane.array[:, ::-1, 0].T
    grey = upright.round().astype(np.uint8) if is_8_bit else toned(upright)
    pixel_mm = plane.grid.spacing_mm[0]
    about = PngImagePlugin.PngInfo()
    about.add_text("pixel_mm", f"{pixel_mm:.6g}")
    with replacing(path) as partial:
        Image.fromarray(grey).save(partial, "PNG", dpi=(_MM_PER_INCH / pixel_mm,) * 2, pnginfo=about)
