"""Acoustic properties at every sample of a sweep, and the shapes that scenes paint into them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sonofetal.geometry import filters
from sonofetal.geometry.sweep import Sweep


@dataclass(frozen=True)
class Material:
    """Levels are in dB above ordinary soft tissue."""

    scatter_db: float
    sheet_db: float = -99.0
    """A mirror-like echo, which is strong only where the surface faces the beam."""
    loss_db_per_mm: float = 0.0
    """Attenuation beyond what the scanner's depth gain makes up for; negative in fluid."""
    impedance: float = 0.0
    """A step in it between two materials gives a mirror-like echo of that amplitude."""

    def properties(self) -> np.ndarray:
        """The four rows of `Medium.properties`."""
        levels = [10 ** (self.scatter_db / 20), 10 ** (self.sheet_db / 20)]
        return np.array([*levels, self.loss_db_per_mm, self.impedance], np.float32)


class Medium:
    """A scene under construction. Samples are flattened, so that a subset is one index array."""

    def __init__(self, sweep: Sweep, background: Material) -> None:
        self.sweep = sweep
        self.points_mm = sweep.points_mm().reshape(3, -1)
        self.properties = np.repeat(background.properties()[:, None], self.points_mm.shape[1], axis=1)
        middle = sweep.radii_mm.mean()
        self.extent_mm = np.array(
            [np.ptp(sweep.plane_rad) * middle, np.ptp(sweep.beam_rad) * middle, np.ptp(sweep.radii_mm)]
        )
        self.sample_mm = float(np.mean(self.extent_mm / sweep.shape))

    def noise(self, wavelength_mm: ArrayLike, rng: np.random.Generator) -> np.ndarray:
        """A smooth field of unit variance; one wavelength, or one each for planes, beams and depth."""
        cells = np.minimum(self.extent_mm / wavelength_mm, self.sweep.shape)
        return filters.smooth_noise(self.sweep.shape, cells, rng).ravel()

    def cover(self, distance_mm: np.ndarray) -> np.ndarray:
        """The share of each sample that lies inside a surface, from its signed distance."""
        return np.clip(0.5 - distance_mm / self.sample_mm, 0, 1)

    def paint(self, material: Material, share: np.ndarray, among: np.ndarray | None = None) -> None:
        """Mix a material in. `share` is given for all samples, or for those that `among` lists."""
        touched = np.flatnonzero(share > 0)
        share, index = share[touched], touched if among is None else among[touched]
        for row, value in zip(self.properties, material.properties(), strict=True):
            old = row[index]
            row[index] = old + share * (value - old)

    def near(self, centre_mm: np.ndarray, reach_mm: float) -> tuple[np.ndarray, np.ndarray]:
        """The samples in the cube of that half-width, and their offsets (3, n) from its centre."""
        centre = centre_mm.astype(np.float32)
        index = np.flatnonzero(np.abs(self.points_mm[2] - centre[2]) < reach_mm)
        for axis in (0, 1):
            index = index[np.abs(self.points_mm[axis, index] - centre[axis]) < reach_mm]
        return index, self.points_mm.take(index, axis=1) - centre[:, None]


def ellipsoid(points: np.ndarray, centre: ArrayLike, radii: ArrayLike) -> np.ndarray:
    """Roughly the signed distance of points (3, ...) from an ellipsoid, negative inside."""
    middle, axes = np.broadcast_to(centre, 3).tolist(), np.broadcast_to(radii, 3).tolist()
    squares = sum(((p - c) / r) ** 2 for p, c, r in zip(points, middle, axes, strict=True))
    return (np.sqrt(squares) - 1) * float(np.prod(axes) ** (1 / 3))


def capsule(points: np.ndarray, start: ArrayLike, end: ArrayLike, radius: float) -> np.ndarray:
    """The signed distance of points (3, ...) from a rod with round ends."""
    axis = np.subtract(end, start)
    offsets = [p - s for p, s in zip(points, np.asarray(start).tolist(), strict=True)]
    along = np.clip(sum(o * a for o, a in zip(offsets, (axis / (axis @ axis)).tolist(), strict=True)), 0, 1)
    squares = sum((o - along * a) ** 2 for o, a in zip(offsets, axis.tolist(), strict=True))
    return np.sqrt(squares) - float(radius)
