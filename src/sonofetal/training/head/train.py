"""Train the head networks on the public 2D sets, on planes of simulated scans, and on drawings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from sonofetal import growth
from sonofetal.geometry.filters import one_thread
from sonofetal.head import locating, tracing, views
from sonofetal.models.description import Design, TrainingData
from sonofetal.models.runtime import Model, Runner
from sonofetal.progress import Progress, silent
from sonofetal.training.core import export, loop
from sonofetal.training.core.loss import total_loss
from sonofetal.training.core.model_folder import in_progress, start_network, write_model
from sonofetal.training.core.network import Net, build
from sonofetal.training.core.resnet import ResNet
from sonofetal.training.head import batches
from sonofetal.training.head.drawings import drawn_pictures
from sonofetal.training.head.pictures import Picture

LOCATOR = Design(kind="resnet", shape=(96, 96), voxel=1 / 96, widths=(64, 128))
TRACER = Design(
    kind="resnet",
    shape=(80, len(views.EDGES) - 1),
    voxel=1,
    widths=(64, 128),
    judges=True,
    tasks=("head", "doubt"),
)
JUDGE = Design(
    kind="resnet",
    shape=(96, 96),
    voxel=views.JUDGED_FIELD / 96,
    widths=(64, 128, 256),
    segments=False,
    judges=True,
    tasks=("no head", "other view", "axial"),
)
_LEARNING_RATES = {"locator": 2e-3, "tracer": 2e-3, "judge": 8e-4, tracing.PLANE_TRACER: 1.5e-3}
_DRAWINGS = 400


@dataclass(frozen=True)
class Steps:
    locator: int = 700
    tracer: int = 2500
    judge: int = 800
    planes: int = 1800


def train_head(
    real: Sequence[Picture],
    simulated: Sequence[Picture],
    resnet: Path,
    output: Path,
    *,
    steps: Steps,
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """`resnet` holds the pretrained weights that each network starts from. Calling it again resumes."""
    options = {"steps": vars(steps), "seed": seed, "pictures": [len(real), len(simulated)]}
    trained: dict[str, tuple[Net, loop.State]] = {}
    with in_progress(output, [], options, {}) as work, one_thread():

        def fit(
            name: str, design: Design, make_batch: Callable, mix: batches.Mix, loss_of: Callable
        ) -> Runner:
            network = build(design, seed)
            assert isinstance(network, ResNet)
            network.start_from(resnet)
            schedule = loop.Schedule(getattr(steps, name), None, _LEARNING_RATES[name], seed)
            state = loop.fit(
                network,
                partial(make_batch, mix, design),
                loss_of,
                schedule,
                work / f"{name}.safetensors",
                partial(progress, name),
            )
            trained[name] = network, state
            return Runner({name: export.to_onnx(network)}, {name: design})

        pools = _Pools(real, simulated, drawn_pictures(_DRAWINGS, seed))
        locator = fit("locator", LOCATOR, batches.locator_batch, pools.to_locate(), total_loss)
        # The locator has seen only heads, so what it proposes in an abdomen is the hardest thing to dismiss.
        pools = pools.changed(partial(_located, locator))
        mix = pools.changed(_smoothed).to_trace()
        tracer = fit("tracer", TRACER, batches.tracer_batch, mix, _tracer_loss)
        pools = pools.changed(partial(_traced, tracer))
        fit("judge", JUDGE, batches.judge_batch, pools.to_judge(), _judge_loss)
        history = [
            TrainingData(kind="real", scans=len(real), seed=seed, scans_seen=[]),
            TrainingData(kind="simulated", scans=len(simulated) + _DRAWINGS, seed=seed, scans_seen=[]),
        ]
        return write_model(output, "head", trained, history)


def train_plane_tracer(
    real: Sequence[Picture],
    simulated: Sequence[Picture],
    base: Model,
    output: Path,
    *,
    steps: Steps,
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """A copy of `base`'s tracer, trained further on the coarse, blurred planes that 3D scans give."""
    options = {"steps": steps.planes, "seed": seed, "pictures": [len(real), len(simulated)]}
    with in_progress(output, [], options, {}) as work, one_thread():
        network = start_network("tracer", TRACER, base, seed)
        mix = _Pools(real, simulated, []).changed(_smoothed).to_trace_planes()
        state = loop.fit(
            network,
            partial(batches.tracer_batch, mix, TRACER),
            _tracer_loss,
            loop.Schedule(steps.planes, None, _LEARNING_RATES[tracing.PLANE_TRACER], seed),
            work / f"{tracing.PLANE_TRACER}.safetensors",
            partial(progress, tracing.PLANE_TRACER),
        )
        return write_model(output, "head", {tracing.PLANE_TRACER: (network, state)}, [])


