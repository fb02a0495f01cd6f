"""The shape of any mask: its surface, thickness, diameter and sphericity, and a placenta's two sides."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, ndimage, spatial

from sonofetal.display import brief
from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.mesh import Mesh
from sonofetal.geometry.resample import coarsen

_RIM_COSINE = 0.55
"""A triangle that faces less than this towards either side belongs to the rim."""
_SQUARE_COSINE, _WALL_SHARES = 0.25, (0.55, 0.7)
"""A rounded rim is shared by the sides. One that mostly stands square to them is a wall, and in neither."""
_LEAST_SIDE = 0.1
"""Of the whole surface, for each side of something that has two."""
_LEAST_MEAN_COSINE = 0.68
_CLEARLY_DARKER = 0.15
"""Of the structure's own grey."""


@dataclass(frozen=True, eq=False)
class Shape:
    """A ball has no two sides, so it has no mean thickness, and no fetal or maternal surface."""

    mesh: Mesh
    surface_cm2: float
    diameter_max_mm: float
    sphericity: float
    """The surface of a ball of the same volume, as a share of this one's."""
    thickness_max_mm: float
    """The diameter of the largest ball that fits inside."""
    thickness_mean_mm: float | None = None
    """That of an even sheet with this volume and these two sides."""
    fetal_surface_cm2: float | None = None
    maternal_surface_cm2: float | None = None

    def __repr__(self) -> str:
        return brief(self, "surface_cm2", "diameter_max_mm", "thickness_max_mm", "sphericity")


def measure_shape(mask: Volume, scan: Volume | None = None) -> Shape:
    """Measure the shape of a mask.

    Parameters
    ----------
    mask : Volume
        It is not empty. All that is not 0 counts.
    scan : Volume, optional
        The side with the darker surroundings is the fetal one. Without a scan, or if they are alike, that is
        the hollow side.

    Examples
    --------
    >>> measure_shape(segment_placenta(scan, model).mask, scan).thickness_max_mm  # doctest: +SKIP
    """
    tight = mask.cropped(mask.occupied_box(2))
    inside = Volume(tight.array != 0, tight.grid)
    volume_mm3 = 1000 * inside.occupied_ml()
    if not volume_mm3:
        raise ScanError("the mask is empty. Draw it.")
    mesh = Mesh.of_mask(inside)
    area_mm2 = float(mesh.areas_mm2.sum())
    thickness_mm = _thickest_mm(inside, mesh)
    sphericity = min(float(np.cbrt(36 * np.pi * volume_mm3**2)) / area_mm2, 1.0)
    whole = (mesh, area_mm2 / 100, _diameter_mm(mesh), sphericity, thickness_mm)
    facing = _facing(mesh)
    if facing is None:
        return Shape(*whole)
    if scan is not None and _is_darker_outwards(scan, mesh, facing, thickness_mm):
        facing = -facing
    return Shape(*whole, *_sides(mesh, facing, volume_mm3))


def _sides(mesh: Mesh, facing: np.ndarray, volume_mm3: float) -> tuple[float, float, float]:
    """The mean thickness in millimetres, and the inner and the outer side in square centimetres."""
    is_rim = abs(facing) < _RIM_COSINE
    square = mesh.areas_mm2[abs(facing) < _SQUARE_COSINE].sum() / (mesh.areas_mm2[is_rim].sum() + 1e-9)
    areas = mesh.areas_mm2 * np.where(is_rim, np.interp(square, _WALL_SHARES, (1, 0)), 1)
    sides = (facing < 0, facing >= 0)
    inner, outer = (float(areas[side] @ abs(facing[side])) for side in sides)
    # As for a cone with its tip cut off, which is exact for any part of a hollow ball.
    thickness_mm = 3 * volume_mm3 / (inner + (inner * outer) ** 0.5 + outer)
    return thickness_mm, float(areas[sides[0]].sum()) / 100, float(areas[sides[1]].sum()) / 100


