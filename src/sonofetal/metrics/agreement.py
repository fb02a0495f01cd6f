"""Agreement between two series of measurements of the same things."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


def limits_of_agreement(found: ArrayLike, truth: ArrayLike) -> dict[str, float]:
    """Bland-Altman: the mean of found less truth, and 1.96 standard deviations either side.

    Needs two pairs.
    """
    gaps = np.subtract(found, truth)
    bias, reach = float(gaps.mean()), 1.96 * float(gaps.std(ddof=1))
    return {"bias": bias, "lower": bias - reach, "upper": bias + reach}


def paired_t_test(first: ArrayLike, second: ArrayLike) -> float | None:
    """The two-tailed p-value; None where the differences do not vary."""
    gaps = np.subtract(first, second)
    if len(gaps) < 2 or not np.ptp(gaps):
        return None
    t = gaps.mean() / gaps.std(ddof=1) * np.sqrt(len(gaps))
    return float(2 * special.stdtr(len(gaps) - 1, -abs(t)))


def correlation(first: ArrayLike, second: ArrayLike) -> float | None:
    """Pearson's r; None for fewer than three pairs, or a series that does not vary."""
    pairs = np.array([first, second], dtype=float)
    return float(np.corrcoef(pairs)[0, 1]) if pairs.shape[1] > 2 and np.ptp(pairs, axis=1).all() else None


def roc_area(scores: np.ndarray, positive: np.ndarray) -> float | None:
    """The chance that a positive outscores a negative, a tie counting half; None without both."""
    if positive.all() or not positive.any():
        return None
    negatives = np.sort(scores[~positive])
    below, not_above = (np.searchsorted(negatives, scores[positive], side) for side in ("left", "right"))
    return float(np.mean(below + not_above) / 2 / len(negatives))
