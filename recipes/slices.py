"""Rebuild the shipped slice model: python -m recipes.slices HC18 FETAL_PLANES WORK

WORK/scans holds the simulated scans of `recipes.brain`. The model appears in WORK/brain-slices. Running it
again resumes.
"""

import sys
from functools import partial
from pathlib import Path

import sonofetal
from sonofetal.cli.console import progress_bars

if __name__ == "__main__":
    hc18, fetal_planes, work = map(Path, sys.argv[1:])
    with progress_bars() as progress:
        train = partial(
            sonofetal.train_slices, work / "scans", hc18=hc18, fetal_planes=fetal_planes, progress=progress
        )
        if not (work / "first/model.json").exists():
            train(work / "first")
        train(work / "brain-slices", start_from=work / "first", steps=3500, early_heads=3, seed=1)
