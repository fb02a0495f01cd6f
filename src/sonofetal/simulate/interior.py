"""One fetus's brain: an atlas whose structures each have a size of their own."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sonofetal.anatomy import BrainLabel, Structure
from sonofetal.simulate.atlas import GRID, Atlas, atlas_index

_WIDE_VENTRICLES, _SMALL_CEREBELLUM, _NO_CEREBELLUM, _NO_CAVUM = 0.2, 0.12, 0.03, 0.12
"""Shares of heads, far above those of any clinic, so that no typical value is a safe guess."""
_FAR = 0.08
"""Beyond this distance from a surface, the nearest voxel's value is exact enough."""


@dataclass(frozen=True, eq=False)
class Tissues:
    """What lies at some points. Distances are in brain sizes, and negative inside."""

    points: np.ndarray
    """In the atlas, shape (3, n)."""
    labels: np.ndarray
    """`BrainLabel` values, as they would be without the three structures below."""
    ventricles: np.ndarray
    cerebellum: np.ndarray
    cavum: np.ndarray
    pia: np.ndarray

    def structures(self) -> np.ndarray:
        """`Structure` values."""
        inside = {
            Structure.CAVUM: self.cavum < 0,
            Structure.LATERAL_VENTRICLES: self.ventricles < 0,
            Structure.CEREBELLUM: self.cerebellum < 0,
            Structure.DEEP_GREY: self.labels == BrainLabel.DEEP_GREY,
            Structure.BRAINSTEM: self.labels == BrainLabel.BRAINSTEM,
        }
        return np.select(list(inside.values()), list(inside)).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Interior:
    """Lengths are in brain sizes."""

    atlas: Atlas
    dilation: np.ndarray
    """How far the wall of the left and of the right ventricle has moved outwards."""
    cerebellum_scale: np.ndarray | None
    cavum_width: float | None
    swellings: np.ndarray
    """Smooth local warps; each row is a centre, a radius and the share by which it shrinks."""

    @classmethod
    def draw(cls, atlas: Atlas, rng: np.random.Generator) -> "Interior":
        dilation = max(rng.normal(0, 0.012), -0.016) + rng.normal(0, 0.004, 2)
        if rng.random() < _WIDE_VENTRICLES:
            dilation = rng.uniform(0.015, 0.075) * rng.uniform(0.6, 1, 2)
        scale = rng.uniform(0.65, 0.85) if rng.random() < _SMALL_CEREBELLUM else rng.normal(1, 0.06)
        cerebellum_scale = None if rng.random() < _NO_CEREBELLUM else scale * rng.normal(1, 0.05, 3)
        cavum_width = None if rng.random() < _NO_CAVUM else rng.uniform(0.06, 0.15)
        _, thalami, _, cerebellum = np.nan_to_num(atlas.landmarks)
        swellings = [
            (*thalami, 0.3, rng.normal(0, 0.08)),
            (*cerebellum, 0.35, rng.normal(0, 0.08)),
            (0, -0.05, -0.3, 0.2, rng.normal(0, 0.08)),
        ]
        return cls(atlas, dilation, cerebellum_scale, cavum_width, np.array(swellings))

    def at(self, points: np.ndarray, depth: np.ndarray) -> Tissues:
        """For points (3, n) of the atlas, which lie `depth` below the skull."""
        points = self._swollen(points, depth)
        index = atlas_index(points)
        voxel = _nearest(index)
        labels = self.atlas.labels.take(voxel)
        labels[depth < 0] = BrainLabel.OUTER_CSF
        pia = _distance(self.atlas.pia, index, voxel)
        ventricles = self._ventricles(points, _distance(self.atlas.ventricles, index, voxel), pia)
        cerebellum = np.maximum(self._cerebellum(points), 0.004 - depth)
        cerebellum[(labels == BrainLabel.BRAINSTEM) | (labels == BrainLabel.VENTRICLE)] = _FAR
        return Tissues(points, labels, ventricles, cerebellum, self._cavum(points, index), pia)

    def _swollen(self, points: np.ndarray, depth: np.ndarray) -> np.ndarray:
        moved = points.copy()
        freedom = np.clip(depth / 0.12, 0, 1).astype(np.float32)
        for *centre, radius, share in self.swellings.tolist():
            offsets = points - np.array(centre, np.float32)[:, None]
            moved += offsets * (share * freedom * np.exp(-(offsets**2).sum(axis=0) / radius**2))
        return moved

    def _ventricles(self, points: np.ndarray, distance: np.ndarray, pia: np.ndarray) -> np.ndarray:
        """They widen most at the back, and stop short of the cortex and of the midline."""
        x, y, _ = points
        widened = distance - np.where(x < 0, *self.dilation.tolist()) * np.clip(0.6 - 2 * y, 0.3, 1)
        return np.maximum(widened, np.minimum(distance, np.maximum(pia + 0.025, 0.05 - np.abs(x))))

    def _cerebellum(self, points: np.ndarray) -> np.ndarray:
        """It stays on the brainstem, so a small one leaves a wide cisterna magna."""
        centre = self.atlas.landmarks[3]
        if self.cerebellum_scale is None or np.isnan(centre).any():
            return np.ones_like(points[0])
        root = (centre + np.array([0, 0.06, 0])).astype(np.float32)[:, None]
        index = atlas_index(root + (points - root) / self.cerebellum_scale.astype(np.float32)[:, None])
        return _distance(self.atlas.cerebellum, index, _nearest(index))

    def _cavum(self, points: np.ndarray, index: np.ndarray) -> np.ndarray:
        """A slab with rounded edges, in the outline that the atlas has on the midline."""
        distance = np.ones_like(points[0])
        if self.cavum_width is not None:
            near = np.flatnonzero(np.abs(points[0]) < self.cavum_width / 2 + _FAR)
            outline = ndimage.map_coordinates(self.atlas.cavum, index[1:, near], order=1, mode="nearest")
            both = np.stack([np.abs(points[0, near]) - self.cavum_width / 2, outline - 0.012]) + 0.015
            distance[near] = np.hypot(*np.maximum(both, 0)) + np.minimum(both.max(axis=0), 0) - 0.015
        return distance


def _nearest(index: np.ndarray) -> np.ndarray:
    return np.ravel_multi_index(tuple(np.rint(index).astype(np.intp)), GRID.shape, mode="clip")


def _distance(field: np.ndarray, index: np.ndarray, voxel: np.ndarray) -> np.ndarray:
    distance = field.take(voxel)
    near = np.flatnonzero(np.abs(distance) < _FAR)
    distance[near] = ndimage.map_coordinates(field, index[:, near], order=1, mode="nearest")
    return distance
