"""One woman's first-trimester uterus: the shapes of its sac and placenta, and painting them."""

from dataclasses import dataclass, replace

import numpy as np

from sonofetal.geometry import transforms
from sonofetal.simulate import womb
from sonofetal.simulate.medium import Material, Medium, capsule, ellipsoid

PLACENTA_RANGE_ML = (30.0, 150.0)
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
_HEIGHTS = (np.arange(2000) + 0.5) / 1000 - 1
_DIRECTIONS = np.stack(
    [*(np.sqrt(1 - _HEIGHTS**2) * f(_GOLDEN_ANGLE * np.arange(2000)) for f in (np.cos, np.sin)), _HEIGHTS]
)
"""Spread evenly over the sphere, shape (3, n)."""


@dataclass(frozen=True, eq=False)
class Pregnancy:
    """Shapes are radii along directions from the sac's centre, with z towards the mother's back.

    The placenta is stored as a volume for each direction, so that a contraction bends it and keeps its size.
    """

    age_weeks: float
    sac_mm: float
    site: np.ndarray
    """The unit vector from the sac's centre to the placenta's."""
    spread_rad: float
    placenta_ml: float
    waves: np.ndarray
    """(3, n, 4): wave vectors and phases that make the sac, the placenta's rim and its thickness uneven."""
    stretch: np.ndarray
    """3x3, with determinant 1: from the round uterus to the woman's."""
    contractions: np.ndarray
    """(n, 5): direction, sharpness and depth."""
    contrast_db: float
    """Of the placenta over the uterine wall."""

    @classmethod
    def draw(cls, age_weeks: float, rng: np.random.Generator) -> "Pregnancy":
        growth = (age_weeks - 11) / 3
        sac_ml = 69 * (144 / 69) ** growth * np.exp(rng.normal(0, 0.2))
        placenta_ml = np.clip(51 * (95 / 51) ** growth * np.exp(rng.normal(0, 0.28)), *PLACENTA_RANGE_ML)
        site = transforms.random_direction(rng) * (1, 1, 1.6)
        site[2] = abs(site[2]) * (-1 if rng.random() < 0.6 else 1)
        return cls(
            age_weeks,
            float((750 * sac_ml / np.pi) ** (1 / 3)),
            site / np.linalg.norm(site),
            np.radians(rng.uniform(62, 100)),
            float(placenta_ml),
            rng.normal(0, 1, (3, 5, 4)) * (1.9, 1.9, 1.9, 4),
            _stretch(0.13, rng) @ np.diag([1.07, 1.07, 1 / 1.07**2]),
            np.zeros((0, 5)),
            rng.uniform(2.5, 7),
        )

    def at_visit(self, rng: np.random.Generator) -> "Pregnancy":
        """The same uterus a few minutes later: pressed differently, and with other contractions."""
        contractions = [
            [*transforms.random_direction(rng), rng.uniform(3, 9), rng.uniform(0.15, 0.5)]
            for _ in range(rng.choice(3, p=(0.35, 0.45, 0.2)))
        ]
        return replace(
            self, stretch=_stretch(0.04, rng) @ self.stretch, contractions=np.reshape(contractions, (-1, 5))
        )

    def radii(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the sac, the placenta's base and the uterus's outside, along unit vectors (3, n)."""
        cap = self._cap(directions)
        # A shell between radii a and b holds (b^3 - a^3) / 3 for each unit of solid angle.
        cubes = cap * (750 * self.placenta_ml / np.pi / float(self._cap(_DIRECTIONS).mean()))
        resting = self.sac_mm * np.exp(0.07 * self._uneven(0, directions) - 0.2 * cap)
        sac = resting
        for *direction, sharpness, depth in self.contractions.tolist():
            nearness = np.array(direction, np.float32) @ directions
            sac = sac * (1 - depth * np.exp(sharpness * (nearness - 1)))
        return sac, np.cbrt(sac**3 + cubes), np.cbrt(resting**3 + 0.8 * cubes) + 13

    def outline_mm(self) -> np.ndarray:
        """Points (3, n) on the outside of the sac and placenta together."""
        return self.stretch @ (_DIRECTIONS * self.radii(_DIRECTIONS)[1])

    def distances(self, points_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How far points (3, n) lie outside each of the three `radii`."""
        points = np.linalg.inv(self.stretch).astype(np.float32) @ points_mm
        radius = np.sqrt(np.sum(points * points, axis=0)) + 1e-6
        sac, base, serosa = self.radii(points / radius)
        return radius - sac, radius - base, radius - serosa

    def _cap(self, directions: np.ndarray) -> np.ndarray:
        angle = np.arccos(np.clip(self.site.astype(np.float32) @ directions, -1, 1))
        reach = float(self.spread_rad) * np.exp(0.14 * self._uneven(1, directions))
        return np.maximum(1 - (angle / reach) ** 2.5, 0) ** 0.8 * np.exp(0.2 * self._uneven(2, directions))

    def _uneven(self, which: int, directions: np.ndarray) -> np.ndarray:
        waves = self.waves[which].astype(np.float32)
        return np.sin(waves[:, :3] @ directions + waves[:, 3:]).sum(axis=0) * (2 / len(waves)) ** 0.5


@dataclass(frozen=True, eq=False)
class Fetus:
    """It lies at the back of the sac. Points are (3, n), from the sac's centre along the scan's axes."""

    length_mm: float
    axes: np.ndarray
    centre_mm: np.ndarray
    limbs: list[tuple[tuple[float, float, float], np.ndarray]]
    """The two ends of each, in its lengths."""

    @classmethod
    def draw(cls, pregnancy: Pregnancy, rng: np.random.Generator) -> "Fetus":
        spin = transforms.rotation((0, 0, rng.uniform(0, 2 * np.pi)))
        axes = spin @ transforms.rotation(rng.normal(0, (2, 0.3, 0)))
        centre_mm = rng.normal((0, 0, 0.2), 0.12) * pregnancy.sac_mm
        limbs = [((x, 0.05, z), rng.normal((x, 0.3, z), 0.07)) for x in (0, -0.38) for z in (-0.1, 0.1)]
        return cls(0.85 * (44 + 12 * (pregnancy.age_weeks - 11)), axes, centre_mm, limbs)

    def distances(self, points_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From its skin, and from its bones."""
        length = self.length_mm
        points = (self.axes.T @ (points_mm - self.centre_mm[:, None]) / length).astype(np.float32)
        head = ellipsoid(points, (0.28, 0.03, 0), (0.21, 0.19, 0.17)) * length
        body = [head, ellipsoid(points, (-0.17, 0, 0), (0.32, 0.16, 0.15)) * length]
        body += [capsule(points, start, end, 0.04) * length for start, end in self.limbs]
        spine = capsule(points, (0.08, -0.1, 0), (-0.42, -0.1, 0), 0.025) * length
        return np.minimum.reduce(body), np.minimum(np.abs(head + 1.2) - 0.5, spine)


def paint_uterus(
    medium: Medium, pregnancy: Pregnancy, uterus_to_scan: np.ndarray, rng: np.random.Generator
) -> Fetus:
    """Paint the wall, the decidua that passes for placenta, the placenta, the fluid and the fetus."""
    index, offsets = medium.near(uterus_to_scan[:3, 3], np.abs(pregnancy.outline_mm()).max() * 1.25 + 16)
    sac, base, serosa = pregnancy.distances(uterus_to_scan[:3, :3].T.astype(np.float32) @ offsets)
    wall_db, patches = rng.uniform(-5, 0), medium.noise(rng.uniform(10, 25), rng)[index]
    placenta_db, lakes = wall_db + pregnancy.contrast_db + rng.normal(0, 0.5), medium.noise(5, rng)[index]
    uterus, inside = medium.cover(serosa), medium.cover(base)
    medium.paint(Material(wall_db, impedance=rng.uniform(0, 0.6)), uterus, index)
    decidua = medium.cover(sac - rng.uniform(1.5, 5) * np.exp(0.3 * patches))
    medium.paint(Material(placenta_db - rng.uniform(0, 3)), decidua, index)
    veins = medium.cover(base - rng.uniform(1.5, 4)) * np.clip((sac - base) / 8, 0, 1)
    medium.paint(Material(wall_db - rng.uniform(0, 8)), veins * np.clip(0.6 + 0.6 * patches, 0, 1), index)
    medium.paint(Material(placenta_db), inside, index)
    medium.paint(
        Material(placenta_db - 12), inside * np.clip((lakes - rng.uniform(1.8, 3.2)) * 3, 0, 1), index
    )
    medium.properties[0, index] *= np.exp(
        uterus * (patches * rng.uniform(0, 0.14) + lakes * rng.uniform(0.02, 0.12))
    )
    fluid = medium.cover(sac)
    medium.paint(replace(womb.fluid(rng), impedance=rng.uniform(0, 1.5)), fluid, index)
    wet = np.flatnonzero(fluid)
    fetus = Fetus.draw(pregnancy, rng)
    # It is as bright as the placenta, and its bones cast shadows.
    skin, bones = fetus.distances(offsets[:, wet])
    flesh = Material(rng.uniform(-2, 5), loss_db_per_mm=rng.uniform(0.05, 0.35))
    medium.paint(flesh, medium.cover(skin) * fluid[wet], index[wet])
    medium.paint(womb.bone(rng), medium.cover(bones) * fluid[wet] * rng.uniform(0.3, 0.9), index[wet])
    return fetus


def _stretch(spread: float, rng: np.random.Generator) -> np.ndarray:
    logs, axes = rng.normal(0, spread, 3), transforms.random_rotation(rng)
    return axes @ np.diag(np.exp(logs - logs.mean())) @ axes.T
