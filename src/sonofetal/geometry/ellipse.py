"""An ellipse in the x-y plane."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ellipe

from sonofetal.errors import GeometryError
from sonofetal.geometry.volume import Volume


@dataclass(frozen=True, eq=False)
class Ellipse:
    """The unit circle under `x -> centre_mm + stretch_mm @ x`, where `stretch_mm` is symmetric."""

    centre_mm: np.ndarray
    stretch_mm: np.ndarray

    @classmethod
    def through(cls, points_mm: np.ndarray) -> Ellipse:
        """The least-squares conic of points of shape (n, 2) that lie around their own mean."""
        middle = points_mm.mean(axis=0)
        x, y = (points_mm - middle).T
        terms = np.stack([x * x, 2 * x * y, y * y, 2 * x, 2 * y], axis=1)
        (a, b, c, d, e), _, rank, _ = np.linalg.lstsq(terms, np.ones(len(x)))
        form = np.array([[a, b], [b, c]])
        if rank < 5 or np.linalg.eigvalsh(form)[0] <= 0:
            raise GeometryError(f"these {len(x)} points do not lie on an ellipse")
        shift = -np.linalg.solve(form, [d, e])
        return cls(middle + shift, _root(np.linalg.inv(form) * (1 + shift @ form @ shift)))

    @classmethod
    def of_region(cls, region: Volume) -> Ellipse:
        """With the moments of a flat region, not empty, that has weights in 0-1."""
        index = np.nonzero(region.array)
        weights, points = region.array[index].astype(float), region.grid.to_world(np.stack(index, 1))[:, :2]
        centre = weights @ points / weights.sum()
        spread = ((points - centre).T * weights) @ (points - centre) / weights.sum()
        return cls(centre, 2 * _root(spread + 1e-3 * np.diag(region.grid.spacing_mm[:2] ** 2)))

    @property
    def radii_mm(self) -> np.ndarray:
        """The shorter, then the longer."""
        return np.linalg.eigvalsh(self.stretch_mm)

    @property
    def axes(self) -> np.ndarray:
        """The directions of the shorter and the longer radius, as rows."""
        return np.linalg.eigh(self.stretch_mm).eigenvectors.T

    @property
    def circumference_mm(self) -> float:
        short, long = self.radii_mm
        return float(4 * long * ellipe(1 - (short / long) ** 2))

    def grown(self, margin_mm: float) -> Ellipse:
        return Ellipse(self.centre_mm, self.stretch_mm + margin_mm * np.eye(2))

    def points_mm(self, angles: ArrayLike, reach: ArrayLike = 1.0) -> np.ndarray:
        """Shape (..., 2). A `reach` of 1 is on the outline, and 0 at the centre."""
        circle = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        return self.centre_mm + np.asarray(reach)[..., None] * (circle @ self.stretch_mm)

    def reach(self, points_mm: np.ndarray) -> np.ndarray:
        """For points of shape (..., 2), the inverse of `points_mm`."""
        return np.linalg.norm((points_mm - self.centre_mm) @ np.linalg.inv(self.stretch_mm), axis=-1)

    def diameter_mm(self, direction: ArrayLike) -> float:
        return float(np.linalg.norm(np.subtract(*self.diameter_ends_mm(direction))))

    def diameter_ends_mm(self, direction: ArrayLike) -> np.ndarray:
        """Where the line through the centre crosses the outline, shape (2, 2)."""
        half = np.asarray(direction) / self.reach(self.centre_mm + direction)
        return np.array([self.centre_mm - half, self.centre_mm + half])


def _root(square: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(square)
    return (vectors * np.sqrt(values)) @ vectors.T
