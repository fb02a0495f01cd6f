"""How the inside of the skull looks: usually as in real scans, and sometimes with any contrast at all."""

from dataclasses import dataclass

import numpy as np

from sonofetal.anatomy import BrainLabel
from sonofetal.simulate.interior import Tissues
from sonofetal.simulate.medium import Material, Medium, capsule

# Mean and spread, in dB above white matter.
_LEVELS_DB = {
    BrainLabel.WHITE_MATTER: (0, 0),
    BrainLabel.VENTRICLE: (-11, 4.5),
    BrainLabel.CEREBELLUM: (2.5, 3.5),
    BrainLabel.OUTER_CSF: (-4, 6),
    BrainLabel.CORTEX: (0, 2.5),
    BrainLabel.DEEP_GREY: (2, 3),
    BrainLabel.BRAINSTEM: (0.5, 3.5),
    BrainLabel.CORPUS_CALLOSUM: (-2, 4),
}
_WILD_SHARE, _LINED_SHARE = 0.1, 0.75


def paint_brain(
    medium: Medium,
    index: np.ndarray,
    tissues: Tissues,
    depth: np.ndarray,
    size_mm: float,
    rng: np.random.Generator,
) -> None:
    """Paint the samples in `index`, which lie `depth` brain sizes below the skull."""
    inside = medium.cover(-depth * size_mm)
    brush = _Brush(medium, index, inside, size_mm, rng.uniform(-17, -2), rng)
    is_lined = rng.random() < _LINED_SHARE
    _paint_tissues(brush, tissues, depth, is_lined)
    _paint_bright_parts(brush, tissues, depth)
    if is_lined:
        _paint_interfaces(brush, tissues, depth)
    # Without its two leaves, nothing parts the cavum from the frontal horns.
    brush.line(tissues.cavum, 3, 13, 1, np.clip(np.abs(tissues.points[0]) / 0.02, 0, 1))

    texture = medium.noise(size_mm * rng.uniform(0.06, 0.3), rng)[index]
    solid = (depth > 0.1) & (np.minimum(tissues.ventricles, tissues.cavum) > 0)
    # Real brains show vessels, sulci and side lobes that no label map has.
    brush.brighten(np.clip(1 - np.abs(texture) * 6, 0, 1) * solid * 0.5, 0, 10, 0.25, rng.uniform(0, 12))
    texture *= rng.uniform(0, 0.3)
    centre_glow = np.clip(depth / 0.4, 0, 1) * rng.uniform(-0.2, 0.8)
    medium.properties[0, index] *= np.exp(inside * (texture + centre_glow))


@dataclass(frozen=True, eq=False)
class _Brush:
    """Paints within the skull. Levels are in dB above white matter, and distances in brain sizes."""

    medium: Medium
    index: np.ndarray
    inside: np.ndarray
    size_mm: float
    white_db: float
    rng: np.random.Generator

    def cover(self, distance: np.ndarray) -> np.ndarray:
        return self.medium.cover(distance * self.size_mm)

    def brighten(
        self, share: np.ndarray, low_db: float, high_db: float, chance: float, sheet_db: float = -99
    ) -> None:
        if self.rng.random() >= chance:
            return
        material = Material(self.white_db + self.rng.uniform(low_db, high_db), self.white_db + sheet_db)
        touched = np.flatnonzero(share > 0)
        index, share = self.index[touched], share[touched] * self.inside[touched]
        for row, value in zip(self.medium.properties[:2], material.properties(), strict=False):
            row[index] += share * (value - row[index])

    def line(
        self, distance: np.ndarray, low_db: float, high_db: float, chance: float, share: np.ndarray
    ) -> None:
        """A thin interface just outside a surface, brightest where it faces the beam."""
        thickness = self.rng.uniform(0.4, 1.1) / self.size_mm
        shell = self.cover(distance - thickness) - self.cover(distance)
        self.brighten(shell * share, low_db, high_db, chance, self.rng.uniform(low_db, high_db + 8))


