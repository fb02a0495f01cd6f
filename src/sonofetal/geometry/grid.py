"""Where voxels lie in space."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from sonofetal.errors import GeometryError
from sonofetal.geometry import transforms

Box = tuple[slice, ...]


@dataclass(frozen=True, eq=False, init=False)
class Grid:
    """A 3D array's shape, and the 4x4 affine from a voxel centre's index to RAS millimetres."""

    shape: tuple[int, ...]
    affine: np.ndarray
    other_affine: np.ndarray | None
    """Where some programs place a file's same voxels, and so the labels that they save for it."""

    def __init__(
        self, shape: Sequence[int], affine: ArrayLike, *, other_affine: np.ndarray | None = None
    ) -> None:
        matrix = np.array(affine, dtype=np.float64)
        if len(shape) != 3 or any(n < 1 or n != int(n) for n in shape):
            raise GeometryError(f"a grid's shape must be three positive integers; got {tuple(shape)}")
        if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or (matrix[3] != (0, 0, 0, 1)).any():
            raise GeometryError(
                f"an affine must be a finite 4x4 matrix whose last row is 0 0 0 1; got {matrix.tolist()}"
            )
        linear = matrix[:3, :3]
        if abs(np.linalg.det(linear)) <= 1e-3 * np.linalg.norm(linear, axis=0).prod():
            raise GeometryError(f"a grid's axes must span three dimensions; got {linear.T.tolist()}")
        matrix.flags.writeable = False
        object.__setattr__(self, "shape", tuple(int(n) for n in shape))
        object.__setattr__(self, "affine", matrix)
        object.__setattr__(self, "other_affine", other_affine)

    def __repr__(self) -> str:
        steps = " x ".join(f"{step:.4g}" for step in self.spacing_mm)
        return f"<Grid {' x '.join(map(str, self.shape))} voxels of {steps} mm>"

    @classmethod
    def centred(cls, shape: Sequence[int], spacing_mm: ArrayLike, centre_mm: ArrayLike = 0.0) -> Grid:
        """A grid along the world's axes, with its middle at `centre_mm`."""
        spacing = np.broadcast_to(np.asarray(spacing_mm, dtype=float), 3)
        origin = np.asarray(centre_mm) - spacing * (np.array(shape) - 1) / 2
        return cls(shape, transforms.affine(np.diag(spacing), origin))

    @property
    def spacing_mm(self) -> np.ndarray:
        """The step along each array axis."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def extent_mm(self) -> np.ndarray:
        """The length of each array axis, edge to edge."""
        return self.spacing_mm * self.shape

    @property
    def voxel_ml(self) -> float:
        """One voxel's volume, by the determinant, so that sheared grids are right."""
        return float(abs(np.linalg.det(self.affine[:3, :3]))) / 1000

    @property
    def centre_mm(self) -> np.ndarray:
        return self.to_world((np.array(self.shape) - 1) / 2)

    @property
    def corners_mm(self) -> np.ndarray:
        """The eight outer corners, shape (8, 3)."""
        return self.to_world(list(product(*((-0.5, n - 0.5) for n in self.shape))))

    def to_world(self, index: ArrayLike) -> np.ndarray:
        """RAS millimetres of indices of shape (..., 3)."""
        return transforms.apply(self.affine, index)

    def to_index(self, points_mm: ArrayLike) -> np.ndarray:
        """Fractional indices of points of shape (..., 3)."""
        return transforms.apply(np.linalg.inv(self.affine), points_mm)

    def points_mm(self) -> np.ndarray:
        """Every voxel's centre, as float32 of shape (3, *shape)."""
        i, j, k = np.indices(self.shape, dtype=np.float32, sparse=True)
        return np.stack([a * i + b * j + d + c * k for a, b, c, d in self.affine[:3].astype(np.float32)])

    def moved(self, old_to_new: np.ndarray) -> Grid:
        """The same voxels, in another frame."""
        return Grid(self.shape, old_to_new @ self.affine)

    def cropped(self, box: Box) -> Grid:
        """The grid of `array[box]`."""
        ranges = [range(n)[part] for part, n in zip(box, self.shape, strict=True)]
        step = transforms.affine(np.diag([r.step for r in ranges]), [r.start for r in ranges])
        return Grid([len(r) for r in ranges], self.affine @ step)

    def resized(self, shape: Sequence[int]) -> Grid:
        """The same outer edges, divided into another number of voxels."""
        ratio = np.array(self.shape) / shape
        return Grid(shape, self.affine @ transforms.affine(np.diag(ratio), (ratio - 1) / 2))

    def box_around(self, points_mm: np.ndarray) -> Box:
        """The smallest box of this grid, never empty, that holds the points or comes nearest to them."""
        index, last = self.to_index(points_mm), np.array(self.shape) - 1
        low = np.clip(np.floor(index.min(axis=0)), 0, last)
        high = np.clip(np.ceil(index.max(axis=0)), 0, last)
        return tuple(slice(int(a), int(b) + 1) for a, b in zip(low, high, strict=True))

    def matches(self, other: Grid) -> bool:
        """Whether both grids place the same voxels, to a hundredth of a voxel."""
        gap = np.abs(self.corners_mm - other.corners_mm).max()
        return self.shape == other.shape and bool(gap < 0.01 * self.spacing_mm.min())

    def shares_lattice(self, other: Grid) -> bool:
        """Whether the other's voxels are these, with the axes in any order, however cropped or padded."""
        index = self.to_index(other.to_world(np.eye(4, 3, -1) * np.array(other.shape)))
        steps = np.abs(index[1:] - index[0]).sum(axis=1) / other.shape
        return bool(np.allclose(index, index.round(), atol=0.05) and np.allclose(steps, 1, atol=0.01))

    def has_voxels_of(self, other: Grid) -> bool:
        shares = (self.to_index(other.corners_mm) + 0.5) / self.shape
        return self.shares_lattice(other) and bool(np.abs(shares - 0.5).max() < 0.501)

    def from_frame_of(self, label: Grid) -> np.ndarray:
        """The transform into this frame, which is the identity unless the label lies by `other_affine`."""
        if self.other_affine is None or self.has_voxels_of(label):
            return np.eye(4)
        with suppress(GeometryError, np.linalg.LinAlgError):  # It is whatever the header held.
            other_to_own = self.affine @ np.linalg.inv(self.other_affine)
            if self.has_voxels_of(label.moved(other_to_own)):
                return other_to_own
        return np.eye(4)
