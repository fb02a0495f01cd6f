"""Bring every scan to one footing: cropped to its cone, with the beam along z, on a grid of workable size."""

from dataclasses import dataclass

import numpy as np

from sonofetal.geometry import Grid, Volume, filters, transforms
from sonofetal.geometry.prepare import DARK, prepare
from sonofetal.geometry.resample import coarsen, resample
from sonofetal.placenta.settings import Settings

WHITE = 170
"""The working grey of a bright echo."""


@dataclass(frozen=True, eq=False)
class Working:
    """`image` is uint8, along the world's axes, with its middle at the origin."""

    image: Volume
    to_scan: np.ndarray
    has_cone: bool

    def take(self, mask: Volume) -> Volume:
        """The share of each working voxel that a mask on the scan's grid fills."""
        tight = coarsen(mask.cropped(mask.occupied_box(4)), self.image.grid.spacing_mm.min())
        return resample(tight.moved(np.linalg.inv(self.to_scan)), self.image.grid)


def to_working(scan: Volume, settings: Settings) -> Working:
    content = prepare(scan)
    turn = beam_turn(content, scan.beam_direction)
    content = content if turn is None else content.turned(turn)
    if settings.cube:
        shape = (settings.cube,) * 3
        fewer = tuple(np.minimum(shape, content.grid.shape).tolist())
        content = resample(
            Volume(filters.shrink(content.array, fewer), content.grid.resized(fewer)),
            content.grid.resized(shape),
        )
    else:
        content = coarsen(content, settings.voxel_mm)
    grid = Grid.centred(content.grid.shape, content.grid.spacing_mm)
    grey = np.ascontiguousarray(np.minimum(content.array * WHITE + 0.5, 255), np.uint8)
    return Working(Volume(grey, grid), content.grid.affine @ np.linalg.inv(grid.affine), turn is not None)


def beam_turn(content: Volume, beam_direction: np.ndarray | None) -> np.ndarray | None:
    """The cube rotation that makes depth the last array axis; None if the content is no cone.

    Unless the file tells the beam's direction, it is the one along which the cone widens.
    """
    if beam_direction is None:
        lit = content.array[::2, ::2, ::2] > DARK
        # Outlines are used because fluid inside the cone is as dark as the outside.
        outlines = [lit.any(axis=axis) for axis in range(3)]
        leaning = np.zeros(3)
        for axis, outline in enumerate(outlines):
            for along, index in zip(np.delete(range(3), axis), np.nonzero(outline), strict=True):
                leaning[along] += ((index.mean() + 0.5) / lit.shape[along] - 0.5) / 2 if index.size else 0
        if min(outline.mean() for outline in outlines) > 0.9 or np.abs(leaning).max() < 0.015:
            return None
    else:
        leaning = beam_direction @ content.grid.affine[:3, :3] / content.grid.spacing_mm
    return transforms.CUBE_ROTATIONS[np.argmax(transforms.CUBE_ROTATIONS[:, :, 2] @ leaning)]
