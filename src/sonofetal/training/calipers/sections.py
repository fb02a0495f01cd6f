"""Axial sections with what is known of them: real images with their marks, and planes of simulated scans."""

import csv
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sonofetal import anatomy
from sonofetal.datasets.public_sets import PublicImage
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError
from sonofetal.geometry import Volume, transforms
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.resample import coarsen
from sonofetal.head.lengths import HC_PLANES, LENGTHS
from sonofetal.head.predict import predict_picture
from sonofetal.head.views import prepare_image
from sonofetal.io.loadsave import load
from sonofetal.training.head.pictures import picture_of_plane

_PIXELS_A_RADIUS = 97
_LENGTHS_OF = {
    "transventricular": ("left_atrium", "right_atrium", "cavum"),
    "transcerebellar": ("tcd", "cisterna_magna"),
}


@dataclass(frozen=True, eq=False)
class Section:
    image: Volume
    """Prepared, with pixels a little finer than the network's."""
    skull: Ellipse
    planes: tuple[str, ...]
    """It is one of these."""
    front: np.ndarray | None = None
    """The unit vector towards the forehead, if that is known."""
    ends_mm: Mapping[str, Sequence[np.ndarray]] = field(default_factory=dict)
    """Every pair of ends, shape (2, 2), that it shows of a length. One that is left out is not known."""


@dataclass(frozen=True)
class Marks:
    """One image's row of `recipes/calipers.csv`."""

    front: str
    """"left", "right" or empty."""
    ends_px: Mapping[str, np.ndarray | None]
    """None for a structure that is surely not seen. One that was unclear is left out."""


def read_marks(path: Path) -> dict[str, Marks]:
    """By the image's name, without its ending."""
    marks = {}
    for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines()):
        cells = {name: row[name].split() for name in LENGTHS if row[name]}
        ends = {
            name: None if cell == ["unseen"] else np.array(cell, float).reshape(2, 2)
            for name, cell in cells.items()
        }
        marks[row["image"]] = Marks(row["front"], ends)
    return marks


def real_section(one: PublicImage, marks: Marks | None) -> Section | None:
    """None if no skull is found. HC18's images, which have outlines, are of either upper plane."""
    image = one.load()
    drawn = one.skull()
    try:
        skull = drawn or predict_picture(image).skull
    except ScanError:
        return None
    planes = HC_PLANES if drawn else (one.plane_name,)
    if marks is None or not marks.front:
        return Section(_smoothed(prepare_image(image), skull), skull, planes)
    front = skull.axes[1] * np.sign(skull.axes[1][0]) * (1 if marks.front == "right" else -1)
    pixel_mm = image.grid.spacing_mm[:2]
    ends_mm = {name: [] if ends is None else [ends * pixel_mm] for name, ends in marks.ends_px.items()}
    return Section(_smoothed(prepare_image(image), skull), skull, planes, front, ends_mm)


def simulated_sections(scan: ScanRef, rng: np.random.Generator) -> list[Section]:
    """Two near each plane that has calipers, and sometimes one that is no standard plane."""
    truth = scan.truth()
    assert truth.scan_to_brain and truth.planes
    grey = scan.load()
    mask = load(scan.label)
    size_mm = anatomy.size_mm(mask.occupied_ml())
    brain_to_scan = np.linalg.inv(truth.scan_to_brain)
    names = [*_LENGTHS_OF, *_LENGTHS_OF] + ["other"] * (rng.random() < 0.4)
    sections = []
    for name in names:
        if name == "other":
            turn, shift = (
                rng.normal(0, 0.25, 3) * (1, 1, 0),
                np.array([0, 0, rng.uniform(0.25, 0.42) * size_mm]),
            )
            to_scan = brain_to_scan @ transforms.affine(transforms.rotation(turn), shift)
        else:
            turn, shift = rng.normal(0, (0.015, 0.03, 0.03)), rng.normal(0, 0.012 * size_mm, 3)
            to_scan = _frame_of(np.array(truth.planes[name]), brain_to_scan)
            to_scan = to_scan @ transforms.affine(transforms.rotation(turn), shift)
        ends_mm: dict[str, list[np.ndarray]] = {}
        for length in _LENGTHS_OF.get(name, ()):
            pairs = ends_mm.setdefault(length.removeprefix("left_").removeprefix("right_"), [])
            if length in truth.calipers_mm:
                pairs.append(transforms.apply(np.linalg.inv(to_scan), truth.calipers_mm[length])[:, :2])
        with suppress(ScanError):  # The plane lies wholly in shadow.
            image, skull = picture_of_plane(grey, mask, truth, to_scan)
            planes = HC_PLANES if name in HC_PLANES else (name,)
            sections.append(Section(_smoothed(image, skull), skull, planes, np.array([0.0, 1.0]), ends_mm))
    return sections


def _frame_of(equation: np.ndarray, brain_to_scan: np.ndarray) -> np.ndarray:
    """Of an axial plane, as `anatomy.standard_planes` has it, but to the scan."""
    normal, right, centre = equation[:3], brain_to_scan[:3, 0], brain_to_scan[:3, 3]
    axes = np.stack([right, np.cross(normal, right), normal], axis=1)
    return transforms.affine(axes, centre - normal * (normal @ centre + equation[3]))


def _smoothed(prepared: Volume, skull: Ellipse) -> Volume:
    return coarsen(prepared, skull.radii_mm[1] / _PIXELS_A_RADIUS)
