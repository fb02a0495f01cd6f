"""Laying a user's corrections over a prediction, and working out which files to adopt as corrections."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from sonofetal.anatomy import size_mm
from sonofetal.brain.pose import Pose
from sonofetal.datasets.label_check import check_pose
from sonofetal.errors import ScanError, UsageError
from sonofetal.flags import Flag, without
from sonofetal.geometry import Volume, transforms
from sonofetal.io.atomic import json_bytes
from sonofetal.io.itk_transform import load_transform
from sonofetal.io.names import RESULT_FILE, stem
from sonofetal.io.segmentation import read_segmentation
from sonofetal.labels import LabelMap, checksum
from sonofetal.study import correction_files
from sonofetal.study.edits import CORRECTIONS, POSE_ENDINGS, VOLUME_ENDINGS, Edits
from sonofetal.study.findings import Findings, GivenLengths
from sonofetal.study.kinds import Kind, Part
from sonofetal.study.result import CorrectionRecord, Result, ScanRecord

POSE_FILE = "pose.json"
CALIPERS_FILE = "calipers.json"
LENGTHS_FILE = "lengths.json"
UNUSED_FLAG = "correction_unused"
LABEL_OFF_SCAN = "label_off_scan"
"""The flag of a dataset's label that does not fit its scan, which correcting it ends."""
_NAMES: dict[Part, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "mask": (("mask", "brain_mask"), VOLUME_ENDINGS),
    "pose": (("pose", "scan_to_brain"), POSE_ENDINGS),
    "calipers": (("calipers",), (".json",)),
    "structures": (("labels",), VOLUME_ENDINGS),
    "lengths": (("lengths",), (".json",)),
}
"""The stems and the endings that each part may have in `corrections/`."""
_MAX_TURN_DEG = 10.0
"""A model's structures were found under its own pose, and go when that is corrected by more."""
_Value = LabelMap | GivenLengths | np.ndarray


class CorrectionError(UsageError):
    """A correction cannot be used. It and the earlier result both stay as they are."""


@dataclass
class Adoption:
    """How a case's `corrections/` is to change. Files are given by name."""

    records: dict[str, CorrectionRecord] = field(default_factory=dict)
    """All that it then holds."""
    incoming: dict[str, bytes] = field(default_factory=dict)
    superseded: dict[str, int] = field(default_factory=dict)
    """To be moved into `earlier/`, each with its checksum."""
    adopted: list[str] = field(default_factory=list)
    """The edited outputs whose content is wholly among `incoming`."""
    kept_as_output: dict[str, bytes] = field(default_factory=dict)
    """A user's mask that serves as it is, with any other segments that they drew in it."""
    newest_ns: int | None = None
    """When the latest new correction was saved."""
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Candidate:
    part: Part
    path: Path
    """Where the user saved it."""
    name: str
    """In `corrections/`."""
    content: bytes
    made: CorrectionRecord
    is_new: bool
    is_in_place: bool


def lay_over(
    prediction: Findings, scan: Volume, now: ScanRecord, folder: Path, earlier: Result, edits: Edits
) -> tuple[Findings, Adoption]:
    """`earlier` is the result that the user saw in `folder`, and `now` is the scan as it is read now."""
    overlay = _Overlay(prediction, scan, now, earlier)
    candidates = list(_candidates(folder, earlier, now, edits))
    for part in earlier.kind.parts:
        overlay.take([candidate for candidate in candidates if candidate.part == part])
    if (edits.fields or {}).keys() - set(earlier.kind.editable_fields):
        overlay.adoption.adopted = [name for name in overlay.adoption.adopted if name != RESULT_FILE]
    return overlay.finished(), overlay.adoption


