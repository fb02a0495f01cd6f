"""Train the two head networks on the public 2D sets and on planes of simulated scans."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from sonofetal.datasets import public_sets
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.geometry.filters import one_thread
from sonofetal.head import search, views
from sonofetal.models.description import Design, TrainingData
from sonofetal.models.runtime import Model, Runner
from sonofetal.progress import Progress, silent
from sonofetal.training.core import export, loop
from sonofetal.training.core.loss import total_loss
from sonofetal.training.core.model_folder import in_progress, write_model
from sonofetal.training.core.network import build
from sonofetal.training.head import batches as head_batches
from sonofetal.training.head.pictures import real_pictures, simulated_pictures

LOCATOR = Design(shape=(96, 96), voxel=1 / 96, widths=(16, 32, 48, 64, 96))
TRACER = Design(
    shape=(len(views.ANGLES), len(views.EDGES) - 1), voxel=1, widths=(16, 32, 64, 96), judges=True
)
_LEARNING_RATE = 3e-3


def train_head(
    hc18: Path,
    fetal_planes: Path,
    simulated: list[ScanRef],
    output: Path,
    *,
    steps: tuple[int, int] = (1500, 9000),
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """`steps` are the locator's and the tracer's. Calling it again the same way resumes."""
    locator, tracer = build(LOCATOR, seed), build(TRACER, seed)
    schedules = [loop.Schedule(count, None, _LEARNING_RATE, seed) for count in steps]
    with in_progress(output, simulated, {"steps": list(steps), "seed": seed}, {}) as work, one_thread():
        drawn = real_pictures(public_sets.hc18(hc18, held_out=False))
        others = real_pictures(public_sets.fetal_planes(fetal_planes, held_out=False))
        planes = simulated_pictures(simulated, seed)
        heads, empty = ([p for p in planes if p.is_head == side] for side in (True, False))
        batches = partial(head_batches.locator_batch, [(drawn, 24), (heads, 8)], LOCATOR)
        located = loop.fit(
            locator,
            batches,
            total_loss,
            schedules[0],
            work / "locator.safetensors",
            partial(progress, "locator"),
        )
        # The locator has seen only heads, so what it proposes in an abdomen is the hardest thing to dismiss.
        finder = Runner({"locator": export.to_onnx(locator)}, {"locator": LOCATOR})
        others = [replace(one, skull=search.locate(finder, one.image)) for one in others]
        brains, bodies = [p for p in others if p.is_head and p.skull], [p for p in others if not p.is_head]
        mix = [(drawn, 17), (heads, 8), (brains, 3), (bodies, 3), (empty, 1)]
        batches = partial(head_batches.tracer_batch, mix)
        traced = loop.fit(
            tracer,
            batches,
            _tracer_loss,
            schedules[1],
            work / "tracer.safetensors",
            partial(progress, "tracer"),
        )
        history = [
            TrainingData(kind="real", scans=len(drawn) + len(others), seed=seed, scans_seen=[]),
            TrainingData(kind="simulated", scans=len(planes), seed=seed, scans_seen=[]),
        ]
        return write_model(
            output, "head", {"locator": (locator, located), "tracer": (tracer, traced)}, history
        )


def _tracer_loss(outputs: tuple[Tensor, ...], batch: dict[str, Tensor]) -> Tensor:
    logits, verdict = outputs
    edges = torch.tensor(views.EDGES, dtype=torch.float32, device=logits.device)
    inside = ((batch["reach"][..., None] - edges[:-1]) / edges.diff()).clamp(0, 1)
    gaps = logits.sigmoid() @ edges.diff() - batch["reach"]
    error = gaps.abs().mean(1)
    # The mean gap is the error in HC, which matters most.
    outline = 3 * cross_entropy(logits, inside, reduction="none").mean((1, 2)) + 30 * (
        error + gaps.mean(1).abs()
    )
    doubt = (verdict[:, search.DOUBT] - (error.detach() + 0.001).log()).abs()
    judged = cross_entropy(verdict[:, search.HEAD], batch["head"])
    return ((outline + 0.05 * doubt) * batch["drawn"]).mean() + 0.5 * judged
