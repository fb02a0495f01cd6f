"""Separable filters as matrix products, which BLAS runs several times faster than a sliding window."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from math import prod

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

_SLAB_VOXELS, _BAND_ROWS, _SHORT_AXIS = 1 << 19, 16, 48


def along_axes(array: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Apply one (new length, old length) matrix along each of three axes. Returns float32."""
    if abs(array.strides[0]) < abs(array.strides[2]):  # Files store the first axis fastest.
        return along_axes(array.T, matrices[::-1]).T
    first, second, third = (np.asarray(m, dtype=np.float32) for m in matrices)
    if max(array.shape) <= _SHORT_AXIS:
        return _along_short_axes(np.ascontiguousarray(array, dtype=np.float32), first, second, third)
    planes = np.empty((len(array), len(second), len(third)), np.float32)
    # Slabs keep the float32 copy of a large integer scan small.
    step = max(1, _SLAB_VOXELS // prod(array.shape[1:]))
    second_bands, third_bands = _bands(second), _bands(third)
    for start in range(0, len(array), step):
        slab = np.ascontiguousarray(array[start : start + step], dtype=np.float32)
        rows = np.empty((*slab.shape[:2], len(third)), np.float32)
        for new, old in third_bands:
            np.matmul(
                slab.reshape(-1, slab.shape[2])[:, old],
                third[new, old].T,
                out=rows.reshape(-1, len(third))[:, new],
            )
        for new, old in second_bands:
            np.matmul(second[new, old], rows[:, old], out=planes[start : start + step, new])
    result = np.empty((len(first), len(second) * len(third)), np.float32)
    for new, old in _bands(first):
        np.matmul(first[new, old], planes.reshape(len(planes), -1)[old], out=result[new])
    return result.reshape(len(first), len(second), len(third))


def _along_short_axes(
    array: np.ndarray, first: np.ndarray, second: np.ndarray, third: np.ndarray
) -> np.ndarray:
    """Registration filters thousands of small arrays, for which slabs and bands cost more than they save."""
    rows = (array.reshape(-1, array.shape[2]) @ third.T).reshape(*array.shape[:2], -1)
    planes = second @ rows
    return (first @ planes.reshape(len(planes), -1)).reshape(-1, *planes.shape[1:])


def _bands(matrix: np.ndarray) -> list[tuple[slice, slice]]:
    """Blocks of rows with the columns that they use, since most of a long filter is zeros."""
    if matrix.shape[1] <= _SHORT_AXIS:
        return [(slice(None), slice(None))]
    bands = [slice(start, start + _BAND_ROWS) for start in range(0, len(matrix), _BAND_ROWS)]
    return [(rows, _used_columns(matrix[rows])) for rows in bands]


def _used_columns(rows: np.ndarray) -> slice:
    used = np.flatnonzero(rows.any(axis=0))
    return slice(used[0], used[-1] + 1) if used.size else slice(1)


def gaussian_matrix(centres: np.ndarray, length: int, sigma: float) -> np.ndarray:
    """Rows that average an axis of `length` voxels around each fractional index in `centres`."""
    offsets = (np.arange(length) - centres[:, None]) / max(sigma, 0.2)
    # The cut-off keeps empty regions exactly zero, and denormal numbers out of the products.
    weights = np.where(np.abs(offsets) < 3.5, np.exp(-0.5 * np.minimum(offsets**2, 16)), 0)
    return weights / weights.sum(axis=1, keepdims=True)


def blur(array: np.ndarray, sigma: ArrayLike) -> np.ndarray:
    """Gaussian blur; `sigma` is in voxels, one number or one an axis."""
    sigmas = np.broadcast_to(sigma, 3)
    matrices = [gaussian_matrix(np.arange(n), n, s) for n, s in zip(array.shape, sigmas, strict=True)]
    return along_axes(array, matrices)


def shrink(array: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Area averages onto `shape`, with the outer edges kept as in `Grid.resized`."""
    matrices = []
    for old, new in zip(array.shape, shape, strict=True):
        edges, cells = np.linspace(0, old, new + 1)[:, None], np.arange(old)
        overlap = np.minimum(edges[1:], cells + 1) - np.maximum(edges[:-1], cells)
        matrices.append(np.maximum(overlap, 0) * new / old)
    return along_axes(array, matrices)


def enlarge(array: np.ndarray, shape: Sequence[int], slab: slice = slice(None)) -> np.ndarray:
    """Trilinear interpolation onto `shape`, with the outer edges kept as in `Grid.resized`.

    With a `slab`, only that part of the result's last axis is made.
    """
    if array.shape == tuple(shape):
        return array[..., slab].astype(np.float32)
    matrices = []
    for old, new in zip(array.shape, shape, strict=True):
        centres = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
        matrices.append(np.maximum(1 - np.abs(centres[:, None] - np.arange(old)), 0))
    rows = matrices.pop()[slab]
    used = _used_columns(rows)
    return along_axes(array[..., used], [*matrices, rows[:, used]])


def slabs(shape: Sequence[int]) -> list[slice]:
    """Parts of the last axis, each of which makes a small float32 array."""
    step = max(1, 4 * _SLAB_VOXELS // (shape[0] * shape[1]))
    return [slice(start, start + step) for start in range(0, shape[2], step)]


def smooth_noise(shape: Sequence[int], cells: ArrayLike, rng: np.random.Generator) -> np.ndarray:
    """A smooth field of zero mean and unit variance, with about `cells` bumps along each axis."""
    counts = np.maximum(np.broadcast_to(cells, 3).astype(int), 2)
    matrices = []
    for length, count in zip(shape, counts, strict=True):
        weights = gaussian_matrix(np.linspace(0, count - 1, length), count, 0.65)
        matrices.append(weights / np.linalg.norm(weights, axis=1, keepdims=True))
    return along_axes(rng.standard_normal(tuple(counts), dtype=np.float32), matrices)


def one_thread() -> AbstractContextManager[object]:
    """Hold BLAS to one thread: on matrices this small, more only burn CPU time waiting."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
