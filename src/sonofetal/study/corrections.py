"""Laying a user's corrections over a prediction."""

from pathlib import Path

from sonofetal.geometry import Volume
from sonofetal.io.names import RESULT_FILE
from sonofetal.study.candidates import find_candidates
from sonofetal.study.edits import Edits
from sonofetal.study.findings import Findings
from sonofetal.study.overlay import Adoption, Overlay
from sonofetal.study.reconciling import reconciled, with_one_mask
from sonofetal.study.result import Result, ScanRecord
from sonofetal.study.stroke_corrections import follow_strokes


def lay_over(
    prediction: Findings, scan: Volume, now: ScanRecord, folder: Path, earlier: Result, edits: Edits
) -> tuple[Findings, Adoption]:
    """`earlier` is the result that the user saw in `folder`, and `now` is the scan as it is read now."""
    overlay = Overlay(prediction, scan, now, earlier)
    candidates = list(find_candidates(folder, earlier, now, edits))
    for part in earlier.kind.parts:
        own = [candidate for candidate in candidates if candidate.part == part]
        if part == "strokes":
            follow_strokes(overlay, own, folder)
        else:
            overlay.take(own)
    if (edits.fields or {}).keys() - set(earlier.kind.editable_fields):
        overlay.adoption.adopted = [name for name in overlay.adoption.adopted if name != RESULT_FILE]
    if "pose" in earlier.kind.parts and overlay.paths:
        return reconciled(overlay.findings, prediction, overlay.paths), overlay.adoption
    if earlier.kind.structure and overlay.paths:
        return with_one_mask(overlay.findings, earlier.kind.structure, overlay.paths), overlay.adoption
    return overlay.findings, overlay.adoption
