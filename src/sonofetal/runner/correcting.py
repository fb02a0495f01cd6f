"""Giving a case other corrections in one step. They reach its folder only with the result that they give."""

import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import UsageError
from sonofetal.io.atomic import write_files
from sonofetal.io.digests import crc32
from sonofetal.runner.draft import Setback, draft
from sonofetal.runner.job import Job, Task
from sonofetal.study.edits import CORRECTIONS, Edits
from sonofetal.study.findings import predicted_mask_file
from sonofetal.study.folder import ResultsFolder
from sonofetal.study.result import PREDICTED_MASK, PREDICTED_STRUCTURES, CorrectionRecord, Result, ScanRecord


@dataclass(frozen=True)
class Correction:
    content: bytes
    record: CorrectionRecord

    @classmethod
    def made_on(cls, scan: ScanRecord, content: bytes, segments: dict[int, str]) -> "Correction":
        return cls(content, CorrectionRecord(checksum=zlib.crc32(content), made_on=scan, segments=segments))


Corrections = dict[str, Correction]
"""All of a case's, by their names in `corrections/`."""


def corrections_of(folder: Path, result: Result) -> Corrections:
    """For a case's folder whose edits are all measured."""
    records = result.provenance.corrections
    return {name: Correction((folder / CORRECTIONS / name).read_bytes(), records[name]) for name in records}


def replace_corrections(folder: ResultsFolder, job: Job, scan: ScanRef, corrections: Corrections) -> None:
    """Those that are replaced go to `corrections/earlier/`. If any is unusable, nothing changes."""
    earlier = folder.results[scan.case]
    trial = folder.drafts / uuid4().hex
    write_files(trial / CORRECTIONS, {name: one.content for name, one in corrections.items()})
    known = _with_prediction_in(trial, folder.path / scan.case, earlier)
    known = known.with_provenance(corrections={name: one.record for name, one in corrections.items()})
    edits = Edits({name: one.record.checksum for name, one in corrections.items()})
    task = Task(scan, earlier.source, folder.sources.digest(scan), earlier.fingerprint, trial, known, edits)
    outcome = draft(job, task, folder.drafts)
    if isinstance(outcome, Setback):
        raise UsageError(outcome.message.replace(f"{trial / CORRECTIONS}", scan.case))
    if corrections and outcome.result.status == "refused":
        raise UsageError(outcome.result.reason)
    before = earlier.provenance.corrections
    after = outcome.result.provenance.corrections
    outcome.plan.superseded = {name: one.checksum for name, one in before.items() if after.get(name) != one}
    for name, one in corrections.items():
        if after.get(name) == one.record != before.get(name):
            write_files(outcome.folder / CORRECTIONS, {name: one.content})
    folder.commit(outcome.folder, outcome.result, outcome.plan)


def _with_prediction_in(trial: Path, folder: Path, result: Result) -> Result:
    """Copy what the model made of the case, and give the result as it holds for that copy."""
    trial.mkdir(exist_ok=True)
    if (folder / PREDICTED_STRUCTURES).is_file():
        shutil.copy(folder / PREDICTED_STRUCTURES, trial)
    mask = predicted_mask_file(folder, result)
    if mask is None:
        return result
    shutil.copy(mask, trial / PREDICTED_MASK)
    return result.with_fields(checksums=result.checksums | {PREDICTED_MASK: crc32(mask)})
