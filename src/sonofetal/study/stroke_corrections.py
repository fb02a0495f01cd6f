"""Strokes among a case's corrections, which mend its mask or one of its named structures."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.geometry import Volume
from sonofetal.io.names import stem
from sonofetal.io.segmentation import Segmentation, write_slicer
from sonofetal.labels import LabelMap, Segment, standard_name
from sonofetal.placenta.settings import main_of
from sonofetal.strokes.files import strokes_on
from sonofetal.strokes.predict import mask_from_strokes
from sonofetal.study.kinds import Kind, Part

STROKES = "strokes"


def target_of(path: Path) -> str | None:
    """The structure that `strokes-<name>` is for. Plain `strokes` are for the mask, and give None."""
    name = stem(path)[len(STROKES) + 1 :]
    return standard_name(Segment(name.replace("-", " "), 0)) if name else None


def aim(choices: Mapping[Part, LabelMap], name: str | None, kind: Kind) -> tuple[Part, LabelMap, Segment]:
    """The segment of that name, with the part that holds it. With no name it is the mask's."""
    for part, labels in choices.items():
        names = [standard_name(segment) for segment in labels.segments]
        if name in names:
            return part, labels, labels.segments[names.index(name)]
        if name is None and (kind.structure or len(names) == 1):
            return part, labels, labels.segments[main_of(names)]
    known = ", ".join(segment.name for labels in choices.values() for segment in labels.segments)
    raise ScanError(f"its name is of no structure here. Call it strokes-<name>, with one of: {known}.")


def mended(labels: LabelMap, segment: Segment, file: Segmentation, scan: Volume) -> LabelMap:
    """One segment follows the strokes. Where it grows, it takes the voxels of any other."""
    strokes = strokes_on(scan.grid, file)
    if not strokes.array.any():
        raise ScanError("it has no strokes. Draw some, or move the file out.")
    before = labels.mask([segment])
    after = mask_from_strokes(scan, strokes, before)
    array = np.where(after.array, segment.value, labels.volume.array * (1 - before.array))
    return replace(labels, volume=Volume(array.astype(labels.volume.array.dtype), scan.grid))


def as_file(labels: LabelMap) -> bytes:
    """The content of a Slicer segmentation."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "labels.seg.nrrd")
        write_slicer(labels, path, {})
        return path.read_bytes()
