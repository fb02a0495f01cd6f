"""One scan's way through a job: read, predict, lay the corrections over, measure, write."""

import shutil
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

from sonofetal import __version__
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ModelError, ScanError, UsageError, bug
from sonofetal.geometry import Volume, filters
from sonofetal.io.atomic import write_bytes, write_files
from sonofetal.io.digests import crc32, voxel_digest
from sonofetal.io.loadsave import naming, save
from sonofetal.io.segmentation import save_labels, write_slicer
from sonofetal.labels import checksum
from sonofetal.runner.job import Job, Pipeline, Task
from sonofetal.study.candidates import CorrectionError
from sonofetal.study.case_files import Plan
from sonofetal.study.corrections import lay_over
from sonofetal.study.edits import CORRECTIONS
from sonofetal.study.findings import Findings, Measured, stored_prediction
from sonofetal.study.kinds import STRUCTURE_FILES, Kind
from sonofetal.study.measures import measured_values
from sonofetal.study.overlay import Adoption
from sonofetal.study.result import (
    PREDICTED_MASK,
    PREDICTED_STRUCTURES,
    PredictionRecord,
    Provenance,
    Result,
    ScanRecord,
    stored_options,
)


@dataclass(frozen=True)
class Draft:
    """A result, and the folder that holds its files until they are moved into place."""

    result: Result
    folder: Path
    plan: Plan = field(default_factory=Plan)
    corrected_ns: int | None = None
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Setback:
    """Why a case keeps its earlier result."""

    case: str
    message: str
    is_bad_correction: bool = False


@dataclass(frozen=True)
class _Prediction:
    findings: Findings
    record: PredictionRecord
    notices: tuple[str, ...] = ()


def draft(job: Job, task: Task, drafts: Path, failure: str | None = None) -> Draft | Setback:
    """Run the job on a scan, or with `failure` only record that. Each call has a folder of its own."""
    folder = drafts / uuid4().hex
    folder.mkdir()
    try:
        if failure is None:
            with filters.one_thread():
                return _worked_through(job, task, folder)
        error = ScanError(f"{task.scan.path.name}: {failure}")
    except CorrectionError as problem:
        return Setback(task.scan.case, str(problem), is_bad_correction=True)
    except ScanError as problem:
        error = problem
    except MemoryError:
        error = ScanError(
            f"{task.scan.path.name}: it does not fit in memory. Run again with fewer `workers=`."
        )
    except (UsageError, ModelError, OSError):
        raise
    except Exception as problem:
        error = bug(problem, task.scan.path)
    shutil.rmtree(folder)
    folder.mkdir()
    return _failed(job, task, folder, error)


def draft_prediction(
    pipeline: Pipeline, folder: Path, result: Result, scan: ScanRef, drafts: Path
) -> Draft | Setback:
    """What the stored prediction of the case in that folder gives on a scan, without any correction."""
    task = Task(replace(scan, case=result.case), result.source, "", "", folder.absolute(), result)
    return draft(Job(result.command, pipeline), task, drafts)


def _failed(job: Job, task: Task, folder: Path, error: ScanError) -> Draft | Setback:
    """The cause may lie outside the scan, so nothing is deleted, and the next run tries again."""
    earlier = task.earlier
    if earlier is not None and (earlier.status != "refused" or not task.edits.are_measured(earlier)):
        return Setback(task.scan.case, str(error))
    if earlier is not None and earlier.provenance.scan.voxel_digest:
        provenance = earlier.provenance.model_copy(update={"study": task.scan.study})
    else:
        provenance = _provenance(job, task, scan_record(task.scan, task.sha256, None))
    refusal: dict[str, Any] = {"status": "refused", "reason": str(error), "fingerprint": ""}
    if error.trace:
        refusal |= {"trace": list(error.trace)}
    return Draft(_result(job, task, provenance, refusal), folder)


