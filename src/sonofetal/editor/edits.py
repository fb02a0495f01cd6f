"""From one edit in the page to the correction files that a user could have saved themselves."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal.anatomy import plane_key
from sonofetal.brain.lengths import MEASURED_PLANES
from sonofetal.brain.pose import Pose
from sonofetal.editor.messages import Edit, MovePlane, NamePlane, PlaceLength, PlaceSkull, Revert, Turn
from sonofetal.editor.open_case import OpenCase
from sonofetal.editor.slices import frame_of
from sonofetal.errors import UsageError
from sonofetal.geometry import transforms
from sonofetal.head.lengths import LENGTHS_OF
from sonofetal.io.atomic import json_bytes
from sonofetal.io.segmentation import slicer_bytes
from sonofetal.runner.correcting import Correction, Corrections
from sonofetal.study.candidates import CALIPERS_FILE, LENGTHS_FILE, PLANES_FILE, POSE_FILE, part_of
from sonofetal.study.kinds import DRAWN_FILES, Part
from sonofetal.study.result import ScanRecord

_FILES: dict[Part, str] = {
    "pose": POSE_FILE,
    "calipers": CALIPERS_FILE,
    "lengths": LENGTHS_FILE,
    "planes": PLANES_FILE,
    **DRAWN_FILES,
}


class Editing:
    """A case's corrections while an edit changes them. For a drawing, `case` already has its labels."""

    def __init__(self, case: OpenCase, corrections: Corrections, scan: ScanRecord) -> None:
        self.corrections = dict(corrections)
        self._case = case
        self._kind = case.result.kind
        self._scan = scan

    def take(self, edit: Edit) -> None:
        if isinstance(edit, Revert):
            self._revert(edit.parts)
        elif isinstance(edit, Turn):
            self._turn(edit)
        elif isinstance(edit, MovePlane):
            self._move(edit)
        elif isinstance(edit, PlaceSkull):
            ends = self._case.from_mm(edit.ends).tolist()
            self._set("calipers", dict(zip(self._kind.caliper_fields, ends, strict=False)))
        elif isinstance(edit, PlaceLength):
            ends = edit.ends and self._case.from_mm(edit.ends).tolist()
            self._set("lengths", self._fields("lengths") | {self._kind.ends_fields.get(edit.name, ""): ends})
        elif isinstance(edit, NamePlane):
            self._set("lengths", self._lengths_but(LENGTHS_OF.get(self._plane, ())) | {"plane": edit.name})
        else:
            for part in self._case.drawn:
                labels = self._case.layers[part].labels
                self._drop(self._kind.parts_within(part))
                self._put(part, slicer_bytes(labels), labels.names)

    @property
    def _plane(self) -> str:
        return self._case.result.value("plane")

    def _revert(self, parts: list[Part]) -> None:
        """Strokes that were saved as a file would otherwise mend the prediction again."""
        dropped = {*parts}
        for part in dropped & DRAWN_FILES.keys():
            dropped |= {"strokes", *self._kind.parts_within(part)}
        self._drop(dropped)

    def _turn(self, turn: Turn) -> None:
        mask = self._case.layers["mask"].labels.volume if "mask" in self._case.layers else None
        axes = transforms.affine(np.array([turn.right, turn.front, np.cross(turn.right, turn.front)]))
        if mask is None or not mask.array.any() or not transforms.is_rigid(axes):
            raise UsageError("a pose needs a mask. Draw the brain first.")
        self._set("pose", {"scan_to_brain": Pose.centred(mask, axes).scan_to_brain.tolist()})

    def _move(self, move: MovePlane) -> None:
        """Calipers that were placed on the plane as it was are found anew."""
        equation = transforms.plane_equation(frame_of(move.plane)).tolist()
        self._set("planes", self._fields("planes") | {move.name: equation})
        if move.name == "transthalamic":
            self._drop(["calipers"])
        if move.name in MEASURED_PLANES:
            self._set("lengths", self._lengths_but(LENGTHS_OF[move.name]))

    def _lengths_but(self, names: Collection[str]) -> dict[str, Any]:
        left_out = {self._kind.ends_fields[name] for name in names}
        return {name: value for name, value in self._fields("lengths").items() if name not in left_out}

    def _fields(self, part: Part) -> dict[str, Any]:
        """What is corrected of that part so far, with its values in the scan's present frame."""
        result = self._case.result
        now = result.model_extra or {}
        names = [name for file in self._files([part]) for name in json.loads(self.corrections[file].content)]
        if part == "planes":
            now = now.get("planes", {})
            names = [plane_key(name) for name in names]
        return {name: now[name] for name in names if name in now and part in result.corrected}

    def _set(self, part: Part, fields: dict[str, Any]) -> None:
        self._drop([part])
        if fields:
            self._put(part, json_bytes(fields), {})

    def _put(self, part: Part, content: bytes, segments: dict[int, str]) -> None:
        self.corrections[_FILES[part]] = Correction.made_on(self._scan, content, segments)

    def _drop(self, parts: Collection[str]) -> None:
        for name in self._files(parts):
            del self.corrections[name]

    def _files(self, parts: Collection[str]) -> list[str]:
        return [name for name in self.corrections if part_of(Path(name), self._kind) in parts]
