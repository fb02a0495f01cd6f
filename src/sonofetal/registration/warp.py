"""An affine transform with a smooth displacement, and carrying volumes through it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.registration import kernels
from sonofetal.registration.kernels import as_floats


def cells_of(grid: Grid) -> Grid:
    """The grid of blocks of 2x2x2 voxels. Along an odd axis, the last block overhangs."""
    return Grid([(n + 1) // 2 for n in grid.shape], grid.affine @ transforms.affine(2 * np.eye(3), 0.5))


@dataclass(frozen=True, eq=False)
class Warp:
    """Where each voxel of the fixed `grid` lies in a moving volume.

    Index `p` goes to `p + field(p)`, from there to millimetres, and then through the 4x4
    `fixed_to_moving`. `field` is float32 of shape (3, *cells_of(grid).shape), in voxels of `grid`.
    """

    grid: Grid
    fixed_to_moving: np.ndarray
    field: np.ndarray

    @classmethod
    def from_affine(cls, grid: Grid, fixed_to_moving: np.ndarray | None = None) -> Warp:
        """A warp with no displacement; the identity, if no matrix is given."""
        matrix = np.eye(4) if fixed_to_moving is None else fixed_to_moving
        return cls(grid, matrix, np.zeros((3, *cells_of(grid).shape), np.float32))

    def apply(self, moving: Volume, *, labels: bool = False) -> Volume:
        """`moving` on the fixed grid, as float32, with its edge repeated beyond it.

        Grey values are trilinear. With `labels`, each voxel takes the value with the largest share.
        """
        to_index = np.linalg.inv(moving.grid.affine) @ self.fixed_to_moving @ self.grid.affine
        out = np.empty(self.grid.shape, np.float32)
        kernels.sample_grid(as_floats(moving.array), as_floats(to_index), as_floats(self.field), labels, out)
        return Volume(out, self.grid)

    def on(self, grid: Grid) -> Warp:
        """The same mapping, for another fixed grid."""
        carry, cells = Warp.from_affine(cells_of(grid)), cells_of(self.grid)
        field = np.stack([carry.apply(Volume(part, cells)).array for part in self.field])
        to_voxels = (np.linalg.inv(grid.affine) @ self.grid.affine)[:3, :3]
        return Warp(grid, self.fixed_to_moving, np.tensordot(as_floats(to_voxels), field, 1))

    def reach_mm(self, slack_voxels: float = 1.0) -> np.ndarray:
        """Eight points in the moving volume's frame that enclose all that the warp samples."""
        growth = 1 + 2 * (np.abs(self.field).max() + slack_voxels) / np.array(self.grid.shape)
        middle = (np.array(self.grid.shape) - 1) / 2
        corners = middle + (self.grid.to_index(self.grid.corners_mm) - middle) * growth
        return transforms.apply(self.fixed_to_moving @ self.grid.affine, corners)

    def jacobians(self) -> np.ndarray:
        """The displacement's least ratio of volumes at each cell. Zero or less is a fold."""
        out = np.empty(self.field.shape[1:], np.float32)
        kernels.least_jacobians(as_floats(self.field), out)
        return out
