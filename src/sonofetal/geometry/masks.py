"""From a map of probabilities to a mask."""

import numpy as np
from scipy import ndimage, spatial

from sonofetal.geometry.grid import Box, Grid
from sonofetal.geometry.resample import resample_into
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


def softness(probability: Volume) -> float:
    """The sum of p(1 - p), as a share of the sum of p: 0 for a sharp edge, and more for a blurred one."""
    values = probability.array
    return float(np.sum(values * (1 - values)) / (values.sum() + 1e-12))


def confined(probability: Volume, regions: Volume, *, fill: bool = False) -> Volume:
    """The probability of some regions, with the others erased. `fill` closes holes."""
    box, array = regions.occupied_box(2), np.zeros_like(probability.array)
    inside, near = regions.array[box], probability.array[box]
    inside = _without_holes(inside) if fill else inside
    array[box] = np.where(inside == (near > 0.5), near, inside)
    return Volume(array, probability.grid)


def _without_holes(inside: np.ndarray) -> np.ndarray:
    """As `ndimage.binary_fill_holes`, in one pass."""
    outsides = ndimage.label(np.pad(~inside, 1, constant_values=True))[0]
    return outsides[1:-1, 1:-1, 1:-1] != outsides[0, 0, 0]


def interpolated(probability: Volume, grid: Grid) -> Volume:
    """The probability on another grid, as float32. Only the box where it is not zero costs time."""
    box = grid.box_around(probability.grid.cropped(probability.occupied_box(1)).corners_mm)
    result = Volume.zeros(grid, np.float32)
    resample_into(result.cropped(box), probability)
    return result


def mask_on(grid: Grid, probability: Volume) -> Volume:
    """uint8 0 or 1.

    The threshold comes after interpolation, so the outline is finer than the map's voxels.
    """
    mask = Volume.zeros(grid, np.uint8)
    if probability.array.max() > 0.5:
        resample_into(mask.cropped(box_on(grid, probability)), probability, lambda values: values > 0.5)
    return mask


def box_on(grid: Grid, probability: Volume) -> Box:
    """The part of `grid` that holds all of a probability's values over a half, of which there are some."""
    ends = probability.grid.to_world(_column_ends(probability.array > 0.5))
    corners = probability.grid.cropped((slice(2),) * 3).corners_mm
    reach = corners - corners.mean(axis=0)
    index = grid.to_index(ends)
    extremes = ends[[*index.argmin(axis=0), *index.argmax(axis=0)]]
    return grid.box_around((extremes[:, None] + reach).reshape(-1, 3))


def _column_ends(inside: np.ndarray) -> np.ndarray:
    """Indices (n, 3) of both outer faces of each column along the last axis: they span the convex hull."""
    i, j = np.nonzero(inside.any(axis=2))
    first, last = inside.argmax(axis=2)[i, j], inside.shape[2] - 1 - inside[..., ::-1].argmax(axis=2)[i, j]
    return np.concatenate([np.stack([i, j, first - 0.5], axis=1), np.stack([i, j, last + 0.5], axis=1)])


def edge_share(mask: Volume, seen: np.ndarray, depth: int) -> float:
    """The share of a boolean mask's surface that lies within `depth` voxels of what was not seen."""
    box = mask.occupied_box(depth + 1)
    inside = mask.array[box]
    surface = inside & ~ndimage.binary_erosion(inside)
    if not surface.any():
        return 0.0
    return float(np.mean(~ndimage.binary_erosion(seen[box], iterations=depth)[surface]))


def within_hull(lit: np.ndarray) -> np.ndarray:
    """The convex hull of a boolean volume; all false if it is empty, or a single row along the last axis."""
    ends = _column_ends(lit)
    if not ends.size or np.linalg.matrix_rank(ends - ends[0]) < 3:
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
