"""Cutting any plane through a whole scan and its labels."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from sonofetal.editor.messages import Plane
from sonofetal.errors import UsageError
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.geometry.resample import Sampler
from sonofetal.report import drawing

_LEAST_PIXELS, _MOST_PIXELS = 200, 4096


def frame_of(plane: Plane) -> np.ndarray:
    """From the picture's millimetres, whose origin is that of the world as seen in it, to the scan's."""
    axes = np.stack([plane.right, plane.down, np.cross(plane.right, plane.down)], axis=1)
    frame = transforms.affine(axes, axes[:, 2] * (axes[:, 2] @ plane.origin))
    if not transforms.is_rigid(frame):
        raise UsageError("a plane's axes must be unit vectors at right angles. Load the page again.")
    return frame


def covering(scan: Grid, plane: Plane, fineness: int = 1, pixel_mm: float = 0) -> Grid:
    """A flat grid over all of the scan, at least as fine as that, unless `pixel_mm` is coarser."""
    frame = frame_of(plane)
    corners = transforms.apply(np.linalg.inv(frame), scan.corners_mm)[:, :2]
    low = corners.min(axis=0)
    sides_mm = np.ptp(corners, axis=0)
    step_mm = scan.spacing_mm[np.greater(scan.shape, 1)].min()
    step_mm /= fineness * np.ceil(_LEAST_PIXELS * step_mm / sides_mm.max())
    step_mm = max(step_mm, pixel_mm, sides_mm.max() / _MOST_PIXELS)
    shape = np.ceil(sides_mm / step_mm - 1e-6).astype(int).clip(1)
    grid = Grid((*shape, 1), transforms.affine(np.eye(3) * step_mm, (*(low + step_mm / 2), 0)))
    return grid.moved(frame)


def box_of(flat: Grid, plane: Plane) -> list[float]:
    """Its left, top, width and height in the picture's millimetres."""
    corner_mm = flat.to_world((-0.5, -0.5, 0))
    return [float(corner_mm @ plane.right), float(corner_mm @ plane.down), *flat.extent_mm[:2].tolist()]


class Greys:
    """A scan's slices, in the same tones throughout."""

    def __init__(self, scan: Volume) -> None:
        step = int(np.cbrt(scan.array.size / 50_000)) + 1
        sample = scan.array[::step, ::step, ::step].astype(np.float32)
        sample = sample[np.isfinite(sample)]
        black = float(sample.min()) if sample.size else 0.0
        self._tone = partial(drawing.in_tones, black=black, span=drawing.grey_span(sample - black))
        self._sampler = Sampler(scan, fill=black)

    def on(self, grid: Grid) -> np.ndarray:
        cut = Volume.zeros(grid, np.uint8)
        self._sampler.into(cut, lambda values: self._tone(np.nan_to_num(values)))
        return cut.array


class Outlined:
    """The slices of some labels, in which each of the `values` is numbered from 1."""

    def __init__(self, labels: Volume, values: Sequence[int]) -> None:
        tight = labels.cropped(labels.occupied_box(1))
        self.grid = tight.grid
        self._sampler = Sampler(tight, nearest=True)
        self._values = values

    def on(self, grid: Grid) -> np.ndarray:
        cut = Volume.zeros(grid, np.uint8)
        self._sampler.into(cut.cropped(grid.box_around(self.grid.corners_mm)), self._numbered)
        return cut.array

    def _numbered(self, labels: np.ndarray) -> np.ndarray:
        numbers = np.zeros(labels.shape, np.uint8)
        for number, value in enumerate(self._values[:255], 1):
            numbers[labels == value] = number
        return numbers