def _paint_tissues(brush: _Brush, tissues: Tissues, depth: np.ndarray, is_lined: bool) -> None:
    rng, medium, index = brush.rng, brush.medium, brush.index
    is_wild = rng.random() < _WILD_SHARE
    table = np.zeros((4, max(BrainLabel) + 1), np.float32)
    pia, ependyma = 10 ** (brush.white_db / 20) * rng.uniform(0, 1.2 if is_lined else 3, 2) ** 2
    for label, (mean, spread) in _LEVELS_DB.items():
        level = rng.uniform(-9, 9) if is_wild else rng.normal(mean, spread)
        impedance = {BrainLabel.OUTER_CSF: pia, BrainLabel.VENTRICLE: ependyma}.get(label, 0)
        table[:, label] = Material(brush.white_db + level, impedance=impedance).properties()
    properties = table[:, tissues.labels]
    fluid = np.minimum(tissues.ventricles, tissues.cavum)
    for label, distance in ((BrainLabel.CEREBELLUM, tissues.cerebellum), (BrainLabel.VENTRICLE, fluid)):
        properties += brush.cover(distance) * (table[:, label, None] - properties)
    for row, values in zip(medium.properties[:3], properties[:3], strict=True):
        row[index] += brush.inside * (values - row[index])
    # The impedance runs on through the skull, so that no echo of the pia's strength lines the mask.
    medium.properties[3, index] = properties[3] * np.clip(depth / 0.05, 0, 1)


def _paint_bright_parts(brush: _Brush, tissues: Tissues, depth: np.ndarray) -> None:
    """The cisterns, the vermis, the basal ganglia, the choroid plexus and the falx."""
    rng, labels = brush.rng, tissues.labels
    x, y, z = np.abs(tissues.points[0]), *tissues.points[1:]
    cerebellum = brush.cover(tissues.cerebellum)
    csf = (labels == BrainLabel.OUTER_CSF) * (1 - cerebellum)
    # The cisterna magna, behind and below the cerebellum, stays dark.
    cisterns = csf * np.clip((z + 0.8 * y + rng.uniform(0.45, 0.6)) / 0.05 + 8 * (z > -0.2), 0, 1)
    brush.brighten(cisterns * np.clip((depth - rng.uniform(0.05, 0.16)) / 0.06, 0, 1), 3, 14, 0.65)
    basal = np.clip((0.33 - np.hypot(x, z + 0.2)) / 0.1, 0, 1) * (y > -0.25)
    brush.brighten(cisterns * basal * np.clip(depth / 0.04, 0, 1), 4, 15, 0.6)
    around = csf if rng.random() < 0.35 else cisterns
    brush.brighten(around * np.clip(1.5 - tissues.cerebellum / rng.uniform(0.03, 0.1), 0, 1), 3, 13, 0.55)
    brush.brighten(cerebellum * np.clip((rng.uniform(0.06, 0.12) - x) / 0.04, 0, 1), 5, 14, 0.65)
    brush.brighten((labels == BrainLabel.DEEP_GREY) * np.clip((x + y - 0.22) / 0.06, 0, 1), 2, 8, 0.5)

    glomus = (0.26, rng.uniform(-0.26, -0.12), -0.02)
    plexus = capsule(np.stack([x, y, z]), (0.14, 0.03, 0.11), glomus, rng.uniform(0.04, 0.14))
    brush.brighten(brush.cover(tissues.ventricles) * (x > 0.07) * np.clip(-plexus / 0.03, 0, 1), 5, 18, 0.85)
    falx = brush.cover(x - rng.uniform(0.25, 0.9) / brush.size_mm) - brush.cover(x + 0.6 / brush.size_mm)
    dividing = np.maximum(csf, labels == BrainLabel.CORTEX) * (z > -0.22)
    dividing += 0.6 * ((labels == BrainLabel.DEEP_GREY) | (labels == BrainLabel.VENTRICLE) & (z > -0.2))
    brush.brighten(falx * dividing * (tissues.cavum > 0), 0, 14, 0.92, rng.uniform(0, 20))


def _paint_interfaces(brush: _Brush, tissues: Tissues, depth: np.ndarray) -> None:
    """The thin bright lines by which a sonographer knows each structure."""
    rng = brush.rng
    patches = brush.medium.noise(brush.size_mm * rng.uniform(0.1, 0.4), brush.rng)[brush.index]
    share = np.clip(1 + patches * rng.uniform(0, 0.7), 0, 1) * np.clip(depth / rng.uniform(0.03, 0.15), 0, 1)
    brush.line(tissues.pia, 3, 14, 0.9, share * (tissues.cerebellum > 0))
    brush.line(tissues.ventricles, 0, 11, 0.85, share * (tissues.cavum > 0))
    brush.line(tissues.cerebellum + 0.012, 5, 15, 0.9, share)
    folia = np.sin(tissues.cerebellum * rng.uniform(120, 250) + 2 * patches)
    brush.brighten(np.clip(folia, 0, 1) * brush.cover(tissues.cerebellum) * share, 3, 12, 0.35)
