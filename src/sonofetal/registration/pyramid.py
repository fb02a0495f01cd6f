"""One volume at many voxel sizes."""

from math import log2
from typing import NamedTuple

import numpy as np

from sonofetal.geometry import Volume, filters
from sonofetal.geometry.resample import coarsen

_KEPT_VOXELS = 400_000
_BLUR_VOXELS = 0.5


class Pyramid:
    """Smoothed float32 copies of a volume. Small ones are kept; large ones are made for the part in use."""

    def __init__(self, volume: Volume) -> None:
        self.volume = volume
        self._levels: dict[float, Volume] = {}

    def at(self, voxel_mm: float, around_mm: np.ndarray | None = None) -> Volume:
        """The volume with voxels of about `voxel_mm`, covering at least the points `around_mm`, (N, 3)."""
        # Half-octave steps let scans of slightly different sizes share an atlas's levels.
        voxel_mm = 2 ** (round(2 * log2(voxel_mm)) / 2)
        grid = self.volume.grid
        if np.minimum(grid.extent_mm / voxel_mm, grid.shape).prod() > _KEPT_VOXELS:
            return _level(self.volume if around_mm is None else self.part(around_mm), voxel_mm)
        if voxel_mm not in self._levels:
            self._levels[voxel_mm] = _level(self.volume, voxel_mm)
        return self._levels[voxel_mm]

    def part(self, around_mm: np.ndarray) -> Volume:
        """The volume's own voxels in the box around some points."""
        return self.volume.cropped(self.volume.grid.box_around(around_mm))


class Channel(NamedTuple):
    """Two volumes to bring into line, and how much they count beside other pairs."""

    fixed: Pyramid
    moving: Pyramid
    weight: float = 1.0


def _level(volume: Volume, voxel_mm: float) -> Volume:
    coarse = coarsen(volume, voxel_mm)
    return Volume(np.ascontiguousarray(filters.blur(coarse.array, _BLUR_VOXELS)), coarse.grid)
