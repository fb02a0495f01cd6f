"""Train a placenta model and write its folder."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from sonofetal.datasets.labelled import data_kind, find_dataset
from sonofetal.datasets.splits import hold_out, split_by_woman
from sonofetal.errors import ScanError, UsageError
from sonofetal.geometry.filters import one_thread
from sonofetal.io.loadsave import FilePath, save
from sonofetal.metrics.overlap import overlap
from sonofetal.models.description import TrainingData
from sonofetal.models.runtime import Model
from sonofetal.placenta.model import FOREST_FILE, IMAGE_FILE, LABEL_FILE, open_placenta_model
from sonofetal.placenta.settings import Preset
from sonofetal.progress import Progress, silent
from sonofetal.training.core.model_folder import claim, write_model
from sonofetal.training.placenta.data import load_example
from sonofetal.training.placenta.first_tier import (
    MOST_ATLASES,
    FirstTier,
    Options,
    choose_atlases,
    plan,
    seen_ranges,
)
from sonofetal.training.placenta.second_tier import HeldOut, fit_forest, inner_forests

MIN_WOMEN = 4
_FIRST_PHASE = 0.7


def train_placenta(
    dataset: FilePath,
    output: FilePath,
    *,
    start_from: Model | FilePath | None = None,
    atlases: int = MOST_ATLASES,
    progress: Progress = silent,
    **choices: Any,
) -> Model:
    """Train on a dataset's scans and masks. Calling it again the same way resumes.

    The networks first learn from three quarters of the women. The forest is fitted on their maps of the
    rest, which also give the model's scores. Then the networks go on with all scans.

    `start_from` is a model to fine-tune, or "starter". Up to `atlases` of the scans are stored in the
    model. `choices` are `preset`, `networks`, `minutes`, `steps`, `seed` and `segment`.
    """
    if atlases < 1:
        raise UsageError(f"--atlases must be 1 or more; got {atlases}")
    folder, scans, options = Path(output), find_dataset(dataset), Options(**choices)
    base = None if start_from is None else open_placenta_model(start_from)
    work = claim(folder, scans, options.record(base))
    with one_thread():
        settings, designs = plan(scans, options, base, MIN_WOMEN, progress)
        examples = [load_example(scan, options.segment, settings) for scan in scans]
        known, apart = hold_out(examples, split_by_woman([scan.woman for scan in scans], 4, options.seed), 0)
        tier = FirstTier(settings, designs, options, base)
        tier.train(known, work / "first", _FIRST_PHASE, progress)
        held_out = tier.predict(apart, examples, atlases, progress)
        fit_forest(held_out, settings.preset, options.seed).save(folder / FOREST_FILE)
        tier.train(examples, work / "all", 1 - _FIRST_PHASE, progress)
    files = [FOREST_FILE]
    for number, atlas in enumerate(choose_atlases(examples, atlases)):
        for name, volume in ((IMAGE_FILE, atlas.image), (LABEL_FILE, atlas.labels)):
            files.append(name.format(number))
            save(volume, folder / files[-1])
    data = TrainingData(kind=data_kind(scans), scans=len(scans), seed=options.seed)
    model = write_model(
        folder,
        "placenta",
        tier.networks,
        [*(base.description.training_data if base else ()), data],
        files,
        settings=settings.model_copy(update={"seen": seen_ranges(examples, held_out)}).model_dump(),
        scores={
            f"{data.kind}_held_out_{name}": score
            for name, score in _scores(held_out, settings.preset, options.seed).items()
        },
    )
    shutil.rmtree(work, ignore_errors=True)
    return model


def _scores(held_out: list[HeldOut], preset: Preset, seed: int) -> dict[str, float]:
    """Mean Dice on the working grid. A scan in which nothing was found counts as 0."""
    totals = {"dice_network": 0.0, "dice_fusion": 0.0, "dice_forest": 0.0}
    for scan, forest in inner_forests(held_out, preset, seed):
        if scan.stages:
            maps = [scan.stages.network.array, scan.stages.fusion]
            with suppress(ScanError):
                maps += [scan.stages.combined(forest).array] if forest else []
            for name, found in zip(totals, maps, strict=False):
                totals[name] += overlap(found > 0.5, scan.example.atlas.labels.array)["dice"]
    if len({scan.example.scan.woman for scan in held_out}) < 2:
        del totals["dice_forest"]
    return {"scans": len(held_out)} | {
        name: round(total / len(held_out), 4) for name, total in totals.items()
    }