def _worked_through(job: Job, task: Task, folder: Path) -> Draft:
    scan = job.pipeline.read(task.scan)
    now = scan_record(task.scan, task.sha256, scan)
    with naming(task.scan.path):
        prediction = _predicted(job, task, scan, now)
        findings = prediction.findings
        adoption = Adoption()
        if task.earlier is not None:
            earlier = _with_known_frame(job, task, task.earlier, scan)
            findings, adoption = lay_over(findings, scan, now, task.folder, earlier, task.edits)
        provenance = _provenance(job, task, now).model_copy(
            update={"prediction": prediction.record, "corrections": adoption.records}
        )
        if prediction.record.refusal and findings.is_empty:
            fields: dict[str, Any] = {
                "status": "refused",
                "reason": f"{task.scan.path.name}: {prediction.record.refusal}",
            }
        else:
            measured = job.pipeline.measure(scan, findings, task.scan.given)
            fields = _measured_into(folder, job, scan, measured, findings, provenance)
            provenance = _structures_into(folder, measured, findings, provenance)
            provenance = _masks_into(folder, job.pipeline.kind, prediction.findings, findings, provenance)
            write_files(folder, adoption.kept_as_output)
    if prediction.findings.structures:
        write_slicer(prediction.findings.structures, folder / PREDICTED_STRUCTURES, {})
    for name, content in prediction.findings.files.items():
        if isinstance(content, Volume):
            save(content, folder / name)
        else:
            write_bytes(folder / name, content)
    earlier_checksums = task.earlier.checksums if task.earlier else {}
    checksums = {
        name: earlier_checksums[name] for name in prediction.record.files if name in earlier_checksums
    }
    checksums |= {path.name: crc32(path) for path in folder.iterdir()}
    fields |= {"files": sorted(checksums), "checksums": dict(sorted(checksums.items()))}
    write_files(folder / CORRECTIONS, adoption.incoming)
    plan = Plan(
        replaceable=earlier_checksums | {name: task.edits.in_place[name] for name in adoption.adopted},
        seen=task.edits.in_place,
        superseded=adoption.superseded,
    )
    notices = (*prediction.notices, *adoption.notices)
    return Draft(_result(job, task, provenance, fields), folder, plan, adoption.newest_ns, notices)


def _predicted(job: Job, task: Task, scan: Volume, now: ScanRecord) -> _Prediction:
    """The stored prediction where it still holds, and otherwise a new one."""
    earlier = task.earlier
    record = earlier.provenance.prediction if earlier else None
    if job.predict is None:
        assert earlier is not None
        stored = stored_prediction(task.folder, earlier, scan.grid)
        if (
            record
            and record.segments
            and stored.labels is None
            and not (task.edits.stored or task.edits.in_place)
        ):
            raise ScanError(f"its predicted mask is gone. Run `sonofetal {job.command}` on it again.")
        return _Prediction(stored, record or PredictionRecord(refusal=earlier.reason.partition(": ")[2]))
    if earlier and record and earlier.fingerprint == task.fingerprint:
        stored = stored_prediction(task.folder, earlier, scan.grid)
        has_mask = stored.labels is not None or not record.segments
        if has_mask and all((task.folder / name).exists() for name in record.files):
            return _Prediction(stored, record)
    try:
        findings = job.predict(replace(task.scan, voxel_digest=now.voxel_digest), scan)
    except ScanError as error:
        refusal = str(error)
    else:
        return _Prediction(findings, findings.record(job.settings))
    # A corrected mask still needs the pose that went with it.
    is_corrected = task.edits.stored or task.edits.in_place
    if earlier and record and not record.refusal and is_corrected and earlier.provenance.scan == now:
        message = (
            f"{earlier.case}: this model finds nothing in it, so its correction stands on the earlier one."
        )
        return _Prediction(stored_prediction(task.folder, earlier, scan.grid), record, (message,))
    return _Prediction(Findings(), PredictionRecord(settings=dict(job.settings), refusal=refusal))


def _with_known_frame(job: Job, task: Task, earlier: Result, scan: Volume) -> Result:
    """A result of format 1 does not say which grid its corrections were made on, but its options do."""
    then = earlier.provenance.scan
    if then.voxel_digest or earlier.status == "refused":
        return earlier
    as_then = replace(task, scan=replace(task.scan, reading=then.options))
    try:
        scan = scan if then.options == task.scan.reading else job.pipeline.read(as_then.scan)
    except ScanError:
        return earlier
    record = scan_record(as_then.scan, task.sha256, scan)
    if scan.grid.other_affine is not None:  # That is where format 1 placed such files.
        record = record.model_copy(update={"affine": scan.grid.other_affine.tolist()})
    return earlier.with_provenance(scan=record)


