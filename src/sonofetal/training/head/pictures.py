"""Prepared 2D images for training: real ones, and planes cut from labelled scans."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sonofetal import anatomy
from sonofetal.brain.measure import cut_plane
from sonofetal.datasets.public_sets import NO_HEAD, OTHER_VIEW, PublicImage
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.datasets.truth import Truth
from sonofetal.errors import ScanError
from sonofetal.geometry import Volume, transforms
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.head.views import prepare_image
from sonofetal.io.loadsave import load

_PLANES_OF_EACH_KIND = 2
_BEYOND_WALL = 0.0057
"""In brain sizes: how much further out the painted skull ends, on average, than its nominal wall. The plane
cuts it aslant, and the simulator's distances start a little inside the mask."""


@dataclass(frozen=True, eq=False)
class Picture:
    image: Volume
    is_head: bool
    skull: Ellipse | None
    """The outer skull. Where `drawn` is false it is a model's guess, even in an image of no head."""
    drawn: bool
    plane: str = ""

    @property
    def is_axial(self) -> bool:
        return self.is_head and self.plane != OTHER_VIEW


def real_pictures(images: Sequence[PublicImage]) -> list[Picture]:
    return [
        Picture(prepare_image(one.load()), one.is_head, one.skull(), one.hc_mm is not None, one.plane)
        for one in images
    ]


def simulated_pictures(scans: Sequence[ScanRef], seed: int) -> list[Picture]:
    """From each head, planes near the trans-thalamic one and far from it; from other scans, any planes."""
    pictures = []
    for number, scan in enumerate(scans):
        rng = np.random.default_rng([seed, number])
        truth = scan.truth()
        grey = scan.load()
        mask = load(scan.label)
        for is_axial in (True, False) * _PLANES_OF_EACH_KIND:
            with suppress(ScanError):  # The plane lies wholly in shadow, or misses the brain.
                if truth.headless:
                    pictures.append(_plane_of_no_head(grey, rng))
                else:
                    pictures.append(_plane_of_head(grey, mask, truth, is_axial, rng))
    return pictures


def _plane_of_no_head(grey: Volume, rng: np.random.Generator) -> Picture:
    to_scan = transforms.affine(transforms.random_rotation(rng), grey.grid.centre_mm)
    image = prepare_image(cut_plane(grey, to_scan, grey.grid.extent_mm.max() / 3))
    return Picture(image, False, None, False, NO_HEAD)


def _plane_of_head(
    grey: Volume, mask: Volume, truth: Truth, is_axial: bool, rng: np.random.Generator
) -> Picture:
    assert truth.scan_to_brain
    size_mm = anatomy.size_mm(mask.occupied_ml())
    plane = anatomy.standard_planes(anatomy.usual_landmarks_mm(size_mm))["transthalamic"]
    if is_axial:
        change = transforms.affine(transforms.rotation(rng.normal(0, 0.08, 3)), rng.normal(0, 1.5, 3))
    else:
        # Coronal, sagittal, or anything between them.
        bearing = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])
        tilt = np.array([np.cos(bearing), np.sin(bearing), 0]) * np.radians(rng.uniform(60, 120))
        change = transforms.affine(transforms.rotation(tilt), rng.normal(0, 0.1 * size_mm, 3))
    image, skull = picture_of_plane(grey, mask, truth, np.linalg.inv(truth.scan_to_brain) @ plane @ change)
    return Picture(image, True, skull, is_axial, "" if is_axial else OTHER_VIEW)


def picture_of_plane(grey: Volume, mask: Volume, truth: Truth, to_scan: np.ndarray) -> tuple[Volume, Ellipse]:
    """A prepared plane of a simulated head, and the outside of the skull in it."""
    assert truth.skull_wall_mm
    size_mm = anatomy.size_mm(mask.occupied_ml())
    section = cut_plane(mask, to_scan, size_mm)
    if not section.array.any():
        raise ScanError("the plane misses the brain")
    skull = Ellipse.of_region(section).grown(truth.skull_wall_mm + _BEYOND_WALL * size_mm)
    return prepare_image(cut_plane(grey, to_scan, size_mm)), skull
