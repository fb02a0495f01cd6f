"""Scoring the prediction in a case's folder, structure by structure."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sonofetal.brain.slices.tasks import Stack
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError
from sonofetal.evaluation import scores, summary
from sonofetal.evaluation.scores import Row
from sonofetal.geometry import Volume
from sonofetal.io.labels import labels_on, merged_on, structure_on
from sonofetal.io.loadsave import naming, reading_from
from sonofetal.io.segmentation import Segmentation
from sonofetal.labels import ALL, LabelMap, Segment, choose, has, standard_name
from sonofetal.metrics.overlap import overlap
from sonofetal.placenta.settings import main_of
from sonofetal.study.findings import stored_prediction
from sonofetal.study.kinds import BRAIN, PLACENTA, STACK_FILE
from sonofetal.study.result import Result


def score_result(folder: Path, stored: Result, predicted: Result, scan: ScanRef, segment: str | None) -> Row:
    """`stored` is the result in `folder`, and `predicted` is the same without its corrections."""
    truth = scan.truth()
    row = scores.about(stored.case, predicted.status, truth, stored.kind == BRAIN)
    if predicted.status == "refused" or truth.headless:
        return row
    prediction = stored_prediction(folder, stored)
    found = prediction.labels
    if found is None:
        raise ScanError(f"its predicted mask is gone. Run `sonofetal {stored.command}` on it again.")
    file = scan.read_label(found.volume.grid)
    pairs = {}
    pair = None
    if stored.kind == PLACENTA and prediction.structures:
        with naming(scan.structures):
            pairs = _structure_pairs(prediction.structures, scan)
            names = list(prediction.structures.names.values())
            pair = _chosen_pair(pairs, segment or names[main_of(names)])
    with naming(scan.label):
        agreeing = None
        if pair:
            mask, label = pair
        else:
            mask, label, agreeing = _compared(found, file, stored, segment)
        if not label.array.any():
            raise ScanError("the label is empty. Fill it in, or leave the scan out.")
    row |= scores.mask_scores(mask, label, agreeing)
    for one, (ours, theirs) in pairs.items():
        row[f"{one.column}{summary.OF_STRUCTURE}"] = overlap(ours.array, theirs.array)["dice"]
    # A label that was converted has lost the mark in its header, but no person draws a model's very voxels.
    if file.is_predicted or (scan.annotation and scan.annotation.is_predicted) or row["dice"] == 1:
        row[summary.NOT_A_TEST] = "label is a model's output"
    if row["posed"] and predicted.value("scan_to_brain") is not None:
        row |= scores.brain_scores(dict(predicted), label, scan)
    if row["posed"] and STACK_FILE in stored.files:
        with reading_from(folder / STACK_FILE):
            stack = Stack.read(folder / STACK_FILE)
        row["slices"] = scores.slice_tallies(stack, label, truth)
    return summary.rounded(row)


def _structure_pairs(ours: LabelMap, scan: ScanRef) -> dict[Segment, tuple[Volume, Volume]]:
    """Our mask and the true one, for each of our structures that the label has."""
    grid = ours.volume.grid
    file = scan.read_label(grid, scan.structures)
    pairs = {}
    for segment in ours.segments:
        theirs = [one for one in file.segments if standard_name(one) == segment.name]
        if theirs:
            pairs[segment] = ours.mask([segment]), merged_on(grid, file, theirs, segment.name).volume
    return pairs


def _chosen_pair(
    pairs: Mapping[Segment, tuple[Volume, Volume]], segment: str
) -> tuple[Volume, Volume] | None:
    """Of several, that which `segment` names, or all together."""
    if len(pairs) < 2 or not has(list(pairs), segment):
        return None
    chosen = choose(list(pairs), segment)
    ours, theirs = np.bitwise_or.reduce([[one.array for one in pairs[key]] for key in chosen])
    grid = pairs[chosen[0]][0].grid
    return Volume(ours, grid), Volume(theirs, grid)


def _compared(
    found: LabelMap, file: Segmentation, result: Result, segment: str | None
) -> tuple[Volume, Volume, int | None]:
    """Our mask and the true one; and, for several structures, how many voxels have the right one."""
    grid = found.volume.grid
    if result.kind.structure:
        return found.volume, structure_on(grid, file, segment, result.kind.structure).volume, None
    is_one_outline = len(file.segments) == 1 and not file.segments[0].is_named
    if sought := result.value("segment"):
        wanted = segment or (ALL if is_one_outline else sought)
        return found.mask(), structure_on(grid, file, wanted).volume, None
    if segment:
        chosen = choose(file.segments, segment)
        ours = [one for one in map(found.counterpart, chosen) if one]
        mask = (
            found.mask()
            if segment.casefold() == ALL or len(found.segments) == 1 == len(file.segments)
            else found.mask(ours)
        )
        return mask, merged_on(grid, file, chosen, None).volume, None
    if is_one_outline or (len(found.segments) == 1 and not found.segments[0].is_named):
        return found.mask(), structure_on(grid, file, ALL).volume, None
    true = labels_on(grid, file)
    agreeing = 0
    for theirs in true.segments:
        if counterpart := found.counterpart(theirs):
            both = (true.volume.array == theirs.value) & (found.volume.array == counterpart.value)
            agreeing += int(np.count_nonzero(both))
    return found.mask(), true.mask(), agreeing
