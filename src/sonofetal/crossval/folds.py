"""The output folder of a cross-validation, in which each finished fold survives an interruption."""

import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sonofetal.datasets.labelled import LabelledScan
from sonofetal.errors import UsageError
from sonofetal.io.atomic import write_json, write_text
from sonofetal.io.table import write_table
from sonofetal.progress import Progress, silent
from sonofetal.runner.workers import in_parallel
from sonofetal.study.result import REPORT_FILE, RESULTS_TABLE
from sonofetal.training.core.model_folder import claim

Row = dict[str, Any]
Fold = Callable[[Path, Progress], list[Row]]
"""Trains and tests, with a path of its own for work in progress, and gives a row for each test scan."""


class FoldsFolder:
    def __init__(self, path: Path, scans: list[LabelledScan], options: dict[str, Any]) -> None:
        if (path / RESULTS_TABLE).exists():
            raise UsageError(f"{path}: already holds results. Choose another output folder.")
        self._path, self._work = path, claim(path, scans, options)

    def run(self, folds: Mapping[str, Fold], workers: int, progress: Progress) -> list[Row]:
        """The rows of all the folds, which are given by name, in no set order."""
        told = progress if workers == 1 else silent
        calls, rows = [(fold, self._work / name, told) for name, fold in folds.items()], []
        for done, fold_rows in enumerate(in_parallel(_once, calls, workers), 1):
            rows += fold_rows
            progress("folds", done / len(calls), f"{done} of {len(calls)}")
        return rows

    def finish(self, summary: Row, page: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        """The table goes last: it marks the folder as finished."""
        write_json(self._path / "summary.json", summary)
        write_text(self._path / REPORT_FILE, page)
        write_table(self._path / RESULTS_TABLE, columns, rows)
        shutil.rmtree(self._work)


def _once(fold: Fold, stem: Path, progress: Progress) -> list[Row]:
    if not (done := stem.with_suffix(".json")).exists():
        write_json(done, fold(stem, progress))
    return json.loads(done.read_bytes())
