"""From a map of probabilities to a mask."""

import numpy as np
from scipy import ndimage, spatial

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


def likeliest_region(probability: Volume) -> Volume | None:
    """The largest region, however faint: a locator's blob is worth a closer look by another network."""
    return main_regions(probability, float(np.clip(probability.array.max() / 2, 0.05, 0.5)))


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


def within_hull(lit: np.ndarray) -> np.ndarray:
    """The convex hull of a boolean volume; all false if it is flat or empty.

    Of all that is not background, it stands for the field of view where a file gives none: a hull bridges
    shadows and fluid, which can be as black as the outside.
    """
    i, j = np.nonzero(lit.any(axis=2))
    first, last = lit.argmax(axis=2)[i, j], lit.shape[2] - 1 - lit[..., ::-1].argmax(axis=2)[i, j]
    ends = np.concatenate([np.stack([i, j, first - 0.5], axis=1), np.stack([i, j, last + 0.5], axis=1)])
    if not i.size or np.linalg.matrix_rank(ends - ends[0]) < 3:
        return np.zeros_like(lit)
    faces = spatial.ConvexHull(ends).equations.astype(np.float32)
    # Each face bounds a column from above or below. One that stands upright admits all of it or none.
    slopes = np.where(np.abs(faces[:, 2]) < 1e-6, np.float32(1e-6), faces[:, 2])
    columns, depths, inside = np.arange(lit.shape[1], dtype=np.float32), np.arange(lit.shape[2]), lit.copy()
    for row, plane in enumerate(inside):
        bounds = (1e-3 - faces[:, 3] - row * faces[:, 0] - columns[:, None] * faces[:, 1]) / slopes
        low, high = bounds[:, slopes < 0].max(axis=1), bounds[:, slopes > 0].min(axis=1)
        plane |= (depths >= low[:, None]) & (depths <= high[:, None])
    return inside
