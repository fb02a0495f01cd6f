"""Train or fine-tune the three networks of the volume method, and write a model folder."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import UsageError
from sonofetal.geometry.filters import one_thread
from sonofetal.models.description import Design
from sonofetal.models.runtime import Model
from sonofetal.progress import Progress
from sonofetal.training.brain import batches as brain_batches
from sonofetal.training.brain import cache as brain_cache
from sonofetal.training.core import loop
from sonofetal.training.core.history import training_history
from sonofetal.training.core.loss import total_loss
from sonofetal.training.core.model_folder import in_progress, start_network, write_model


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


@dataclass(frozen=True)
class VolumeOptions:
    minutes: float | None = None
    length: float | None = None
    seed: int = 0
    segment: str | None = None

    def __post_init__(self) -> None:
        loop.check_minutes(self.minutes)
        if self.length is not None and not 0 < self.length <= 100:
            raise UsageError(f"`length=` must be above 0 and at most 100; got {self.length}")

    def schedule(self, recipe: Recipe, is_fine_tuning: bool) -> loop.Schedule:
        length = self.length or (_FINE_TUNING[0] if is_fine_tuning else 1.0)
        rate = _LEARNING_RATE * (float(np.clip(length, *_FINE_TUNING)) if is_fine_tuning else 1.0)
        seconds = None if self.minutes is None else 60 * self.minutes * recipe.time_share
        return loop.Schedule(max(round(recipe.steps * length), 1), seconds, rate, self.seed)


def train_volume(
    scans: Sequence[ScanRef],
    folder: Path,
    options: VolumeOptions,
    base: Model | None,
    progress: Progress,
    only: Sequence[str] = (),
) -> Model | None:
    """None while some of the networks remain, which other calls may be training."""
    if unknown := set(only) - set(RECIPES):
        raise UsageError(f"there is no network '{min(unknown)}'. Choose from {', '.join(RECIPES)}.")
    names = list(only or RECIPES)
    record = asdict(options) | {"from": base.sha256 if base else None}
    schedules = {name: options.schedule(recipe, base is not None) for name, recipe in RECIPES.items()}
    networks = {
        name: start_network(name, recipe.design, base, options.seed) for name, recipe in RECIPES.items()
    }
    with in_progress(folder, scans, record, asdict(VolumeOptions()), parts=names) as work:
        checkpoints = {name: work / f"{name}.safetensors" for name in RECIPES}
        with one_thread():
            examples = brain_cache.prepare_examples(scans, work / "examples", options.segment, progress)
            batches = {
                name: partial(RECIPES[name].make_batch, examples, networks[name].design) for name in RECIPES
            }
            for name in names:
                report = partial(progress, name)
                loop.fit(
                    networks[name], batches[name], total_loss, schedules[name], checkpoints[name], report
                )
        trained = {}
        for name, network in networks.items():
            state = loop.restore(checkpoints[name], network) if checkpoints[name].exists() else loop.State()
            if state.share_of(schedules[name]) < 1:
                return None
            trained[name] = network, state
        history = training_history(base, brain_cache.with_digests(scans, work / "examples"), options.seed)
        views = {name: loop.sample_views(make_batch, options.seed) for name, make_batch in batches.items()}
        return write_model(folder, "brain", trained, history, sample_views=views)
