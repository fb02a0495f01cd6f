"""The two-tier 4-fold scheme of Oguz 2018."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sonofetal.crossval.folds import Row, folds_folder, scored_cases
from sonofetal.crossval.placenta.fold import run_fold
from sonofetal.crossval.placenta.plots import crossval_plots
from sonofetal.crossval.placenta.summary import summarise
from sonofetal.datasets.label_check import name_suspect_labels
from sonofetal.datasets.labelled import data_kind, identified
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.datasets.splits import hold_out, split_by_woman
from sonofetal.models.description import Design
from sonofetal.models.runtime import Model
from sonofetal.placenta.model import open_placenta_model
from sonofetal.placenta.settings import Settings
from sonofetal.progress import Progress
from sonofetal.report.page import render
from sonofetal.training.placenta.first_tier import FirstTier, Options, plan

FOLDS = 4
MIN_WOMEN = 2 * FOLDS
_INNER_COLUMNS = ("atlas_curve", "site_given", "visit")


@dataclass(frozen=True)
class _Experiment:
    scans: Sequence[ScanRef]
    tests: set[str]
    settings: Settings
    designs: dict[str, Design]
    options: Options
    base: Path | None


def cross_validate(
    scans: Sequence[ScanRef],
    output: Path,
    options: Options,
    base: Model | None,
    workers: int,
    progress: Progress,
) -> dict[str, Any]:
    with folds_folder(output, scans, options.record(base), Options().record(None)) as folder:
        scans = identified(scans, progress)
        tests = scored_cases(scans, base)
        settings, designs = plan(scans, options, base, MIN_WOMEN, progress)
        experiment = _Experiment(
            scans, tests, settings, designs, options, base.folder.resolve() if base else None
        )
        rows = folder.run(
            {f"fold {n + 1}": partial(_fold, experiment, n) for n in range(FOLDS)}, workers, progress
        )
        order = {scan.case: number for number, scan in enumerate(scans)}
        rows.sort(key=lambda row: order[row["case"]])
        summary = {"data": data_kind(scans), "options": options.record(base)} | summarise(rows)
        dice = {row["case"]: row.get("dice_network", 0.0) for row in rows}
        summary["suspect_labels"] = name_suspect_labels(dice)
        worst = sorted(rows, key=lambda row: row.get("dice_forest", 0))
        plots = crossval_plots(rows, summary)
        page = render("crossval.html", title="Cross-validation", s=summary, plots=plots, worst=worst)
        columns = dict.fromkeys(name for row in rows for name in row if name not in _INNER_COLUMNS)
        folder.finish(summary, page, list(columns), rows)
    return summary


def _fold(experiment: _Experiment, fold: int, stem: Path, progress: Progress) -> list[Row]:
    folds = split_by_woman([scan.woman for scan in experiment.scans], FOLDS, experiment.options.seed)
    training, held_out = hold_out(experiment.scans, folds, fold)
    if not any(scan.case in experiment.tests for scan in held_out):
        return []
    base = open_placenta_model(experiment.base) if experiment.base else None
    tier = FirstTier(experiment.settings, experiment.designs, experiment.options, base)
    rows = run_fold(tier, training, held_out, stem, progress)
    return [row | {"fold": fold + 1} for row in rows if row["case"] in experiment.tests]
