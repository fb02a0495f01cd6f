"""A results folder while one command has it. Stopped at any moment, it loses nothing."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from sonofetal.datasets.case_names import FreeNames
from sonofetal.errors import UsageError
from sonofetal.io.atomic import write_bytes
from sonofetal.io.digests import DigestCache, crc32
from sonofetal.io.names import DECISIONS_FILE, OWN_FOLDER, REPORT_FILE, RESULT_FILE, RESULTS_TABLE
from sonofetal.io.work_folder import WorkFolder
from sonofetal.progress import notice
from sonofetal.study import format_1
from sonofetal.study.case_files import Plan, finish_draft, move_in
from sonofetal.study.changes import really_changed
from sonofetal.study.decisions import Decisions, changed_ns
from sonofetal.study.edits import Edits, find_edits
from sonofetal.study.reading import Remembered, check_version, read_results
from sonofetal.study.result import FORMAT_VERSION, RECORD_FILE, Result
from sonofetal.study.sources import Sources

_MOVING_IN = "moving-in"
_MOST_NAMED_LAPSES = 3


@contextmanager
def opened(path: Path, remembered: Remembered | None = None) -> Iterator["ResultsFolder"]:
    with WorkFolder(path).locked() as work:
        folder = ResultsFolder(work, remembered)
        try:
            yield folder
        finally:
            shutil.rmtree(folder.drafts, ignore_errors=True)


def was_interrupted(path: Path, results: Mapping[str, Result]) -> bool:
    """Whether a command was stopped, or a case's folder renamed, so that opening it would write to it."""
    if any((path / OWN_FOLDER / _MOVING_IN).glob("*")):
        return True
    return any(name != result.case or result.provenance.lapsed for name, result in results.items())


def change_stamp(path: Path) -> list[int | None]:
    """It is another once a case has come, gone or got a new result, or the decisions were saved."""
    places = (path, path / OWN_FOLDER / _MOVING_IN, *path.glob(f"{Path(DECISIONS_FILE).stem}.*"))
    return [changed_ns(place) for place in places]


