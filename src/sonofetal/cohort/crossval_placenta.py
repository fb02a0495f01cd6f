"""`sonofetal crossval placenta`."""

import json
import shutil
from pathlib import Path
from typing import Any

from sonofetal.cohort.workers import in_parallel
from sonofetal.errors import UsageError
from sonofetal.evaluation.crossval import summarise
from sonofetal.io.atomic import write_json, write_text
from sonofetal.io.dataset import LabelledScan, data_kind, find_dataset
from sonofetal.io.loadsave import FilePath
from sonofetal.io.results import REPORT_FILE, RESULTS_TABLE
from sonofetal.io.table import write_table
from sonofetal.models.description import Design
from sonofetal.placenta.model import open_placenta_model
from sonofetal.placenta.settings import Settings
from sonofetal.progress import Progress, silent
from sonofetal.report.page import render
from sonofetal.report.plots import crossval_plots
from sonofetal.training.crossval_fold import run_fold
from sonofetal.training.first_tier import FirstTier, Options, plan
from sonofetal.training.model_folder import claim
from sonofetal.training.placenta_data import split_by_woman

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
    folder, scans, options = Path(output), find_dataset(dataset), Options(**choices)
    if (folder / RESULTS_TABLE).exists():
        raise UsageError(f"{folder}: already holds results. Choose another output folder.")
    base = None if start_from is None else open_placenta_model(start_from)
    if base and base.description.trained_on != ["simulated"]:
        raise UsageError(
            f"{base.folder}: may have seen these scans, which would inflate the scores. Use --from starter."
        )
    work = claim(folder, scans, options.record(base))
    settings, designs = plan(scans, options, base, MIN_WOMEN, progress)
    shared = (
        scans,
        settings,
        designs,
        options,
        base and base.folder,
        work,
        progress if workers == 1 else silent,
    )
    rows = []
    for done, fold_rows in enumerate(
        in_parallel(_fold, [(fold, *shared) for fold in range(FOLDS)], workers), 1
    ):
        rows += fold_rows
        progress("folds", done / FOLDS, f"{done} of {FOLDS}")
    order = {scan.case: number for number, scan in enumerate(scans)}
    rows.sort(key=lambda row: order[row["case"]])
    summary = {"data": data_kind(scans), "options": options.record(base)} | summarise(rows)
    write_json(folder / "summary.json", summary)
    worst = sorted(rows, key=lambda row: row.get("dice_forest", 0))[:5]
    page = render(
        "crossval.html", title="Cross-validation", s=summary, plots=crossval_plots(rows, summary), worst=worst
    )
    write_text(folder / REPORT_FILE, page)
    columns = [
        name for name in dict.fromkeys(name for row in rows for name in row) if name not in _INNER_COLUMNS
    ]
    write_table(folder / RESULTS_TABLE, columns, rows)
    shutil.rmtree(work)
    return summary


def _fold(
    fold: int,
    scans: list[LabelledScan],
    settings: Settings,
    designs: dict[str, Design],
    options: Options,
    base: Path | None,
    work: Path,
    progress: Progress,
) -> list[dict[str, Any]]:
    stem = work / f"fold {fold + 1}"
    if not (done := stem.with_suffix(".json")).exists():
        folds = split_by_woman([scan.woman for scan in scans], FOLDS, options.seed)
        training, testing = (
            [scan for scan, n in zip(scans, folds, strict=True) if (n == fold) == side]
            for side in (False, True)
        )
        tier = FirstTier(settings, designs, options, open_placenta_model(base) if base else None)
        write_json(
            done, [row | {"fold": fold + 1} for row in run_fold(tier, training, testing, stem, progress)]
        )
    return json.loads(done.read_bytes())
