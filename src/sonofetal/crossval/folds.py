"""The output folder of a cross-validation, in which each finished fold survives an interruption."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import UsageError
from sonofetal.io.atomic import write_json, write_text
from sonofetal.io.names import REPORT_FILE, RESULTS_TABLE
from sonofetal.io.table import write_table
from sonofetal.models.runtime import Model
from sonofetal.progress import Progress, silent
from sonofetal.runner.workers import in_parallel
from sonofetal.training.core.history import fair_tests
from sonofetal.training.core.model_folder import in_progress

Row = dict[str, Any]
Fold = Callable[[Path, Progress], list[Row]]
"""Trains and tests, with a path of its own for work in progress, and gives a row for each test scan."""
_SUMMARY_FILE = "summary.json"
CASES = "cases"
"""Has a folder of files for each test scan. Folds write it beside their work."""


def scored_cases(scans: Sequence[ScanRef], base: Model | None) -> set[str]:
    """As `fair_tests`, but there must be some."""
    tests = fair_tests(scans, base)
    if not tests:
        raise UsageError(
            "no scan can be a test: each label is a model's untouched output, "
            "or the model in `start_from=` may "
            "have seen the scan, which would inflate the scores. Correct some labels, "
            "or start from a shipped model."
        )
    return tests


@contextmanager
def folds_folder(
    path: Path, scans: Sequence[ScanRef], options: Mapping[str, object], defaults: Mapping[str, object]
) -> Iterator["FoldsFolder"]:
    with in_progress(
        path, scans, options, defaults, (RESULTS_TABLE, _SUMMARY_FILE, REPORT_FILE, CASES)
    ) as work:
        yield FoldsFolder(path, work)


@dataclass(frozen=True)
class FoldsFolder:
    path: Path
    work: Path

    def run(self, folds: Mapping[str, Fold], workers: int, progress: Progress) -> list[Row]:
        """The rows of all the folds, which are given by name, in no set order."""
        inner_progress = progress if workers == 1 else silent
        calls = [(fold, self.work / name, inner_progress) for name, fold in folds.items()]
        rows = []
        for done, fold_rows in enumerate(in_parallel(_once, calls, workers), 1):
            rows += fold_rows
            progress("folds", done / len(calls), f"{done} of {len(calls)}")
        return rows

    def finish(self, summary: Row, page: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        """The table goes last: it marks the folder as finished."""
        if (self.work / CASES).exists():
            (self.work / CASES).rename(self.path / CASES)
        write_json(self.path / _SUMMARY_FILE, summary)
        write_text(self.path / REPORT_FILE, page)
        write_table(self.path / RESULTS_TABLE, columns, rows)


def _once(fold: Fold, stem: Path, progress: Progress) -> list[Row]:
    if not (done := stem.with_suffix(".json")).exists():
        write_json(done, fold(stem, progress))
    return json.loads(done.read_bytes())
