"""What the two networks see of a flat image: a `Volume` one voxel thick, in the plane z = 0."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.resample import coarsen, resample

MIN_PIXELS, WORKING_PIXELS = 16, 640
RAYS, OVERLAP = 128, 16
"""An unrolled view has this many rays, and repeats some at each end so that no ray lacks neighbours."""
ANGLES = np.arange(-OVERLAP, RAYS + OVERLAP) * 2 * np.pi / RAYS
EDGES = np.concatenate([np.linspace(0, 0.75, 16, endpoint=False), np.linspace(0.75, 1.25, 49)])
"""Of the cells along a ray, in the ellipse's radii. They are finest where the skull is."""
_SUB_RAYS = 3


def prepare_image(image: Volume) -> Volume:
    """As float32, black at 0 and bright echoes near 1."""
    if image.grid.shape[2] != 1 or min(image.grid.shape[:2]) < MIN_PIXELS:
        shown = "x".join(map(str, image.grid.shape))
        raise ScanError(f"it is {shown} pixels. Give one 2D image of {MIN_PIXELS} pixels a side or more.")
    if not np.isfinite(image.array).all():
        raise ScanError("it holds NaN or infinite values. Replace them with the background's grey value.")
    small = coarsen(image, image.grid.extent_mm[:2].max() / WORKING_PIXELS)
    grey = small.array - small.array.min()
    if grey.max() <= 1e-4 * abs(float(small.array.max())):
        raise ScanError("the image is blank or of one constant grey value. Check the export.")
    return Volume(np.minimum(grey / np.percentile(grey[grey > 0], 99.5), 2), small.grid)


def cut(image: Volume, shape: Sequence[int], centre_mm: np.ndarray, pixel_mm: np.ndarray) -> Volume:
    """A flat view whose two pixel steps are the columns of `pixel_mm`."""
    linear = np.eye(3)
    linear[:2, :2] = pixel_mm
    grid = Grid.centred((*shape, 1), 1).moved(transforms.affine(linear, (*centre_mm, 0)))
    return resample(coarsen(image, 0.75 * grid.spacing_mm[:2].min()), grid)


def unrolled(image: Volume, ellipse: Ellipse) -> np.ndarray:
    """The grey along rays from the centre, indexed `[ray, cell]`. The ellipse is a straight line in it."""
    image = coarsen(image, ellipse.radii_mm.mean() * (EDGES[-1] - EDGES[-2]))
    angles = (np.arange(RAYS * _SUB_RAYS) - _SUB_RAYS // 2) * 2 * np.pi / (RAYS * _SUB_RAYS)
    to_index = np.linalg.inv(image.grid.affine)
    steps = to_index[:2, :2] @ (ellipse.points_mm(angles) - ellipse.centre_mm).T
    centre = transforms.apply(to_index, (*ellipse.centre_mm, 0))[:2]
    index = centre[:, None, None] + steps[..., None] * (EDGES[1:] + EDGES[:-1]) / 2
    grey = ndimage.map_coordinates(image.array[..., 0], index, order=1)
    rays = grey.reshape(RAYS, _SUB_RAYS, -1).mean(axis=1)
    return rays.take(range(-OVERLAP, RAYS + OVERLAP), axis=0, mode="wrap")


def filled(ellipse: Ellipse, grid: Grid) -> np.ndarray:
    """The share of each pixel of a flat grid that lies inside."""
    reach = ellipse.reach(np.moveaxis(grid.points_mm()[:2], 0, -1))
    pixels = (1 - reach) * ellipse.radii_mm.mean() / grid.spacing_mm[:2].mean()
    return np.clip(pixels + 0.5, 0, 1).astype(np.float32)
