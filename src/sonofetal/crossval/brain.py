"""The five folds of Namburete 2018, for either method."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal.brain import views
from sonofetal.brain.pose import Pose
from sonofetal.brain.predict import align_brain, open_brain_model
from sonofetal.brain.slices import stacks
from sonofetal.brain.slices.extract import ARRANGEMENTS
from sonofetal.brain.slices.tasks import TASKS, Stack
from sonofetal.crossval.folds import Fold, folds_folder, scored_cases
from sonofetal.datasets.label_check import name_suspect_labels
from sonofetal.datasets.labelled import data_kind, identified
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.datasets.splits import hold_out, split_by_woman
from sonofetal.errors import ScanError, UsageError
from sonofetal.evaluation import scores, summary
from sonofetal.geometry import Volume
from sonofetal.io.loadsave import FilePath
from sonofetal.models.description import DESCRIPTION_FILE
from sonofetal.models.runtime import Model
from sonofetal.progress import Progress
from sonofetal.report.page import render
from sonofetal.training.brain.train import VolumeOptions, train_volume
from sonofetal.training.slices.train import VARIANTS, SliceOptions, train_slice_network

FOLDS = 5
_SLICES_A_SCAN = 16


Options = VolumeOptions | SliceOptions


@dataclass(frozen=True)
class _Experiment:
    scans: Sequence[ScanRef]
    tests: set[str]
    method: str
    base: Path | None


def cross_validate(
    scans: Sequence[ScanRef],
    output: Path,
    options: Options,
    start_from: FilePath | None,
    compare: bool,
    folds: int,
    workers: int,
    progress: Progress,
) -> dict[str, Any]:
    """The type of `options` gives the method."""
    method = "slices" if isinstance(options, SliceOptions) else "volume"
    networks = _variants(options, start_from) if compare else {method: options}
    base = None if start_from is None else open_brain_model(start_from, method)
    scans = identified(scans, progress)
    if len({scan.woman for scan in scans}) < FOLDS or not 1 <= folds <= FOLDS:
        raise UsageError("five folds need five women or more, and `folds=` must be 1 to 5.")
    experiment = _Experiment(
        scans, scored_cases(scans, base), method, base.folder.resolve() if base else None
    )
    record = {"method": method, "compare": compare, "folds": folds} | _as_text(options)
    if base:
        record["start_from"] = "shipped" if start_from == "shipped" else base.sha256
    runs: dict[str, Fold] = {
        f"{name}, fold {fold + 1}": partial(_fold, experiment, name, one, fold)
        for name, one in networks.items()
        for fold in range(folds)
    }
    with folds_folder(output, scans, record, _as_text(type(options)())) as folder:
        rows = folder.run(runs, workers, progress)
        rows.sort(key=lambda row: (list(networks).index(row["network"]), row["case"]))
        summaries = {
            name: summary.summarise([row for row in rows if row["network"] == name]) for name in networks
        }
        whole: dict[str, Any] = {"data": data_kind(scans), "options": record, "networks": summaries}
        dice = {row["case"]: row["dice"] for row in rows if row.get("dice") is not None}
        whole["suspect_labels"] = [] if compare else name_suspect_labels(dice)
        measures = list(dict.fromkeys(name for one in summaries.values() for name in one))
        page = render("crossval_brain.html", title="Cross-validation", s=whole, measures=measures)
        folder.finish(whole, page, [*summary.columns_of(rows), "network", "fold"], rows)
    return whole


def _as_text(options: Options) -> dict[str, object]:
    return {name: str(value) for name, value in asdict(options).items() if value is not None}


def _variants(options: Options, start_from: FilePath | None) -> dict[str, Options]:
    """The options of each network to compare, by its name in the tables."""
    if not isinstance(options, SliceOptions) or start_from:
        raise UsageError(
            "`compare=True` trains the slice network's variants from nothing. "
            "Leave out `method=` and `start_from=`."
        )
    variants: dict[str, Options] = {
        letter: replace(options, variant=letter, tasks=TASKS) for letter in VARIANTS
    }
    return variants | {f"{task} alone": replace(options, tasks=(task,)) for task in TASKS}


def _fold(
    experiment: _Experiment, name: str, options: Options, fold: int, folder: Path, progress: Progress
) -> list[scores.Row]:
    folds = split_by_woman([scan.woman for scan in experiment.scans], FOLDS, options.seed)
    training, held_out = hold_out(experiment.scans, folds, fold)
    testing = [scan for scan in held_out if scan.case in experiment.tests]
    if not testing:
        return []

    def report(stage: str, share: float, remark: str) -> None:
        progress(f"{folder.name}: {stage}", share, remark)

    if not (folder / DESCRIPTION_FILE).exists():
        base = open_brain_model(experiment.base, experiment.method) if experiment.base else None
        if isinstance(options, SliceOptions):
            train_slice_network(training, folder, options, base, report)
        else:
            train_volume(training, folder, options, base, report)
    model = Model(folder)
    about = {"network": name, "fold": fold + 1}
    return [_test(scan, experiment.method, model, options.segment) | about for scan in testing]


def _test(scan: ScanRef, method: str, model: Model, segment: str | None) -> scores.Row:
    """A network with only some of the tasks cannot align, and is scored on its slices alone."""
    image = scan.load()
    truth = scan.truth()
    row = scores.about(scan.case, "", truth, True)
    label = None if truth.headless else scan.load_mask(image.grid, segment, "brain")
    if method == "slices":
        if label and row["posed"]:
            stack = _axial_stack(model, image, scores.true_pose(label, truth))
            row["slices"] = scores.slice_tallies(stack, label, truth)
        if model.designs[stacks.NETWORK].tasks != TASKS:
            return row
    try:
        brain = align_brain(image, method=method, model=model)
    except ScanError:
        return row | {"status": "refused"}
    if label:
        row |= scores.mask_scores(brain.mask, label)
    if label and row["posed"]:
        found: dict[str, Any] = {"scan_to_brain": brain.scan_to_brain}
        if brain.slices:
            found["eye_mm"] = brain.slices.factors.eye_mm
        row |= scores.brain_scores(found, label, scan)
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
