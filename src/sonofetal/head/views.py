"""What the networks see of a flat image: a `Volume` one voxel thick, in the plane z = 0."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.resample import coarsen, resample

MIN_PIXELS, WORKING_PIXELS = 16, 640
EDGES = np.concatenate([np.linspace(0, 0.75, 16, endpoint=False), np.linspace(0.75, 1.25, 49)])
"""Of the cells along a ray, in the ellipse's radii. They are finest where the skull is."""
JUDGED_FIELD = 2.8
"""The side of the view that is judged, in the ellipse's longer radii."""
_SUB_RAYS = 3


@dataclass(frozen=True)
class Rays:
    """The rows of an unrolled view. A tenth at each end are repeats, so that no ray lacks neighbours."""

    rows: int

    @property
    def overlap(self) -> int:
        return self.rows // 10

    @property
    def count(self) -> int:
        return self.rows - 2 * self.overlap

    @property
    def angles(self) -> np.ndarray:
        """Of each ray, without the repeats."""
        return np.arange(self.count) * 2 * np.pi / self.count

    def order(self, first: int = 0, step: int = 1) -> np.ndarray:
        """The ray in each row, going round from `first` in the direction of `step`."""
        return (first + step * np.arange(-self.overlap, self.count + self.overlap)) % self.count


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


def inverted(prepared: Volume) -> Volume:
    return prepare_image(Volume(-prepared.array, prepared.grid))


def may_be_inverted(prepared: Volume) -> bool:
    return bool(np.median(prepared.array) > 0.5)


def bright_boned(prepared: Volume, skull: Ellipse) -> Volume:
    """In the usual grey, if a skull that is darker than its brain shows that it was inverted."""
    angles = np.arange(90) * np.pi / 45
    bone, brain = (grey_at(prepared, skull.points_mm(angles, reach).T).mean() for reach in (0.965, 0.75))
    return inverted(prepared) if may_be_inverted(prepared) and bone < brain else prepared


def cut(image: Volume, shape: Sequence[int], centre_mm: np.ndarray, pixel_mm: np.ndarray) -> Volume:
    """A flat view whose two pixel steps are the columns of `pixel_mm`."""
    linear = np.eye(3)
    linear[:2, :2] = pixel_mm
    grid = Grid.centred((*shape, 1), 1).moved(transforms.affine(linear, (*centre_mm, 0)))
    return resample(coarsen(image, 0.75 * grid.spacing_mm[:2].min()), grid)


def close_up(image: Volume, shape: Sequence[int], ellipse: Ellipse) -> Volume:
    """What the judge sees: the ellipse and a margin, with its longer axis along the first."""
    pixel_mm = JUDGED_FIELD * ellipse.radii_mm[1] / shape[0]
    return cut(image, shape, ellipse.centre_mm, ellipse.axes[::-1].T * pixel_mm)


def smoothed_for_rays(image: Volume, ellipse: Ellipse) -> Volume:
    """With pixels no finer than the cells of a view unrolled about an ellipse of that size."""
    return coarsen(image, ellipse.radii_mm.mean() * (EDGES[-1] - EDGES[-2]))


def ray_points_mm(ellipse: Ellipse, rays: Rays) -> np.ndarray:
    """Where an unrolled view samples: a few points across each cell. Shape (2, ray, point, cell)."""
    across = (np.arange(_SUB_RAYS) - _SUB_RAYS // 2) * 2 * np.pi / (rays.count * _SUB_RAYS)
    steps = np.moveaxis(ellipse.points_mm(rays.angles[:, None] + across) - ellipse.centre_mm, -1, 0)
    return ellipse.centre_mm[:, None, None, None] + steps[..., None] * (EDGES[1:] + EDGES[:-1]) / 2


def grey_at(image: Volume, points_mm: np.ndarray) -> np.ndarray:
    """For points of shape (2, ...). It is black outside the image."""
    to_index = np.linalg.inv(image.grid.affine)
    index = to_index[:2, :2] @ points_mm.reshape(2, -1) + to_index[:2, 3:]
    return ndimage.map_coordinates(image.array[..., 0], index, order=1).reshape(points_mm.shape[1:])


def unrolled(smoothed: Volume, ellipse: Ellipse, rays: Rays) -> np.ndarray:
    """The grey along rays from the centre, indexed `[ray, cell]`. The ellipse is a straight line in it."""
    return grey_at(smoothed, ray_points_mm(ellipse, rays)).mean(axis=1)


def filled(ellipse: Ellipse, grid: Grid) -> np.ndarray:
    """The share of each pixel of a flat grid that lies inside."""
    reach = ellipse.reach(np.moveaxis(grid.points_mm()[:2], 0, -1))
    pixels = (1 - reach) * ellipse.radii_mm.mean() / grid.spacing_mm[:2].mean()
    return np.clip(pixels + 0.5, 0, 1).astype(np.float32)
