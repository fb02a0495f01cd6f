"""Rebuild the shipped stroke model: python -m recipes.strokes WORK

The model appears in WORK/strokes. Running it again resumes.
"""

import sys
from pathlib import Path

import numpy as np

import sonofetal
from recipes.starter import training_scans
from sonofetal import Model, Volume
from sonofetal.cli.console import progress_bars
from sonofetal.datasets.labelled import find_dataset
from sonofetal.geometry.filters import one_thread
from sonofetal.models.description import DESCRIPTION_FILE
from sonofetal.training.core.loop import Schedule
from sonofetal.training.strokes.batches import Scene
from sonofetal.training.strokes.shapes import draw_scene
from sonofetal.training.strokes.train import train_strokes

SHAPES = 3000
STAGES = {
    "strokes-first": Schedule(steps=3000, seconds=None, learning_rate=3e-3, seed=0),
    "strokes": Schedule(steps=4200, seconds=None, learning_rate=2e-3, seed=1),
}


def scenes_of(dataset: Path) -> tuple[list[Scene], list[Scene]]:
    """Around each scan's mask, and around each of its other structures that is large enough to draw on."""
    masks = []
    others = []
    for case in find_dataset(dataset):
        scan = case.load()
        mask = sonofetal.load(case.label).array > 0
        masks.append(Scene.around(scan, Volume(mask, scan.grid)))
        labels = sonofetal.load(case.structures).array
        for value in np.flatnonzero(np.bincount(labels.ravel()) > 1500)[1:]:
            if not np.array_equal(labels == value, mask):
                others.append(Scene.around(scan, Volume(labels == value, scan.grid)))
    return masks, others


if __name__ == "__main__":
    work = Path(sys.argv[1])
    with progress_bars() as progress, one_thread():
        placentas, in_sac = scenes_of(training_scans(work, progress))
        brains, in_brain = scenes_of(sonofetal.simulate_brain(work / "heads", 60, seed=41, voxels=128))
        shapes = [Scene.of(*draw_scene(np.random.default_rng([41, n]))) for n in range(SHAPES)]
        mix = [(shapes, 0.64), (placentas, 0.24), (in_sac, 0.04), (brains, 0.04), (in_brain, 0.04)]
        model = None
        for name, schedule in STAGES.items():
            if not (work / name / DESCRIPTION_FILE).exists():
                train_strokes(mix, model, schedule, work / name, progress)
            model = Model(work / name)
