"""A results folder while pages show it. The folder is the only truth, and is locked only while saving."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sonofetal.editor.messages import About, Verdict
from sonofetal.errors import SonofetalError, UsageError, explained
from sonofetal.pipelines.stored import pipeline_of
from sonofetal.progress import silent
from sonofetal.report.study_data import columns_data, scan_data
from sonofetal.runner.job import Job
from sonofetal.runner.run import Run, measure_again
from sonofetal.study.decisions import Decisions, revision
from sonofetal.study.folder import ResultsFolder, change_stamp, opened
from sonofetal.study.label_next import label_next
from sonofetal.study.reading import Remembered, read_results
from sonofetal.study.result import Decision, Result
from sonofetal.study.table import table_of

_TABLES_DELAY_S = 0.6
"""The table and the report follow an action by this much, so that the next scan opens first."""


class LiveStudy:
    def __init__(self, path: Path, first: Result) -> None:
        self.path = path
        self.job = Job(first.command, pipeline_of(first.kind))
        self.results: dict[str, Result] = {}
        self._remembered: Remembered = {}
        self._lock = threading.RLock()
        self._stamp: object = None
        self._serial = 0
        self._columns: dict[str, dict[str, Any]] = {}
        self._scans: dict[str, tuple[int, tuple, dict[str, Any]]] = {}
        """By case: the serial of its last change, what it was made from, and its data."""
        self._timer: threading.Timer | None = None
        self._problem = ""
        """Why the table and the report are behind."""

    def catch_up(self) -> None:
        """With all that was changed while no server ran."""
        with self._noting_problems():
            measure_again(self.job, self.path, 1, None, silent, self._remembered)
        self._refresh()

    def changes(self, since: int) -> dict[str, Any]:
        """The scans that a page lacks if it knows all up to that serial."""
        with self._lock:
            if change_stamp(self.path) != self._stamp:
                self._refresh()
            if self._problem and self._timer is None:
                self._write_tables_soon()
            is_behind = since < self._serial
            return {
                "serial": self._serial,
                "problem": self._problem,
                "columns": list(self._columns.values()) if is_behind else [],
                "scans": [data for serial, _, data in self._scans.values() if serial > since],
                "cases": list(self._scans) if is_behind else None,
            }

    def result_of(self, case: str) -> Result:
        if case not in self.results:
            raise UsageError("that case is no longer in the folder.")
        return self.results[case]

    def decide(self, verdicts: Sequence[Verdict]) -> None:
        """All of them or none."""
        with self.saving(verdicts) as folder:
            folder.decisions.record({one.case: _settled(one, folder) for one in verdicts})

    @contextmanager
    def saving(self, about: Sequence[About] = (), cases: Sequence[str] = ()) -> Iterator[ResultsFolder]:
        """The folder, with these cases up to date. Those that a page spoke `about` are as it shows them."""
        with self._lock, opened(self.path, self._remembered) as folder:
            try:
                run = Run(folder, self.job, 1, None, silent)
                named = {*cases, *(one.case for one in about)}
                if named - folder.results.keys():
                    raise UsageError("that case is no longer in the folder.")
                run.measure_edited(named, restore_files=not about)
                run.raise_problems()
                for one in about:
                    check_as_shown(folder.results[one.case], one)
                yield folder
                folder.settle()
            finally:
                self._write_tables_soon()

    def close(self) -> None:
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
                self._write_tables()

    def _write_tables_soon(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = threading.Timer(_TABLES_DELAY_S, self._write_tables)
        self._timer.daemon = True
        self._timer.start()

    def _write_tables(self) -> None:
        with self._lock:
            if self._timer is threading.current_thread():
                self._timer = None
            with self._noting_problems(), opened(self.path, self._remembered) as folder:
                Run(folder, self.job, 1, None, silent).finish()

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
            self._problem = ""
        except SonofetalError as error:
            self._problem = str(error)
        except OSError as error:
            self._problem = explained(error)

    def _refresh(self) -> None:
        stamp = change_stamp(self.path)
        stored = read_results(self.path, self._remembered)
        decisions = Decisions(self.path, stored)
        results = {case: _as_decided(case, stored[case], decisions.of(case)) for case in sorted(stored)}
        places = label_next(list(results.values()))
        makings = {
            case: (stored[case], result.decision, decisions.notes.get(case, ""), places.get(case))
            for case, result in results.items()
        }
        changed = [
            case for case in results if case not in self._scans or self._scans[case][1] != makings[case]
        ]
        if changed or results.keys() != self._scans.keys():
            self._serial += 1
        table = table_of(self.job.pipeline.kind, [results[case] for case in changed])
        self._columns |= {column["name"]: column for column in columns_data(table)}
        for case, row in zip(changed, table.rows, strict=True):
            row["label_next"] = places.get(case)
            data = scan_data(results[case], table, row, decisions.notes.get(case, ""))
            self._scans[case] = (self._serial, makings[case], data)
        self._scans = {case: self._scans[case] for case in results}
        self.results = results
        self._stamp = stamp


def check_as_shown(result: Result, about: About) -> None:
    if revision(result) != about.revision:
        raise UsageError("its result was changed in another tab or program. Look at it again.")


def _as_decided(case: str, result: Result, decision: Decision) -> Result:
    if (result.case, result.decision) == (case, decision) and not result.provenance.lapsed:
        return result
    return result.with_fields(case=case, decision="" if decision == result.provenance.lapsed else decision)


def _settled(verdict: Verdict, folder: ResultsFolder) -> tuple[Decision, str]:
    decision = folder.decisions.of(verdict.case)
    note = folder.decisions.notes.get(verdict.case, "")
    for name, present, pair in (("decision", decision, verdict.decision), ("note", note, verdict.note)):
        if pair and present not in pair:
            raise UsageError(f"its {name} was changed in another tab or program. Look at it again.")
    if verdict.decision:
        decision = verdict.decision[1]
        if decision == "accept" and folder.results[verdict.case].status == "refused":
            raise UsageError("it has no result to accept. Label it, or reject it.")
    return decision, " ".join(verdict.note[1].split()) if verdict.note else note
