"""Prepared 2D images for training: real ones, and planes cut from labelled scans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sonofetal import anatomy
from sonofetal.brain.measure import cut_plane
from sonofetal.datasets.public_sets import PublicImage
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError
from sonofetal.geometry import Volume, transforms
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.head.views import prepare_image
from sonofetal.io.loadsave import load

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


def real_pictures(images: Sequence[PublicImage]) -> list[Picture]:
    return [
        Picture(prepare_image(one.load()), one.is_head, one.skull(), one.hc_mm is not None, one.plane)
        for one in images
    ]


def simulated_pictures(scans: Sequence[ScanRef], seed: int) -> list[Picture]:
    """From each scan, a plane near the trans-thalamic one, or any plane if it has no head."""
    pictures = []
    for number, scan in enumerate(scans):
        rng = np.random.default_rng([seed, number])
        truth = scan.truth()
        grey = scan.load()
        if truth.headless:
            size_mm, skull = grey.grid.extent_mm.max() / 3, None
            to_scan = transforms.affine(transforms.random_rotation(rng), grey.grid.centre_mm)
        else:
            assert truth.scan_to_brain and truth.skull_wall_mm
            mask = load(scan.label)
            size_mm = anatomy.size_mm(mask.occupied_ml())
            plane = anatomy.standard_planes(anatomy.usual_landmarks_mm(size_mm))["transthalamic"]
            jitter = transforms.affine(transforms.rotation(rng.normal(0, 0.08, 3)), rng.normal(0, 1.5, 3))
            to_scan = np.linalg.inv(truth.scan_to_brain) @ plane @ jitter
            inner = Ellipse.of_region(cut_plane(mask, to_scan, size_mm))
            skull = inner.grown(truth.skull_wall_mm + _BEYOND_WALL * size_mm)
        try:
            image = prepare_image(cut_plane(grey, to_scan, size_mm))
        except ScanError:  # The plane lies wholly in shadow.
            continue
        pictures.append(Picture(image, skull is not None, skull, skull is not None))
    return pictures
