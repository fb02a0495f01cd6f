"""Greedy diffeomorphic registration on local normalised cross-correlation.

Images are compared voxel by voxel, but the windows' sums and the field live on cells of 2x2x2 voxels.
Both are smooth, so little is lost, and all the filtering costs an eighth.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sonofetal.errors import UsageError
from sonofetal.geometry import Grid, Volume, filters
from sonofetal.registration import kernels
from sonofetal.registration.pyramid import Channel
from sonofetal.registration.warp import Warp, cells_of

_LEAST_JACOBIAN = 0.05
_VARIANCE_FLOOR = 0.003
"""As a share of the whole region's variance. It silences flat windows."""


@dataclass(frozen=True)
class DeformableSettings:
    """Lengths are in the voxels of each level, and the three widths are Gaussian standard deviations.

    `iterations` has one count a level, coarsest first; voxels halve from each level to the next.
    `window` is the width of the correlation's window, `step_sigma` smooths each step and `field_sigma`
    the whole field after it. `step` is the length of a level's first steps.
    """

    iterations: tuple[int, ...] = (15, 15)
    window: float = 1.5
    step_sigma: float = 2.0
    field_sigma: float = 1.0
    step: float = 0.5

    def __post_init__(self) -> None:
        if any(n < 0 for n in self.iterations) or not min(self.window, self.step) > 0:
            raise UsageError(f"iterations must be 0 or more, and the window and step above 0; got {self}")


def register_deformable(
    channels: Sequence[Channel],
    grid: Grid,
    fixed_to_moving: np.ndarray,
    settings: DeformableSettings = DeformableSettings(),
    *,
    finest_mm: float = 0.0,
) -> Warp:
    """A warp without folds over `grid`, the part of the fixed frame that matters, from an affine start.

    The last level has the grid's own voxels, or ones of `finest_mm` if those are larger.
    """
    warp = Warp.from_affine(grid.resized((2, 2, 2)), fixed_to_moving)
    for depth, iterations in reversed(list(enumerate(reversed(settings.iterations)))):
        if iterations:
            voxel_mm = max(float(grid.spacing_mm.min()), finest_mm) * 2**depth
            counts = np.clip(np.round(grid.extent_mm / voxel_mm), 1, grid.shape).astype(int)
            whole_cells = Grid(counts + counts % 2, grid.resized(counts).affine)
            warp = unfolded(_descend(channels, warp.on(whole_cells), voxel_mm, iterations, settings))
    return unfolded(warp.on(grid))


def unfolded(warp: Warp) -> Warp:
    """The warp, smoothed around any cell that is folded or nearly crushed until none is."""
    smooth, rounds = _Smoother(warp.grid, 2.0), 0
    while (crushed := warp.jacobians() < _LEAST_JACOBIAN).any():
        share = np.minimum(10 * smooth(crushed[None]), 1)
        # Shrinking towards the identity ends the loop where smoothing cannot.
        rounds, shrink = rounds + 1, 1.0 if rounds < 20 else 0.9
        warp = replace(warp, field=shrink * (warp.field + share * (smooth(warp.field) - warp.field)))
    return warp


def _descend(
    channels: Sequence[Channel], warp: Warp, voxel_mm: float, iterations: int, settings: DeformableSettings
) -> Warp:
    window, smooth_step, smooth_field = (
        _Smoother(warp.grid, sigma) for sigma in (settings.window, settings.step_sigma, settings.field_sigma)
    )
    terms = [_LocalCorrelation(channel, warp, voxel_mm, window) for channel in channels]
    # Steps shorten so that the field settles.
    for length in np.linspace(settings.step, settings.step / 3, iterations).tolist():
        force = np.zeros_like(warp.field)
        for term in terms:
            term.add_force(warp, force)
        step = smooth_step(force)
        squares = np.einsum("aijk,aijk->ijk", step, step)
        # No vector is longer than twice `length`, so each step is invertible, yet a few strong edges
        # do not hold back the rest, as they would if the longest vector set the scale.
        step *= length / np.sqrt(squares.mean() + squares / 4 + 1e-6)
        kernels.compose(warp.field, step)
        warp = replace(warp, field=smooth_field(step))
    return warp


class _Smoother:
    """Gaussian smoothing of a stack of arrays on a grid's cells. `sigma` is in the grid's finest voxels."""

    def __init__(self, grid: Grid, sigma: float) -> None:
        cells = cells_of(grid)
        sigmas = sigma * grid.spacing_mm.min() / cells.spacing_mm
        self.matrices = [
            filters.gaussian_matrix(np.arange(n), n, s).astype(np.float32)
            for n, s in zip(cells.shape, sigmas, strict=True)
        ]

    def __call__(self, stack: np.ndarray) -> np.ndarray:
        return kernels.as_floats(np.stack([filters.along_axes(part, self.matrices) for part in stack]))


class _LocalCorrelation:
    """The sum over windows of `cov * |cov| / (var_fixed * var_moving)`, for one channel at one level."""

    def __init__(self, channel: Channel, warp: Warp, voxel_mm: float, window: _Smoother) -> None:
        self.weight, self.window = channel.weight, window
        still = Warp.from_affine(warp.grid)
        fixed = still.apply(channel.fixed.at(voxel_mm, still.reach_mm())).array
        self.fixed = standardised(fixed, fixed)
        moving = channel.moving.at(voxel_mm, warp.reach_mm(slack_voxels=4))
        self.moving = Volume(standardised(moving.array, warp.apply(moving).array), moving.grid)
        self.fixed_mean, self.fixed_variance, _ = self._moments(self.fixed)

    def _moments(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each window's mean, variance and mean product with the fixed image."""
        means = np.empty((3, *(n // 2 for n in image.shape)), np.float32)
        kernels.cell_means(self.fixed, image, means)
        mean, square, product = self.window(means)
        return mean, np.maximum(square - mean**2, 0) + _VARIANCE_FLOOR, product

    def add_force(self, warp: Warp, force: np.ndarray) -> None:
        """Add the sum's gradient with respect to a step made before the warp."""
        moving = warp.apply(self.moving).array
        mean, variance, product = self._moments(moving)
        covariance = product - self.fixed_mean * mean
        of_fixed = self.weight * np.abs(covariance) / (self.fixed_variance * variance)
        of_moving = of_fixed * covariance / variance
        terms = np.stack([of_fixed, of_moving, of_moving * mean - of_fixed * self.fixed_mean])
        kernels.add_force(self.fixed, moving, self.window(terms), force)


def standardised(array: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """`array` as float32, shifted and scaled so that `sample` would have mean 0 and variance 1."""
    mean, deviation = float(sample.mean()), float(sample.std())
    # What varies less than this is a flat image's rounding error.
    scale = 1 / deviation if deviation > 1e-6 * abs(mean) else 0.0
    return kernels.as_floats((array - np.float32(mean)) * np.float32(scale))
