"""Where a neurosonogram's calipers belong in a simulated head, from its anatomy alone."""

import numpy as np

from sonofetal.anatomy import Structure
from sonofetal.geometry import transforms
from sonofetal.simulate.head import Head

_STEP = 0.002
"""In brain sizes, as are all lengths here."""
_BEHIND_ATRIA = 0.09
"""The atrium is measured this far behind its landmark, at the back of the choroid plexus."""
_LEAST_LENGTH = 0.02


def true_calipers(head: Head) -> dict[str, np.ndarray]:
    """The ends, shape (2, 3), in the canonical frame in millimetres, of each length that this head has."""
    cavum, _, atria, cerebellum = head.landmarks_mm
    ventricular = _Section(head, head.planes["transventricular"])
    cerebellar = _Section(head, head.planes["transcerebellar"])
    found = {
        "tcd": cerebellar.ends_mm(_tcd(cerebellar, cerebellar.level_of(cerebellum))),
        "cisterna_magna": cerebellar.ends_mm(_cisterna_magna(cerebellar, cerebellar.level_of(cerebellum))),
        "cavum": ventricular.ends_mm(_cavum(ventricular, ventricular.level_of(cavum))),
    }
    level = ventricular.level_of(atria) - _BEHIND_ATRIA
    for name, side in (("left_atrium", -1), ("right_atrium", 1)):
        found[name] = ventricular.ends_mm(_atrium(ventricular, level, side))
    return {name: ends for name, ends in found.items() if ends is not None}


class _Section:
    """A head in the frame of one plane. Points are x and y, along their last axis."""

    def __init__(self, head: Head, plane_to_brain: np.ndarray) -> None:
        self.head = head
        self.to_brain = plane_to_brain @ transforms.affine(np.eye(3) * head.size_mm)

    def level_of(self, point_mm: np.ndarray) -> float:
        return float(transforms.apply(np.linalg.inv(self.to_brain), point_mm)[1])

    def points_mm(self, points: np.ndarray) -> np.ndarray:
        return transforms.apply(self.to_brain, np.pad(points.reshape(-1, 2), ((0, 0), (0, 1))))

    def within(self, structure: Structure, points: np.ndarray) -> np.ndarray:
        return self.head.structures_at(self.points_mm(points).T).reshape(points.shape[:-1]) == structure

    def ends_mm(self, ends: np.ndarray | None) -> np.ndarray | None:
        if ends is None or np.linalg.norm(ends[1] - ends[0]) < _LEAST_LENGTH:
            return None
        return self.points_mm(ends)


def _lattice(x: np.ndarray | float, y: np.ndarray | float) -> np.ndarray:
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


def _tcd(section: _Section, level: float) -> np.ndarray | None:
    points = _lattice(np.arange(-0.5, 0.5, _STEP), level + np.arange(-0.2, 0.2, 0.01))
    x, y = points[section.within(Structure.CEREBELLUM, points)].T
    if not x.size:
        return None
    widest = y[(x < x.min() + 0.01) | (x > x.max() - 0.01)].mean()
    return np.array([[x.min() - _STEP / 2, widest], [x.max() + _STEP / 2, widest]])


def _cisterna_magna(section: _Section, level: float) -> np.ndarray | None:
    points = _lattice(0, level + np.arange(-0.6, 0.2, _STEP))
    vermis = points[section.within(Structure.CEREBELLUM, points)]
    in_skull = section.head.distance(section.head.to_atlas(section.points_mm(points).T)) < 0
    return np.array([vermis[0], points[in_skull][0]]) if len(vermis) else None


def _cavum(section: _Section, level: float) -> np.ndarray | None:
    points = _lattice(np.arange(-0.15, 0.15, _STEP), level + np.arange(-0.1, 0.15, 0.01))
    x, y = points[section.within(Structure.CAVUM, points)].T
    if not x.size:
        return None
    middle = np.abs(y - y.mean()) < 0.02
    if not middle.any():
        return None
    return np.array([[x[middle].min() - _STEP / 2, y.mean()], [x[middle].max() + _STEP / 2, y.mean()]])


def _atrium(section: _Section, level: float, side: int) -> np.ndarray | None:
    """The shortest chord through the ventricle's middle at that level, from its inner wall to its outer."""
    line = _lattice(side * np.arange(0.03, 0.6, _STEP), level)
    across = line[section.within(Structure.LATERAL_VENTRICLES, line)]
    if not len(across):
        return None
    centre = across[len(across) // 2]
    angles = np.radians(np.arange(-30, 31, 3))
    steps = np.stack([side * np.cos(angles), np.sin(angles)], axis=1) * _STEP
    ends = []
    for sign in (-1, 1):
        rays = centre + sign * steps[:, None] * np.arange(150)[:, None]
        inside = section.within(Structure.LATERAL_VENTRICLES, rays) & (side * rays[..., 0] > 0)
        ends.append(centre + sign * steps * (np.cumprod(inside, axis=1).sum(axis=1, keepdims=True) - 0.5))
    lengths = np.linalg.norm(ends[1] - ends[0], axis=1)
    shortest = np.flatnonzero(lengths < lengths.min() + 1.5 * _STEP)
    return np.array(ends)[:, shortest[len(shortest) // 2]]
