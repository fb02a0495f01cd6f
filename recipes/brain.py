"""Rebuild the shipped brain model: python -m recipes.brain LABEL_MAPS WORK

LABEL_MAPS holds typical/ and spina-bifida/ (see docs/models.md). The model appears in WORK/model.
Running it again resumes.
"""

import sys
from pathlib import Path

import sonofetal
from sonofetal.cli.console import progress_bars

HELD_OUT = {"typical": (24, 29, 33), "spina-bifida": (23, 27, 32)}
"""The weeks of each atlas that training never sees."""


def label_maps(folder: Path, *, held_out: bool) -> list[Path]:
    paths = sorted(folder.glob("*/week*.nii.gz"))
    return [path for path in paths if (int(path.name[4:6]) in HELD_OUT[path.parent.name]) == held_out]


if __name__ == "__main__":
    labels, work = map(Path, sys.argv[1:])
    anatomy = label_maps(labels, held_out=False)
    if not anatomy:
        sys.exit(f"{labels}: no label maps in typical/ or spina-bifida/")
    with progress_bars() as progress:
        mix = {"drawn_share": 0.12, "headless_share": 0.08}
        sonofetal.simulate_brain(
            work / "scans", 6000, seed=1, anatomy=anatomy, voxels=112, progress=progress, **mix
        )
        sonofetal.train_brain(work / "scans", work / "model", seed=0, progress=progress)
