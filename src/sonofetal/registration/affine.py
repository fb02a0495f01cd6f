"""Affine registration by Gauss-Newton on the correlation at sample points, from many starts at once."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from sonofetal.geometry import Volume, transforms
from sonofetal.registration import kernels
from sonofetal.registration.kernels import as_floats
from sonofetal.registration.pyramid import Channel
from sonofetal.registration.region import Region


class _Stage(NamedTuple):
    voxels_across: int
    points: int
    iterations: int
    starts: int | None


_STAGES = (_Stage(6, 400, 5, None), _Stage(6, 800, 6, 4), _Stage(12, 3000, 6, 1))
ROUGH_STAGES = _STAGES[:2]
"""Enough to choose among the starts, and to tell where a structure lies."""
FINE_STAGES = _STAGES[1:]
"""For one start that is near already."""
_DAMPING = 0.02
_STIFFNESS = 0.1
"""The price of stretching a start, in units of correlation, which stops a poor match from collapsing."""
_RIDGE = (_DAMPING + _STIFFNESS) * np.eye(12)
_IDENTITY = np.eye(4)
_NORMS = np.array([12] * 13 + [13])
"""The slopes share the moving value's norm."""

_FLIPS = transforms.CUBE_SYMMETRIES[:8]
_ABOUT_SHORT_AXIS = transforms.CUBE_SYMMETRIES[:16]


class AffineFit(NamedTuple):
    """A 4x4 matrix in RAS millimetres, and the channels' weighted mean correlation under it."""

    fixed_to_moving: np.ndarray
    correlation: float


def moment_starts(fixed: Region, moving: Region) -> np.ndarray:
    """Matrices of shape (24, 4, 4) that lay one region over the other, mirrored ones among them.

    Eight flip the world's axes. The rest match principal axes; the two longer ones may swap, as a
    disc's are nearly equal.
    """
    flipped = _FLIPS * moving.size_mm / fixed.size_mm
    turned = moving.axes_mm @ _ABOUT_SHORT_AXIS @ np.linalg.inv(fixed.axes_mm)
    return np.array(
        [transforms.affine(m, moving.centre_mm - m @ fixed.centre_mm) for m in (*flipped, *turned)]
    )


def register_affine(
    channels: Sequence[Channel],
    points_mm: np.ndarray,
    size_mm: float,
    starts: np.ndarray,
    stages: Sequence[_Stage] = _STAGES,
) -> AffineFit:
    """The best transform reached from `starts`, which are fixed-to-moving matrices of shape (S, 4, 4).

    Images are compared at `points_mm`, shuffled, of shape (N, 3) in the fixed frame. `size_mm` is the
    size of what is being matched, and sets how much detail is used.
    """
    centre = points_mm.mean(axis=0)
    unit_to_fixed = transforms.affine(np.eye(3) * size_mm, centre)
    units = np.c_[(points_mm - centre) / size_mm, np.ones(len(points_mm))].T
    origins, changes = starts @ unit_to_fixed, np.tile(np.eye(4), (len(starts), 1, 1))
    total = sum(channel.weight for channel in channels)
    scores = correlations = np.zeros(len(starts))
    for stage in stages:
        best = np.argsort(-scores, kind="stable")[: stage.starts]
        origins, changes = origins[best], changes[best]
        points = as_floats(units[:, : stage.points])
        terms = [
            _Term(c, points, unit_to_fixed, origins @ changes, size_mm / stage.voxels_across)
            for c in channels
        ]
        for iteration in range(stage.iterations + 1):
            matrices = origins @ changes
            parts = zip(*(term.linearise(matrices) for term in terms), strict=True)
            correlations, slopes, curvatures = (reduce(np.add, part) / total for part in parts)
            strains = _strains(changes)
            scores = correlations - _STIFFNESS / 2 * (strains**2).sum(axis=(1, 2))
            if iteration < stage.iterations:
                changes = changes @ _steps(slopes - _STIFFNESS * strains.reshape(-1, 12), curvatures)
    winner = scores.argmax()
    return AffineFit(
        origins[winner] @ changes[winner] @ np.linalg.inv(unit_to_fixed), float(correlations[winner])
    )


def _strains(changes: np.ndarray) -> np.ndarray:
    """The logarithm of each matrix's stretch, as (S, 3, 4). Turns and shifts give zero."""
    _, stretches, axes = np.linalg.svd(changes[:, :3, :3])
    strains = np.zeros((len(changes), 3, 4))
    strains[..., :3] = axes.mT * np.log(stretches)[:, None] @ axes
    return strains


def _steps(slopes: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
    steps = np.linalg.solve(curvatures + _RIDGE, slopes[..., None])
    # A short step cannot make a matrix singular.
    steps /= np.maximum(np.linalg.norm(steps, axis=1, keepdims=True) / 0.3, 1)
    matrices = np.zeros((len(steps), 4, 4))
    matrices[:, :3] = steps.reshape(-1, 3, 4)
    return matrices + _IDENTITY


class _Term:
    """One channel's correlation at one level of detail."""

    def __init__(
        self,
        channel: Channel,
        points: np.ndarray,
        unit_to_fixed: np.ndarray,
        starts: np.ndarray,
        voxel_mm: float,
    ) -> None:
        self.points, self.weight = points, channel.weight
        # Rows: twelve slopes, the moving value, the fixed value.
        self.rows = np.zeros((len(starts), 14, points.shape[1]), np.float32)
        low, high = points.min(axis=1), points.max(axis=1)
        corners = np.c_[np.where(_FLIPS.sum(axis=1) > 0, high[:3] + 0.3, low[:3] - 0.3), np.ones(8)]
        fixed = channel.fixed.at(voxel_mm, (corners @ unit_to_fixed.T)[:, :3])
        self._sample(fixed, np.linalg.inv(fixed.grid.affine) @ unit_to_fixed[None])
        self.rows[:, 13] = self.rows[0, 12]
        self.moving = channel.moving.at(voxel_mm, (corners @ starts.mT)[..., :3].reshape(-1, 3))
        self._moving_to_index = np.linalg.inv(self.moving.grid.affine)

    def _sample(self, level: Volume, to_index: np.ndarray) -> None:
        kernels.sample_points(level.array, to_index.astype(np.float32), self.points, self.rows)

    def linearise(self, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weighted correlations (S,), their slopes (S, 12) and their curvatures (S, 12, 12)."""
        self._sample(self.moving, self._moving_to_index @ matrices)
        self.rows -= self.rows.mean(axis=2, keepdims=True)
        products = (self.rows @ self.rows.mT).astype(float)
        norms = np.sqrt(products[:, _NORMS, _NORMS]) + 1e-20
        products /= norms[:, :, None] * norms[:, None]
        correlations, with_moving = products[:, 12, 13], products[:, :12, 12]
        slopes = products[:, :12, 13] - correlations[:, None] * with_moving
        curvatures = products[:, :12, :12] - with_moving[:, :, None] * with_moving[:, None]
        # Only the share of the moving image's detail that matches curves the correlation.
        curvatures *= np.clip(correlations, 0.3, 1)[:, None, None]
        return self.weight * correlations, self.weight * slopes, self.weight * curvatures
