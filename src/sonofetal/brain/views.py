"""What each network sees. Training and alignment both cut their views here."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from sonofetal.brain.pose import Pose
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.geometry.resample import coarsen, resample


class View(Protocol):
    """A network's input: its shape, and its voxel in units of the pose's size."""

    @property
    def shape(self) -> Sequence[int]: ...

    @property
    def voxel(self) -> float: ...


def view_grid(view: View, pose: Pose) -> Grid:
    return Grid.centred(view.shape, view.voxel).moved(pose.unit_to_scan)


def whole_scan(grid: Grid) -> Pose:
    """The pose whose unit cube just holds a grid, along that grid's axes."""
    axes = transforms.nearest_rotation(grid.affine[:3, :3] / grid.spacing_mm)
    return Pose(axes, grid.centre_mm, float(grid.extent_mm.max()))


def smoothed_for(working: Volume, view: View, pose: Pose) -> Volume:
    """The part of a prepared scan that such a view can reach when turned, fit for sampling at its voxel."""
    voxel_mm = view.voxel * pose.size_mm
    reach = Grid.centred((1, 1, 1), 1.7 * max(view.shape) * voxel_mm, pose.centre_mm)
    return coarsen(working.cropped(working.grid.box_around(reach.corners_mm)), 0.75 * voxel_mm)


def cut(smoothed: Volume, view: View, pose: Pose) -> np.ndarray:
    return resample(smoothed, view_grid(view, pose)).array
