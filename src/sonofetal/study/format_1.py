"""Results of format 1, which sonofetal 0.1 and 0.2 wrote, brought to the present format."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError
from sonofetal.flags import Flag
from sonofetal.io.atomic import json_bytes, write_bytes
from sonofetal.io.digests import crc32, sha256
from sonofetal.io.itk_transform import load_transform
from sonofetal.io.names import EVALUATION_FILE, EVALUATION_TABLE, REPORT_FILE, RESULT_FILE, RESULTS_TABLE
from sonofetal.io.reading import ReadOptions
from sonofetal.io.work_folder import WorkFolder
from sonofetal.sheets.cells import parse_mm
from sonofetal.sheets.sheet import compact
from sonofetal.study import kinds
from sonofetal.study.candidates import CALIPERS_FILE, POSE_FILE
from sonofetal.study.edits import CORRECTIONS
from sonofetal.study.result import PredictionRecord, Provenance, Result, ScanRecord, stored_options

ORIGINAL_RESULT = "result.format1.json"
_KINDS = {
    "brain": kinds.BRAIN,
    "head": kinds.HEAD,
    "placenta": kinds.PLACENTA,
    "fuse": kinds.LABELS,
    "convert": kinds.CONVERTED,
}
_SETTINGS = (
    "method",
    "model_sha256",
    "model_trained_on",
    "head_model_sha256",
    "atlases_stamp",
    "segment",
    "fusion",
)
_OPTIONS = ("aligned_voxel_mm", "scaled")
_REPORTED = (
    *("confidence", "factors", "eye_mm", "ellipsoid_radii_mm"),
    *("placenta_low_ml", "placenta_high_ml", "site", "agreement", "similarity", "certainty", "atlases"),
)
_MODEL_FILES = ("probability.nii.gz", kinds.STACK_FILE, "slice_votes.jpg")
_MODEL_FLAGS = (
    *("uncertain_pose", "uncertain_mask", "outside_protocol", "no_falx", "no_eye", "doubtful_eye"),
    *("cut_off", "implausible_size", "uncertain_head", "uncertain_outline"),
    *("stages_disagree", "unlike_training", "starter_model", "unlike_atlases", "atlases_disagree"),
)
_OWN_FILES = {
    REPORT_FILE: rb"(?s).*<footer>sonofetal 0\.[12]\.",
    EVALUATION_TABLE: rb"case,status,data,present,",
    EVALUATION_FILE: rb'{\s+"data": "\w+",\s+"unmatched"',
}
"""How the files begin that format 1 wrote beside its table and kept no digest of."""


def upgraded(fields: dict[str, Any], folder: Path) -> Result:
    """The result in that case's folder, with what can be told of its provenance. Nothing is written."""
    kind = _KINDS[fields["command"]]
    files = [Path(name).name for name in fields.get("files", ())]
    checksums = fields.get("checksums", {})
    if fields["status"] == "refused":  # Its files, if any, are those of a run that was stopped.
        checksums = {name: crc32(folder / name) for name in files if (folder / name).is_file()}
    listed, defaults = _given(fields)
    segments = _segments(fields, kind)
    prediction = None
    if fields["status"] != "refused":
        prediction = PredictionRecord(
            settings={name: fields[name] for name in _SETTINGS if name in fields},
            segments=segments,
            scan_to_brain=fields.get("scan_to_brain"),
            calipers=[fields[name] for name in kind.caliper_fields] if kind == kinds.HEAD else None,
            reported={name: fields[name] for name in _REPORTED if name in fields},
            flags=[
                Flag.review(code, f"the model flagged it as {code.replace('_', ' ')}")
                for code in fields.get("flags", ())
                if code in _MODEL_FLAGS
            ],
            files=[name for name in files if name in _MODEL_FILES],
            seen_in_training=None if kind in (kinds.BRAIN, kinds.PLACENTA) else False,
        )
    provenance = Provenance(
        kind=kind.name,
        scan=ScanRecord(
            reading=stored_options(_reading(fields)) if kind != kinds.HEAD else {},
            is_series=fields.get("spacing_source") == "DICOM slice positions",
        ),
        listed=listed,
        defaults=defaults,
        options={name: fields[name] for name in _OPTIONS if name in fields},
        prediction=prediction,
        segments=segments,
    )
    return Result.model_validate(fields | {"files": files, "checksums": checksums, "provenance": provenance})


def _segments(fields: Mapping[str, Any], kind: kinds.Kind) -> dict[int, str]:
    if fields["status"] == "refused":
        return {}
    if kind.structure:
        return {1: kind.structure}
    values = [int(value) for value in fields.get("label_ml", ())]
    return {value: f"label {value}" if len(values) > 1 else "label" for value in values}


def _given(fields: Mapping[str, Any]) -> tuple[dict[str, float], dict[str, float]]:
    """The values from the manifest, and those from options."""
    cells = fields.get("manifest", {})
    listed: dict[str, float] = {}
    defaults: dict[str, float] = {}
    if (weeks := fields.get("age_weeks")) and fields.get("age_source") != "HC":
        whole_days = round(7 * weeks) / 7  # The result has it rounded.
        (listed if cells else defaults)["age_weeks"] = whole_days if round(whole_days, 2) == weeks else weeks
    for heading, text in cells.items():
        if fields.get("placental_quotient") and re.fullmatch(r"(crl|crownrumplength)(mm)?", compact(heading)):
            listed["crl_mm"] = parse_mm(text, heading, RESULT_FILE)
    if fields["command"] == "head" and fields.get("spacing_source") == "user":
        defaults["pixel_mm"] = fields["spacing_mm"][0]
    return listed, defaults


