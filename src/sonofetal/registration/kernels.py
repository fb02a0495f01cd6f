"""The compiled loops of registration. Arrays are C-ordered float32, and positions are voxel indices.

A field holds one vector for each cell of 2x2x2 voxels, in voxels, with shape (3, *cells).
Sampling beyond an array's edge repeats the edge.
"""

from typing import Any

import numpy as np
from numba import float32, int32, uint64

from sonofetal.compiling import helper, kernel
from sonofetal.geometry.kernels import line_scratch, mix, sample_line


@helper
def _between(position: Any, length: int) -> tuple:
    """The voxels below and above a position, and the share of the upper one."""
    position = min(max(float32(position), float32(0)), float32(length - 1))
    below = int32(position)
    # Unsigned indices spare numba its test for negative ones.
    return uint64(below), uint64(min(below + 1, length - 1)), position - float32(below)


@helper
def _linear(image: np.ndarray, x: float, y: float, z: float) -> tuple:
    """The trilinear value, and its slope along each axis."""
    i, i1, a = _between(x, image.shape[0])
    j, j1, b = _between(y, image.shape[1])
    k, k1, c = _between(z, image.shape[2])
    p, q, r, s = image[i, j, k], image[i, j1, k], image[i1, j, k], image[i1, j1, k]
    dp, dq, dr, ds = image[i, j, k1] - p, image[i, j1, k1] - q, image[i1, j, k1] - r, image[i1, j1, k1] - s
    p, q, r, s = p + c * dp, q + c * dq, r + c * dr, s + c * ds
    near, far = mix(p, q, b), mix(r, s, b)
    return mix(near, far, a), far - near, mix(q - p, s - r, a), mix(mix(dp, dq, b), mix(dr, ds, b), a)


@helper
def _commonest(labels: np.ndarray, x: float, y: float, z: float) -> float:
    """The label with the largest trilinear share, which gives smoother edges than the nearest voxel's."""
    i, i1, a = _between(x, labels.shape[0])
    j, j1, b = _between(y, labels.shape[1])
    k, k1, c = _between(z, labels.shape[2])
    corners = (
        labels[i, j, k], labels[i, j, k1], labels[i, j1, k], labels[i, j1, k1],
        labels[i1, j, k], labels[i1, j, k1], labels[i1, j1, k], labels[i1, j1, k1],
    )  # fmt: skip
    winner, most = corners[0], 0.0
    for label in corners:
        share = 0.0
        for n in range(8):
            if corners[n] == label:
                share += (a if n & 4 else 1 - a) * (b if n & 2 else 1 - b) * (c if n & 1 else 1 - c)
        if share > 0.5:
            return label
        if share > most:
            winner, most = label, share
    return winner


@helper
def _row_times(matrix: np.ndarray, row: int, x: float, y: float, z: float) -> float:
    return matrix[row, 0] * x + matrix[row, 1] * y + matrix[row, 2] * z + matrix[row, 3]


@kernel
def sample_points(image: np.ndarray, matrices: np.ndarray, points: np.ndarray, out: np.ndarray) -> None:
    """Sample at `matrices[m] @ points[:, n]`, for points of shape (4, N) whose last row is 1.

    `out[m, :12, n]` is the value's slope in each entry of a 3x4 change made to the points before the
    matrix acts, and `out[m, 12, n]` is the value.
    """
    for m in range(len(matrices)):
        matrix = matrices[m]
        for n in range(points.shape[1]):
            u, v, w = points[0, n], points[1, n], points[2, n]
            x, y, z = (
                _row_times(matrix, 0, u, v, w),
                _row_times(matrix, 1, u, v, w),
                _row_times(matrix, 2, u, v, w),
            )
            out[m, 12, n], dx, dy, dz = _linear(image, x, y, z)
            dx, dy, dz = dx * float32(x > 0), dy * float32(y > 0), dz * float32(z > 0)
            for axis in range(3):
                slope = dx * matrix[0, axis] + dy * matrix[1, axis] + dz * matrix[2, axis]
                for column in range(4):
                    out[m, 4 * axis + column, n] = slope * points[column, n]


@kernel
def sample_grid(
    image: np.ndarray, matrix: np.ndarray, field: np.ndarray, are_labels: bool, out: np.ndarray
) -> None:
    """`out[p]` is the image at `matrix @ (p + field(p))`."""
    cells, length = field.shape[3], out.shape[2]
    line = np.empty((3, cells + 2), np.float32)
    moved = np.empty((3, cells, 2), np.float32)
    places = moved.reshape(3, 2 * cells)
    scratch = line_scratch(image, length)
    for x in range(out.shape[0]):
        i, i1, a = _between(0.5 * x - 0.25, field.shape[1])
        for y in range(out.shape[1]):
            j, j1, b = _between(0.5 * y - 0.25, field.shape[2])
            for axis in range(3):
                for k in range(cells):
                    near = mix(field[axis, i, j, k], field[axis, i, j1, k], b)
                    line[axis, k + 1] = mix(near, mix(field[axis, i1, j, k], field[axis, i1, j1, k], b), a)
                line[axis, 0], line[axis, cells + 1] = line[axis, 1], line[axis, cells]
                for k in range(cells):
                    moved[axis, k, 0] = mix(line[axis, k + 1], line[axis, k], float32(0.25))
                    moved[axis, k, 1] = mix(line[axis, k + 1], line[axis, k + 2], float32(0.25))
            for z in range(length):
                u, v, w = places[0, z] + float32(x), places[1, z] + float32(y), places[2, z] + float32(z)
                for axis in range(3):
                    places[axis, z] = _row_times(matrix, axis, u, v, w)
            if are_labels:
                for z in range(length):
                    out[x, y, z] = _commonest(image, places[0, z], places[1, z], places[2, z])
            else:
                sample_line(image, places, scratch, out[x, y])