def _candidates(folder: Path, earlier: Result, now: ScanRecord, edits: Edits) -> Iterator[_Candidate]:
    kind = earlier.kind
    seen = earlier.provenance.scan if earlier.provenance.scan.voxel_digest else now

    def new(part: Part, path: Path, name: str, content: bytes) -> _Candidate:
        names = earlier.provenance.structures if part == "structures" else earlier.provenance.segments
        made = CorrectionRecord(checksum=zlib.crc32(content), made_on=seen, segments=names)
        return _Candidate(part, path, name, content, made, is_new=True, is_in_place=path.parent == folder)

    for name, present in edits.stored.items():
        path = folder / CORRECTIONS / name
        candidate = new(_part_of(path, kind), path, name, path.read_bytes())
        known = earlier.provenance.corrections.get(name)
        yield (
            replace(candidate, made=known, is_new=False) if known and known.checksum == present else candidate
        )
    for name in edits.in_place:
        path = folder / name
        if name != RESULT_FILE:
            yield new(_part_of(path, kind), path, name, path.read_bytes())
            continue
        with _blaming(path):
            fields = correction_files.read_fields(path)
        changed = edits.fields or {}
        if "pose" in kind.parts and "scan_to_brain" in changed:
            yield new("pose", path, POSE_FILE, _as_json(fields, ["scan_to_brain"], path))
        if changed.keys() & set(kind.caliper_fields):
            yield new("calipers", path, CALIPERS_FILE, _as_json(fields, list(kind.caliper_fields), path))
        if edited := [name for name in kind.length_fields if name in changed]:
            # Only what the user changed is theirs, now or earlier.
            earlier_file = folder / CORRECTIONS / LENGTHS_FILE
            with _blaming(earlier_file):
                before = correction_files.read_fields(earlier_file) if earlier_file.is_file() else {}
            names = [name for name in kind.length_fields if name in edited or name in before]
            yield new("lengths", path, LENGTHS_FILE, _as_json(fields, names, path))


def _as_json(fields: dict[str, object], names: list[str], path: Path) -> bytes:
    try:
        return json_bytes({name: fields.get(name) for name in names})
    except ValueError:
        raise CorrectionError(f"{path}: {names[0]} holds NaN or an infinite number. Mend it.") from None


def _part_of(path: Path, kind: Kind) -> Part:
    for part in kind.parts:
        stems, endings = _NAMES[part]
        if stem(path).lower() in stems and path.name.lower().endswith(endings):
            return part
    usual = {
        "mask": f"{kind.mask_stem}.nii.gz or .seg.nrrd",
        "pose": POSE_FILE,
        "calipers": CALIPERS_FILE,
        "structures": "labels.nii.gz or .seg.nrrd",
        "lengths": LENGTHS_FILE,
    }
    names = ", ".join(usual[part] for part in kind.parts) or "nothing"
    raise CorrectionError(
        f"{path}: not a correction that this result takes ({names}). Rename it or move it out."
    )


