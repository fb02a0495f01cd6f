"""Train or fine-tune the structure network, and write a model folder."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sonofetal.brain.structure_view import NETWORK
from sonofetal.datasets.labelled import identified
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import UsageError
from sonofetal.geometry.filters import one_thread
from sonofetal.models.runtime import Model
from sonofetal.progress import Progress
from sonofetal.training.core import loop
from sonofetal.training.core.history import training_history
from sonofetal.training.core.model_folder import in_progress, write_model
from sonofetal.training.structures.batches import structure_batch
from sonofetal.training.structures.examples import prepare_examples, structure_names
from sonofetal.training.structures.network import first_network, structure_loss

_FINE_TUNING_RATE = 1e-3


def fine_tuning(steps: int, minutes: float | None, seed: int) -> loop.Schedule:
    loop.check_minutes(minutes)
    if steps < 1 or seed < 0:
        raise UsageError("`steps=` must be 1 or more, and `seed=` must not be negative")
    return loop.Schedule(steps, None if minutes is None else 60 * minutes, _FINE_TUNING_RATE, seed)


def train_on_structures(
    scans: Sequence[ScanRef], folder: Path, schedule: loop.Schedule, base: Model, progress: Progress
) -> Model:
    """`base` is a structure model, or a brain model for its refiner. Calling it again resumes."""
    with in_progress(folder, scans, vars(schedule) | {"from": base.sha256}, {}) as work, one_thread():
        network = first_network(structure_names(scans, progress), base, schedule.seed)
        history = training_history(base, identified(scans, progress), schedule.seed)
        examples = prepare_examples(scans, network.design, work / "examples", progress)
        make_batch = partial(structure_batch, examples, network.design)
        checkpoint = work / f"{NETWORK}.safetensors"
        state = loop.fit(
            network, make_batch, structure_loss, schedule, checkpoint, partial(progress, NETWORK)
        )
        views = {NETWORK: loop.sample_views(make_batch, schedule.seed)}
        return write_model(folder, NETWORK, {NETWORK: (network, state)}, history, sample_views=views)
