"""`sonofetal crossval placenta`."""

from functools import partial
from pathlib import Path
from typing import Any

from sonofetal.crossval.folds import FoldsFolder, Row
from sonofetal.crossval.placenta.fold import run_fold
from sonofetal.crossval.placenta.plots import crossval_plots
from sonofetal.crossval.placenta.summary import summarise
from sonofetal.datasets.labelled import LabelledScan, data_kind, find_dataset
from sonofetal.datasets.splits import hold_out, split_by_woman
from sonofetal.errors import UsageError
from sonofetal.io.loadsave import FilePath
from sonofetal.models.description import Design
from sonofetal.placenta.model import open_placenta_model
from sonofetal.placenta.settings import Settings
from sonofetal.progress import Progress, silent
from sonofetal.report.page import render
from sonofetal.training.placenta.first_tier import FirstTier, Options, plan

FOLDS = 4
MIN_WOMEN = 2 * FOLDS
_INNER_COLUMNS = ("atlas_curve", "site_given", "visit")


def crossval_placenta(
    dataset: FilePath,
    output: FilePath,
    *,
    start_from: FilePath | None = None,
    workers: int = 1,
    progress: Progress = silent,
    **choices: Any,
) -> dict[str, Any]:
    """Run the paper's two-tier 4-fold scheme, split by woman, and return what it writes to `summary.json`.

    `choices` are those of `train_placenta`; `minutes` and `steps` are for each fold. Calling it again the
    same way resumes. `start_from` must not have been trained on these scans.
    """
    scans, options = find_dataset(dataset), Options(**choices)
    base = None if start_from is None else open_placenta_model(start_from)
    if base and base.description.trained_on != ["simulated"]:
        raise UsageError(
            f"{base.folder}: may have seen these scans, which would inflate the scores. Use --from starter."
        )
    folder = FoldsFolder(Path(output), scans, options.record(base))
    settings, designs = plan(scans, options, base, MIN_WOMEN, progress)
    fold = partial(_fold, scans, settings, designs, options, base.folder if base else None)
    rows = folder.run({f"fold {n + 1}": partial(fold, n) for n in range(FOLDS)}, workers, progress)
    order = {scan.case: number for number, scan in enumerate(scans)}
    rows.sort(key=lambda row: order[row["case"]])
    summary = {"data": data_kind(scans), "options": options.record(base)} | summarise(rows)
    worst = sorted(rows, key=lambda row: row.get("dice_forest", 0))[:5]
    page = render(
        "crossval.html", title="Cross-validation", s=summary, plots=crossval_plots(rows, summary), worst=worst
    )
    columns = dict.fromkeys(name for row in rows for name in row if name not in _INNER_COLUMNS)
    folder.finish(summary, page, list(columns), rows)
    return summary


def _fold(
    scans: list[LabelledScan],
    settings: Settings,
    designs: dict[str, Design],
    options: Options,
    base: Path | None,
    fold: int,
    stem: Path,
    progress: Progress,
) -> list[Row]:
    training, testing = hold_out(
        scans, split_by_woman([one.woman for one in scans], FOLDS, options.seed), fold
    )
    tier = FirstTier(settings, designs, options, open_placenta_model(base) if base else None)
    return [row | {"fold": fold + 1} for row in run_fold(tier, training, testing, stem, progress)]
