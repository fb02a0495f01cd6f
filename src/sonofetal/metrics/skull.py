"""The skull's ellipsoid, and the alignment error of Namburete 2018: how far points on it land from home."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonofetal.geometry import Grid, Volume, transforms

_POINTS_A_FACE = 32


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """`axes` are columns, from the shortest radius to the longest."""

    centre_mm: np.ndarray
    axes: np.ndarray
    radii_mm: np.ndarray

    @classmethod
    def of_mask(cls, mask: Volume) -> Ellipsoid:
        """With the moments of a mask that is not empty."""
        inside = mask.grid.to_world(np.argwhere(mask.array))
        variances, axes = np.linalg.eigh(np.cov(inside.T, bias=True))
        # A solid ellipsoid's variance along an axis is a fifth of that radius squared.
        return cls(inside.mean(axis=0), axes, np.sqrt(5 * np.maximum(variances, 1e-6)))

    @property
    def from_ball(self) -> np.ndarray:
        return transforms.affine(self.axes * self.radii_mm, self.centre_mm)

    def mask(self, grid: Grid) -> np.ndarray:
        to_ball = np.linalg.inv(self.from_ball) @ grid.affine
        i, j, k = np.indices(grid.shape, dtype=np.float32, sparse=True)
        x, y, z = (a * i + b * j + d + c * k for a, b, c, d in to_ball[:3].astype(np.float32))
        return x * x + y * y + z * z <= 1


def skull_points(mask: Volume) -> np.ndarray:
    """6144 points (a cube's 6 faces of 32x32, blown up) on the ellipsoid with the mask's moments."""
    steps = np.tan(((np.arange(_POINTS_A_FACE) + 0.5) / _POINTS_A_FACE - 0.5) * np.pi / 2)
    face = np.stack(np.broadcast_arrays(1.0, steps[:, None], steps), axis=-1).reshape(-1, 3)
    cube = np.concatenate([sign * np.roll(face, turn, axis=1) for turn in range(3) for sign in (1, -1)])
    sphere = cube / np.linalg.norm(cube, axis=1, keepdims=True)
    return transforms.apply(Ellipsoid.of_mask(mask).from_ball, sphere)


def skull_error(mask: Volume, found: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Mean and largest distance between each skull point's place under two `scan_to_brain` matrices."""
    points = skull_points(mask)
    gaps = np.linalg.norm(transforms.apply(found, points) - transforms.apply(truth, points), axis=1)
    return {"skull_error_mm": float(gaps.mean()), "skull_hausdorff_mm": float(gaps.max())}
