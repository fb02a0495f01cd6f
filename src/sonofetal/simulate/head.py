"""One fetus's head: its shape, and painting it into a medium."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from sonofetal import anatomy, growth
from sonofetal.anatomy import size_mm
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.landmarks import find_landmarks
from sonofetal.simulate import womb
from sonofetal.simulate.atlas import Atlas, atlas_index
from sonofetal.simulate.brain_echoes import paint_brain
from sonofetal.simulate.interior import Interior
from sonofetal.simulate.medium import Material, Medium, capsule, ellipsoid

_STRUCTURES = Grid.centred((76, 94, 78), 0.015, (0, -0.1, -0.16))
"""Holds every structure; in brain sizes."""


@dataclass(frozen=True, eq=False)
class Head:
    """An atlas under a smooth warp. Points are (3, n), in the canonical frame in millimetres."""

    atlas: Atlas
    interior: Interior
    age_weeks: float
    scale_mm: np.ndarray
    bend: np.ndarray
    ripples: np.ndarray
    offset_mm: np.ndarray
    icv_ml: float

    @classmethod
    def draw(cls, atlas: Atlas, age_weeks: float, rng: np.random.Generator) -> "Head":
        """A head of random proportions, whose circumference follows the growth chart."""
        stretch = np.exp(rng.normal(0, (0.05, 0.045, 0.045)) + np.array([-0.015, 0.015, 0]))
        inner_hc = growth.hc_mm(age_weeks, rng.normal(0, 1.2)) - 2 * np.pi * growth.skull_wall_mm(age_weeks)
        scale = stretch * inner_hc / (np.pi / 2 * (atlas.width * stretch[0] + atlas.length * stretch[1]))
        ripples = rng.normal(0, 1, (3, 5)) * (4, 4, 4, 3, 0.007)
        interior = Interior.draw(atlas, rng.spawn(1)[0])
        head = cls(atlas, interior, age_weeks, scale, rng.normal(0, 0.06, 8), ripples, np.zeros(3), 0.0)
        lattice = Grid.centred((56, 56, 56), scale / 30)
        points = lattice.points_mm().reshape(3, -1)
        share = np.clip(0.5 - 30 * head.distance(head.to_atlas(points)), 0, 1)
        return replace(
            head, offset_mm=points @ share / share.sum(), icv_ml=float(share.sum() * lattice.voxel_ml)
        )

    @property
    def size_mm(self) -> float:
        return size_mm(self.icv_ml)

    @property
    def eyes_mm(self) -> np.ndarray:
        """The centres of the left and the right eye, shape (2, 3)."""
        half, radius = growth.eye_spacing_mm(self.age_weeks) / 2, growth.orbit_mm(self.age_weeks) / 2
        drop = np.linspace(0, -0.6, 61) * self.size_mm
        column = np.stack(np.broadcast_arrays(half, 0.56 * self.scale_mm[1], drop))
        # An orbit hangs just under the frontal lobe, wherever this atlas has it.
        clear = self.distance(self.to_atlas(column)) * self.size_mm > radius + 1
        _, y, z = column[:, np.argmax(clear) if clear.any() else -1]
        return np.array([[-half, y, z], [half, y, z]])

    @cached_property
    def structures(self) -> Volume:
        """`Structure` values in the canonical frame."""
        grid = _STRUCTURES.moved(transforms.affine(np.eye(3) * self.size_mm))
        return Volume(self.structures_at(grid.points_mm().reshape(3, -1)).reshape(grid.shape), grid)

    @cached_property
    def landmarks_mm(self) -> np.ndarray:
        """This head's own, but for those that it lacks."""
        found = find_landmarks(Volume(self.structures.array, _STRUCTURES))
        return anatomy.or_usual(found * self.size_mm, self.size_mm)

    @property
    def planes(self) -> dict[str, np.ndarray]:
        return anatomy.standard_planes(self.landmarks_mm)

    def structures_at(self, points_mm: np.ndarray) -> np.ndarray:
        points = self.to_atlas(points_mm)
        return self.interior.at(points, -self.distance(points)).structures()

    def outer_skull(self, plane_to_brain: np.ndarray, wall_mm: float) -> Ellipse:
        """The ellipse of the skull's outside, in a plane's own frame."""
        angles, reach = np.arange(90) * np.pi / 45, np.linspace(0, self.size_mm, 400)
        rays = np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)
        points = transforms.apply(plane_to_brain, rays[:, None] * reach[:, None]).reshape(-1, 3).T
        inside = (self.distance(self.to_atlas(points)) * self.size_mm < wall_mm).reshape(len(rays), -1)
        return Ellipse.through(rays[:, :2] * (inside.sum(axis=1, keepdims=True) - 0.5) * reach[1])

    def to_atlas(self, points_mm: np.ndarray) -> np.ndarray:
        """The warp. Its large terms are even and mirror-symmetric, so they change shape but not pose."""
        unit = ((points_mm.T + self.offset_mm) / self.scale_mm).T.astype(np.float32, order="C")
        x, y, z = unit
        b = self.bend.tolist()
        xx, yy, zz = x * x, y * y, z * z
        warped = np.stack(
            [
                x * (1 + b[0] * y + b[1] * z),
                y + b[2] * xx + b[3] * yy + b[4] * zz,
                z + b[5] * xx + b[6] * yy / 2 + b[7] * zz,
            ]
        )
        for row, (kx, ky, kz, phase, height) in zip(warped, self.ripples.tolist(), strict=True):
            row += height * np.sin(kx * x + ky * y + kz * z + phase)
        return warped

    def distance(self, atlas_points: np.ndarray) -> np.ndarray:
        """Signed distance from the inner skull, in brain sizes; 1 far outside."""
        index = atlas_index(atlas_points)
        return ndimage.map_coordinates(self.atlas.distance, index, order=1, cval=1, prefilter=False)

    def mask(self, grid: Grid, scan_to_brain: np.ndarray) -> np.ndarray:
        """The intracranial mask on a scan's grid, whether or not the beams reach it."""
        reach = Grid.centred((1, 1, 1), 2 * self.size_mm, np.linalg.inv(scan_to_brain)[:3, 3])
        box = grid.box_around(reach.corners_mm)
        points = grid.cropped(box).moved(scan_to_brain).points_mm()
        mask = np.zeros(grid.shape, np.uint8)
        mask[box] = (self.distance(self.to_atlas(points.reshape(3, -1))) < 0).reshape(points.shape[1:])
        return mask


