"""The files of a case that may be corrections, each with the part that it is of."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from sonofetal.errors import ScanError, UsageError
from sonofetal.io.atomic import json_bytes
from sonofetal.io.names import RESULT_FILE, stem
from sonofetal.study import correction_files
from sonofetal.study.edits import CORRECTIONS, POSE_ENDINGS, VOLUME_ENDINGS, Edits
from sonofetal.study.kinds import Kind, Part
from sonofetal.study.result import CorrectionRecord, Result, ScanRecord

STROKES = "strokes"
POSE_FILE = "pose.json"
CALIPERS_FILE = "calipers.json"
LENGTHS_FILE = "lengths.json"
PLANES_FILE = "planes.json"
_NAMES: dict[Part, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "mask": (("mask", "brain_mask"), VOLUME_ENDINGS),
    "pose": (("pose", "scan_to_brain"), POSE_ENDINGS),
    "calipers": (("calipers",), (".json",)),
    "structures": (("labels",), VOLUME_ENDINGS),
    "lengths": (("lengths",), (".json",)),
    "planes": (("planes",), (".json",)),
    "strokes": ((STROKES,), VOLUME_ENDINGS),
}
"""The stems and the endings that each part may have in `corrections/`."""


class CorrectionError(UsageError):
    """A correction cannot be used. It and the earlier result both stay as they are."""


@dataclass(frozen=True)
class Candidate:
    part: Part
    path: Path
    """Where the user saved it."""
    name: str
    """In `corrections/`."""
    content: bytes
    made: CorrectionRecord
    is_new: bool
    is_in_place: bool


def find_candidates(folder: Path, earlier: Result, now: ScanRecord, edits: Edits) -> Iterator[Candidate]:
    kind = earlier.kind
    seen = earlier.provenance.scan if earlier.provenance.scan.voxel_digest else now

    def new(part: Part, path: Path, name: str, content: bytes) -> Candidate:
        names = earlier.provenance.structures if part == "structures" else earlier.provenance.segments
        made = CorrectionRecord(checksum=zlib.crc32(content), made_on=seen, segments=names)
        return Candidate(part, path, name, content, made, is_new=True, is_in_place=path.parent == folder)

    for name, present in edits.stored.items():
        path = folder / CORRECTIONS / name
        candidate = new(part_of(path, kind), path, name, path.read_bytes())
        known = earlier.provenance.corrections.get(name)
        yield (
            replace(candidate, made=known, is_new=False) if known and known.checksum == present else candidate
        )
    for name in edits.in_place:
        path = folder / name
        if name != RESULT_FILE:
            yield new(part_of(path, kind), path, name, path.read_bytes())
            continue
        with blaming(path):
            fields = correction_files.read_fields(path)
        changed = edits.fields or {}
        if "pose" in kind.parts and "scan_to_brain" in changed:
            yield new("pose", path, POSE_FILE, _as_json(fields, ["scan_to_brain"], path))
        if changed.keys() & set(kind.caliper_fields):
            yield new("calipers", path, CALIPERS_FILE, _as_json(fields, list(kind.caliper_fields), path))
        if edited := [name for name in kind.length_fields if name in changed]:
            # Only what the user changed is theirs, now or earlier.
            earlier_file = folder / CORRECTIONS / LENGTHS_FILE
            with blaming(earlier_file):
                before = correction_files.read_fields(earlier_file) if earlier_file.is_file() else {}
            names = [name for name in kind.length_fields if name in edited or name in before]
            yield new("lengths", path, LENGTHS_FILE, _as_json(fields, names, path))


def _as_json(fields: dict[str, object], names: list[str], path: Path) -> bytes:
    try:
        return json_bytes({name: fields.get(name) for name in names})
    except ValueError:
        raise CorrectionError(f"{path}: {names[0]} holds NaN or an infinite number. Mend it.") from None


def part_of(path: Path, kind: Kind) -> Part:
    for part in kind.parts:
        stems, endings = _NAMES[part]
        name = stem(path).lower()
        if part == "strokes":  # A structure's name may follow.
            name = re.split("[-_ ]", name)[0]
        if name in stems and path.name.lower().endswith(endings):
            return part
    usual = {
        "mask": f"{kind.mask_stem}.nii.gz or .seg.nrrd",
        "pose": POSE_FILE,
        "calipers": CALIPERS_FILE,
        "structures": "labels.nii.gz or .seg.nrrd",
        "lengths": LENGTHS_FILE,
        "planes": PLANES_FILE,
        "strokes": "strokes.nii.gz or .seg.nrrd",
    }
    names = ", ".join(usual[part] for part in kind.parts) or "nothing"
    raise CorrectionError(
        f"{path}: not a correction that this result takes ({names}). Rename it or move it out."
    )


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except ScanError as error:
        raise CorrectionError(f"{path}: {str(error).removeprefix(f'{path.name}: ')}") from None
