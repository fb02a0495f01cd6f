"""Strokes among a case's corrections, which mend its mask or one of its named structures."""

from pathlib import Path

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.geometry import Volume
from sonofetal.io.labels import labels_on
from sonofetal.io.names import stem
from sonofetal.io.segmentation import Segmentation, read_segmentation
from sonofetal.labels import LabelMap, Segment, standard_name
from sonofetal.placenta.settings import main_of
from sonofetal.strokes.files import strokes_on
from sonofetal.strokes.predict import mask_from_strokes
from sonofetal.study.candidates import STROKES, Candidate, blaming
from sonofetal.study.correction_files import check_drawn_on
from sonofetal.study.kinds import BRAIN, PLACENTA, STRUCTURE_FILES, Part
from sonofetal.study.overlay import Overlay
from sonofetal.study.reconciling import with_one_mask


def follow_strokes(overlay: Overlay, candidates: list[Candidate], folder: Path) -> None:
    """What strokes mend becomes a correction of its own, so that no later model changes it."""
    corrected_before = set(overlay.paths)
    for candidate in candidates:
        overlay.adoption.records[candidate.name] = candidate.made
        old_to_new = overlay.frame_change(candidate)
        if old_to_new is None:
            continue
        with blaming(candidate.path):
            part, labels, segment = _aim(overlay, candidate.path, folder)
            if not candidate.is_new and part in corrected_before:
                continue
            file = read_segmentation(candidate.path).moved(old_to_new)
            check_drawn_on(file, candidate.made, overlay.scan)
            labels = _mended(labels, segment, file, overlay.scan)
            if part == "mask" and not labels.volume.array.any():
                raise ScanError("its strokes take away the whole mask. Add one inside the structure.")
        overlay.adopt(part, labels, candidate)


def _aim(overlay: Overlay, path: Path, folder: Path) -> tuple[Part, LabelMap, Segment]:
    """The segment that `strokes-<name>` is for, with its part. Plain `strokes` are for the mask."""
    typed = stem(path)[len(STROKES) + 1 :].replace("-", " ")
    name = standard_name(Segment(typed, 0)) if typed else None
    choices = _parts(overlay, folder, name)
    for part, labels in choices.items():
        names = [standard_name(segment) for segment in labels.segments]
        if name is None and (overlay.earlier.kind.structure or len(names) == 1):
            return part, labels, labels.segments[main_of(names)]
        if name in names:
            return part, labels, labels.segments[names.index(name)]
    known = ", ".join(segment.name for labels in choices.values() for segment in labels.segments)
    raise ScanError(f"its name is of no structure here. Call it strokes-<name>, with one of: {known}.")


def _parts(overlay: Overlay, folder: Path, name: str | None) -> dict[Part, LabelMap]:
    """Those that strokes can mend, as they now are."""
    kind = overlay.earlier.kind
    found = overlay.findings
    grid = overlay.scan.grid
    if kind == PLACENTA and found.structures:  # The mask is one of them, and follows.
        return {"structures": with_one_mask(found, "placenta", overlay.paths).structures or found.structures}
    mask = found.labels or LabelMap.of_mask(Volume.zeros(grid, np.uint8), kind.structure or "label")
    shown = folder / STRUCTURE_FILES[1]
    if kind == BRAIN and name:
        if "structures" in overlay.paths and found.structures:
            return {"mask": mask, "structures": found.structures}
        if shown.is_file():
            return {"mask": mask, "structures": labels_on(grid, read_segmentation(shown))}
    return {"mask": mask}


def _mended(labels: LabelMap, segment: Segment, file: Segmentation, scan: Volume) -> LabelMap:
    strokes = strokes_on(scan.grid, file)
    if not strokes.array.any():
        raise ScanError("it has no strokes. Draw some, or move the file out.")
    return labels.redrawn(segment, mask_from_strokes(scan, strokes, labels.mask([segment])))
