"""Rebuild the shipped slice model: python -m recipes.slices HC18 FETAL_PLANES WORK

WORK/scans holds the simulated scans of `recipes.brain`. The model appears in WORK/brain-slices. Running it
again resumes.
"""

import sys
from pathlib import Path

import sonofetal
from sonofetal.cli.console import progress_bars

if __name__ == "__main__":
    hc18, fetal_planes, work = map(Path, sys.argv[1:])
    with progress_bars() as progress:
        sonofetal.train_slices(
            work / "scans", work / "brain-slices", hc18=hc18, fetal_planes=fetal_planes, progress=progress
        )