def _measured_into(
    folder: Path, job: Job, scan: Volume, measured: Measured, findings: Findings, provenance: Provenance
) -> dict[str, Any]:
    """The fields of `result.json` that follow from the findings."""
    kind = job.pipeline.kind
    measured = replace(
        measured, raised_flags=tuple(dict.fromkeys((*scan.raised_flags, *measured.raised_flags)))
    )
    fields: dict[str, Any] = {
        "status": measured.status,
        "reason": measured.reason,
        "flags": list(measured.flags),
        "origin": "corrected" if findings.corrected else "predicted",
        "corrected": sorted(findings.corrected),
    }
    fields |= measured_values(measured, kind)
    fields |= {name: value for name, value in measured.reported.items() if name not in fields}
    fields |= job.pipeline.write(measured, findings, provenance.options, folder)
    grid = measured.scan.grid
    steps = grid.spacing_mm[:2] if grid.shape[2] == 1 else grid.spacing_mm
    return fields | {"spacing_mm": steps.round(6).tolist(), "spacing_source": scan.spacing_source}


def _masks_into(
    folder: Path, kind: Kind, prediction: Findings, findings: Findings, provenance: Provenance
) -> Provenance:
    """Write the mask both ways and our copy of the model's, and give the provenance with its checksum."""
    if findings.labels is None:
        return provenance
    image, segmentation = (folder / name for name in kind.mask_files)
    voxels = checksum(findings.labels.volume)
    predicted = None if "mask" in findings.corrected else voxels
    save_labels(findings.labels, image, segmentation, provenance.scan.voxel_digest, predicted)
    if prediction.labels is findings.labels:
        shutil.copyfile(image, folder / PREDICTED_MASK)
    elif prediction.labels is not None:
        save(prediction.labels.volume, folder / PREDICTED_MASK)
    return provenance.model_copy(update={"segments": findings.labels.names, "mask_checksum": voxels})


def _structures_into(
    folder: Path, measured: Measured, findings: Findings, provenance: Provenance
) -> Provenance:
    labels = measured.structures
    if labels is None:
        return provenance
    image, segmentation = (folder / name for name in STRUCTURE_FILES)
    voxels = checksum(labels.volume)
    predicted = None if "structures" in findings.corrected else voxels
    save_labels(labels, image, segmentation, provenance.scan.voxel_digest, predicted)
    return provenance.model_copy(update={"structures": labels.names, "structures_checksum": voxels})


def scan_record(ref: ScanRef, sha256: str, scan: Volume | None) -> ScanRecord:
    record = ScanRecord(sha256=sha256, is_series=bool(ref.parts), reading=stored_options(ref.reading))
    if scan is None:
        return record
    grid = {"shape": list(scan.grid.shape), "affine": scan.grid.affine.tolist()}
    return record.model_copy(update=grid | {"voxel_digest": voxel_digest(scan)})


def _provenance(job: Job, task: Task, scan: ScanRecord) -> Provenance:
    options = task.earlier.provenance.options if job.predict is None and task.earlier else job.options
    return Provenance(
        kind=job.pipeline.kind.name,
        scan=scan,
        listed=dict(task.scan.listed),
        defaults=dict(task.scan.defaults),
        study=task.scan.study,
        options=dict(options),
        listed_in=task.scan.row.manifest.name if task.scan.row and not task.sha256 else "",
        is_misnamed=task.earlier is not None and task.earlier.provenance.is_misnamed,
    )


def _result(job: Job, task: Task, provenance: Provenance, fields: dict[str, Any]) -> Result:
    about = {
        "case": task.scan.case,
        "command": job.command,
        "source": task.source,
        "manifest": task.scan.passed_on,
        "fingerprint": task.fingerprint,
        "versions": _versions(),
        "provenance": provenance,
    }
    settings = provenance.prediction.settings if provenance.prediction else job.settings
    return Result.model_validate({**about, **fields, **settings, **provenance.options})


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "onnxruntime", "simpleitk")}
    return {"sonofetal": __version__} | libraries
