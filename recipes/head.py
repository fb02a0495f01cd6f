"""Rebuild the shipped head model: python -m recipes.head HC18 FETAL_PLANES WORK

WORK/scans holds the simulated scans of `recipes.brain`. The model appears in WORK/head. Running it again
resumes.
"""

import sys
from pathlib import Path

from sonofetal.cli.console import progress_bars
from sonofetal.datasets.labelled import find_dataset
from sonofetal.training.head.train import train_head

if __name__ == "__main__":
    hc18, fetal_planes, work = map(Path, sys.argv[1:])
    with progress_bars() as progress:
        train_head(hc18, fetal_planes, find_dataset(work / "scans")[:4000], work / "head", progress=progress)
