"""Run one job over many scans into one results folder. A bad scan costs one explained row."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from itertools import count
from math import ceil
from pathlib import Path
from typing import Any, TypeVar

from sonofetal import __version__
from sonofetal.errors import ScanError, UsageError
from sonofetal.geometry import Volume
from sonofetal.io.atomic import write_json, write_text
from sonofetal.io.loadsave import FilePath, naming, read_scan
from sonofetal.io.reading import ReadOptions
from sonofetal.io.results import REPORT_FILE, RESULT_FILE, RESULTS_TABLE, Result, read_results
from sonofetal.io.scan_list import Case, find_scans
from sonofetal.io.table import write_table
from sonofetal.progress import Progress
from sonofetal.report.page import results_page

T = TypeVar("T")


@dataclass(frozen=True)
class Outcome:
    """What a job made of one scan, besides the files that it wrote."""

    values: dict[str, Any]
    flags: Sequence[str]
    doubts: Sequence[str]


@dataclass(frozen=True)
class Job:
    command: str
    columns: Mapping[str, str]
    """The measurements that go into the table, each with its label in the report."""
    process: Callable[[Volume, Path], Outcome]
    """Gets a scan and an empty folder to write into. Raises `ScanError` to refuse."""
    settings: Mapping[str, object]
    """All else that a result depends on. It is recorded in each result."""
    reading: ReadOptions
    title: str | None = None
    """Of the report, if there is to be one."""
    notes: Sequence[str] = ()

    @property
    def header(self) -> tuple[str, ...]:
        return ("case", "status", "reason", *self.columns, "flags", "source")


def run(
    job: Job, scans: FilePath | Sequence[FilePath], output: Path, workers: int | None, progress: Progress
) -> list[Result]:
    """The results of these scans.

    The table covers the whole folder, and results that still hold are not redone.
    """
    cases = find_scans(scans)
    earlier = _earlier_results(job, output)
    cases = _keep_apart(cases, earlier, output)
    results = {result.case: result for result in earlier}
    stale = [case for case in cases if not _still_holds(results.get(case.name), job, case, output)]
    calls = [(job, case, output, results.get(case.name)) for case in stale]
    for done, result in enumerate(in_parallel(_run_case, calls, workers), 1):
        results[result.case] = result
        progress(job.command, done / len(stale), f"{done} of {len(stale)}")
    everything = [results[name] for name in sorted(results)]
    rows = (result.model_dump() | {"flags": " ".join(result.flags)} for result in everything)
    write_table(output / RESULTS_TABLE, job.header, rows)
    if job.title:
        write_text(output / REPORT_FILE, results_page(job.title, job.notes, job.columns, everything))
    return [results[case.name] for case in cases]


def in_parallel(
    function: Callable[..., T], calls: Sequence[tuple[Any, ...]], workers: int | None
) -> Iterator[T]:
    """Results as they finish. By default every core is used, if there is work enough to repay starting it."""
    if workers is not None and workers < 1:
        raise UsageError(f"--workers must be 1 or more; got {workers}")
    wanted = workers or ceil(len(calls) / 6)
    if min(wanted, len(calls)) <= 1:
        yield from (function(*call) for call in calls)
        return
    import joblib

    pool = joblib.Parallel(
        workers or min(wanted, joblib.cpu_count()), return_as="generator_unordered", batch_size=1
    )
    try:
        yield from pool(joblib.delayed(function)(*call) for call in calls)
    except joblib.externals.loky.BrokenProcessPool:
        raise UsageError(
            "a worker was killed, most likely for lack of memory. Run again with fewer --workers; "
            "finished scans are kept."
        ) from None


def _earlier_results(job: Job, output: Path) -> list[Result]:
    if output.exists() and not output.is_dir():
        raise UsageError(f"{output}: is a file. Give a folder for the output.")
    earlier, table = read_results(output), output / RESULTS_TABLE
    if other := next((result.command for result in earlier if result.command != job.command), None):
        raise UsageError(f"{output}: holds the results of `sonofetal {other}`. Choose another output folder.")
    if table.exists() and not table.read_bytes().startswith(",".join(job.header).encode() + b"\r\n"):
        raise UsageError(
            f"{table}: was edited or is not ours, and would be replaced. Rename it, or choose another folder."
        )
    output.mkdir(parents=True, exist_ok=True)
    return earlier


def _keep_apart(cases: list[Case], earlier: list[Result], output: Path) -> list[Case]:
    """A scan keeps the name it had in this folder, and takes none that another scan or file has."""
    names = {result.source: result.case for result in earlier}
    present = {path.name.casefold() for path in output.iterdir()}
    taken = present | {case.name.casefold() for case in cases}
    placed = []
    for case in cases:
        name = names.get(_source(case, output), case.name)
        if _source(case, output) not in names and name.casefold() in present:
            name = next(f"{name}_{n}" for n in count(2) if f"{name}_{n}".casefold() not in taken)
            taken.add(name.casefold())
        placed.append(replace(case, name=name))
    return placed


def _still_holds(result: Result | None, job: Job, case: Case, output: Path) -> bool:
    if result is None or result.status == "refused" or result.fingerprint != _fingerprint(job, case):
        return False
    return all((output / case.name / name).exists() for name in result.files)


def _run_case(job: Job, case: Case, output: Path, previous: Result | None) -> Result:
    """The case's files are made in a hidden folder, so that none is ever seen half written."""
    draft, folder = output / f".partial-{case.name}", output / case.name
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        fingerprint = _fingerprint(job, case)
        fields = _attempt(job, case, draft)
        files = [] if fields["status"] == "refused" else sorted(path.name for path in draft.iterdir())
        about = {
            "case": case.name,
            "command": job.command,
            "source": _source(case, output),
            "versions": _versions(),
        }
        result = Result.model_validate(
            {**about, **fields, **job.settings, "files": files, "fingerprint": fingerprint}
        )
        for path in draft.iterdir():
            if path.name not in files:
                path.unlink()
        write_json(draft / RESULT_FILE, result.model_dump())
        if previous is None:
            draft.rename(folder)
            return result
        # Files that the user has put beside ours stay. The result goes last, so a stop here redoes the case.
        for name in previous.files:
            (folder / Path(name).name).unlink(missing_ok=True)
        for name in (*files, RESULT_FILE):
            (draft / name).replace(folder / name)
        return result
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _attempt(job: Job, case: Case, folder: Path) -> dict[str, Any]:
    try:
        scan = read_scan(case.path, job.reading)
        with naming(case.path):
            outcome = job.process(scan, folder)
    except ScanError as error:
        return {"status": "refused", "reason": str(error)}
    except (ArithmeticError, ValueError, LookupError, RuntimeError, MemoryError) as error:
        reason = (
            f"{case.path.name}: sonofetal failed on it ({type(error).__name__}). Please report this as a bug."
        )
        return {"status": "refused", "reason": reason}
    status = {"status": "review" if outcome.doubts else "ok", "reason": "; ".join(outcome.doubts)}
    spacing = {"spacing_mm": scan.grid.spacing_mm.round(6).tolist(), "spacing_source": scan.spacing_source}
    return status | outcome.values | spacing | {"flags": list(outcome.flags)}


def _source(case: Case, output: Path) -> str:
    path = case.path.parent.resolve() / case.path.name
    return Path(
        os.path.relpath(path, output.resolve()) if path.drive == output.resolve().drive else path
    ).as_posix()


def _fingerprint(job: Job, case: Case) -> str:
    parts = case.parts or [case.path]
    stamps = [(stat.st_size, stat.st_mtime_ns) for stat in (path.stat() for path in parts if path.exists())]
    return hashlib.sha256(
        json.dumps([stamps, job.settings, repr(job.reading), __version__]).encode()
    ).hexdigest()[:16]


@cache
def _versions() -> dict[str, str]:
    return {"sonofetal": __version__} | {
        name: version(name) for name in ("numpy", "onnxruntime", "simpleitk")
    }
