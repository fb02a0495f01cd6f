"""Rebuild the shipped structure model: python -m recipes.structures LABEL_MAPS WORK

It starts from the shipped brain model's refiner, and appears in WORK/structures. Running it again resumes.
"""

import sys
from pathlib import Path

import sonofetal
from recipes.brain import label_maps
from sonofetal.brain.predict import open_brain_model
from sonofetal.cli.console import progress_bars
from sonofetal.datasets.labelled import find_dataset
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.models.description import DESCRIPTION_FILE
from sonofetal.progress import Progress
from sonofetal.training.core.loop import Schedule
from sonofetal.training.structures.train import train_on_structures

STAGES = {
    "structures-first": Schedule(steps=3200, seconds=None, learning_rate=2e-3, seed=0),
    "structures": Schedule(steps=1200, seconds=None, learning_rate=1.2e-3, seed=1),
}


def training_scans(labels: Path, work: Path, progress: Progress) -> list[ScanRef]:
    """Heads of all the anatomy that training may see, and finer ones of the typical alone."""
    anatomy = label_maps(labels, held_out=False)
    typical = [path for path in anatomy if path.parent.name == "typical"]
    coarse = sonofetal.simulate_brain(
        work / "inner-144", 750, seed=31, anatomy=anatomy, voxels=144, drawn_share=0.08, progress=progress
    )
    fine = sonofetal.simulate_brain(
        work / "inner-176", 350, seed=32, anatomy=typical, voxels=176, progress=progress
    )
    return find_dataset(coarse) + find_dataset(fine)


if __name__ == "__main__":
    labels, work = map(Path, sys.argv[1:])
    with progress_bars() as progress:
        scans = training_scans(labels, work, progress)
        model = open_brain_model(None)
        for name, schedule in STAGES.items():
            if not (work / name / DESCRIPTION_FILE).exists():
                train_on_structures(scans, work / name, schedule, model, progress)
            model = sonofetal.Model(work / name)
