"""Train or fine-tune the three networks of the volume method, and write a model folder."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sonofetal.brain.align import open_brain_model
from sonofetal.errors import UsageError
from sonofetal.geometry.filters import one_thread
from sonofetal.io.dataset import Dataset, data_kind, find_dataset
from sonofetal.io.loadsave import FilePath
from sonofetal.models.description import Design, TrainingData
from sonofetal.models.runtime import Model
from sonofetal.progress import Progress, silent
from sonofetal.training import brain_batches, brain_cache, loop
from sonofetal.training.loss import total_loss
from sonofetal.training.model_folder import claim, start_network, write_model


@dataclass(frozen=True)
class Recipe:
    design: Design
    make_batch: Callable[[brain_batches.Examples, Design, np.random.Generator], loop.Batch]
    steps: int
    time_share: float


RECIPES = {
    "locator": Recipe(
        Design(shape=(64, 64, 64), voxel=1 / 64, widths=(16, 32, 64, 96), segments=True, judges=False),
        brain_batches.locator_batch,
        steps=2800,
        time_share=0.17,
    ),
    "scorer": Recipe(
        Design(shape=(40, 40, 40), voxel=0.048, widths=(16, 48, 96, 128), segments=False, judges=True),
        brain_batches.scorer_batch,
        steps=6400,
        time_share=0.33,
    ),
    "refiner": Recipe(
        Design(shape=(64, 80, 64), voxel=0.028, widths=(16, 48, 96, 128), segments=True, judges=True),
        brain_batches.refiner_batch,
        steps=6000,
        time_share=0.5,
    ),
}
_LEARNING_RATE = 2e-3
_FINE_TUNING = 0.2
"""Fine-tuning takes this share of the learning rate, and of the steps."""


def train_brain(
    dataset: Dataset,
    output: FilePath,
    *,
    start_from: Model | FilePath | None = None,
    minutes: float | None = None,
    seed: int = 0,
    only: Sequence[str] = (),
    segment: str | None = None,
    progress: Progress = silent,
) -> Model | None:
    """Train on a dataset's scans, masks and poses. Calling it again the same way resumes.

    `start_from` is a model to fine-tune, or "shipped". `minutes` replaces the recipe's step counts.
    `only` trains some of the networks, so that several processes can share the work; the call that
    finishes the last one writes the model and returns it, and the others return None.
    """
    if unknown := set(only) - set(RECIPES):
        raise UsageError(f"there is no network '{min(unknown)}'. Choose from {', '.join(RECIPES)}.")
    loop.check_minutes(minutes)
    folder, scans = Path(output), find_dataset(dataset)
    base = None if start_from is None else open_brain_model(start_from)
    work = claim(
        folder, scans, {"from": base and base.sha256, "minutes": minutes, "seed": seed, "segment": segment}
    )
    with one_thread():
        examples = brain_cache.prepare_examples(scans, work / "examples", segment, progress)
        for name in only or RECIPES:
            network, recipe = start_network(name, RECIPES[name].design, base, seed), RECIPES[name]
            make_batch = partial(recipe.make_batch, examples, network.design)
            schedule = _schedule(recipe, base, minutes, seed)
            loop.fit(
                network,
                make_batch,
                total_loss,
                schedule,
                work / f"{name}.safetensors",
                partial(progress, name),
            )
    networks = {name: start_network(name, RECIPES[name].design, base, seed) for name in RECIPES}
    states = {}
    for name, network in networks.items():
        checkpoint = work / f"{name}.safetensors"
        states[name] = loop.restore(checkpoint, network) if checkpoint.exists() else loop.State()
        if states[name].share_of(_schedule(RECIPES[name], base, minutes, seed)) < 1:
            return None
    history = [
        *(base.description.training_data if base else ()),
        TrainingData(kind=data_kind(scans), scans=len(scans), seed=seed),
    ]
    model = write_model(folder, "brain", {name: (networks[name], states[name]) for name in RECIPES}, history)
    shutil.rmtree(work, ignore_errors=True)
    return model


def _schedule(recipe: Recipe, base: Model | None, minutes: float | None, seed: int) -> loop.Schedule:
    share = _FINE_TUNING if base else 1.0
    seconds = None if minutes is None else 60 * minutes * recipe.time_share
    return loop.Schedule(round(recipe.steps * share), seconds, _LEARNING_RATE * share, seed)