@dataclass(frozen=True)
class _Pools:
    """The pictures by where they come from, and each network's mix of them."""

    real: Sequence[Picture]
    simulated: Sequence[Picture]
    drawings: Sequence[Picture]

    def changed(self, change: Callable[[Picture], Picture]) -> "_Pools":
        return _Pools(*([change(one) for one in pool] for pool in (self.real, self.simulated, self.drawings)))

    def to_locate(self) -> batches.Mix:
        """A first-trimester head is the hardest, as its sac looks more like a skull than it does."""
        outlined = _outlined(self.real)
        early = [one for one in outlined if one.skull and one.skull.circumference_mm < growth.hc_mm(14)]
        return [(outlined, 17), (early, 9), (_outlined(self.simulated), 4), (_outlined(self.drawings), 2)]

    def to_trace(self) -> batches.Mix:
        return [
            (_outlined(self.real), 22),
            (_outlined(self.simulated), 5),
            (_outlined(self.drawings), 2),
            ([one for one in self.real if one.is_axial and one.skull and not one.drawn], 1),
            (_headless([*self.real, *self.simulated]), 2),
        ]

    def to_trace_planes(self) -> batches.Mix:
        return [(_outlined(self.real), 9), (_outlined(self.simulated), 22), (_headless(self.simulated), 1)]

    def to_judge(self) -> batches.Mix:
        return [
            (_outlined(self.real), 7),
            ([one for one in self.real if one.is_axial and one.skull and not one.drawn], 4),
            (_other_views(self.real), 3),
            (_headless(self.real), 8),
            (_outlined(self.simulated), 3),
            (_other_views(self.simulated), 4),
            (_headless(self.simulated), 1),
            (self.drawings, 2),
        ]


def _outlined(pictures: Sequence[Picture]) -> list[Picture]:
    return [one for one in pictures if one.drawn]


def _headless(pictures: Sequence[Picture]) -> list[Picture]:
    return [one for one in pictures if not one.is_head]


def _other_views(pictures: Sequence[Picture]) -> list[Picture]:
    return [one for one in pictures if one.is_head and not one.is_axial and one.skull]


def _located(locator: Runner, picture: Picture) -> Picture:
    return picture if picture.skull else replace(picture, skull=locating.locate(locator, picture.image))


def _smoothed(picture: Picture) -> Picture:
    if not picture.skull:
        return picture
    return replace(picture, image=views.smoothed_for_rays(picture.image, picture.skull))


def _traced(tracer: Runner, picture: Picture) -> Picture:
    """With the outline that the judge will be shown, where none was drawn."""
    if picture.drawn or not picture.skull:
        return picture
    found = tracing.trace(tracer, picture.image, picture.skull, tracing.ROUGH)
    return replace(picture, skull=found.skull) if found else picture


def _tracer_loss(outputs: tuple[Tensor, ...], batch: dict[str, Tensor]) -> Tensor:
    logits, verdict = outputs
    edges = torch.tensor(views.EDGES, dtype=torch.float32, device=logits.device)
    inside = ((batch["reach"][..., None] - edges[:-1]) / edges.diff()).clamp(0, 1)
    gaps = logits.sigmoid() @ edges.diff() - batch["reach"]
    error = gaps.abs().mean(1)
    overlap = views.Rays(gaps.shape[1]).overlap
    # The mean gap once round is the error in HC, which matters most.
    size_error = gaps[:, overlap:-overlap].mean(1).abs()
    outline = 3 * cross_entropy(logits, inside, reduction="none").mean((1, 2)) + 30 * (error + size_error)
    doubt = (verdict[:, tracing.DOUBT] - (error.detach() + 0.001).log()).abs()
    judged = cross_entropy(verdict[:, tracing.HEAD], batch["head"])
    return ((outline + 0.1 * doubt) * batch["drawn"]).mean() + 0.3 * judged


def _judge_loss(outputs: tuple[Tensor, ...], batch: dict[str, Tensor]) -> Tensor:
    return functional.cross_entropy(outputs[0], batch["class"].long(), label_smoothing=0.01)
