"""Train a placenta model and write its folder."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from sonofetal.datasets.label_check import name_suspect_labels
from sonofetal.datasets.labelled import identified
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.datasets.splits import hold_out, split_by_woman
from sonofetal.errors import ScanError, UsageError
from sonofetal.geometry.filters import one_thread
from sonofetal.io.loadsave import save
from sonofetal.labels import Segment
from sonofetal.metrics.overlap import overlap
from sonofetal.models.runtime import Model
from sonofetal.placenta.forest import Forest
from sonofetal.placenta.model import IMAGE_FILE, LABEL_FILE, forest_files
from sonofetal.placenta.settings import Settings
from sonofetal.progress import Progress
from sonofetal.training.core.history import fair_tests, training_history
from sonofetal.training.core.model_folder import in_progress, write_model
from sonofetal.training.placenta.data import load_example
from sonofetal.training.placenta.first_tier import (
    FirstTier,
    Options,
    choose_atlases,
    plan,
    seen_ranges,
    usual_softness,
)
from sonofetal.training.placenta.second_tier import HeldOut, fit_forests, inner_forests

MIN_WOMEN = 4
_FIRST_PHASE = 0.7


def train_all_stages(
    scans: Sequence[ScanRef],
    folder: Path,
    options: Options,
    base: Model | None,
    atlases: int,
    progress: Progress,
) -> Model:
    """The networks first learn from three quarters of the women.

    The forest is fitted on their maps of the rest, which also give the model's scores. Then the networks go
    on with all scans.
    """
    if atlases < 1:
        raise UsageError(f"`atlases=` must be 1 or more; got {atlases}")
    with in_progress(folder, scans, options.record(base), Options().record(None)) as work:
        scans = identified(scans, progress)
        tests = fair_tests(scans, base)
        with one_thread():
            settings, designs = plan(scans, options, base, MIN_WOMEN, progress)
            examples = [load_example(scan, options.segments, settings) for scan in scans]
            known, apart = hold_out(
                examples, split_by_woman([scan.woman for scan in scans], 4, options.seed), 0
            )
            tier = FirstTier(settings, designs, options, base)
            tier.train(known, work / "first", _FIRST_PHASE, progress)
            held_out = tier.predict(apart, examples, atlases, progress)
            files = forest_files(settings)
            for name, forest in zip(files, fit_forests(held_out, settings.preset, options.seed), strict=True):
                forest.save(folder / name)
            dice = tier.dice(examples, progress)
            tier.train(examples, work / "all", 1 - _FIRST_PHASE, progress)
        for number, example in enumerate(choose_atlases(examples, atlases)):
            atlas = example.atlas
            for name, volume in ((IMAGE_FILE, atlas.image), (LABEL_FILE, atlas.labels)):
                files.append(name.format(number))
                save(volume, folder / files[-1])
        name_suspect_labels(dice)
        history = training_history(base, scans, options.seed)
        scores = _scores(held_out, tests, settings, options.seed)
        usual = {
            "seen": seen_ranges(examples, settings.main, held_out),
            "softness": usual_softness(held_out, settings.main),
        }
        return write_model(
            folder,
            "placenta",
            tier.networks,
            history,
            files,
            settings=settings.model_copy(update=usual).model_dump(),
            scores={f"{history[-1].kind}_held_out_{name}": score for name, score in scores.items()},
        )


def _scores(held_out: list[HeldOut], tests: set[str], settings: Settings, seed: int) -> dict[str, float]:
    """Mean Dice on the working grid, of the cases in `tests`. Finding nothing counts as 0.

    The main structure has each stage's, and each of several structures its last stage's.
    """
    tested = [
        pair for pair in inner_forests(held_out, settings.preset, seed) if pair[0].example.scan.case in tests
    ]
    if not tested:
        return {"scans": 0}
    stages: tuple[str, ...] = ("network", "fusion", "forest")
    if len({scan.example.scan.woman for scan in held_out}) < 2:
        stages = stages[:2]
    scores: dict[str, float] = {"scans": len(tested)}
    for number, name in enumerate(settings.segments):
        means = np.mean([_dice_by_stage(scan, forests, number) for scan, forests in tested], axis=0).round(4)
        if number == settings.main:
            scores |= {f"dice_{stage}": float(dice) for stage, dice in zip(stages, means, strict=False)}
        if len(settings.segments) > 1:
            scores[f"{Segment(name, 0).column}_dice"] = float(means[len(stages) - 1])
    return scores


def _dice_by_stage(scan: HeldOut, forests: list[Forest], number: int) -> list[float]:
    stages = scan.stages[number]
    maps = [stages.network.array, stages.fusion] if stages else []
    if stages and forests:
        with suppress(ScanError):
            maps.append(stages.combined(forests[number]).array)
    truth = scan.example.atlases[number].labels.array
    return [overlap(found > 0.5, truth)["dice"] for found in maps] + [0.0] * (3 - len(maps))
