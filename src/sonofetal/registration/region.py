"""Where a structure lies: its box, its moments and points to compare images at."""

from functools import cached_property

import numpy as np

from sonofetal.geometry import Grid, Volume, filters, transforms
from sonofetal.geometry.resample import coarsen
from sonofetal.registration.pyramid import Pyramid

_SURROUND = 0.15
"""The blur that spreads a mask over its surroundings, as a share of its size."""


def padded(volume: Volume, voxels: np.ndarray) -> Volume:
    """A volume with zeros added at both ends of each axis, left where it lies in the world."""
    array = np.pad(volume.array, [(n, n) for n in voxels])
    return Volume(array, Grid(array.shape, volume.grid.affine @ transforms.affine(np.eye(3), -voxels)))


class Region:
    """The non-zero voxels of a volume, of which there must be some."""

    def __init__(self, volume: Volume) -> None:
        part = volume.cropped(volume.occupied_box())
        mask = Volume(part.array != 0, part.grid)
        self.size_mm = float(np.cbrt(mask.occupied_ml() * 1000))
        """The side of a cube of the same volume."""
        room = np.ceil(2.5 * _SURROUND * self.size_mm / mask.grid.spacing_mm).astype(int)
        self.shape = Pyramid(padded(mask, room))
        """The mask, with empty room around it."""
        coarse = coarsen(mask, self.size_mm / 12)
        self.points_mm = coarse.grid.to_world(np.argwhere(coarse.array > 1e-4))
        """Points that fill the mask, shape (N, 3)."""
        weights = coarse.array[coarse.array > 1e-4]
        self.centre_mm = np.average(self.points_mm, axis=0, weights=weights)
        offsets, voxel = self.points_mm - self.centre_mm, coarse.grid.affine[:3, :3]
        # A voxel's own spread keeps a flat mask's moments invertible.
        spread = (offsets.T * weights) @ offsets / weights.sum() + voxel @ voxel.T / 12
        variances, directions = np.linalg.eigh(spread)
        self.axes_mm = directions * np.sqrt(variances)
        """The principal axes as columns, shortest first, each one standard deviation long."""

    @cached_property
    def surroundings_mm(self) -> np.ndarray:
        """Points in and near the mask, shape (N, 3), shuffled so that any first few are a fair sample."""
        level = self.shape.at(self.size_mm / 12)
        spread = filters.blur(level.array, _SURROUND * self.size_mm / level.grid.spacing_mm)
        points = level.grid.to_world(np.argwhere(spread > 0.06 * spread.max()))
        return np.random.default_rng(0).permutation(points)
