"""The names of a plain label image's values, from an ITK-SNAP description or a dataset's `dataset.json`."""

import json
import re
from pathlib import Path

from sonofetal.errors import ScanError
from sonofetal.io.names import stem

DATASET_DESCRIPTION = "dataset.json"
_MAX_BYTES = 10_000_000
_SNAP_LINE = re.compile(r'\s*(\d+)(?:\s+[\d.,]+){6}\s+"?(.*?)"?\s*')
"""The index, red, green, blue, opacity, two switches and the quoted name."""


def names_for(label: Path, description: Path | None = None) -> dict[int, str]:
    """By value. `description` is an ITK-SNAP file; by default one is looked for beside the label."""
    description = description or description_beside(label)
    if description is None:
        return {}
    if not description.is_file() or description.stat().st_size > _MAX_BYTES:
        raise ScanError(
            f"its name file {description.name} is missing or over 10 MB. Give ITK-SNAP's label description."
        )
    text = description.read_text(encoding="utf-8-sig", errors="replace")
    if description.name == DATASET_DESCRIPTION:
        return _dataset_names(text)
    return _snap_names(text, description.name)


def description_beside(label: Path) -> Path | None:
    folder = label.absolute().parent
    stems = (folder / stem(label), folder / "labels", folder.parent / "labels")
    places = [Path(f"{place}{ending}") for place in stems for ending in (".txt", ".label")]
    places += [
        one.parent / DATASET_DESCRIPTION for one in (folder, *folder.parents) if one.name == "labelsTr"
    ]
    return next((place for place in places if place.is_file()), None)


def _snap_names(text: str, file_name: str) -> dict[int, str]:
    names = {}
    for number, line in enumerate(text.splitlines(), 1):
        if match := _SNAP_LINE.fullmatch(line):
            names[int(match[1])] = match[2]
        elif line.strip() and not line.lstrip().startswith("#"):
            raise ScanError(
                f"line {number} of {file_name} is not an ITK-SNAP label description. Export that file again "
                "from ITK-SNAP, in UTF-8."
            )
    return names


def _dataset_names(text: str) -> dict[int, str]:
    """nnU-Net has a value under each name, and the Decathlon a name under each value."""
    try:
        entries = json.loads(text).get("labels", {}).items()
    except (ValueError, AttributeError):
        raise ScanError(
            f"its {DATASET_DESCRIPTION} is not valid JSON with a table of labels. Mend it."
        ) from None
    names = {}
    for key, entry in entries:
        if isinstance(entry, list) and len(entry) == 1:
            entry = entry[0]  # Longer lists are nnU-Net's regions, which join several values.
        if str(entry).isdecimal():
            names[int(entry)] = key
        elif key.isdecimal() and isinstance(entry, str):
            names[int(key)] = entry
    return names
