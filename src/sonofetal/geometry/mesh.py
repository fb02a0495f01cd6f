"""The surface of a mask, as triangles in the world."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from skimage.measure import marching_cubes

from sonofetal.geometry.resample import coarsen
from sonofetal.geometry.volume import Volume

_VOXELS_ACROSS = 100
"""Of the mask's longest side, at most. Finer voxels are averaged."""
_ROUNDS, _PULL, _PUSH = 8, 0.6, -0.62
"""Taubin's smoothing, which irons out the steps of the voxels and shrinks nothing."""


@dataclass(frozen=True, eq=False)
class Mesh:
    """Closed, with each triangle anticlockwise as seen from outside."""

    vertices_mm: np.ndarray
    faces: np.ndarray

    @classmethod
    def of_mask(cls, mask: Volume) -> "Mesh":
        """For a mask of 0 and 1 that is not empty."""
        tight = mask.cropped(mask.occupied_box(1))
        share = coarsen(tight, tight.grid.extent_mm.max() / _VOXELS_ACROSS)
        field = np.pad(share.array, 1)
        index, faces, _, _ = marching_cubes(
            field, min(0.5, 0.6 * float(field.max())), gradient_direction="ascent"
        )
        if np.linalg.det(mask.grid.affine) < 0:
            faces = faces[:, ::-1]
        return cls(_smoothed(share.grid.to_world(index - 1), faces), faces)

    @cached_property
    def centres_mm(self) -> np.ndarray:
        return self.vertices_mm[self.faces].mean(axis=1)

    @cached_property
    def _spans(self) -> np.ndarray:
        first, second, third = self.vertices_mm[self.faces.T]
        return np.cross(second - first, third - first) / 2

    @cached_property
    def areas_mm2(self) -> np.ndarray:
        return np.linalg.norm(self._spans, axis=1)

    @cached_property
    def normals(self) -> np.ndarray:
        """Outward unit vectors."""
        return self._spans / np.maximum(self.areas_mm2, 1e-12)[:, None]


def _smoothed(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    edges = (faces.ravel(), np.roll(faces, 1, axis=1).ravel())
    neighbours = sparse.csr_array((np.ones(faces.size), edges), shape=(len(vertices),) * 2)
    mean = sparse.diags_array(1 / np.maximum(neighbours.sum(axis=1), 1)) @ neighbours
    for step in (_PULL, _PUSH) * _ROUNDS:
        vertices = vertices + step * (mean @ vertices - vertices)
    return vertices