class _Overlay:
    """The findings and the adoption, as the parts are taken one by one."""

    def __init__(self, prediction: Findings, scan: Volume, now: ScanRecord, earlier: Result) -> None:
        self.findings = prediction
        self.adoption = Adoption()
        self._predicted = prediction.labels
        self._predicted_pose = prediction.scan_to_brain
        self._scan = scan
        self._now = now
        self._earlier = earlier
        self._paths: dict[Part, Path] = {}

    def take(self, candidates: list[_Candidate]) -> None:
        """One part's files. A new one supersedes the old, and several new ones must agree."""
        chosen = self._take_from([one for one in candidates if one.is_new])
        chosen = chosen or self._take_from([one for one in candidates if not one.is_new])
        for candidate in candidates:
            if candidate is not chosen and not candidate.is_in_place:
                self.adoption.superseded[candidate.name] = candidate.made.checksum
        if chosen is None:
            return
        self.adoption.records[chosen.name] = chosen.made
        if chosen.is_new:
            self.adoption.newest_ns = max(self.adoption.newest_ns or 0, chosen.path.stat().st_mtime_ns)
        if chosen.is_in_place:
            self.adoption.incoming[chosen.name] = chosen.content
            self.adoption.adopted.append(chosen.path.name)

    def _take_from(self, candidates: list[_Candidate]) -> _Candidate | None:
        if not candidates:
            return None
        old_to_new = _frame_change(candidates[0].made.made_on, self._now)
        if old_to_new is None:
            self._set_aside(candidates[0])
            return candidates[0]
        read = [(candidate, *self._read(candidate, old_to_new)) for candidate in candidates]
        read = [one for one in read if not (one[0].is_in_place and self._is_as_shown(one[0].part, one[1]))]
        if not read:
            return None
        (chosen, value, is_predicted), *others = read
        for other, other_value, _ in others:
            if not _agree(value, other_value):
                raise CorrectionError(
                    f"{chosen.path} and {other.path}: both were changed, and they differ. "
                    "Move one of them away."
                )
        self._apply(chosen, value, is_predicted)
        if chosen.name in self._earlier.kind.mask_files and np.allclose(old_to_new, np.eye(4)):
            self.adoption.kept_as_output[chosen.name] = chosen.content
        return chosen

    def _read(self, candidate: _Candidate, old_to_new: np.ndarray) -> tuple[_Value, bool]:
        """Its value in the scan's present frame, and whether it is a model's untouched output."""
        kind = self._earlier.kind
        path = candidate.path
        with _blaming(path):
            if candidate.part == "mask":
                file = read_segmentation(path).moved(old_to_new)
                labels = correction_files.place_mask(file, kind, candidate.made, self._scan, self._predicted)
                return labels, file.is_predicted
            if candidate.part == "structures":
                file = read_segmentation(path).moved(old_to_new)
                return correction_files.place_structures(file, candidate.made, self._scan), file.is_predicted
            if candidate.part == "lengths":
                fields = (
                    json.loads(candidate.content)
                    if candidate.is_in_place
                    else correction_files.read_fields(path)
                )
                return correction_files.as_lengths(fields, kind, self._scan, old_to_new), False
            if path.suffix.lower() == ".tfm":
                fields = {"scan_to_brain": load_transform(path)}
            else:
                fields = correction_files.read_fields(path)
            if candidate.part == "calipers":
                return correction_files.as_calipers(fields, kind, self._scan, old_to_new), False
            pose = correction_files.as_pose(fields.get("scan_to_brain"))
            return correction_files.carried_pose(pose, old_to_new), False

    def _is_as_shown(self, part: Part, value: _Value) -> bool:
        """An output that was saved again without a change is no correction."""
        if isinstance(value, GivenLengths):
            return False
        if isinstance(value, LabelMap) and part == "structures":
            record = self._earlier.provenance
            return checksum(value.volume) == record.structures_checksum and value.names == record.structures
        if isinstance(value, LabelMap):
            shown = self._earlier.provenance.mask_checksum
            if shown is None and self._predicted:
                shown = checksum(self._predicted.volume)
            return checksum(value.volume) == shown and value.names == self._earlier.provenance.segments
        pose = self._earlier.value("scan_to_brain")
        return part == "pose" and pose is not None and np.allclose(value, pose, rtol=0, atol=1e-5)

    def _apply(self, chosen: _Candidate, value: _Value, is_predicted: bool) -> None:
        found = self.findings
        if isinstance(value, GivenLengths):
            found = replace(found, lengths=value)
        elif isinstance(value, LabelMap) and chosen.part == "structures":
            found = replace(found, structures=value)
        elif isinstance(value, LabelMap):
            found = replace(found, labels=value, flags=without(found.flags, LABEL_OFF_SCAN))
        elif chosen.part == "pose":
            found = replace(found, scan_to_brain=value)
        else:
            found = replace(found, calipers=value)
        corrected = found.corrected - {chosen.part} if is_predicted else found.corrected | {chosen.part}
        self.findings = replace(found, supplied=found.supplied | {chosen.part}, corrected=corrected)
        self._paths[chosen.part] = chosen.path

    def _set_aside(self, candidate: _Candidate) -> None:
        self.findings = replace(self.findings, flags=(*self.findings.flags, Flag(UNUSED_FLAG)))
        self.adoption.notices.append(
            f"{self._earlier.case}: {CORRECTIONS}/{candidate.name} was made on another scan or frame. "
            "It is kept, and not used."
        )

    def finished(self) -> Findings:
        """With the parts checked against each other, and a predicted pose centred on a corrected mask."""
        found = self.findings
        if "pose" not in self._earlier.kind.parts or not self._paths:
            return found
        if found.labels is None:
            raise CorrectionError(f"{next(iter(self._paths.values()))}: this case has no mask. Add one too.")
        mask = found.labels.volume
        if found.scan_to_brain is not None and "pose" in self._paths:
            with _blaming(self._paths["pose"]):
                check_pose(found.scan_to_brain, mask)
        elif found.scan_to_brain is not None and "mask" in self._paths:
            found = replace(found, scan_to_brain=Pose.centred(mask, found.scan_to_brain).scan_to_brain)
        self._check_inside(found, mask)
        return self._without_stale_structures(found)

    def _check_inside(self, found: Findings, mask: Volume) -> None:
        """Calipers and structures need a pose, and must lie on the head."""
        for part in ("calipers", "lengths", "structures"):
            if part not in self._paths:
                continue
            if found.scan_to_brain is None:
                raise CorrectionError(f"{self._paths[part]}: this case has no pose. Add one too.")
            places_mm, reach = _places_mm(found, part)
            distances_mm = np.linalg.norm(transforms.apply(found.scan_to_brain, places_mm), axis=1)
            if (distances_mm > reach * size_mm(mask.occupied_ml())).any():
                remedy = "Give them in the scan's RAS millimetres."
                if part == "structures":
                    remedy = "Open them with the scan in a viewer."
                raise CorrectionError(f"{self._paths[part]}: the {part} are not on the head. {remedy}")

    def _without_stale_structures(self, found: Findings) -> Findings:
        if not found.structures or "structures" in found.supplied or "pose" not in found.supplied:
            return found
        assert found.scan_to_brain is not None and self._predicted_pose is not None
        if transforms.angle_deg(found.scan_to_brain, self._predicted_pose) < _MAX_TURN_DEG:
            return found
        return replace(found, structures=None, flags=(*found.flags, Flag("structure_model_unused")))


