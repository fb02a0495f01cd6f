"""The slice-wise measures of Namburete 2018, Tables 1 to 3."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from sonofetal.brain.slices.tasks import CLASSIFIERS, MAPS, Stack
from sonofetal.metrics.agreement import roc_area
from sonofetal.metrics.overlap import overlap

Tallies = dict[str, list[Any]]


def tally_slices(found: Stack, truth: Stack) -> Tallies:
    """For each task that both have, an entry for each slice whose label is known.

    A classifier's entry is the true class and three probabilities. A map's, in slices that hold its
    structure, is the Jaccard index and the distance between the centres, if anything was found.
    """
    tallies: Tallies = {}
    for task in found.answers.keys() & truth.answers.keys():
        ours, theirs = found.answers[task], truth.answers[task]
        if task in CLASSIFIERS:
            known = theirs.sum(axis=1) == 1
            tallies[task] = np.column_stack([truth.classes(task), ours])[known].round(4).tolist()
            continue
        pairs = zip(np.moveaxis(ours > 0.5, 2, 0), np.moveaxis(theirs > 0.5, 2, 0), strict=True)
        tallies[task] = [
            (
                overlap(one, other)["jaccard"],
                _gap(one, other, task) * found.grid.spacing_mm[0] if one.any() else None,
            )
            for one, other in pairs
            if other.any()
        ]
    return tallies


def _gap(found: np.ndarray, truth: np.ndarray, task: str) -> float:
    """In pixels. A slice may hold two eyes, so there it is from the largest blob to the nearer of them."""
    centres = []
    for mask in (found, truth):
        blobs = ndimage.label(mask)[0] if task == "eye" else mask.astype(int)
        by_size = np.argsort(-np.bincount(blobs.ravel())[1:]) + 1
        centres.append(np.array(ndimage.center_of_mass(mask, blobs, by_size)))
    return float(np.linalg.norm(centres[1] - centres[0][0], axis=1).min())


def summarise_slices(scans: Sequence[Tallies]) -> dict[str, float]:
    """Pooled over all slices. Two-way measures leave out the slices whose label is "ignore"."""
    summary = {}
    for task in (*CLASSIFIERS, *MAPS):
        if not (entries := [entry for tallies in scans for entry in tallies.get(task, ())]):
            continue
        if task in MAPS:
            summary[f"slice_{task}_jaccard"] = np.mean([jaccard for jaccard, _ in entries])
            if gaps := [gap for _, gap in entries if gap is not None]:
                summary[f"slice_{task}_centre_mm"] = np.mean(gaps)
            continue
        table = np.array(entries)
        summary[f"slice_{task}_3way"] = np.mean(table[:, 1:].argmax(axis=1) == table[:, 0])
        labels, _, first, second = table[table[:, 0] > 0].T
        if labels.size:
            summary[f"slice_{task}_2way"] = np.mean((second > first) == (labels == 2))
        if (area := roc_area((second + 1e-6) / (first + second + 2e-6), labels == 2)) is not None:
            summary[f"slice_{task}_roc"] = area
    return {name: round(float(value), 4) for name, value in summary.items()}
