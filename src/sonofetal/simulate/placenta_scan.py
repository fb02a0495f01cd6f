"""A whole simulated scan of a first-trimester placenta, with its labels."""

import numpy as np

from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.labels import LabelMap
from sonofetal.simulate import womb
from sonofetal.simulate.pregnancy import Pregnancy, paint_uterus
from sonofetal.simulate.probe import acquire, aim_probe

WEEKS = (11.0, 14.0)
SEGMENTS = {1: "placenta", 2: "fluid", 3: "fetus"}


def simulate_visit(pregnancy: Pregnancy, voxels: int, rng: np.random.Generator) -> tuple[Volume, LabelMap]:
    """One scan of a woman and its labels. Probe, fetus, contractions and settings differ each time."""
    pregnancy = pregnancy.at_visit(rng)
    turn = transforms.rotation(rng.normal(0, 0.12, 3)) @ transforms.rotation(
        (0, 0, rng.uniform(0, 2 * np.pi))
    )
    outline = turn @ pregnancy.outline_mm()
    middle = (outline.min(axis=1) + outline.max(axis=1)) / 2
    sweep, centre = aim_probe(float(np.ptp(outline, axis=1).max()) / 2, voxels, rng)
    uterus_to_scan = transforms.affine(turn, centre - middle)
    medium = womb.pelvis(sweep, centre, rng)
    fetus = paint_uterus(medium, pregnancy, uterus_to_scan, rng)
    scan, _ = acquire(medium, voxels, rng)
    box = scan.grid.box_around(Grid.centred((1, 1, 1), np.ptp(outline, axis=1) + 4, centre).corners_mm)
    points = scan.grid.cropped(box).moved(np.linalg.inv(uterus_to_scan)).points_mm()
    sac, base, _ = pregnancy.distances(points.reshape(3, -1))
    values = (base < 0).astype(np.uint8)
    skin, _ = fetus.distances(turn @ points.reshape(3, -1)[:, sac <= 0])
    values[sac <= 0] = np.where(skin < 0, 3, 2)
    labels = Volume.zeros(scan.grid, np.uint8)
    labels.array[box] = values.reshape(points.shape[1:])
    return scan, LabelMap.of_names(labels, SEGMENTS)
