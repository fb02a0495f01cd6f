"""From a map of probabilities to a mask."""

import numpy as np
from scipy import ndimage

from sonofetal.geometry.grid import Grid
from sonofetal.geometry.resample import resample
from sonofetal.geometry.volume import Volume


def main_regions(probability: Volume, threshold: float = 0.5, *, least_share: float = 1.0) -> Volume | None:
    """The connected regions of at least that share of the largest, as a boolean mask; None if empty."""
    regions, count = ndimage.label(probability.array > threshold)
    if not count:
        return None
    sizes = np.bincount(regions.ravel())
    sizes[0] = 0
    return Volume((sizes >= least_share * sizes.max())[regions], probability.grid)


def confined(probability: Volume, regions: Volume, *, fill: bool = False) -> Volume:
    """The probability in the box of some regions, with the others erased. `fill` closes holes."""
    box = regions.occupied_box(2)
    inside, near = regions.array[box], probability.cropped(box)
    inside = ndimage.binary_fill_holes(inside) if fill else inside
    return Volume(np.where(inside == (near.array > 0.5), near.array, inside), near.grid)


def interpolated(probability: Volume, grid: Grid) -> Volume:
    """The probability on another grid, as float32. Only the box where it is not zero costs time."""
    box = grid.box_around(probability.grid.cropped(probability.occupied_box(1)).corners_mm)
    array = np.zeros(grid.shape, np.float32)
    array[box] = resample(probability, grid.cropped(box)).array
    return Volume(array, grid)


def mask_on(grid: Grid, probability: Volume) -> Volume:
    """uint8 0 or 1.

    The threshold comes after interpolation, so the outline is finer than the map's voxels.
    """
    mask, inside = np.zeros(grid.shape, np.uint8), probability.array > 0.5
    if inside.any():
        rim = probability.grid.to_world(np.argwhere(inside & ~ndimage.binary_erosion(inside)))
        margins = 2 * probability.grid.spacing_mm.max() * np.vstack([np.eye(3), -np.eye(3)])
        box = grid.box_around(np.concatenate([rim + margin for margin in margins]))
        mask[box] = resample(probability, grid.cropped(box)).array > 0.5
    return Volume(mask, grid)
