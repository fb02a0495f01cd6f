"""Rebuild the shipped starter model for the placenta: python -m recipes.starter WORK

The model appears in WORK/model. Running it again resumes.
"""

import json
import sys
from pathlib import Path

import sonofetal
from sonofetal.cli.console import progress_bars
from sonofetal.progress import Progress
from sonofetal.simulate.placenta_scan import SEGMENTS


def training_scans(work: Path, progress: Progress) -> Path:
    return sonofetal.simulate_placenta(work / "scans", 140, seed=1, voxels=128, progress=progress)


if __name__ == "__main__":
    work = Path(sys.argv[1])
    with progress_bars() as progress:
        sonofetal.train_placenta(
            training_scans(work, progress),
            work / "model",
            segment=list(SEGMENTS.values()),
            steps=2400,
            atlases=10,
            seed=0,
            progress=progress,
        )
    description = json.loads((work / "model/model.json").read_text())
    description["settings"]["starter"] = True
    (work / "model/model.json").write_text(json.dumps(description, indent=2) + "\n")
