"""Train or fine-tune the multi-task slice network, and write a model folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from math import ceil
from pathlib import Path

import numpy as np

from sonofetal import growth
from sonofetal.brain.predict import model_task
from sonofetal.brain.slices.factors import eye_angle_deg
from sonofetal.brain.slices.stacks import FIELD, NETWORK
from sonofetal.brain.slices.tasks import TASKS
from sonofetal.datasets import public_sets
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import UsageError
from sonofetal.geometry import transforms
from sonofetal.geometry.filters import one_thread
from sonofetal.head import locating, tracing
from sonofetal.head.predict import open_head_model
from sonofetal.io.loadsave import FilePath
from sonofetal.models.description import Design, TrainingData
from sonofetal.models.runtime import Model
from sonofetal.progress import Progress
from sonofetal.training.brain import cache as brain_cache
from sonofetal.training.core import loop
from sonofetal.training.core.history import training_history
from sonofetal.training.core.model_folder import in_progress, start_network, write_model
from sonofetal.training.head.batches import Mix
from sonofetal.training.head.pictures import real_pictures
from sonofetal.training.slices.batches import BATCH, slice_batch
from sonofetal.training.slices.loss import slice_loss

VARIANTS = {"A": (3, 3), "B": (3, 5), "C": (3, 7), "D": (4, 3), "E": (4, 5), "F": (4, 7)}
"""The paper's Table 1: pooling layers, and the kernel's side."""
STEPS = 7000
USUAL_EYE_DEG = -36.0
"""The mean of simulated heads, for a dataset that marks no eye."""
_FULL_WIDTHS = (32, 64, 128, 256, 256)
_PAPER_SLICES_A_VOLUME = 36 * 16
_FINE_TUNING = 0.2


@dataclass(frozen=True)
class SliceOptions:
    """`variant` and `width` default to the preset's: D at 0.25, or the paper's E at 1."""

    preset: str = "default"
    variant: str | None = None
    width: float | None = None
    tasks: tuple[str, ...] = TASKS
    steps: int | None = None
    minutes: float | None = None
    hc18: FilePath | None = None
    fetal_planes: FilePath | None = None
    early_heads: int = 0
    """First-trimester HC18 images to add to each batch. They are few, and look much like an abdomen."""
    seed: int = 0
    segment: str | None = None

    def __post_init__(self) -> None:
        loop.check_minutes(self.minutes)
        for rule, holds in {
            "`preset=` must be default or paper": self.preset in ("default", "paper"),
            "`variant=` must be a letter from A to F": (self.variant or "D").upper() in VARIANTS,
            "`width=` must be 0.05 to 2": self.width is None or 0.05 <= self.width <= 2,
            f"`tasks=` must be one of {', '.join(TASKS)}": self.tasks and set(self.tasks) <= set(TASKS),
            "`steps=` must be 1 or more": self.steps is None or self.steps > 0,
        }.items():
            if not holds:
                raise UsageError(rule)

    @property
    def paper(self) -> bool:
        return self.preset == "paper"

    def record(self) -> dict[str, object]:
        return {name: str(value) for name, value in asdict(self).items()}

    def design(self) -> Design:
        pools, kernel = VARIANTS[(self.variant or ("E" if self.paper else "D")).upper()]
        width, shape = self.width or (1 if self.paper else 0.25), (256, 192) if self.paper else (128, 96)
        return Design(
            kind="multitask",
            shape=shape,
            voxel=FIELD / shape[0],
            # Convolutions run fastest on channels in eights.
            widths=tuple(8 * max(round(full * width / 8), 1) for full in _FULL_WIDTHS[: pools + 1]),
            skips=not self.paper,
            kernel=kernel,
            batch_norm=not self.paper,
            tasks=tuple(task for task in TASKS if task in self.tasks),
        )

    def schedule(self, scans: int, share: float) -> loop.Schedule:
        steps = ceil(share * (scans * _PAPER_SLICES_A_VOLUME / BATCH if self.paper else STEPS))
        seconds = None if self.minutes is None else 60 * self.minutes
        rate = (1e-3 if self.paper else 3e-3) * share
        return loop.Schedule(self.steps or steps, seconds, rate, self.seed, rmsprop=self.paper)


def train_slice_network(
    scans: Sequence[ScanRef], folder: Path, options: SliceOptions, base: Model | None, progress: Progress
) -> Model:
    if base and (options.variant or options.width or options.tasks != TASKS):
        raise UsageError(
            "`start_from=` keeps that model's network. Leave out `variant=`, `width=` and `tasks=`."
        )
    record = options.record() | {"from": base.sha256 if base else None}
    network = start_network(NETWORK, options.design(), base, options.seed)
    with in_progress(folder, scans, record, SliceOptions().record()) as work:
        with one_thread():
            examples = brain_cache.prepare_examples(scans, work / "examples", options.segment, progress)
            real = _real_images(options)
            state = loop.fit(
                network,
                partial(slice_batch, examples, real, network.design),
                partial(slice_loss, network.design.tasks, options.paper),
                options.schedule(len(scans), _FINE_TUNING if base else 1),
                work / f"{NETWORK}.safetensors",
                partial(progress, NETWORK),
            )
        history = training_history(base, brain_cache.with_digests(scans, work / "examples"), options.seed)
        if images := sum(len(pictures) for pictures, _ in real):
            history.append(TrainingData(kind="real", scans=images, seed=options.seed, scans_seen=[]))
        settings = {"eye_angle_deg": _eye_angle_deg(scans, base), "preset": options.preset}
        return write_model(
            folder, model_task("slices"), {NETWORK: (network, state)}, history, settings=settings
        )


def _real_images(options: SliceOptions) -> Mix:
    """The skulls of the second set are model-labelled, by the shipped head model."""
    folders = (Path(folder) if folder else None for folder in (options.hc18, options.fetal_planes))
    drawn, others = map(real_pictures, public_sets.for_slices(*folders, held_out=False))
    brains, bodies = [], []
    for picture in others:
        model = open_head_model(None)
        if not picture.is_head:
            bodies.append(picture)
        elif (guess := locating.locate(model, picture.image)) and (
            found := tracing.trace(model, picture.image, guess)
        ):
            brains.append(replace(picture, skull=found.skull))
    early = [one for one in drawn if one.skull and one.skull.circumference_mm < growth.hc_mm(14)]
    return [(drawn, 3), (brains, 1), (bodies, 1), (early, options.early_heads)]


def _eye_angle_deg(scans: Sequence[ScanRef], base: Model | None) -> float:
    angles = [
        eye_angle_deg(transforms.apply(np.array(truth.scan_to_brain), eye))
        for truth in (scan.truth() for scan in scans)
        for eye in (truth.scan_to_brain and truth.eyes_mm) or ()
    ]
    if angles:
        return round(float(np.mean(angles)), 2)
    return base.description.settings["eye_angle_deg"] if base else USUAL_EYE_DEG
