"""A brain label map of our own drawing, so that the demo and the tests need no data."""

import numpy as np

from sonofetal.anatomy import BrainLabel
from sonofetal.geometry import Grid, Volume, filters
from sonofetal.simulate.medium import capsule, ellipsoid


def draw_brain(age_weeks: float, rng: np.random.Generator) -> Volume:
    """Labels in the canonical frame, in units of brain size. Young brains get wider ventricles."""
    grid = Grid.centred((96, 116, 108), 0.015, (0, 0, -0.06))
    points = grid.points_mm()
    points[0] = np.abs(points[0])
    x, y, z = points
    youth = float(np.clip((28 - age_weeks) / 12, 0, 1))

    def blob(centre: tuple[float, ...], radii: tuple[float, ...] | np.ndarray) -> np.ndarray:
        return ellipsoid(points, np.add(centre, rng.normal(0, 0.008, 3)), radii * rng.uniform(0.96, 1.04, 3))

    def smooth_union(*shapes: np.ndarray) -> np.ndarray:
        return -np.log(sum(np.exp(-shape / 0.025) for shape in shapes)) * 0.025

    stem = capsule(points, (0, 0.02, -0.12), (0, -0.12, -0.62), 0.07)
    cerebrum = smooth_union(
        blob((0, -0.1, 0.06), (0.58, 0.59, 0.47)),
        blob((0, 0.33, 0.12), (0.44, 0.39, 0.33)),
        blob((0.3, 0.05, -0.18), (0.23, 0.33, 0.19)),
    )
    skull = smooth_union(cerebrum, blob((0, -0.22, -0.3), (0.35, 0.31, 0.23)), stem - 0.035)
    cerebellum = blob((0.09, -0.23, -0.35), np.array([0.18, 0.12, 0.11]) * (1 - 0.2 * youth))
    gyri = filters.smooth_noise(grid.shape, 12, rng)
    gyri = np.maximum(gyri + gyri[::-1], 0) * 0.03 * (1 - youth)
    # The hemispheres are what is left after the fissures and cisterns are cut out of the cerebrum.
    hemispheres = np.maximum.reduce(
        [
            cerebrum + 0.055 + gyri,
            0.018 - x,
            -blob((0.52, 0.14, -0.03), (0.14, 0.17, 0.05 + 0.07 * youth)),
            -blob((0, -0.2, -0.33), (0.33, 0.36, 0.22)),
            -blob((0, 0.05, -0.2), (0.18, 0.3, 0.15)),
        ]
    )
    bore = 0.035 + 0.05 * youth + rng.exponential(0.01)
    arch = [(0.09, 0.34, 0.03), (0.13, 0.05, 0.15), (0.26, -0.2, -0.02), (0.25, -0.45, -0.05)]
    horns = [capsule(points, arch[n], arch[n + 1], bore * (0.8, 1.3, 1)[n]) for n in range(3)]
    ventricles = np.minimum.reduce([*horns, capsule(points, arch[2], (0.33, 0.05, -0.18), bore * 0.6)])
    callosum = blob((0, 0.14, 0.03), (0.13, 0.27, 0.13))

    labels = np.zeros(grid.shape, np.uint8)
    for label, inside in (
        (BrainLabel.OUTER_CSF, skull < 0),
        (BrainLabel.CORTEX, hemispheres < 0),
        (BrainLabel.WHITE_MATTER, hemispheres < -0.03),
        (BrainLabel.CORPUS_CALLOSUM, (callosum < 0) & (z > 0)),
        (BrainLabel.VENTRICLE, (callosum < -0.025) & (x < 0.09) & (y > 0) & (z > -0.02)),
        (BrainLabel.VENTRICLE, (ventricles < 0) & (hemispheres < -0.03)),
        (BrainLabel.DEEP_GREY, blob((0.12, 0.04, -0.03), (0.13, 0.16, 0.12)) < 0),
        (BrainLabel.DEEP_GREY, blob((0.2, 0.2, 0), (0.11, 0.15, 0.11)) < 0),
        (BrainLabel.CEREBELLUM, cerebellum < 0),
        (BrainLabel.BRAINSTEM, np.minimum(stem, blob((0, -0.01, -0.25), (0.12, 0.1, 0.17))) < 0),
    ):
        labels[inside & (skull < 0)] = label
    return Volume(labels, grid)
