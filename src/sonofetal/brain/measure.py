"""The standard planes of an aligned scan, and the head's biometry on the trans-thalamic one."""

from dataclasses import replace

import numpy as np

from sonofetal import growth
from sonofetal.anatomy import PLANES, plane_key
from sonofetal.brain.result import BrainAlignment
from sonofetal.errors import ScanError, UsageError
from sonofetal.flags import Flag, without
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.resample import resample
from sonofetal.head.checks import UNSUPPORTED_HC
from sonofetal.head.measure import HeadMeasurement, measure_calipers
from sonofetal.head.predict import predict_plane
from sonofetal.io.loadsave import FilePath
from sonofetal.keywords import checks_keywords
from sonofetal.models.runtime import Model

PLANE_PIXELS, PLANE_FIELD = 288, 2.3
"""A plane's side, in pixels and in brain sizes."""
MIN_VOXELS_AROUND = 75
"""In the HC. With fewer, a voxel is well over the thickness of the skull."""
WALL_RANGE = (0.03, 0.14)
"""How far the skull's ellipse may lie outside the mask, as a share of its radius."""


def cut_plane(
    volume: Volume, plane_to_scan: np.ndarray, size_mm: float, pixels: int = PLANE_PIXELS
) -> Volume:
    """A flat image in the plane's own frame, by one trilinear resampling of the original voxels."""
    flat = Grid.centred((pixels, pixels, 1), PLANE_FIELD * size_mm / pixels)
    return Volume(resample(volume, flat.moved(plane_to_scan), fill=float(volume.array.min())).array, flat)


def standard_plane(brain: BrainAlignment, name: str) -> Volume:
    """Cut one of the standard planes, as a flat image.

    Parameters
    ----------
    brain : BrainAlignment
    name : str
        A key of `brain.planes`. Letter case, hyphens and spaces do not matter.

    Examples
    --------
    >>> plane = standard_plane(brain, "transthalamic")  # doctest: +SKIP
    """
    return cut_plane(brain.scan, brain.planes[plane_named(name)], brain.size_mm)


def plane_named(name: str) -> str:
    key = plane_key(name)
    if key not in PLANES:
        raise UsageError(f"there is no plane '{name}'. Choose from {', '.join(PLANES)}.")
    return key


def plane_and_skull(brain: BrainAlignment, name: str) -> tuple[Volume, Ellipse, Ellipse]:
    """An axial plane, the ellipse of the mask in it, and where the outside of the skull should then be."""
    section = cut_plane(brain.mask, brain.planes[name], brain.size_mm)
    if not section.array.any():
        raise ScanError(f"the {name} plane misses the brain. Check the alignment.")
    inner = Ellipse.of_region(section)
    return standard_plane(brain, name), inner, inner.grown(inner.radii_mm.mean() * growth.WALL_SHARE)


@checks_keywords
def measure_brain(brain: BrainAlignment, *, model: Model | FilePath | None = None) -> HeadMeasurement:
    """Measure HC, BPD and OFD on the trans-thalamic plane.

    Parameters
    ----------
    brain : BrainAlignment
    model : Model or path, optional
        A head model, in place of the shipped one.

    Raises
    ------
    ScanError
        If no skull is seen in that plane.

    Examples
    --------
    >>> measure_brain(align_brain("scan.vol")).hc_mm  # doctest: +SKIP
    """
    image, inner, guess = plane_and_skull(brain, "transthalamic")
    if _is_blank_around(image, guess):
        raise ScanError("the scan is skull-stripped. Give the original to have the head measured.")
    head = predict_plane(image, guess, model)
    flags = list(head.raised_flags)
    if not WALL_RANGE[0] < 1 - inner.circumference_mm / head.hc_mm < WALL_RANGE[1]:
        reason = "the skull's ellipse does not fit the brain mask; check the trans-thalamic plane"
        flags.append(Flag.review("skull_off_mask", reason))
    voxel_mm = float(brain.scan.grid.spacing_mm.max())
    if head.hc_mm < MIN_VOXELS_AROUND * voxel_mm:
        reason = f"voxels of {voxel_mm:.2g} mm are too coarse to show this skull; export the scan more finely"
        flags = [*without(flags, UNSUPPORTED_HC), Flag.review(UNSUPPORTED_HC, reason)]
    return replace(head, raised_flags=tuple(flags))


def measure_given_calipers(brain: BrainAlignment, calipers_mm: np.ndarray) -> HeadMeasurement:
    """From the ends of the BPD and the OFD in the scan's frame, shape (2, 2, 3), on their own plane."""
    bpd, ofd = calipers_mm[:, 1] - calipers_mm[:, 0]
    usual = brain.planes["transthalamic"]
    up = ofd / np.linalg.norm(ofd) * np.copysign(1, ofd @ usual[:3, 1])
    normal = np.cross(bpd, up)
    normal *= np.copysign(1, normal @ usual[:3, 2]) / np.linalg.norm(normal)
    axes = np.stack([np.cross(up, normal), up, normal], axis=1)
    plane_to_scan = transforms.affine(axes, calipers_mm.mean(axis=(0, 1)))
    in_plane_mm = transforms.apply(np.linalg.inv(plane_to_scan), calipers_mm)[..., :2]
    return measure_calipers(cut_plane(brain.scan, plane_to_scan, brain.size_mm), in_plane_mm)


def calipers_in_scan(brain: BrainAlignment, head: HeadMeasurement) -> np.ndarray:
    """Those of `measure_brain`, in the scan's frame; shape (2, 2, 3)."""
    return transforms.apply(brain.planes["transthalamic"], np.pad(head.calipers_mm, ((0, 0), (0, 0), (0, 1))))


def _is_blank_around(image: Volume, skull: Ellipse) -> bool:
    beyond = image.grid.to_index(np.pad(skull.points_mm(np.arange(90) * np.pi / 45, 1.12), ((0, 0), (0, 1))))
    around = image.array[tuple(np.clip(beyond.round().astype(int), 0, PLANE_PIXELS - 1).T)]
    return bool(np.mean(around == image.array.min()) > 0.9)