@kernel
def cell_means(fixed: np.ndarray, moving: np.ndarray, out: np.ndarray) -> None:
    """The means of moving, moving^2 and fixed * moving in each cell, as `out` of shape (3, *cells)."""
    for i in range(out.shape[1]):
        for j in range(out.shape[2]):
            for k in range(out.shape[3]):
                total = square = product = float32(0)
                for n in range(8):
                    at = uint64(2 * i + (n >> 2)), uint64(2 * j + (n >> 1 & 1)), uint64(2 * k + (n & 1))
                    total += moving[at]
                    square += moving[at] * moving[at]
                    product += moving[at] * fixed[at]
                out[0, i, j, k], out[1, i, j, k], out[2, i, j, k] = total / 8, square / 8, product / 8


@kernel
def add_force(fixed: np.ndarray, moving: np.ndarray, terms: np.ndarray, force: np.ndarray) -> None:
    """Add up `(terms[0] * fixed - terms[1] * moving + terms[2]) * gradient(moving)` in each cell."""
    nx, ny, nz = moving.shape
    for x in range(nx):
        i, back, ahead = uint64(x >> 1), uint64(max(x - 1, 0)), uint64(min(x + 1, nx - 1))
        for y in range(ny):
            j, left, right = uint64(y >> 1), uint64(max(y - 1, 0)), uint64(min(y + 1, ny - 1))
            for k in range(nz >> 1):
                dx = dy = dz = float32(0)
                for half in range(2):
                    z = 2 * k + half
                    at, below, above = uint64(z), uint64(max(z - 1, 0)), uint64(min(z + 1, nz - 1))
                    pull = terms[0, i, j, k] * fixed[x, y, at] - terms[1, i, j, k] * moving[x, y, at]
                    pull += terms[2, i, j, k]
                    dx += pull * (moving[ahead, y, at] - moving[back, y, at])
                    dy += pull * (moving[x, right, at] - moving[x, left, at])
                    dz += pull * (moving[x, y, above] - moving[x, y, below])
                force[0, i, j, k] += dx
                force[1, i, j, k] += dy
                force[2, i, j, k] += dz


@kernel
def compose(field: np.ndarray, step: np.ndarray) -> None:
    """Overwrite `step` with the field of `p -> q + field(q)`, where `q = p + step(p)`."""
    along_x, along_y, along_z, half = field[0], field[1], field[2], float32(0.5)
    for i in range(field.shape[1]):
        for j in range(field.shape[2]):
            for k in range(field.shape[3]):
                x = float32(i) + half * step[0, i, j, k]
                y = float32(j) + half * step[1, i, j, k]
                z = float32(k) + half * step[2, i, j, k]
                u, v, w = _linear(along_x, x, y, z), _linear(along_y, x, y, z), _linear(along_z, x, y, z)
                step[0, i, j, k] += u[0]
                step[1, i, j, k] += v[0]
                step[2, i, j, k] += w[0]


@helper
def _edge(field: np.ndarray, start: tuple, end: tuple, sign: int) -> tuple:
    scale = float32(0.5 * sign)
    return (
        scale * (field[0][end] - field[0][start]),
        scale * (field[1][end] - field[1][start]),
        scale * (field[2][end] - field[2][start]),
    )


@kernel
def least_jacobians(field: np.ndarray, out: np.ndarray) -> None:
    """The least determinant at each cell's centre, over the eight trilinear pieces that meet there.

    Central differences would miss a fold between two neighbours.
    """
    nx, ny, nz = out.shape
    for i in range(nx):
        for j in range(ny):
            for k in range(nz):
                least, at = 1e9, (i, j, k)
                for n in range(8):
                    di, dj, dk = (n >> 1 & 2) - 1, (n & 2) - 1, (n << 1 & 2) - 1
                    a, b, c = _edge(field, at, (min(max(i + di, 0), nx - 1), j, k), di)
                    d, e, f = _edge(field, at, (i, min(max(j + dj, 0), ny - 1), k), dj)
                    g, h, m = _edge(field, at, (i, j, min(max(k + dk, 0), nz - 1)), dk)
                    a, e, m = a + float32(1), e + float32(1), m + float32(1)
                    least = min(least, a * (e * m - f * h) - b * (d * m - f * g) + c * (d * h - e * g))
                out[at] = least


KERNELS = (sample_points, sample_grid, cell_means, add_force, compose, least_jacobians)


def as_floats(array: np.ndarray) -> np.ndarray:
    """The one array type that the kernels take, so that each compiles once."""
    return np.require(array, np.float32, ["C", "W", "A", "E"])
