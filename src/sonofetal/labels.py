"""Label images whose values have names. Structures are matched by name wherever they have one."""

from __future__ import annotations

import re
import unicodedata
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.geometry import Volume

ALL = "all"
_MEANINGLESS_NAME = re.compile(r"(segment(ation)?|label|mask|roi|foreground|structure|class)?[ _-]*\d*")
"""What editors call a segment that nobody has named."""
_SYNONYMS = {
    "brain": ("brain", "fetal brain", "brain mask", "icv"),
    "placenta": ("placenta", "placenta mask"),
    "lateral ventricles": ("lateral ventricles", "lateral ventricle", "ventricles"),
    "cavum": ("cavum", "cavum septi pellucidi", "cavum septum pellucidum", "csp"),
    "deep grey": ("deep grey", "deep gray", "deep grey matter", "deep gray matter"),
    "brainstem": ("brainstem", "brain stem"),
}
_MOST_LISTED = 12


@dataclass(frozen=True)
class Segment:
    name: str
    value: int
    layer: int = 0
    """Only a file has layers, for segments that overlap."""

    @property
    def key(self) -> str:
        """The name as it is compared."""
        return _key(self.name)

    @property
    def column(self) -> str:
        """The name as a table's heading has it, before the unit."""
        return "_".join(self.key.split())

    @property
    def is_named(self) -> bool:
        return not _MEANINGLESS_NAME.fullmatch(self.key)


@dataclass(frozen=True, eq=False)
class LabelMap:
    """Whole numbers on a grid, with 0 for the background, and the segment that each other value marks."""

    volume: Volume
    segments: tuple[Segment, ...]

    @classmethod
    def of_mask(cls, mask: Volume, name: str) -> LabelMap:
        """`mask` is uint8 0 or 1."""
        return cls(mask, (Segment(name, 1),))

    @classmethod
    def of_names(cls, volume: Volume, names: Mapping[int, str]) -> LabelMap:
        return cls(volume, tuple(Segment(name, value) for value, name in names.items()))

    @classmethod
    def of_values(
        cls, volume: Volume, values: Sequence[int], known: Mapping[int, str], word: str = "label"
    ) -> LabelMap:
        """A value with no `known` name is called `word`, with the value behind if there are several."""
        usual = {value: f"{word} {value}" if len(values) > 1 else word for value in values}
        return cls.of_names(volume, {value: known.get(value, name) for value, name in usual.items()})

    @property
    def names(self) -> dict[int, str]:
        return {segment.value: segment.name for segment in self.segments}

    def mask(self, segments: Sequence[Segment] | None = None) -> Volume:
        """Some of the segments, or by default all, as uint8 0 or 1."""
        if segments is None:
            inside = self.volume.array != 0
        elif len(segments) == 1:
            inside = self.volume.array == segments[0].value
        else:
            inside = np.isin(self.volume.array, [segment.value for segment in segments])
        return Volume(inside.view(np.uint8), self.volume.grid)

    def redrawn(self, segment: Segment, mask: Volume) -> LabelMap:
        """With a new 0 or 1 `mask` for one segment. Where it grows, it takes the voxels of any other."""
        if self.segments == (segment,) and segment.value == 1:
            return LabelMap(mask, self.segments)
        array = self.volume.array * (self.volume.array != segment.value)
        box = mask.occupied_box()
        array[box][mask.array[box] != 0] = segment.value
        return LabelMap(Volume(array, self.volume.grid), self.segments)

    def volumes_ml(self) -> dict[Segment, float]:
        tight = self.volume.cropped(self.volume.occupied_box())
        return {
            segment: int(np.count_nonzero(tight.array == segment.value)) * tight.grid.voxel_ml
            for segment in self.segments
        }

    def counterpart(self, other: Segment) -> Segment | None:
        """The segment that is another label's `other`: by name if both have names, and else by value."""
        for segment in self.segments:
            if segment.is_named and segment.key == other.key:
                return segment
        for segment in self.segments:
            if segment.value == other.value and not (segment.is_named and other.is_named):
                return segment
        return None

    def renumbered(self, values: Mapping[Segment, int]) -> LabelMap:
        """With a new value for each segment."""
        if all(segment.value == value for segment, value in values.items()):
            return self
        volume = Volume.zeros(self.volume.grid, np.int32)
        for segment, value in values.items():
            volume.array[self.volume.array == segment.value] = value
        return LabelMap.of_names(volume, {value: segment.name for segment, value in values.items()})