def paint_body(medium: Medium, head: Head, brain_to_scan: np.ndarray, rng: np.random.Generator) -> bool:
    """Paint the trunk, neck, face and eyes, in that order. Returns whether there is a face to see."""
    size, skin, skeleton = head.size_mm, womb.soft_tissue(rng), womb.bone(rng)
    neck = transforms.rotation(rng.normal((0.15, 0, 0), (0.3, 0.2, 0.4)))
    nape = np.array([0, -0.1, -0.6])
    chest = transforms.apply(brain_to_scan, (nape + neck @ (0, 0.15, -1.35)) * size)
    womb.trunk(medium, chest, brain_to_scan[:3, :3] @ neck, size, rng)
    index, points_mm = _around(medium, brain_to_scan, (0, 0.2 * size, -0.6 * size), 0.85 * size)
    points = points_mm / size

    def paint(material: Material, distance: np.ndarray) -> None:
        medium.paint(material, medium.cover(distance * size), index)

    paint(skin, capsule(points, nape, nape + neck @ (0, 0.05, -0.5), rng.uniform(0.28, 0.4)))
    spine = capsule(points, nape, nape + neck @ (0, 0, -0.6), 0.1)
    paint(skeleton, np.maximum(np.abs(spine) - 0.02, 0.03 * np.sin(points[2] * 50)))
    if rng.random() < 0.12:  # The face is often lost in shadow or pressed into the placenta.
        return False
    points[0] = np.abs(points[0])
    face = ellipsoid(points, rng.normal((0, 0.4, -0.52), 0.02), rng.uniform(0.9, 1.1, 3) * (0.45, 0.38, 0.42))
    paint(skin, np.minimum(face, ellipsoid(points, (0, 0.78, -0.48), (0.08, 0.1, 0.13))))
    paint(skeleton, ellipsoid(points, rng.normal((0, 0.56, -0.61), 0.02), (0.19, 0.15, 0.04)))
    paint(skeleton, capsule(points, (0.3, 0.18, -0.58), rng.normal((0.03, 0.6, -0.82), 0.02), 0.03))
    paint(skeleton, capsule(points, (0.1, 0.05, -0.46), (0.42, -0.15, -0.44), rng.uniform(0.01, 0.06)))
    eye = ellipsoid(points, head.eyes_mm[1] / size, growth.orbit_mm(head.age_weeks) / 2 / size)
    paint(skeleton, np.maximum(eye - rng.uniform(0, 0.03), points[1] - float(head.eyes_mm[1, 1] / size)))
    paint(womb.fluid(rng), eye)
    return True


