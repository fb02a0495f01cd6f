"""Carrying a volume onto another grid."""

from collections.abc import Callable
from math import prod

import numpy as np

from sonofetal.geometry import filters, kernels
from sonofetal.geometry.grid import Grid
from sonofetal.geometry.volume import Volume

_SLAB_VOXELS, _SHORT_LINE = 1 << 18, 32


def resample(volume: Volume, grid: Grid, *, fill: float = 0.0) -> Volume:
    """Grey values on `grid`, as float32, by one trilinear interpolation; `fill` outside the volume."""
    result = Volume(np.empty(grid.shape, np.float32), grid)
    resample_into(result, volume, fill=fill)
    return result


def resample_labels(labels: Volume, grid: Grid) -> Volume:
    """Labels on `grid`, by the nearest voxel; zero outside the volume."""
    result = Volume(np.empty(grid.shape, labels.array.dtype), grid)
    resample_into(result, labels, nearest=True)
    return result


def resample_into(
    target: Volume,
    source: Volume,
    finish: Callable[[np.ndarray], np.ndarray] = np.asarray,
    *,
    fill: float = 0.0,
    nearest: bool = False,
) -> None:
    """Overwrite the array of `target`, a slab at a time, so that no large float32 copy is ever made.

    `finish` gets each slab's interpolated values, to round or threshold them.
    """
    Sampler(source, fill=fill, nearest=nearest).into(target, finish)


class Sampler:
    """Holds a volume as the compiled loops need it, so that many small grids can be cut from it."""

    def __init__(self, source: Volume, *, fill: float = 0.0, nearest: bool = False) -> None:
        array, self._to_world = _by_lines(source)
        if array.dtype == np.bool_:
            array = array.view(np.uint8)
        elif array.dtype == np.float16 or not array.dtype.isnative:
            array = array.astype(np.float32)
        self._array = np.ascontiguousarray(array).view()
        self._array.flags.writeable = False  # Some are so already, and numba would compile for each kind.
        self._fill = fill
        self._nearest = nearest

    def into(self, target: Volume, finish: Callable[[np.ndarray], np.ndarray] = np.asarray) -> None:
        """As `resample_into`."""
        sample = kernels.nearest if self._nearest else kernels.trilinear
        out, out_to_world = _by_lines(target)
        to_source = (np.linalg.inv(self._to_world) @ out_to_world)[:3]
        step = max(_SLAB_VOXELS // prod(out.shape[1:]), 1)
        scratch = np.empty(out[:step].shape, self._array.dtype if self._nearest else np.float32)
        for start in range(0, len(out), step):
            slab = out[start : start + step]
            values = scratch[: len(slab)]
            values.fill(self._fill)
            sample(self._array, to_source, values)
            slab[:] = finish(values)
            to_source[:, 3] += step * to_source[:, 0]


def coarsen(volume: Volume, voxel_mm: float) -> Volume:
    """Area averages, as float32, along each axis finer than `voxel_mm`, so that sampling won't alias."""
    counts = np.clip(np.round(volume.grid.extent_mm / voxel_mm), 1, volume.grid.shape)
    shape = tuple(int(n) for n in counts)
    if shape == volume.grid.shape:
        return Volume(volume.array.astype(np.float32, copy=False), volume.grid)
    return Volume(filters.shrink(volume.array, shape), volume.grid.resized(shape))


def _by_lines(volume: Volume) -> tuple[np.ndarray, np.ndarray]:
    """The array with the axis to run along last, and the affine to match.

    That is the fastest in memory, which spares a transposed copy, unless it is short: each line has a cost.
    """
    array = volume.array
    order = sorted(
        range(3), key=lambda axis: (min(array.shape[axis], _SHORT_LINE), -abs(array.strides[axis]))
    )
    return array.transpose(order), volume.grid.affine[:, [*order, 3]]
