"""A results folder as the input of another command: first brought up to date with what its user did."""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from sonofetal.datasets.labelled import find_dataset, manifest_in
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import UsageError
from sonofetal.io.loadsave import FilePath
from sonofetal.io.names import RESULT_FILE
from sonofetal.io.reading import ReadOptions
from sonofetal.progress import Progress
from sonofetal.runner.job import Job, Pipeline
from sonofetal.runner.run import measure_again
from sonofetal.sheets.columns import SheetOptions
from sonofetal.sheets.roles import FOR_LABELS, Use
from sonofetal.study import format_1
from sonofetal.study.dataset import as_dataset
from sonofetal.study.decisions import Decisions
from sonofetal.study.edits import find_edits
from sonofetal.study.folder import was_interrupted
from sonofetal.study.joining import joined
from sonofetal.study.kinds import Kind
from sonofetal.study.listing import Study
from sonofetal.study.reading import case_folders, check_version, read_result, read_results
from sonofetal.study.result import FORMAT_VERSION, Result

Dataset = FilePath | Sequence[FilePath] | Sequence[ScanRef]


def pipeline_of(kind: Kind) -> Pipeline:
    """Each kind's module is named after it, and loads only when needed: some compile code."""
    return import_module(f"sonofetal.pipelines.{kind.name}").PIPELINE


def measure_folder(folder: Path, workers: int | None, scheduler: str | None, progress: Progress) -> Study:
    """`folder` holds at least one result."""
    first = read_result(case_folders(folder)[0])
    return measure_again(Job(first.command, pipeline_of(first.kind)), folder, workers, scheduler, progress)


def current_results(folder: Path, progress: Progress) -> list[Result]:
    """With the decisions as they stand. The folder is written to only if it has corrections to measure."""
    results = read_results(folder)
    if results and (
        was_interrupted(folder, results) or any(_is_edited(folder, one) for one in results.values())
    ):
        measure_folder(folder, None, None, progress)
        results = read_results(folder)
    decisions = Decisions(folder, results)
    if decisions.strays:
        raise UsageError("\n".join(decisions.strays))
    return [result.with_fields(decision=decisions.of(case)) for case, result in results.items()]


def is_manifest_dataset(source: FilePath) -> bool:
    return Path(source).is_file() or manifest_in(Path(source)) is not None


def open_dataset(
    source: Dataset,
    reading: ReadOptions,
    sheets: SheetOptions,
    progress: Progress,
    *,
    needs_pose: bool = False,
    use: Use = FOR_LABELS,
) -> list[ScanRef]:
    """The labelled scans of a dataset, or the accepted and corrected cases of a results folder.

    Results say themselves how their scans are read.
    """
    if not isinstance(source, str | os.PathLike):
        opened = {
            Path(one): open_dataset(one, reading, sheets, progress, needs_pose=needs_pose, use=use)
            for one in source
            if not isinstance(one, ScanRef)
        }
        if len(opened) > 1:
            return joined(opened)
        return next(iter(opened.values()), [one for one in source if isinstance(one, ScanRef)])
    folder = Path(source).absolute()
    if (folder / "imagesTr").is_dir() or manifest_in(folder) or not case_folders(folder):
        return [scan.absolute() for scan in find_dataset(source, reading, sheets, use)]
    sheets.check_unused()
    return as_dataset(folder, current_results(folder, progress), needs_pose)


def _is_edited(folder: Path, result: Result) -> bool:
    case = folder / result.case
    if result.format_version < FORMAT_VERSION and format_1.earlier_corrections(case, result):
        return True
    edits = find_edits(case, result)
    check_version((edits.fields or {}).get("format_version"), case / RESULT_FILE)
    return not edits.are_measured(result)
