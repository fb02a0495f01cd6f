"""Train a placenta model and write its folder."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sonofetal.datasets.label_check import name_suspect_labels
from sonofetal.datasets.labelled import identified
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.datasets.splits import hold_out, split_by_woman
from sonofetal.errors import ScanError, UsageError
from sonofetal.geometry.filters import one_thread
from sonofetal.io.loadsave import save
from sonofetal.metrics.overlap import overlap
from sonofetal.models.runtime import Model
from sonofetal.placenta.model import FOREST_FILE, IMAGE_FILE, LABEL_FILE
from sonofetal.placenta.settings import Preset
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
from sonofetal.training.placenta.second_tier import HeldOut, fit_forest, inner_forests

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
            examples = [load_example(scan, options.segment, settings) for scan in scans]
            known, apart = hold_out(
                examples, split_by_woman([scan.woman for scan in scans], 4, options.seed), 0
            )
            tier = FirstTier(settings, designs, options, base)
            tier.train(known, work / "first", _FIRST_PHASE, progress)
            held_out = tier.predict(apart, examples, atlases, progress)
            fit_forest(held_out, settings.preset, options.seed).save(folder / FOREST_FILE)
            dice = tier.dice(examples, progress)
            tier.train(examples, work / "all", 1 - _FIRST_PHASE, progress)
        files = [FOREST_FILE]
        for number, atlas in enumerate(choose_atlases(examples, atlases)):
            for name, volume in ((IMAGE_FILE, atlas.image), (LABEL_FILE, atlas.labels)):
                files.append(name.format(number))
                save(volume, folder / files[-1])
        name_suspect_labels(dice)
        history = training_history(base, scans, options.seed)
        scores = _scores(held_out, tests, settings.preset, options.seed)
        usual = {"seen": seen_ranges(examples, held_out), "softness": usual_softness(held_out)}
        return write_model(
            folder,
            "placenta",
            tier.networks,
            history,
            files,
            settings=settings.model_copy(update=usual).model_dump(),
            scores={f"{history[-1].kind}_held_out_{name}": score for name, score in scores.items()},
        )


def _scores(held_out: list[HeldOut], tests: set[str], preset: Preset, seed: int) -> dict[str, float]:
    """Mean Dice on the working grid, of the cases in `tests`. Finding nothing counts as 0."""
    count = sum(scan.example.scan.case in tests for scan in held_out)
    if not count:
        return {"scans": 0}
    totals = {"dice_network": 0.0, "dice_fusion": 0.0, "dice_forest": 0.0}
    for scan, forest in inner_forests(held_out, preset, seed):
        if scan.stages and scan.example.scan.case in tests:
            maps = [scan.stages.network.array, scan.stages.fusion]
            if forest:
                with suppress(ScanError):
                    maps.append(scan.stages.combined(forest).array)
            for name, found in zip(totals, maps, strict=False):
                totals[name] += overlap(found > 0.5, scan.example.atlas.labels.array)["dice"]
    if len({scan.example.scan.woman for scan in held_out}) < 2:
        del totals["dice_forest"]
    return {"scans": count} | {name: round(total / count, 4) for name, total in totals.items()}
