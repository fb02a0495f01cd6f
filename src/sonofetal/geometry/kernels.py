"""The compiled loops of resampling.

`to_source` is a 3x4 matrix from an index of `out` to one of `source`. A voxel reaches half a step from its
centre, and `out` is left as it is where it lies beyond the outermost ones.
"""

from typing import Any

import numpy as np
from numba import float32, int32, uint64

from sonofetal.compiling import helper, kernel

_NUDGE = 1e-9
"""In voxels. It keeps rounding from deciding about a point that lies just between two."""


@helper
def mix(low: Any, high: Any, share: float) -> Any:
    return float32(low) + share * (float32(high) - float32(low))


@helper
def _bilinear(p: Any, q: Any, r: Any, s: Any, down: float, across: float) -> Any:
    return mix(mix(p, q, across), mix(r, s, across), down)


@helper
def _line(to_source: np.ndarray, shape: tuple, row: int, column: int, length: int) -> tuple:
    """The first voxel of a line of `out` that is in the source, how many are, and where the first lies."""
    x = to_source[0, 0] * row + to_source[0, 1] * column + to_source[0, 3]
    y = to_source[1, 0] * row + to_source[1, 1] * column + to_source[1, 3]
    z = to_source[2, 0] * row + to_source[2, 1] * column + to_source[2, 3]
    first, end = 0.0, float(length)
    for axis, start in enumerate((x, y, z)):
        step = to_source[axis, 2]
        low = -0.5 - start - _NUDGE
        high = low + shape[axis]
        if abs(step) > 1e-12:
            first = max(first, np.ceil(min(low / step, high / step)))
            end = min(end, np.ceil(max(low / step, high / step)))
        elif not low <= 0 < high:
            end = 0.0
    first = min(first, length)
    x += first * to_source[0, 2]
    y += first * to_source[1, 2]
    z += first * to_source[2, 2]
    return int(first), int(max(end - first, 0)), x, y, z


@helper
def _between(position: float, length: int) -> tuple:
    """The lower of the two voxels around a position, and the share of the upper one."""
    position = min(max(position, 0.0), length - 1.0)
    below = np.floor(min(position, max(length - 2.0, 0.0)))
    return below, float32(position - below)


@helper
def line_scratch(source: np.ndarray, length: int) -> tuple:
    return np.empty(length), np.empty((3, length), np.float32), np.empty((8, length), source.dtype)


@helper
def sample_line(source: np.ndarray, positions: np.ndarray, scratch: tuple, out: np.ndarray) -> None:
    """Trilinear values at the first `len(out)` of `positions`, shape (3, N). The source's edge is repeated.

    There are three loops, as the first and the last can then use vector instructions.
    """
    places, shares, corners = scratch
    nx, ny, nz = source.shape
    for n in range(len(out)):
        i, shares[0, n] = _between(positions[0, n], nx)
        j, shares[1, n] = _between(positions[1, n], ny)
        k, shares[2, n] = _between(positions[2, n], nz)
        places[n] = (i * ny + j) * nz + k
    # Unsigned indices spare numba its test for negative ones.
    di, dj, dk = uint64(ny * nz * (nx > 1)), uint64(nz * (ny > 1)), uint64(nz > 1)
    values = source.flat
    for n in range(len(out)):
        p = uint64(int(places[n]))
        q, r, s = p + dj, p + di, p + di + dj
        corners[0, n], corners[1, n] = values[p], values[p + dk]
        corners[2, n], corners[3, n] = values[q], values[q + dk]
        corners[4, n], corners[5, n] = values[r], values[r + dk]
        corners[6, n], corners[7, n] = values[s], values[s + dk]
    for n in range(len(out)):
        down, across = shares[1, n], shares[2, n]
        near = _bilinear(corners[0, n], corners[1, n], corners[2, n], corners[3, n], down, across)
        far = _bilinear(corners[4, n], corners[5, n], corners[6, n], corners[7, n], down, across)
        out[n] = mix(near, far, shares[0, n])


@kernel
def trilinear(source: np.ndarray, to_source: np.ndarray, out: np.ndarray) -> None:
    length = out.shape[2]
    scratch, positions = line_scratch(source, length), np.empty((3, length))
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            first, count, x, y, z = _line(to_source, source.shape, row, column, length)
            for axis, start in enumerate((x, y, z)):
                step = to_source[axis, 2]
                for n in range(count):
                    positions[axis, n] = start + int32(n) * step
            sample_line(source, positions, scratch, out[row, column, first : first + count])


@helper
def _nearest(position: float, length: int) -> Any:
    return uint64(min(max(int(position + (0.5 + _NUDGE)), 0), length - 1))


@kernel
def nearest(source: np.ndarray, to_source: np.ndarray, out: np.ndarray) -> None:
    nx, ny, nz = source.shape
    dx, dy, dz = to_source[0, 2], to_source[1, 2], to_source[2, 2]
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            first, count, x, y, z = _line(to_source, source.shape, row, column, out.shape[2])
            line = out[row, column, first:]
            for n in range(count):
                line[n] = source[_nearest(x + n * dx, nx), _nearest(y + n * dy, ny), _nearest(z + n * dz, nz)]
