"""A prediction under the corrections taken so far, and which files are to be adopted as corrections."""

import json
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from sonofetal.flags import Flag, without
from sonofetal.geometry import Volume
from sonofetal.io.itk_transform import load_transform
from sonofetal.io.segmentation import read_segmentation, slicer_bytes
from sonofetal.labels import LabelMap, checksum
from sonofetal.study import correction_files
from sonofetal.study.candidates import Candidate, CorrectionError, blaming
from sonofetal.study.edits import CORRECTIONS
from sonofetal.study.findings import Findings, GivenLengths
from sonofetal.study.kinds import DRAWN_FILES, Part
from sonofetal.study.result import CorrectionRecord, Result, ScanRecord

UNUSED_FLAG = "correction_unused"
LABEL_OFF_SCAN = "label_off_scan"
"""The flag of a dataset's label that does not fit its scan, which correcting it ends."""
_Value = LabelMap | GivenLengths | dict[str, np.ndarray] | np.ndarray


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


class Overlay:
    """The findings and the adoption, as the parts are taken one by one."""

    def __init__(self, prediction: Findings, scan: Volume, now: ScanRecord, earlier: Result) -> None:
        self.findings = prediction
        self.adoption = Adoption()
        self._predicted = prediction.labels
        self.scan = scan
        self._now = now
        self.earlier = earlier
        self.paths: dict[Part, Path] = {}
        """Where the user saved each corrected part."""
        self._names: dict[Part, str] = {}
        """Its name in `corrections/`."""

    def take(self, candidates: list[Candidate]) -> None:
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

    def adopt(self, part: Part, labels: LabelMap, strokes: Candidate) -> None:
        """What strokes gave, as the part's correction, in the place of those that it includes."""
        adoption = self.adoption
        included = self.earlier.kind.parts_within(part)
        for before in (self._names.pop(one) for one in included if self.paths.pop(one, None)):
            record = adoption.records.pop(before)
            adoption.kept_as_output.pop(before, None)
            if adoption.incoming.pop(before, None) is None:
                adoption.superseded[before] = record.checksum
        name = DRAWN_FILES[part]
        content = slicer_bytes(labels)
        adoption.incoming[name] = content
        adoption.records[name] = CorrectionRecord(
            checksum=zlib.crc32(content), made_on=self._now, segments=labels.names
        )
        adoption.newest_ns = max(adoption.newest_ns or 0, strokes.path.stat().st_mtime_ns)
        self._apply(replace(strokes, part=part, name=name), labels, is_predicted=False)

    def frame_change(self, candidate: Candidate) -> np.ndarray | None:
        """Into the scan's present frame. One that was made on other voxels is set aside, and gives None."""
        old_to_new = _frame_change(candidate.made.made_on, self._now)
        if old_to_new is None:
            self.findings = replace(self.findings, flags=(*self.findings.flags, Flag(UNUSED_FLAG)))
            self.adoption.notices.append(
                f"{self.earlier.case}: {CORRECTIONS}/{candidate.name} was made on another scan or frame. "
                "It is kept, and not used."
            )
        return old_to_new

    def _take_from(self, candidates: list[Candidate]) -> Candidate | None:
        if not candidates:
            return None
        old_to_new = self.frame_change(candidates[0])
        if old_to_new is None:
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
        if chosen.name in self.earlier.kind.mask_files and np.allclose(old_to_new, np.eye(4)):
            self.adoption.kept_as_output[chosen.name] = chosen.content
        return chosen

    def _read(self, candidate: Candidate, old_to_new: np.ndarray) -> tuple[_Value, bool]:
        """Its value in the scan's present frame, and whether it is a model's untouched output."""
        kind = self.earlier.kind
        path = candidate.path
        with blaming(path):
            if candidate.part == "mask":
                file = read_segmentation(path).moved(old_to_new)
                labels = correction_files.place_mask(
                    file, kind, candidate.made, self.scan, self._predicted, candidate.is_new
                )
                return labels, file.is_predicted
            if candidate.part == "structures":
                file = read_segmentation(path).moved(old_to_new)
                labels = correction_files.place_structures(file, kind, candidate.made, self.scan)
                return labels, file.is_predicted
            if candidate.part == "lengths":
                fields = (
                    json.loads(candidate.content)
                    if candidate.is_in_place
                    else correction_files.read_fields(path)
                )
                return correction_files.as_lengths(fields, kind, self.scan, old_to_new), False
            if path.suffix.lower() == ".tfm":
                fields = {"scan_to_brain": load_transform(path)}
            else:
                fields = correction_files.read_fields(path)
            if candidate.part == "planes":
                return correction_files.as_planes(fields, old_to_new), False
            if candidate.part == "calipers":
                return correction_files.as_calipers(fields, kind, self.scan, old_to_new), False
            pose = correction_files.as_pose(fields.get("scan_to_brain"))
            return correction_files.carried_pose(pose, old_to_new), False

    def _is_as_shown(self, part: Part, value: _Value) -> bool:
        """An output that was saved again without a change is no correction."""
        if isinstance(value, GivenLengths | dict):
            return False
        if isinstance(value, LabelMap) and part == "structures":
            record = self.earlier.provenance
            return checksum(value.volume) == record.structures_checksum and value.names == record.structures
        if isinstance(value, LabelMap):
            shown = self.earlier.provenance.mask_checksum
            if shown is None and self._predicted:
                shown = checksum(self._predicted.volume)
            return checksum(value.volume) == shown and value.names == self.earlier.provenance.segments
        pose = self.earlier.value("scan_to_brain")
        return part == "pose" and pose is not None and np.allclose(value, pose, rtol=0, atol=1e-5)

    def _apply(self, chosen: Candidate, value: _Value, is_predicted: bool) -> None:
        found = self.findings
        if isinstance(value, GivenLengths):
            found = replace(found, lengths=value)
        elif isinstance(value, dict):
            found = replace(found, planes=value)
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
        self.paths[chosen.part] = chosen.path
        self._names[chosen.part] = chosen.name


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
    if isinstance(one, GivenLengths | dict):
        return repr(one) == repr(other)
    if isinstance(one, LabelMap):
        return isinstance(other, LabelMap) and np.array_equal(one.volume.array, other.volume.array)
    return isinstance(other, np.ndarray) and np.allclose(one, other, rtol=0, atol=1e-3)