def _diameter_mm(mesh: Mesh) -> float:
    directions = np.random.default_rng(0).normal(size=(3, 600)).astype(np.float32)
    hull = mesh.vertices_mm[spatial.ConvexHull(mesh.vertices_mm, qhull_options="QJ").vertices]
    ends = hull[np.unique(np.argmax(hull.astype(np.float32) @ directions, axis=0))]
    return float(spatial.distance.cdist(ends, hull).max())


def _thickest_mm(inside: Volume, mesh: Mesh) -> float:
    """The deepest coarse voxels are a start, from which the ball's centre is sought ever more finely."""
    coarse = coarsen(inside, inside.grid.extent_mm.max() / 48)
    solid = np.pad(coarse.array >= min(0.5, coarse.array.max()), 1)
    depth = ndimage.distance_transform_edt(solid, coarse.grid.spacing_mm)
    deepest = np.argsort(depth, axis=None)[-min(30, int(solid.sum())) :]
    centres = coarse.grid.to_world(np.stack(np.unravel_index(deepest, depth.shape), axis=1) - 1)
    surface = spatial.KDTree(mesh.centres_mm, balanced_tree=False)
    around = Grid.centred((3, 3, 3), 1).points_mm().reshape(3, -1).T
    for step_mm in coarse.grid.spacing_mm.max() / np.array([2, 4, 8, 16]):
        tried = (centres[:, None] + step_mm * around).reshape(-1, 3)
        reach_mm, nearest = surface.query(tried)
        is_within = np.sum((mesh.centres_mm[nearest] - tried) * mesh.normals[nearest], axis=1) > 0
        centres = tried[np.argsort(reach_mm * is_within)[-6:]]
    return 2 * float(np.max(reach_mm * is_within))


def _facing(mesh: Mesh) -> np.ndarray | None:
    """For each triangle, from -1 on the sheet's hollow side to 1 on its outer one; None if it is no sheet.

    Across a sheet that is flat, or lines a ball, the direction is `a x + b`. That is fitted to the normals.
    """
    weights = mesh.areas_mm2 / mesh.areas_mm2.sum()
    places = mesh.centres_mm - weights @ mesh.centres_mm
    terms = np.column_stack([np.sum(places * mesh.normals, axis=1), mesh.normals])
    sizes = np.diag([weights @ np.sum(places**2, axis=1) + 1e-9, 1, 1, 1])
    for fit in linalg.eigh((terms.T * weights) @ terms, sizes)[1].T[::-1][:2]:
        across = (fit[0] * places + fit[1:]) * np.copysign(1, fit[0])
        facing = np.sum(across * mesh.normals, axis=1) / np.maximum(np.linalg.norm(across, axis=1), 1e-12)
        has_sides = min(weights @ (side * facing > _RIM_COSINE) for side in (-1, 1)) > _LEAST_SIDE
        if has_sides and weights @ abs(facing) > _LEAST_MEAN_COSINE:
            return facing
    return None


def _is_darker_outwards(scan: Volume, mesh: Mesh, facing: np.ndarray, thickness_mm: float) -> bool:
    """Amniotic fluid is darker than the uterine wall."""
    reach_mm = 0.2 * thickness_mm
    corners = Grid.centred((1, 1, 1), np.ptp(mesh.vertices_mm, axis=0) + 2 * reach_mm).corners_mm
    middle_mm = (mesh.vertices_mm.min(axis=0) + mesh.vertices_mm.max(axis=0)) / 2
    near = coarsen(scan.cropped(scan.grid.box_around(corners + middle_mm)), reach_mm / 2)

    def grey(chosen: np.ndarray, beyond: float) -> float:
        index = near.grid.to_index(mesh.centres_mm[chosen] + beyond * thickness_mm * mesh.normals[chosen])
        return float(np.median(ndimage.map_coordinates(near.array, index[::5].T, order=1, mode="nearest")))

    own = grey(abs(facing) > _RIM_COSINE, -0.15) - float(near.array.min())
    return grey(facing > _RIM_COSINE, 0.15) < grey(facing < -_RIM_COSINE, 0.15) - _CLEARLY_DARKER * own
