"""Folds that keep all of a woman's scans together."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def split_by_woman(women: Sequence[str], folds: int, seed: int) -> np.ndarray:
    """A fold for each scan, with all of a woman's scans in one, and equally many women in each."""
    names = sorted(set(women))
    fold_of = dict(zip(names, np.random.default_rng(seed).permutation(len(names)) % folds, strict=True))
    return np.array([fold_of[woman] for woman in women])


def hold_out(scans: Sequence[T], folds: np.ndarray, fold: int) -> tuple[list[T], list[T]]:
    """The scans of the other folds, and those of this one."""
    others = [scan for scan, place in zip(scans, folds, strict=True) if place != fold]
    return others, [scan for scan, place in zip(scans, folds, strict=True) if place == fold]
