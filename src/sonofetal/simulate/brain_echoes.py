"""How the inside of the skull looks: usually as in real scans, and sometimes with any contrast at all."""

import numpy as np

from sonofetal.anatomy import BrainLabel
from sonofetal.simulate.medium import Material, Medium, capsule

# Mean and spread, in dB above white matter.
_LEVELS_DB = {
    BrainLabel.WHITE_MATTER: (0, 0),
    BrainLabel.VENTRICLE: (-9, 5),
    BrainLabel.CEREBELLUM: (3, 3.5),
    BrainLabel.OUTER_CSF: (-2, 6),
    BrainLabel.CORTEX: (0, 3.5),
    BrainLabel.DEEP_GREY: (2, 3),
    BrainLabel.BRAINSTEM: (1.5, 3.5),
    BrainLabel.CORPUS_CALLOSUM: (-2, 4),
}


def paint_brain(
    medium: Medium,
    index: np.ndarray,
    points: np.ndarray,
    labels: np.ndarray,
    depth: np.ndarray,
    near_cerebellum: np.ndarray,
    size_mm: float,
    rng: np.random.Generator,
) -> None:
    """Paint the samples in `index`. `points` (3, n) and `depth` below the skull are in brain sizes."""
    white_db = rng.uniform(-15, -1)
    wild = rng.random() < 0.15
    table = np.zeros((4, max(BrainLabel) + 1), np.float32)
    pia, ependyma = 10 ** (white_db / 20) * rng.uniform(0, 3, 2) ** 2
    for label, (mean, spread) in _LEVELS_DB.items():
        level = rng.uniform(-9, 9) if wild else rng.normal(mean, spread)
        impedance = {BrainLabel.OUTER_CSF: pia, BrainLabel.VENTRICLE: ependyma}.get(label, 0)
        table[:, label] = Material(white_db + level, impedance=impedance).properties()
    inside = medium.cover(-depth * size_mm)
    for row, values in zip(medium.properties[:3], table[:3], strict=True):
        row[index] += inside * (values[labels] - row[index])
    # The impedance runs on through the skull, so that no echo of the pia's strength lines the mask.
    medium.properties[3, index] = table[3, labels] * np.clip(depth / 0.05, 0, 1)

    def brighten(
        share: np.ndarray, low_db: float, high_db: float, chance: float, sheet_db: float = -99
    ) -> None:
        if rng.random() < chance:
            material = Material(white_db + rng.uniform(low_db, high_db), white_db + sheet_db, impedance=pia)
            medium.paint(material, (share * inside).astype(np.float32), index)

    x, y, z = np.abs(points[0]), points[1], points[2]
    csf = labels == BrainLabel.OUTER_CSF
    brighten(csf * np.clip((depth - rng.uniform(0.05, 0.16)) / 0.06, 0, 1), 3, 14, 0.75)
    basal = np.clip((0.33 - np.hypot(x, z + 0.2)) / 0.1, 0, 1) * (y > -0.25)
    brighten(csf * basal * np.clip(depth / 0.04, 0, 1), 4, 15, 0.6)
    brighten(csf * np.clip(near_cerebellum * 8 - 0.3, 0, 1) * (z > rng.uniform(-0.45, -0.3)), 4, 14, 0.6)
    brighten((labels == BrainLabel.CEREBELLUM) * np.clip((0.1 - x) / 0.04, 0, 1), 6, 15, 0.6)
    atrium = capsule(np.stack([x, y, z]), (0.14, 0.03, 0.11), (0.26, -0.17, -0.02), rng.uniform(0.05, 0.2))
    brighten((labels == BrainLabel.VENTRICLE) * (x > 0.07) * np.clip(-atrium / 0.03, 0, 1), 5, 18, 0.85)
    sheet = medium.cover(x * size_mm - rng.uniform(0.25, 0.9)) - medium.cover(x * size_mm + 0.6)
    dividing = (csf | (labels == BrainLabel.CORTEX)) * (z > -0.22) + (labels == BrainLabel.DEEP_GREY) * 0.5
    brighten(sheet * dividing, 0, 14, 0.92, rng.uniform(0, 20))

    texture = medium.noise(size_mm * rng.uniform(0.06, 0.3), rng)[index]
    # Real brains show vessels, sulci and side lobes that no label map has.
    brighten(np.clip(1 - np.abs(texture) * 6, 0, 1) * (depth > 0.1) * 0.5, 0, 10, 0.25, rng.uniform(0, 12))
    texture *= rng.uniform(0, 0.3)
    centre_glow = np.clip(depth / 0.4, 0, 1) * rng.uniform(-0.2, 0.8)
    medium.properties[0, index] *= np.exp(inside * (texture + centre_glow))
