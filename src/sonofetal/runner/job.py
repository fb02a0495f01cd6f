"""What a command does to each scan, and doing it to one."""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

from sonofetal import __version__
from sonofetal.datasets.scan_list import Case
from sonofetal.errors import ScanError
from sonofetal.geometry import Volume
from sonofetal.io.loadsave import naming, read_scan
from sonofetal.io.reading import ReadOptions
from sonofetal.report.page import Page
from sonofetal.study.result import Result


@dataclass(frozen=True)
class Outcome:
    """What a job made of one scan, besides the files that it wrote."""

    values: dict[str, Any]
    flags: Sequence[str] = ()
    doubts: Sequence[str] = ()

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(self.values | other.values, (*self.flags, *other.flags), (*self.doubts, *other.doubts))


@dataclass(frozen=True)
class Scans:
    """Reads each case as a volume."""

    options: ReadOptions

    def __call__(self, case: Case) -> Volume:
        return read_scan(case.path, self.options)


@dataclass(frozen=True)
class Job:
    command: str
    columns: Mapping[str, str]
    """The measurements that go into the table, each with its label in the report."""
    read: Callable[[Case], Volume]
    process: Callable[[Volume, Mapping[str, float], Path], Outcome]
    """Gets a scan, its `Case.given` and an empty folder to write into. Raises `ScanError` to refuse."""
    settings: Mapping[str, object]
    """All else that a result depends on. It is recorded in each result."""
    page: Page | None = None

    def fingerprint(self, case: Case) -> str:
        stamps = [(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, case.files())]
        reading = repr(self.read) if isinstance(self.read, Scans) else None
        content = json.dumps([stamps, case.given, self.settings, reading, __version__], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Draft:
    """A result, and the folder that holds its files until they are moved into place."""

    result: Result
    folder: Path


def draft(job: Job, case: Case, source: str, drafts: Path, failure: str | None = None) -> Draft:
    """Run the job on a case, or with `failure` only record that. Each call has a folder of its own."""
    folder = drafts / uuid4().hex
    folder.mkdir()
    fields = _refusal(f"{case.path.name}: {failure}") if failure else _attempt(job, case, folder)
    if fields["status"] == "refused":
        shutil.rmtree(folder)
        folder.mkdir()
    checksums = {path.name: checksum(path) for path in sorted(folder.iterdir())}
    about = {"case": case.name, "command": job.command, "source": source, "versions": _versions()}
    about |= {
        "manifest": case.row.passed_on if case.row else {},
        "files": list(checksums),
        "checksums": checksums,
    }
    return Draft(Result.model_validate({**about, **fields, **job.settings}), folder)


def checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())


def _attempt(job: Job, case: Case, folder: Path) -> dict[str, Any]:
    # A scan that could not be read is tried again next time: the cause may lie outside the file.
    fingerprint, lasting = job.fingerprint(case), ""
    try:
        scan, lasting = job.read(case), fingerprint
        with naming(case.path):
            outcome = job.process(scan, case.given, folder)
    except ScanError as error:
        return _refusal(str(error), lasting)
    except MemoryError:
        return _refusal(f"{case.path.name}: it does not fit in memory. Run again with fewer --workers.")
    except (ArithmeticError, ValueError, LookupError, RuntimeError, AssertionError) as error:
        return _refusal(
            f"{case.path.name}: sonofetal failed on it ({type(error).__name__}). Please report this as a bug."
        )
    status = {"status": "review" if outcome.doubts else "ok", "reason": "; ".join(outcome.doubts)}
    steps = scan.grid.spacing_mm[: 2 if scan.grid.shape[2] == 1 else 3]
    spacing = {"spacing_mm": steps.round(6).tolist(), "spacing_source": scan.spacing_source}
    return status | outcome.values | spacing | {"flags": list(outcome.flags), "fingerprint": fingerprint}


def _refusal(reason: str, fingerprint: str = "") -> dict[str, Any]:
    return {"status": "refused", "reason": reason, "fingerprint": fingerprint}


@cache
def _versions() -> dict[str, str]:
    return {"sonofetal": __version__} | {
        name: version(name) for name in ("numpy", "onnxruntime", "simpleitk")
    }
