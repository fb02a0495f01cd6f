"""The standard planes of an aligned scan, and the head's biometry on the trans-thalamic one."""

from dataclasses import replace

import numpy as np

from sonofetal import growth
from sonofetal.brain.result import BrainAlignment
from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.resample import resample
from sonofetal.head.measure import HeadMeasurement, measure_plane
from sonofetal.io.loadsave import FilePath
from sonofetal.models.runtime import Model

PLANE_PIXELS, PLANE_FIELD = 288, 2.3
"""A plane's side, in pixels and in brain sizes."""
WALL_RANGE = (0.0, 0.14)
"""How far the skull's ellipse may lie outside the mask, as a share of its radius."""


def cut_plane(volume: Volume, plane_to_scan: np.ndarray, size_mm: float) -> Volume:
    """A flat image in the plane's own frame, by one trilinear resampling of the original voxels."""
    flat = Grid.centred((PLANE_PIXELS, PLANE_PIXELS, 1), PLANE_FIELD * size_mm / PLANE_PIXELS)
    return Volume(resample(volume, flat.moved(plane_to_scan), fill=float(volume.array.min())).array, flat)


def standard_plane(brain: BrainAlignment, name: str) -> Volume:
    """One of `brain.planes`, as a flat image."""
    return cut_plane(brain.scan, brain.planes[name], brain.size_mm)


def measure_brain(brain: BrainAlignment, *, model: Model | FilePath | None = None) -> HeadMeasurement:
    """HC, BPD and OFD on the trans-thalamic plane. Raises `ScanError` if no skull is seen there."""
    image = standard_plane(brain, "transthalamic")
    section = cut_plane(brain.mask, brain.planes["transthalamic"], brain.size_mm)
    if not section.array.any():
        raise ScanError("the trans-thalamic plane misses the brain. Check the alignment.")
    inner = Ellipse.of_region(section)
    guess = inner.grown(inner.radii_mm.mean() * growth.WALL_SHARE)
    beyond = image.grid.to_index(np.pad(guess.points_mm(np.arange(90) * np.pi / 45, 1.12), ((0, 0), (0, 1))))
    around = image.array[tuple(np.clip(beyond.round().astype(int), 0, PLANE_PIXELS - 1).T)]
    if np.mean(around == image.array.min()) > 0.9:
        raise ScanError("the scan is skull-stripped. Give the original to have the head measured.")
    head = measure_plane(image, model, guess)
    if WALL_RANGE[0] < 1 - inner.circumference_mm / head.hc_mm < WALL_RANGE[1]:
        return head
    doubt = "the skull's ellipse does not fit the brain mask; check the trans-thalamic plane"
    return replace(head, flags=(*head.flags, "skull_off_mask"), doubts=(*head.doubts, doubt))