def choose(segments: Sequence[Segment], wanted: str | None, usual: str | None = None) -> list[Segment]:
    """The segments that make up one structure.

    `wanted` is the user's choice: a name, a value, or "all". Without it, the structure is the one named
    `usual`, or a file's only segment unless its name says that it is something else. Without `usual`
    either, it is the only segment, or the one that is named as a brain.
    """
    if not segments:
        return []
    if wanted is not None:
        chosen = _by_name_or_value(segments, _key(wanted))
    elif len(segments) == 1 and not (usual and segments[0].is_named):
        chosen = list(segments)
    else:
        chosen = [segment for segment in segments if structure_of(segment) == (usual or "brain")]
    if not chosen:
        listed = ", ".join(repr(segment.name) for segment in segments[:_MOST_LISTED])
        if len(segments) > _MOST_LISTED:
            listed += ", ..."
        raise ScanError(
            f"it has no segment '{wanted or usual or 'brain'}', only {listed}.", kind="other segments"
        )
    return chosen


def has(segments: Sequence[Segment], wanted: str) -> bool:
    """Whether `choose` would find it."""
    return bool(_by_name_or_value(segments, _key(wanted)))


def structure_of(segment: Segment) -> str | None:
    """Which of our own structures the segment's name stands for, if any."""
    return next((structure for structure, names in _SYNONYMS.items() if segment.key in names), None)


def standard_name(segment: Segment) -> str:
    """Our own name for its structure, or else its name as that is compared."""
    return structure_of(segment) or (f"label {segment.key}" if segment.key.isdecimal() else segment.key)


def on_common_values(maps: Mapping[str, LabelMap]) -> dict[str, LabelMap]:
    """Label maps, by case, renumbered so that a name has the same value in all: the first one that it had."""
    segments = [segment for labels in maps.values() for segment in labels.segments]
    pairs = list(dict.fromkeys((segment.key, segment.value) for segment in segments if segment.is_named))
    value_of: dict[str, int] = {}
    for key, value in pairs:
        if key not in value_of:
            used = set(value_of.values())
            value_of[key] = next(free for free in count(value) if free not in used)
    if all(value_of[key] == value for key, value in pairs):
        return dict(maps)
    for case, labels in maps.items():
        for segment in labels.segments:
            if not segment.is_named:
                raise ScanError(
                    f"{case}: its label {segment.value} has no name, and the other labels give their names "
                    "different values, so it cannot be matched. Name it."
                )
    return {
        case: labels.renumbered({segment: value_of[segment.key] for segment in labels.segments})
        for case, labels in maps.items()
    }


def checksum(labels: Volume) -> int:
    """A CRC-32 of which voxels have which value. Their number type does not change it."""
    box = labels.occupied_box()
    tight = np.ascontiguousarray(labels.array[box].T, np.int16)
    return zlib.crc32(tight.data, zlib.crc32(repr(box).encode()))


def _by_name_or_value(segments: Sequence[Segment], key: str) -> list[Segment]:
    by_name = [segment for segment in segments if segment.key == key]
    by_value = [segment for segment in segments if str(segment.value) == key]
    if by_name:
        return by_name
    if len(by_value) == 1:
        return by_value
    return list(segments) if key == ALL else []


def _key(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).replace("_", " ").casefold().split())
