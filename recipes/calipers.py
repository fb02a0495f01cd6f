"""Rebuild the shipped caliper model: python -m recipes.calipers HC18 FETAL_PLANES LABEL_MAPS RESNET WORK

RESNET is `model.safetensors` of timm/resnet18.a1_in1k. The models of the cross-validation appear in
WORK/calipers-0 to calipers-2, and the one that ships in WORK/calipers. Running it again resumes.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from recipes.structures import training_scans
from sonofetal import Model
from sonofetal.cli.console import progress_bars
from sonofetal.datasets import public_sets
from sonofetal.models.description import DESCRIPTION_FILE, TrainingData
from sonofetal.training.calipers.batches import Mix
from sonofetal.training.calipers.sections import Section, read_marks, real_section, simulated_sections
from sonofetal.training.calipers.train import train_calipers
from sonofetal.training.core.loop import Schedule

MARKS = Path(__file__).with_name("calipers.csv")
"""Model-labelled points on the brains of FETAL_PLANES_DB; see docs/neurosonogram.md."""
FOLDS = 3
SIMULATED = {
    "calipers-first": Schedule(steps=1500, seconds=None, learning_rate=1.5e-3, seed=0),
    "calipers-second": Schedule(steps=1200, seconds=None, learning_rate=1.5e-3, seed=2),
}
MIXED = Schedule(steps=370, seconds=None, learning_rate=8e-4, seed=1)


def real_sections(images: list[public_sets.PublicImage]) -> dict[public_sets.PublicImage, Section]:
    marks = read_marks(MARKS)
    found = {one: real_section(one, marks.get(one.path.stem)) for one in images if one.is_head}
    return {one: section for one, section in found.items() if section}


def mixed(simulated: list[Section], outlined: list[Section], marked: list[Section]) -> Mix:
    """The rarer planes get a little more than their share, as they have most of the marks."""
    counts = {"transthalamic": 7, "transventricular": 4, "transcerebellar": 5}
    by_plane = [([one for one in marked if one.planes == (name,)], count) for name, count in counts.items()]
    thalamic = [replace(one, planes=("transthalamic",)) for one in outlined]
    return [(simulated, 13), (thalamic, 2), (marked, 1), *by_plane]


if __name__ == "__main__":
    hc18, fetal_planes, labels, resnet, work = map(Path, sys.argv[1:])
    with progress_bars() as progress:
        scans = training_scans(labels, work, progress)
        rng = np.random.default_rng(0)
        simulated = [section for scan in scans for section in simulated_sections(scan, rng)]
        outlined = list(real_sections(public_sets.hc18(hc18)).values())
        marked = real_sections(public_sets.fetal_planes(fetal_planes))

        def trained(name: str, mix: Mix, start: Path | Model, schedule: Schedule, real: int) -> Model:
            if (work / name / DESCRIPTION_FILE).exists():
                return Model(work / name)
            history = [
                TrainingData(kind="real", scans=real, seed=schedule.seed, scans_seen=[]),
                TrainingData(kind="simulated", scans=len(scans), seed=schedule.seed, scans_seen=[]),
            ]
            return train_calipers(mix, start, schedule, history, work / name, progress)

        start: Path | Model = resnet
        for name, schedule in SIMULATED.items():
            start = trained(name, [(simulated, 31), (outlined, 1)], start, schedule, len(outlined))
        for fold in (*range(FOLDS), None):
            own = [section for one, section in marked.items() if one.fold(FOLDS) != fold]
            name = "calipers" if fold is None else f"calipers-{fold}"
            trained(name, mixed(simulated, outlined, own), start, MIXED, len(outlined) + len(own))