def _places_mm(found: Findings, part: Part) -> tuple[np.ndarray, float]:
    """Points (n, 3) of a part, and how far from the brain's centre they may lie, in its sizes."""
    if part == "calipers":
        assert found.calipers is not None
        return found.calipers.mean(axis=(0, 1))[None], 0.6
    if part == "lengths":
        return np.reshape([ends for ends in found.lengths.ends.values() if ends is not None], (-1, 3)), 1.0
    assert found.structures is not None
    labels = found.structures.volume
    return labels.grid.to_world(np.argwhere(labels.array[::3, ::3, ::3]) * 3), 1.2


def _frame_change(then: ScanRecord, now: ScanRecord) -> np.ndarray | None:
    """From the frame that a correction was made in to the present one; None if it is of other voxels."""
    if then.voxel_digest == now.voxel_digest:
        return np.array(now.affine) @ np.linalg.inv(np.array(then.affine))
    # A native Kretz file converted at another voxel size shows the same anatomy in the same place.
    is_same_frame = then.sha256 == now.sha256 and (then.options.frame or 0) == (now.options.frame or 0)
    if is_same_frame and then.options.kretz_voxel_mm != now.options.kretz_voxel_mm:
        return np.diag([1.0 if then.options.mirror == now.options.mirror else -1.0, 1, 1, 1])
    return None


def _agree(one: _Value, other: _Value) -> bool:
    if isinstance(one, GivenLengths):
        return repr(one) == repr(other)
    if isinstance(one, LabelMap):
        return isinstance(other, LabelMap) and np.array_equal(one.volume.array, other.volume.array)
    return isinstance(other, np.ndarray) and np.allclose(one, other, rtol=0, atol=1e-3)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except ScanError as error:
        raise CorrectionError(f"{path}: {str(error).removeprefix(f'{path.name}: ')}") from None
