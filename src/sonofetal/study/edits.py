"""Noticing what a user has changed in a case's folder. It reads no volume, so a whole study is quick."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sonofetal.io.digests import crc32
from sonofetal.io.names import RESULT_FILE
from sonofetal.study.result import RECORD_FILE, Result

CORRECTIONS = "corrections"
VOLUME_ENDINGS = (".nii", ".nii.gz", ".nrrd", ".mha", ".mhd", ".nhdr")
POSE_ENDINGS = (".json", ".tfm")


@dataclass(frozen=True)
class Edits:
    """Each file is given by its name, with its checksum."""

    stored: dict[str, Any] = field(default_factory=dict)
    """All that `corrections/` holds, but for notes and pictures."""
    in_place: dict[str, Any] = field(default_factory=dict)
    """The outputs that can be corrected and are no longer as we wrote them."""
    fields: dict[str, Any] | None = field(default_factory=dict)
    """The changed fields of `result.json`, with their new values; None if it is no longer valid JSON."""

    def are_measured(self, result: Result) -> bool:
        """Whether the result already follows from all of them."""
        known = {name: record.checksum for name, record in result.provenance.corrections.items()}
        return self.stored == known and not self.in_place


def find_edits(folder: Path, result: Result, checksum: Callable[[Path], Any] = crc32) -> Edits:
    stored = {}
    if (folder / CORRECTIONS).is_dir():
        for path in sorted((folder / CORRECTIONS).iterdir()):
            is_data = path.name.lower().endswith(VOLUME_ENDINGS + POSE_ENDINGS)
            if is_data and path.is_file() and not path.name.startswith("."):
                stored[path.name] = checksum(path)
    in_place = {}
    for name in result.kind.editable_files:
        if (folder / name).is_file() and checksum(folder / name) != result.checksums.get(name):
            in_place[name] = checksum(folder / name)
    fields = changed_fields(folder)
    if fields is None or fields.keys() & set(result.kind.editable_fields):
        in_place[RESULT_FILE] = crc32(folder / RESULT_FILE)
    return Edits(stored, in_place, fields)


def changed_fields(folder: Path) -> dict[str, Any] | None:
    """What `result.json` says that our own copy does not; None if it cannot be read."""
    try:
        shown = (folder / RESULT_FILE).read_bytes()
        own = (folder / RECORD_FILE).read_bytes()
    except FileNotFoundError:
        return {}
    if shown == own:
        return {}
    try:
        edited = dict(json.loads(shown))
    except (ValueError, TypeError):
        return None
    original = json.loads(own)
    return {name: value for name, value in edited.items() if name not in original or original[name] != value}
