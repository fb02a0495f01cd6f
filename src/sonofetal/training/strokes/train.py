"""Train the stroke network."""

from functools import partial
from pathlib import Path

from sonofetal.geometry.filters import one_thread
from sonofetal.models.description import Design, TrainingData
from sonofetal.models.runtime import Model
from sonofetal.progress import Progress
from sonofetal.strokes.views import CHANNELS, NETWORK
from sonofetal.training.core import loop
from sonofetal.training.core.loss import total_loss
from sonofetal.training.core.model_folder import in_progress, start_network, write_model
from sonofetal.training.strokes.batches import Mix, stroke_batch

DESIGN = Design(shape=(48, 48, 48), voxel=1 / 48, widths=(16, 48, 96, 128), channels=CHANNELS)


def train_strokes(
    mix: Mix, first: Model | None, schedule: loop.Schedule, output: Path, progress: Progress
) -> Model:
    """With a `first` model it goes on from that, and learns to mend that model's own mistakes."""
    scenes = sum(len(pool) for pool, _ in mix)
    with in_progress(output, [], vars(schedule) | {"scenes": scenes}, {}) as work, one_thread():
        network = start_network(NETWORK, DESIGN, first, schedule.seed)
        make_batch = partial(stroke_batch, mix, DESIGN, 0.5 if first else 0.25, first)
        checkpoint = work / f"{NETWORK}.safetensors"
        state = loop.fit(network, make_batch, total_loss, schedule, checkpoint, partial(progress, NETWORK))
        history = [TrainingData(kind="simulated", scans=scenes, seed=schedule.seed, scans_seen=[])]
        return write_model(output, NETWORK, {NETWORK: (network, state)}, history)