def paint_cranium(
    medium: Medium, head: Head, brain_to_scan: np.ndarray, rng: np.random.Generator, *, faint: bool = False
) -> float:
    """Paint the scalp, the skull with its gaps, and the brain. Returns the skull's thickness in mm.

    A `faint` skull has so little bone that it hardly parts the brain from the scalp.
    """
    size = head.size_mm
    index, points_mm = _around(medium, brain_to_scan, (0, 0, 0), 1.05 * size)
    points = head.to_atlas(points_mm)
    distance = head.distance(points) * size
    wall = growth.skull_wall_mm(head.age_weeks) * rng.uniform(0.55, 1.3)
    scalp = wall + size * rng.uniform(0.015, 0.06)
    close = np.flatnonzero(distance < scalp + medium.sample_mm)
    index, points, distance = index[close], points.take(close, axis=1), distance[close]

    medium.paint(womb.soft_tissue(rng), medium.cover(distance - scalp), index)
    paint_brain(medium, index, head.interior.at(points, -distance / size), -distance / size, size, rng)

    skull = womb.bone(rng)
    skull = replace(skull, loss_db_per_mm=skull.loss_db_per_mm * head.age_weeks / 30)
    shell = medium.cover(distance - wall) - medium.cover(distance)
    patches = medium.noise(size * rng.uniform(0.2, 0.6), rng)[index]
    medium.paint(skull, shell * _ossified(points, patches, faint, rng), index)
    return wall


def _ossified(points: np.ndarray, patches: np.ndarray, faint: bool, rng: np.random.Generator) -> np.ndarray:
    """How much bone there is: little at the sutures and the base, and sometimes little anywhere."""
    x, y, z = points
    coronal = np.abs(y - rng.normal(0.27, 0.04) + 0.1 * z)
    lambdoid = np.abs(y + rng.normal(0.42, 0.04) + 0.55 * z)
    sutures = np.minimum(np.minimum(coronal, lambdoid), np.abs(x) + (z < -0.1))
    share = 1 - rng.uniform(0, 1) * np.exp(-np.minimum((sutures / rng.uniform(0.01, 0.05)) ** 2, 30))
    base = np.clip((rng.uniform(-0.3, 0) - z + 0.15 * y) / 0.15, 0, 1)
    crown = np.clip((z - 0.3) / 0.2, 0, 1)
    share *= (1 - base * min(1.0, rng.uniform(0, 1.6))) * (1 - crown * max(0.0, rng.uniform(-1, 1)))
    share *= np.clip(1 + patches * rng.uniform(0, 0.6), 0, 1) * np.clip((z + 0.68) / 0.06, 0, 1)
    return share * (rng.uniform(0, 0.25) if faint or rng.random() < 0.12 else 1.0)


def _around(
    medium: Medium, brain_to_scan: np.ndarray, centre_mm: tuple[float, ...], reach_mm: float
) -> tuple[np.ndarray, np.ndarray]:
    """The samples near a point of the head, and their canonical coordinates."""
    index, offsets = medium.near(transforms.apply(brain_to_scan, centre_mm), reach_mm)
    return index, brain_to_scan[:3, :3].T.astype(np.float32) @ offsets + np.array(centre_mm, np.float32)[
        :, None
    ]