class ResultsFolder:
    def __init__(self, work: WorkFolder, remembered: Remembered | None = None) -> None:
        self.work = work
        self.path = work.path
        self.drafts = work.own / "drafts"
        """Workers write here."""
        self._moving_in = work.own / _MOVING_IN
        shutil.rmtree(self.drafts, ignore_errors=True)
        self.drafts.mkdir(exist_ok=True)
        self._moving_in.mkdir(exist_ok=True)
        for draft in self._moving_in.iterdir():
            move_in(draft, self.path / draft.name)
        self.results = read_results(self.path, remembered)
        self.sources = Sources(self.path)
        self._checksum = DigestCache(crc32, work.own / "case-files.json")
        self._decisions: Decisions | None = None

    def claim(self, command: str, kind: str, *, has_report: bool) -> None:
        """Check that the command may write here, and finish whatever an earlier one left."""
        for result in self.results.values():
            if (result.command, result.provenance.kind) != (command, kind):
                raise UsageError(
                    f"{self.path}: holds the results of `sonofetal {result.command}` "
                    f"({result.provenance.kind}). "
                    "Choose another output folder."
                )
        format_1.migrate_folder(self.work)
        self.work.check_free([RESULTS_TABLE, REPORT_FILE] if has_report else [RESULTS_TABLE])
        for name, result in list(self.results.items()):
            if result.format_version < FORMAT_VERSION:
                self._store(name, format_1.migrate_case(self.path / name, result))
            elif not os.path.exists(f"{self.path}/{name}/{RECORD_FILE}"):  # noqa: PTH110
                # It was copied without its hidden files.
                write_bytes(self.path / name / RECORD_FILE, (self.path / name / RESULT_FILE).read_bytes())
        self._follow_renames()
        self._lapse_decisions()

    @property
    def decisions(self) -> Decisions:
        """People may save the file while a command runs."""
        if self._decisions is None or self._decisions.changed_ns != changed_ns(self._decisions.path):
            self._decisions = Decisions(self.path, self.results)
        return self._decisions

    def edits(self, case: str) -> Edits:
        edits = find_edits(self.path / case, self.results[case], self._checksum)
        check_version((edits.fields or {}).get("format_version"), self.path / case / RESULT_FILE)
        return edits

    def missing_files(self, case: str) -> set[str]:
        present = {path.name for path in (self.path / case).iterdir()}
        return {RESULT_FILE, *self.results[case].files} - present

    def free_names(self) -> FreeNames:
        return FreeNames([path.name for path in self.path.iterdir()])

    def commit(self, draft: Path, result: Result, plan: Plan, corrected_ns: int | None = None) -> None:
        """Put a new result in place. `corrected_ns` is when its newest correction, if any, was saved."""
        earlier = self.results.get(result.case)
        if earlier is None:
            finish_draft(draft, result, None)
            draft.rename(self.path / result.case)
            self.results[result.case] = result
            return
        decision = self.decisions.of(result.case)
        # A decision that was written after a correction, with no command between, is on the corrected result.
        is_on_correction = (
            corrected_ns is not None
            and decision != earlier.decision
            and (self.decisions.changed_ns or 0) >= corrected_ns
        )
        if decision and (
            earlier.provenance.lapsed or (really_changed(earlier, result) and not is_on_correction)
        ):
            result = result.with_provenance(lapsed=decision)
        else:
            result = result.with_fields(decision=decision)
        self._move_in(result.case, draft, result, plan)

    def amend(self, result: Result) -> None:
        """Change a result's record alone."""
        if result != self.results[result.case]:
            self._store(result.case, result)

    def drop_if_untouched(self, case: str) -> None:
        """Remove a case that has no files, unless the user has added, changed or decided anything there."""
        names = {path.name for path in (self.path / case).iterdir()}
        if (
            names <= {RESULT_FILE, RECORD_FILE}
            and self.edits(case).fields == {}
            and not self.decisions.of(case)
        ):
            (self.path / case).rename(self.drafts / uuid4().hex)
            notice(
                f"{case}: its row stood only for the missing file {self.results.pop(case).source}, "
                "and is removed."
            )

    def rename(self, names: Mapping[str, str]) -> None:
        """Give cases new names, which are free or among the old ones. Their decisions follow."""
        wanted = {name.casefold() for name in names.values()}
        free = FreeNames([*(path.name for path in self.path.iterdir()), *names.values()])
        in_the_way = {old: free.take(f"{old}_moving") for old in names if old.casefold() in wanted}
        for moves in (in_the_way, {in_the_way.get(old, old): new for old, new in names.items()}):
            for old, new in moves.items():
                (self.path / old).rename(self.path / new)
                self.results[new] = self.results.pop(old)
            self._follow_renames()

    def settle(self) -> None:
        """Bring `decisions.csv` and the results into agreement, once all results are in place."""
        self._lapse_decisions()
        self._decisions = None
        decisions = self.decisions
        for result in list(self.results.values()):
            if result.decision != decisions.of(result.case):
                self._store(result.case, result.with_fields(decision=decisions.of(result.case)))
        for message in decisions.strays:
            notice(message)
        self.sources.save()
        self._checksum.save()

    def _follow_renames(self) -> None:
        renamed = {result.case: name for name, result in self.results.items() if name != result.case}
        if not renamed:
            return
        Decisions(self.path, {*self.results, *renamed}).rename(renamed)
        self._decisions = None
        for name, result in list(self.results.items()):
            if name != result.case:
                self._store(name, result.with_fields(case=name))

    def _lapse_decisions(self) -> None:
        decisions = self.decisions
        marked = [result for result in self.results.values() if result.provenance.lapsed]
        lapsed = [result.case for result in marked if decisions.of(result.case) == result.provenance.lapsed]
        self._announce_lapses(lapsed)
        decisions.lapse(lapsed)
        if lapsed:
            self._decisions = None
        for result in marked:
            self._store(result.case, result.with_provenance(lapsed=""))

    def _announce_lapses(self, cases: Sequence[str]) -> None:
        if len(cases) > _MOST_NAMED_LAPSES:
            notice(
                f"{self.path}: {len(cases)} results have changed, so the decisions on them have lapsed. "
                f"They are in the column 'lapsed' of {DECISIONS_FILE}. Decide again in `sonofetal review`."
            )
            return
        for case in cases:
            decision = self.decisions.of(case)
            notice(f"{case}: its result has changed, so the decision to {decision} it has lapsed.")

    def _store(self, name: str, result: Result) -> None:
        draft = self.drafts / uuid4().hex
        draft.mkdir()
        self._move_in(name, draft, result, Plan())

    def _move_in(self, name: str, draft: Path, result: Result, plan: Plan) -> None:
        finish_draft(draft, result, plan)
        # From this rename on the change is certain: if this command is stopped, the next one finishes it.
        draft.rename(self._moving_in / name)
        move_in(self._moving_in / name, self.path / name)
        self.results[name] = result
