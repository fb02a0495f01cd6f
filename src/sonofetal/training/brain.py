"""Train or fine-tune the three networks of the volume method, and write a model folder."""

import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from sonofetal import __version__
from sonofetal.brain.align import open_brain_model
from sonofetal.errors import UsageError
from sonofetal.io.atomic import write_bytes, write_json
from sonofetal.io.dataset import LabelledScan, find_dataset
from sonofetal.io.loadsave import FilePath
from sonofetal.models.description import DESCRIPTION_FILE, Description, Design, Network, TrainingData
from sonofetal.models.runtime import Model
from sonofetal.progress import Progress, silent
from sonofetal.training import brain_batches, brain_cache, export, loop
from sonofetal.training.brain_loss import brain_loss
from sonofetal.training.network import BrainNet


@dataclass(frozen=True)
class Recipe:
    design: Design
    make_batch: Callable[[brain_batches.Examples, Design, np.random.Generator], brain_batches.Batch]
    steps: int
    time_share: float


RECIPES = {
    "locator": Recipe(
        Design(shape=(64, 64, 64), voxel=1 / 64, widths=(16, 32, 64, 96), segments=True, judges=False),
        brain_batches.locator_batch,
        steps=3200,
        time_share=0.17,
    ),
    "scorer": Recipe(
        Design(shape=(40, 40, 40), voxel=0.048, widths=(16, 48, 96, 128), segments=False, judges=True),
        brain_batches.scorer_batch,
        steps=8000,
        time_share=0.33,
    ),
    "refiner": Recipe(
        Design(shape=(64, 80, 64), voxel=0.028, widths=(16, 48, 96, 128), segments=True, judges=True),
        brain_batches.refiner_batch,
        steps=7500,
        time_share=0.5,
    ),
}
_WORK_FOLDER = "training-in-progress"
_LEARNING_RATE = 2e-3
_FINE_TUNING = 0.2
"""Fine-tuning takes this share of the learning rate, and of the steps."""


def train_brain(
    dataset: FilePath,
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
    if minutes is not None and not 0 < minutes < float("inf"):
        raise UsageError(f"--minutes must be a positive number; got {minutes}")
    folder, scans = Path(output), find_dataset(dataset)
    base = None if start_from is None else open_brain_model(None if start_from == "shipped" else start_from)
    work = _claim(
        folder, scans, {"from": base and base.sha256, "minutes": minutes, "seed": seed, "segment": segment}
    )
    with threadpool_limits(1, "blas"):
        examples, kind = brain_cache.prepare_examples(scans, work / "examples", segment, progress)
        for name in only or RECIPES:
            network, recipe = _network(name, base, seed), RECIPES[name]
            make_batch = partial(recipe.make_batch, examples, network.design)
            schedule = _schedule(recipe, base, minutes, seed)
            loop.fit(
                network,
                make_batch,
                brain_loss,
                schedule,
                work / f"{name}.safetensors",
                partial(progress, name),
            )
    networks = {name: _network(name, base, seed) for name in RECIPES}
    states = {}
    for name, network in networks.items():
        checkpoint = work / f"{name}.safetensors"
        states[name] = loop.restore(checkpoint, network) if checkpoint.exists() else loop.State()
        if states[name].share_of(_schedule(RECIPES[name], base, minutes, seed)) < 1:
            return None
    history = [
        *(base.description.training_data if base else ()),
        TrainingData(kind=kind, scans=len(scans), seed=seed),
    ]
    model = write_model(folder, networks, states, history)
    shutil.rmtree(work, ignore_errors=True)
    return model


def write_model(
    folder: Path, networks: dict[str, BrainNet], states: dict[str, loop.State], history: list[TrainingData]
) -> Model:
    """The description goes last: a folder without one is not yet a model."""
    entries = {}
    for name, network in networks.items():
        weights, state = export.to_onnx(network), states[name]
        write_bytes(folder / f"{name}.onnx", weights)
        digest = hashlib.sha256(weights).hexdigest()
        entries[name] = Network(
            design=network.design, sha256=digest, steps=state.step, loss=round(state.loss, 4)
        )
    description = Description(
        task="brain", sonofetal_version=__version__, networks=entries, training_data=history
    )
    write_json(folder / DESCRIPTION_FILE, description.model_dump())
    return Model(folder)


def _claim(folder: Path, scans: list[LabelledScan], settings: dict[str, object]) -> Path:
    """The folder for work in progress, which belongs to one dataset and one set of options."""
    if (folder / DESCRIPTION_FILE).exists():
        raise UsageError(f"{folder}: already holds a finished model. Choose another output folder.")
    files = [path for scan in scans for path in (scan.image, scan.label, scan.pose) if path and path.exists()]
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    job = settings | {"dataset": hashlib.sha256(json.dumps(stamps).encode()).hexdigest()}
    work = folder / _WORK_FOLDER
    if (work / "job.json").exists() and json.loads((work / "job.json").read_text()) != job:
        if any(work.glob("*.safetensors")):
            raise UsageError(
                f"{folder}: holds unfinished training on other data or options. "
                "Repeat that command to resume it, or choose another output folder."
            )
        shutil.rmtree(work)
    write_json(work / "job.json", job)
    return work


def _network(name: str, base: Model | None, seed: int) -> BrainNet:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = BrainNet(base.description.networks[name].design if base else RECIPES[name].design)
    if base:
        export.load_weights(network, base.weights[name])
    return network


def _schedule(recipe: Recipe, base: Model | None, minutes: float | None, seed: int) -> loop.Schedule:
    share = _FINE_TUNING if base else 1.0
    seconds = None if minutes is None else 60 * minutes * recipe.time_share
    return loop.Schedule(round(recipe.steps * share), seconds, _LEARNING_RATE * share, seed)
