"""Shape against the formulae for random spherical caps, in oblique and anisotropic grids.

python -m benchmarks.shape
"""

import numpy as np

from sonofetal import Grid, Volume, measure_shape
from sonofetal.cli.console import show_table
from sonofetal.geometry import transforms

CAPS = 30


def errors_pct(rng: np.random.Generator) -> dict[str, float]:
    radius = rng.uniform(35, 60)
    height = rng.uniform(12, 26)
    spacing = rng.uniform(0.5, 1.3, 3)
    base = np.pi * height * (2 * radius - height)
    dome = 2 * np.pi * radius * height
    side_mm = 2 * np.sqrt(base / np.pi) + height
    grid = Grid.centred(np.ceil(side_mm / spacing).astype(int).tolist(), 1)
    grid = grid.moved(transforms.affine(transforms.random_rotation(rng) * spacing, (0, 0, radius - height)))
    points = grid.points_mm()
    mask = Volume((np.linalg.norm(points, axis=0) < radius) & (points[2] > radius - height), grid)
    shape = measure_shape(mask)
    ratios = {
        "volume": 1000 * mask.occupied_ml() / (np.pi * height**2 * (radius - height / 3)),
        "whole surface": 100 * shape.surface_cm2 / (base + dome),
        "fetal surface": 100 * (shape.fetal_surface_cm2 or 0) / base,
        "maternal surface": 100 * (shape.maternal_surface_cm2 or 0) / dome,
        "greatest thickness": shape.thickness_max_mm / height,
        "longest diameter": shape.diameter_max_mm / (side_mm - height),
    }
    return {name: 100 * abs(ratio - 1) for name, ratio in ratios.items()}


if __name__ == "__main__":
    caps = [errors_pct(np.random.default_rng([163, number])) for number in range(CAPS)]
    rows = [
        (name, *(f"{summary([cap[name] for cap in caps]):.1f}" for summary in (np.median, max)))
        for name in caps[0]
    ]
    show_table([("error, %", "median", "worst"), *rows])
