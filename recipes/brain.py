"""Rebuild the shipped brain model: python -m recipes.brain LABEL_MAPS WORK

LABEL_MAPS holds typical/ and spina-bifida/ (see docs/models.md). The model appears in WORK/brain.
Running it again resumes.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

import sonofetal
from sonofetal import Model
from sonofetal.cli.console import progress_bars
from sonofetal.datasets.labelled import find_dataset
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.geometry.filters import one_thread
from sonofetal.progress import silent
from sonofetal.training.brain.cache import prepare_examples
from sonofetal.training.brain.train import RECIPES
from sonofetal.training.core import loop
from sonofetal.training.core.model_folder import start_network, write_model

HELD_OUT = {"typical": (24, 29, 33), "spina-bifida": (23, 27, 32)}
"""The weeks of each atlas that training never sees."""


def label_maps(folder: Path, *, held_out: bool) -> list[Path]:
    paths = sorted(folder.glob("*/week*.nii.gz"))
    return [path for path in paths if (int(path.name[4:6]) in HELD_OUT[path.parent.name]) == held_out]


def halfway(first: Model, second: Model, scans: list[ScanRef], output: Path) -> Model:
    """`second`, with its refiner's weights halfway back to those of `first`.

    The longer training fits the simulator more closely, and lets grey levels sway the mask of a real brain.
    The mean keeps most of the gain, and the first model's steadiness.
    """
    networks = {
        name: (start_network(name, one.design, second, 0), loop.State(one.steps, 0, one.loss))
        for name, one in second.description.networks.items()
    }
    refiner = networks["refiner"][0]
    earlier = start_network("refiner", refiner.design, first, 0)
    for ours, theirs in zip(refiner.parameters(), earlier.parameters(), strict=True):
        ours.data.lerp_(theirs.data, 0.5)
    with tempfile.TemporaryDirectory() as cache, one_thread():
        examples = prepare_examples(scans, Path(cache), None, silent)
        batches = {
            name: partial(RECIPES[name].make_batch, examples, second.designs[name]) for name in RECIPES
        }
        steps = (batches["refiner"](np.random.default_rng([2, step])) for step in range(60))
        torch.optim.swa_utils.update_bn((torch.tensor(batch["view"]) for batch in steps), refiner)
        views = {name: loop.sample_views(make_batch, 2) for name, make_batch in batches.items()}
    return write_model(output, "brain", networks, second.description.training_data, sample_views=views)


if __name__ == "__main__":
    labels, work = map(Path, sys.argv[1:])
    anatomy = label_maps(labels, held_out=False)
    if not anatomy:
        sys.exit(f"{labels}: no label maps in typical/ or spina-bifida/")
    with progress_bars() as progress:
        simulate = partial(
            sonofetal.simulate_brain, anatomy=anatomy, voxels=112, drawn_share=0.12, progress=progress
        )
        simulate(work / "scans", 6000, seed=1, headless_share=0.08)
        # The first model's worst masks are of heads whose skull can hardly be seen.
        simulate(work / "faint-scans", 2500, seed=7, headless_share=0.12, faint_share=0.45)
        scans = find_dataset(work / "scans") + find_dataset(work / "faint-scans")
        first, second = work / "brain-1", work / "brain-2"
        train = partial(sonofetal.train_brain, progress=progress)
        if not (first / "model.json").exists():
            train(work / "scans", first, seed=0)
        if not (second / "model.json").exists():
            train(scans, second, start_from=first, length=1.2, seed=1)
        halfway(Model(first), Model(second), scans[::10], work / "brain")
