"""`sonofetal crossval brain`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal.brain import views
from sonofetal.brain.pose import Pose
from sonofetal.brain.predict import align_brain, model_task
from sonofetal.brain.slices import stacks
from sonofetal.brain.slices.extract import ARRANGEMENTS
from sonofetal.brain.slices.tasks import TASKS, Stack
from sonofetal.crossval.folds import Fold, FoldsFolder
from sonofetal.datasets.labelled import LabelledScan, data_kind, find_dataset
from sonofetal.datasets.splits import hold_out, split_by_woman
from sonofetal.errors import ScanError, UsageError
from sonofetal.evaluation import scores, summary
from sonofetal.geometry import Volume
from sonofetal.io.loadsave import FilePath, load
from sonofetal.models.description import DESCRIPTION_FILE
from sonofetal.models.runtime import Model
from sonofetal.progress import Progress, silent
from sonofetal.report.page import render
from sonofetal.training.brain.train import train_brain
from sonofetal.training.slices.train import VARIANTS, SliceOptions, train_slices

FOLDS = 5
_SLICES_A_SCAN = 16


def crossval_brain(
    dataset: FilePath,
    output: FilePath,
    *,
    method: str = "slices",
    compare: bool = False,
    folds: int = FOLDS,
    workers: int = 1,
    progress: Progress = silent,
    **choices: Any,
) -> dict[str, Any]:
    """Cross-validate in five folds split by woman, and return what it writes to `summary.json`.

    `choices` are those of `train_slices` or `train_brain`, for each fold. `compare` runs variants A to F and
    each task alone; `folds` runs only the first few. Calling it again the same way resumes.
    """
    scans = find_dataset(dataset)
    if len({scan.woman for scan in scans}) < FOLDS or not 1 <= folds <= FOLDS:
        raise UsageError(f"{dataset}: five folds need five women or more, and --folds must be 1 to 5.")
    if choices.get("start_from") not in (None, "shipped"):
        raise UsageError(
            f"{choices['start_from']}: may have seen these scans, which would inflate the scores. "
            "Use --from shipped."
        )
    networks = _networks(method, compare, choices)
    record = {"method": method, "compare": compare, "folds": folds} | {
        k: str(v) for k, v in choices.items() if v is not None
    }
    folder = FoldsFolder(Path(output), scans, record)
    runs: dict[str, Fold] = {
        f"{name}, fold {fold + 1}": partial(_fold, scans, method, name, options, fold)
        for name, options in networks.items()
        for fold in range(folds)
    }
    rows = folder.run(runs, workers, progress)
    rows.sort(key=lambda row: (list(networks).index(row["network"]), row["case"]))
    summaries = {
        name: summary.summarise([row for row in rows if row["network"] == name]) for name in networks
    }
    whole = {"data": data_kind(scans), "options": record, "networks": summaries}
    measures = list(dict.fromkeys(name for one in summaries.values() for name in one))
    page = render("crossval_brain.html", title="Cross-validation", s=whole, measures=measures)
    folder.finish(whole, page, [*summary.columns_of(rows), "network", "fold"], rows)
    return whole


def _networks(method: str, compare: bool, choices: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The training options of each network to try, by its name in the tables."""
    model_task(method)
    if method == "slices":
        SliceOptions(**{name: value for name, value in choices.items() if name != "start_from"})
    if not compare:
        return {method: choices}
    if method != "slices" or choices.get("start_from"):
        raise UsageError(
            "--compare trains the slice network's variants from nothing. Leave out --method and --from."
        )
    variants = {letter: choices | {"variant": letter, "tasks": TASKS} for letter in VARIANTS}
    return variants | {f"{task} alone": choices | {"tasks": (task,)} for task in TASKS}


def _fold(
    scans: Sequence[LabelledScan],
    method: str,
    name: str,
    options: dict[str, Any],
    fold: int,
    folder: Path,
    progress: Progress,
) -> list[scores.Row]:
    folds = split_by_woman([scan.woman for scan in scans], FOLDS, options.get("seed", 0))
    training, testing = hold_out(scans, folds, fold)
    if not (folder / DESCRIPTION_FILE).exists():
        train = train_slices if method == "slices" else train_brain
        train(
            training,
            folder,
            progress=lambda stage, *rest: progress(f"{folder.name}: {stage}", *rest),
            **options,
        )
    model, about = Model(folder), {"network": name, "fold": fold + 1}
    return [_test(scan, method, model, options.get("segment")) | about for scan in testing]


def _test(scan: LabelledScan, method: str, model: Model, segment: str | None) -> scores.Row:
    """A network with only some of the tasks cannot align, and is scored on its slices alone."""
    image, truth = load(scan.image), scan.truth()
    row, label = scores.about(scan.case, "", truth, True), None
    if not truth.headless:
        label = scores.true_mask(scan, image, segment, "brain")
    if method == "slices":
        if label:
            row["slices"] = scores.slice_tallies(
                _axial_stack(model, image, scores.true_pose(label, truth)), label, truth
            )
        if model.designs[stacks.NETWORK].tasks != TASKS:
            return row
    try:
        brain = align_brain(image, method=method, model=model)
    except ScanError:
        return row | {"status": "refused"}
    if label:
        found = {"scan_to_brain": brain.scan_to_brain} | (
            {"eye_mm": brain.slices.factors.eye_mm} if brain.slices else {}
        )
        row |= scores.mask_scores(brain.mask, label) | scores.brain_scores(found, label, scan)
    return summary.rounded(row | {"status": brain.status})


def _axial_stack(model: Model, image: Volume, pose: Pose) -> Stack:
    """Slices across the true brain, along whichever of the scan's own axes are nearest to axial."""
    working = stacks.standardise(image)
    own = views.whole_scan(working.grid).axes
    axes = max(
        (own @ order for order in ARRANGEMENTS), key=lambda axes: np.abs(np.diag(axes.T @ pose.axes)).sum()
    )
    grid = stacks.stack_grid(Pose(axes, pose.centre_mm, pose.size_mm), -0.52, 0.52, _SLICES_A_SCAN)
    return stacks.ask(model, stacks.cut_slices(working, model.designs[stacks.NETWORK], grid))
