"""Train or fine-tune the three networks of the volume method, and write a model folder."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sonofetal.brain.predict import open_brain_model
from sonofetal.datasets.labelled import Dataset, data_kind, find_dataset
from sonofetal.errors import UsageError
from sonofetal.geometry.filters import one_thread
from sonofetal.io.loadsave import FilePath
from sonofetal.models.description import Design, TrainingData
from sonofetal.models.runtime import Model
from sonofetal.progress import Progress, silent
from sonofetal.training.brain import batches as brain_batches
from sonofetal.training.brain import cache as brain_cache
from sonofetal.training.core import loop
from sonofetal.training.core.loss import total_loss
from sonofetal.training.core.model_folder import claim, start_network, write_model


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
_FINE_TUNING = (0.2, 0.6)
"""Fine-tuning takes the first as its usual length. Its share of the learning rate is its length, within both:
a long run has time to settle again after moving far."""


def train_brain(
    dataset: Dataset,
    output: FilePath,
    *,
    start_from: Model | FilePath | None = None,
    minutes: float | None = None,
    length: float | None = None,
    seed: int = 0,
    only: Sequence[str] = (),
    segment: str | None = None,
    progress: Progress = silent,
) -> Model | None:
    """Train on a dataset's scans, masks and poses. Calling it again the same way resumes.

    `start_from` is a model to fine-tune, or "shipped". `length` multiplies the recipe's step counts, and
    `minutes` replaces them.
    `only` trains some of the networks, so that several processes can share the work; the call that
    finishes the last one writes the model and returns it, and the others return None.
    """
    if unknown := set(only) - set(RECIPES):
        raise UsageError(f"there is no network '{min(unknown)}'. Choose from {', '.join(RECIPES)}.")
    loop.check_minutes(minutes)
    if length is not None and not 0 < length <= 100:
        raise UsageError(f"--length must be above 0 and at most 100; got {length}")
    folder, scans = Path(output), find_dataset(dataset)
    base = None if start_from is None else open_brain_model(start_from)
    options = {"from": base and base.sha256, "minutes": minutes, "seed": seed, "segment": segment}
    work = claim(folder, scans, options | ({} if length is None else {"length": length}))
    schedules = {name: _schedule(recipe, base, minutes, length, seed) for name, recipe in RECIPES.items()}
    networks = {name: start_network(name, recipe.design, base, seed) for name, recipe in RECIPES.items()}
    checkpoints = {name: work / f"{name}.safetensors" for name in RECIPES}
    with one_thread():
        examples = brain_cache.prepare_examples(scans, work / "examples", segment, progress)
        batches = {
            name: partial(RECIPES[name].make_batch, examples, networks[name].design) for name in RECIPES
        }
        for name in only or RECIPES:
            told = partial(progress, name)
            loop.fit(networks[name], batches[name], total_loss, schedules[name], checkpoints[name], told)
    trained = {}
    for name, network in networks.items():
        state = loop.restore(checkpoints[name], network) if checkpoints[name].exists() else loop.State()
        if state.share_of(schedules[name]) < 1:
            return None
        trained[name] = network, state
    history = [
        *(base.description.training_data if base else ()),
        TrainingData(kind=data_kind(scans), scans=len(scans), seed=seed),
    ]
    views = {name: loop.sample_views(make_batch, seed) for name, make_batch in batches.items()}
    model = write_model(folder, "brain", trained, history, sample_views=views)
    shutil.rmtree(work, ignore_errors=True)
    return model


def _schedule(
    recipe: Recipe, base: Model | None, minutes: float | None, length: float | None, seed: int
) -> loop.Schedule:
    length = length or (_FINE_TUNING[0] if base else 1.0)
    rate = _LEARNING_RATE * (float(np.clip(length, *_FINE_TUNING)) if base else 1.0)
    seconds = None if minutes is None else 60 * minutes * recipe.time_share
    return loop.Schedule(max(round(recipe.steps * length), 1), seconds, rate, seed)