def _reading(fields: Mapping[str, Any]) -> ReadOptions:
    """Format 1 did not store its options for reading, but they show in the flags and the spacing."""
    source = fields.get("spacing_source", "")
    flags = fields.get("flags", ())
    options: dict[str, Any] = {"mirror": "kretz_mirrored" in flags}
    if source == "user":
        options["spacing_mm"] = fields["spacing_mm"]
    if source == "Kretz beam geometry":
        options["kretz_voxel_mm"] = fields["spacing_mm"][0]
    if source.endswith("--slice-step"):
        options["slice_step_mm"] = fields["spacing_mm"][2]
    for flag in flags:
        if (match := re.fullmatch(r"frame_(\d+)_of_\d+", flag)) and "first was taken" not in fields["reason"]:
            options["frame"] = int(match[1])
    return ReadOptions(**options)


def earlier_corrections(folder: Path, result: Result) -> dict[str, bytes]:
    """The edits that only format 1 holds, as files for `corrections/`.

    They are a mask that a later run renamed, and a pose or calipers changed in `result.json`.
    """
    found = {}
    kind = result.kind
    renamed = [path for name in kind.mask_files for path in folder.glob(f"edited[0-9]*-{name}")]
    edited_since = any(
        (folder / name).is_file() and crc32(folder / name) != result.checksums.get(name)
        for name in kind.mask_files
    )
    if renamed and not edited_since:
        latest = max(renamed, key=lambda path: (path.stat().st_mtime_ns, len(path.name), path.name))
        found[latest.name.partition("-")[2]] = latest.read_bytes()
    written = _written_pose(folder, result)
    if written is not None and not np.allclose(written, result.value("scan_to_brain"), rtol=0, atol=1e-4):
        found[POSE_FILE] = json_bytes({"scan_to_brain": result.value("scan_to_brain")})
    if kind == kinds.HEAD and result.status != "refused":
        calipers = {name: result.value(name) for name in kind.caliper_fields}
        lengths = np.linalg.norm(
            np.diff(list(calipers.values()), axis=1)[:, 0] * result.value("spacing_mm"), axis=1
        )
        if not np.allclose(lengths, [result.value("bpd_mm"), result.value("ofd_mm")], rtol=0, atol=0.11):
            found[CALIPERS_FILE] = json_bytes(calipers)
    return found


def _written_pose(folder: Path, result: Result) -> np.ndarray | None:
    path = folder / kinds.TRANSFORM
    if result.status == "refused" or not path.is_file() or crc32(path) != result.checksums.get(path.name):
        return None
    try:
        return load_transform(path)
    except ScanError:
        return None


def migrate_case(folder: Path, result: Result) -> Result:
    """Keep the original, and put its edits into `corrections/`. The caller stores the result."""
    if not (folder / ORIGINAL_RESULT).exists():
        original = json.loads((folder / RESULT_FILE).read_bytes())
        original.pop("manifest", None)  # The result keeps these cells, until a run drops the private ones.
        write_bytes(folder / ORIGINAL_RESULT, json_bytes(original))
    corrections = earlier_corrections(folder, result)
    for name, content in corrections.items():
        if not (folder / CORRECTIONS / name).exists():
            write_bytes(folder / CORRECTIONS / name, content)
    prediction = result.provenance.prediction
    if prediction and POSE_FILE in corrections:
        pose = np.asarray(_written_pose(folder, result)).tolist()
        result = result.with_provenance(prediction=prediction.model_copy(update={"scan_to_brain": pose}))
    return result.with_fields(format_version=2)


def migrate_folder(folder: WorkFolder) -> None:
    """Own the table and the pages of format 1. They may have been edited, so a copy of each page is kept."""
    stamp = folder.own / "table.sha256"
    if not stamp.exists():
        return
    folder.vouch_for(RESULTS_TABLE, stamp.read_text().split())
    for name, start in _OWN_FILES.items():
        path = folder.path / name
        if path.is_file() and re.match(start, path.read_bytes()):
            write_bytes(folder.own / "format-1" / name, path.read_bytes())
            folder.vouch_for(name, [sha256(path)])
    stamp.unlink()


def made_from(results: Sequence[Result], scans: Sequence[ScanRef]) -> dict[str, ScanRef]:
    """By case, the scans that format 1's fingerprints show these results to be of.

    That fingerprint covers the files' sizes and dates, which a move or a new name leaves as they were.
    """
    by_fingerprint: dict[str, list[Result]] = {}
    runs = set()
    for result in results:
        by_fingerprint.setdefault(result.fingerprint, []).append(result)
        settings = {
            name: result.value(name) for name in _SETTINGS + _OPTIONS if name in (result.model_extra or {})
        }
        runs.add((json.dumps(settings), result.versions.get("sonofetal"), result.command == "head"))
    found: dict[str, list[ScanRef]] = {}
    for scan in scans:
        stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in scan.files()]
        for settings_text, version, is_2d in runs:
            reading = None if is_2d else f"Scans(options={scan.reading!r})"
            content = json.dumps(
                [stamps, scan.given, json.loads(settings_text), reading, version], sort_keys=True
            )
            found.setdefault(hashlib.sha256(content.encode()).hexdigest()[:16], []).append(scan)
    # Files of one size and date, as an archive may give, cannot be told apart in this way.
    return {
        made[0].case: found[fingerprint][0]
        for fingerprint, made in by_fingerprint.items()
        if len(made) == len(found.get(fingerprint, ())) == 1
    }
