"""Fit the forest, on first-tier maps of scans that the networks did not learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from sonofetal.datasets.splits import hold_out, split_by_woman
from sonofetal.errors import UsageError
from sonofetal.placenta.forest import DEPTH, TREES, Forest, features
from sonofetal.placenta.settings import Preset
from sonofetal.placenta.stages import Stages
from sonofetal.training.placenta.data import Example

_VOXELS_A_SCAN = 3000
_ENOUGH_WOMEN = 8
"""With fewer, a forest learns their quirks, and does worse than the fusion that it was given."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`stages` are by structure, and None for one that the networks did not find."""

    example: Example
    stages: Sequence[Stages | None]


def fit_forests(scans: Sequence[HeldOut], preset: Preset, seed: int) -> list[Forest]:
    """One for each structure."""
    count = len(scans[0].stages) if scans else 1
    return [_fit_forest(scans, number, preset, seed) for number in range(count)]


def _fit_forest(scans: Sequence[HeldOut], number: int, preset: Preset, seed: int) -> Forest:
    rng, rows, targets = np.random.default_rng(seed), [], []
    for scan in scans:
        if stages := scan.stages[number]:
            asked, values = features(stages.maps)
            picked = rng.permutation(len(values))[:_VOXELS_A_SCAN]
            rows.append(values[picked])
            targets.append(scan.example.atlases[number].labels.array[asked][picked])
    if not rows or len(np.unique(np.concatenate(targets))) < 2:
        raise UsageError(
            "the network did not find every structure in the held-out scans. Train longer, into a new folder."
        )
    learner = RandomForestClassifier(TREES, max_depth=DEPTH, min_samples_leaf=20, random_state=seed)
    forest = as_arrays(learner.fit(np.concatenate(rows), np.concatenate(targets)))
    women = len({scan.example.scan.woman for scan in scans if scan.stages[number]})
    return forest if preset == "paper" else replace(forest, fusion_share=max(1 - women / _ENOUGH_WOMEN, 0))


def as_arrays(learner: RandomForestClassifier) -> Forest:
    trees = [estimator.tree_ for estimator in learner.estimators_]

    def table(columns: list[np.ndarray]) -> np.ndarray:
        return np.stack([np.pad(column, (0, 2 ** (DEPTH + 1) - len(column))) for column in columns])

    names = ("feature", "threshold", "children_left", "children_right")
    shares = [tree.value[:, 0, 1] / tree.value[:, 0].sum(axis=1) for tree in trees]
    feature, threshold, left, right = (table([getattr(tree, name) for tree in trees]) for name in names)
    return Forest(feature, threshold, left, right, table(shares))


def inner_forests(
    scans: Sequence[HeldOut], preset: Preset, seed: int
) -> Iterator[tuple[HeldOut, list[Forest]]]:
    """The paper's inner 4-fold scheme: each scan with the forests of the other women's scans, if any fit."""
    folds = split_by_woman([scan.example.scan.woman for scan in scans], 4, seed)
    for fold in np.unique(folds):
        others, own = hold_out(scans, folds, fold)
        try:
            forests = fit_forests(others, preset, seed)
        except UsageError:
            forests = []
        yield from ((scan, forests) for scan in own)
