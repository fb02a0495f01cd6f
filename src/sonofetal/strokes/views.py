"""What the stroke network sees. Training and labelling both cut their views here.

A view is a box of the scan's own voxels, stretched to the network's cube.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, filters
from sonofetal.geometry.grid import Box

NETWORK = "strokes"
INSIDE, OUTSIDE = 1, 2
"""The values of a volume of strokes, in which 0 is unknown."""
CHANNELS = 6
MASK_GROWTH = 1.3
"""Of a mask's box, for the view of the whole structure."""
_STROKES_GROWTH = 1.7
_LEAST_ASPECT, _LEAST_VOXELS = 0.55, 12


@dataclass(frozen=True, eq=False)
class Points:
    """The voxels of the strokes, as indices (n, 3)."""

    inside: np.ndarray
    outside: np.ndarray

    @classmethod
    def of(cls, strokes: np.ndarray) -> "Points":
        order: Literal["C", "F"] = "F" if strokes.flags.f_contiguous else "C"
        flat = strokes.ravel(order)
        drawn = np.flatnonzero(flat != 0)
        if not np.isin(flat[drawn], (INSIDE, OUTSIDE)).all():
            raise ScanError(
                "the strokes have other values than 1 for inside and 2 for outside. Use only those."
            )
        index = np.stack(np.unravel_index(drawn, strokes.shape, order), axis=1)
        return cls(index[flat[drawn] == INSIDE], index[flat[drawn] == OUTSIDE])


def corners(box: Box) -> tuple[np.ndarray, np.ndarray]:
    """Its first and last index."""
    return np.array([part.start for part in box]), np.array([part.stop - 1 for part in box])


def first_frame(grid: Grid, points: Points) -> Box:
    """Where to look when nothing but the strokes is known. Outside ones that lie near show the extent too."""
    wide = frame(grid, points.inside.min(axis=0), points.inside.max(axis=0), 2 * _STROKES_GROWTH)
    low, high = corners(frame(grid, points.inside.min(axis=0), points.inside.max(axis=0), _STROKES_GROWTH))
    near = _within(points.outside, wide)
    if len(near):
        low = np.minimum(low, np.percentile(near, 5, axis=0))
        high = np.maximum(high, np.percentile(near, 95, axis=0))
    return frame(grid, low, high, 1)


def mending_frame(grid: Grid, least_sides: np.ndarray, new: np.ndarray) -> Box:
    """A close view around the indices of new strokes."""
    reach = np.maximum(least_sides, MASK_GROWTH * np.ptp(new, axis=0)) / 2
    middle = (new.min(axis=0) + new.max(axis=0)) / 2
    return frame(grid, middle - reach, middle + reach, 1)


def frame(grid: Grid, low: np.ndarray, high: np.ndarray, growth: float) -> Box:
    """The box between two indices, grown by a factor and kept from being flat, within the grid."""
    sides_mm = (high - low + 1) * grid.spacing_mm * growth
    sides = np.maximum(np.maximum(sides_mm, _LEAST_ASPECT * sides_mm.max()) / grid.spacing_mm, _LEAST_VOXELS)
    middle = (low + high + 1) / 2
    starts = np.clip(np.floor(middle - sides / 2), 0, None).astype(int).tolist()
    stops = np.minimum(np.ceil(middle + sides / 2), grid.shape).astype(int).tolist()
    return tuple(map(slice, starts, stops))


def stretched(array: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Onto `shape` as float32: averaged along the axes that shrink, and interpolated along the others."""
    smaller = filters.shrink(array, np.minimum(array.shape, shape).tolist())
    return filters.enlarge(smaller, shape)


def view(grey: np.ndarray, points: Points, earlier: np.ndarray | None, box: Box) -> np.ndarray:
    """The network's channels, last. `grey` and the `earlier` mask are already stretched from `box`.

    They are the grey beside that of the inside, each kind of stroke near and far, and the earlier mask.
    """
    inside, outside = (marks(index, box, grey.shape) for index in (points.inside, points.outside))
    known = inside > 0 if earlier is None else (inside > 0) | (earlier > 0.5)
    level = float(grey[known].mean() if known.any() else grey.mean())
    channels = [np.arcsinh(1.5 * (grey - level) / (float(grey.std()) + 1e-6 * abs(level) + 1e-12))]
    for drawn in (inside, outside):
        channels += [np.tanh(4 * filters.blur(drawn, 0.6)), np.tanh(40 * filters.blur(drawn, 3))]
    channels.append(np.zeros_like(grey) if earlier is None else 2 * earlier - 1)
    return np.stack(channels, axis=-1)


def in_scan(index: np.ndarray, box: Box, shape: Sequence[int]) -> np.ndarray:
    """The scan's indices of those of a view."""
    low, high = corners(box)
    return low + (index + 0.5) * (high - low + 1) / shape - 0.5


def marks(index: np.ndarray, box: Box, shape: Sequence[int]) -> np.ndarray:
    """A view that is 1 where any of the scan's indices lies."""
    low, high = corners(box)
    drawn = np.zeros(shape, np.float32)
    drawn[tuple(((_within(index, box) - low + 0.5) * shape / (high - low + 1)).astype(int).T)] = 1
    return drawn


def _within(index: np.ndarray, box: Box) -> np.ndarray:
    low, high = corners(box)
    return index[((index >= low) & (index <= high)).all(axis=1)]
