"""Run one job over many scans into one results folder. A bad scan costs one explained row."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sonofetal.datasets.scan_list import Case
from sonofetal.io.atomic import write_text
from sonofetal.io.loadsave import FilePath
from sonofetal.io.table import table_text
from sonofetal.progress import Progress
from sonofetal.report.page import results_page
from sonofetal.runner.job import Job, draft
from sonofetal.runner.results_folder import claimed
from sonofetal.runner.workers import in_parallel
from sonofetal.study.result import REPORT_FILE, Result

_KILLED = "its worker died on it repeatedly, most likely for lack of memory. Run again with fewer --workers."


def run(
    job: Job,
    cases: Sequence[Case],
    output: FilePath,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> list[Result]:
    """The results of these cases. Those that still hold are not redone; the table covers the whole folder."""
    with claimed(Path(output), job.command) as folder:
        cases, calls = folder.place(cases), []
        for case in cases:
            if not folder.holds(job, case):
                calls.append((job, case, folder.source(case), folder.drafts))
            elif case.row and list(case.row.passed_on.items()) != list(
                folder.results[case.name].manifest.items()
            ):
                folder.amend(case.name, manifest=case.row.passed_on)
        if calls:
            progress(job.command, 0, f"0 of {len(calls)}")
        for done, one in enumerate(
            in_parallel(draft, calls, workers, scheduler, partial(draft, failure=_KILLED)), 1
        ):
            folder.commit(one)
            progress(job.command, done / len(calls), f"{done} of {len(calls)}")
        results = [folder.results[name] for name in sorted(folder.results)]
        columns, rows = _table(job, results)
        folder.write_table(table_text(columns, rows))
        if job.page:
            write_text(folder.path / REPORT_FILE, results_page(job.page, job.columns, columns, rows))
        return [folder.results[case.name] for case in cases]


def _table(job: Job, results: Sequence[Result]) -> tuple[list[str], list[dict[str, object]]]:
    """A manifest's column that has the name of one of a result's gets `manifest_` in front."""
    own = ["case", "status", "reason", *job.columns, "flags", "source"]
    taken = {*own, *Result.model_fields, *(name for result in results for name in result.model_extra or ())}
    passed_on = {
        name: f"manifest_{name}" if name.lower() in taken else name
        for one in results
        for name in one.manifest
    }
    rows = [
        result.model_dump()
        | {"flags": " ".join(result.flags)}
        | {passed_on[name]: text for name, text in result.manifest.items()}
        for result in results
    ]
    return own + list(passed_on.values()), rows
