"""A results folder while one command has it. Stopped at any moment, it holds only whole files."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from sonofetal.datasets.scan_list import Case, identity
from sonofetal.errors import UsageError
from sonofetal.io.atomic import PARTIAL, encode, write_bytes, write_json, write_text
from sonofetal.runner.job import Draft, Job, checksum
from sonofetal.study.result import RESULT_FILE, RESULTS_TABLE, Result, read_results

_OWN_FOLDER = ".sonofetal"
_STOPPED = "the run was stopped while it replaced this result. Run it again."


@contextmanager
def claimed(path: Path, command: str) -> Iterator["ResultsFolder"]:
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path}: is a file. Give a folder for the output.")
    (path / _OWN_FOLDER).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path / _OWN_FOLDER / "lock").acquire(timeout=1)
    except Timeout:
        raise UsageError(
            f"{path}: another command is writing here. Wait for it, or choose another folder."
        ) from None
    with lock:
        folder = ResultsFolder(path, command)
        try:
            yield folder
        finally:
            shutil.rmtree(folder.drafts, ignore_errors=True)


class ResultsFolder:
    def __init__(self, path: Path, command: str) -> None:
        self.path, self._absolute = path, path.resolve()
        self.drafts, self._stamp = (
            self._absolute / _OWN_FOLDER / name for name in ("drafts", "table.sha256")
        )
        self.results = {result.case: result for result in read_results(path)}
        if other := next((one.command for one in self.results.values() if one.command != command), None):
            raise UsageError(
                f"{path}: holds the results of `sonofetal {other}`. Choose another output folder."
            )
        self._table_digest()
        shutil.rmtree(self.drafts, ignore_errors=True)
        for leftover in (*path.glob(f"{PARTIAL}*"), *self._stamp.parent.glob(f"{PARTIAL}*")):
            leftover.unlink()
        self.drafts.mkdir(exist_ok=True)

    def source(self, case: Case) -> str:
        """The scan's path from here."""
        path = identity(case.path)
        return Path(
            os.path.relpath(path, self._absolute) if path.drive == self._absolute.drive else path
        ).as_posix()

    def place(self, cases: Sequence[Case]) -> list[Case]:
        """A scan keeps the name it had in this folder, and takes none that another scan or file has."""
        names = {result.source: result.case for result in self.results.values()}
        present = {path.name.casefold() for path in self.path.iterdir()}
        taken, placed = present | {case.name.casefold() for case in cases}, []
        for case in cases:
            name = names.get(source := self.source(case), case.name)
            if source not in names and name.casefold() in present:
                name = next(f"{name}_{n}" for n in count(2) if f"{name}_{n}".casefold() not in taken)
                taken.add(name.casefold())
            placed.append(replace(case, name=name, path=case.path.absolute()))
        return placed

    def holds(self, job: Job, case: Case) -> bool:
        """Whether the case's result is here, whole and up to date."""
        result = self.results.get(case.name)
        if result is None or result.fingerprint != job.fingerprint(case):
            return False
        return all((self.path / case.name / name).exists() for name in result.files)

    def amend(self, case: str, **fields: object) -> None:
        self.results[case] = self.results[case].model_copy(update=fields)
        write_json(self.drafts / RESULT_FILE, self.results[case].model_dump())
        (self.drafts / RESULT_FILE).replace(self.path / case / RESULT_FILE)

    def commit(self, draft: Draft) -> None:
        result = draft.result
        write_json(draft.folder / RESULT_FILE, result.model_dump())
        if previous := self.results.get(result.case):
            self._replace(previous, draft)
        else:
            draft.folder.rename(self.path / result.case)
        self.results[result.case] = result

    def _replace(self, previous: Result, draft: Draft) -> None:
        """File by file, since the user's own may lie among them."""
        result, folder = draft.result, self.path / previous.case
        old = [folder / Path(name).name for name in previous.files]
        for path in old:
            _keep_if_edited(path, previous.checksums.get(path.name))
        # Until the last file is in place, the case says that it is unfinished.
        self.results[result.case] = Result(**{name: getattr(result, name) for name in Result.model_fields})
        unfinished = {"status": "refused", "reason": _STOPPED, "fingerprint": "", "checksums": {}}
        self.amend(result.case, files=previous.files + result.files, **unfinished)
        for path in old:
            path.unlink(missing_ok=True)
        for name in (*result.files, RESULT_FILE):
            (draft.folder / name).replace(folder / name)

    def write_table(self, text: str) -> None:
        content = encode(text)
        write_text(self._stamp, f"{self._table_digest()}\n{hashlib.sha256(content).hexdigest()}\n")
        write_bytes(self.path / RESULTS_TABLE, content)

    def _table_digest(self) -> str:
        """Of the table that is here now, which must be one that we wrote."""
        if not (table := self.path / RESULTS_TABLE).exists():
            return ""
        digest = hashlib.sha256(table.read_bytes()).hexdigest()
        if not self._stamp.exists() or digest not in self._stamp.read_text().split():
            raise UsageError(
                f"{table}: was edited or is not ours, and would be replaced. Rename it, and run again."
            )
        return digest


def _keep_if_edited(path: Path, written: int | None) -> None:
    if written is not None and path.exists() and checksum(path) != written:
        names = (path.with_name(f"edited{n}-{path.name}") for n in count(1))
        path.rename(next(name for name in names if not name.exists()))
