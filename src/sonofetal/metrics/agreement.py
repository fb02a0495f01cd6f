"""Agreement between two series of measurements of the same things."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from sonofetal.metrics.estimates import Estimate, jackknife, mean, standard_deviation, variance

LIMIT_SDS = 1.96


def limits_of_agreement(found: ArrayLike, truth: ArrayLike) -> dict[str, float]:
    """Bland-Altman: the mean of found less truth, and 1.96 standard deviations either side.

    Needs two pairs.
    """
    gaps = np.subtract(found, truth)
    limits = bland_altman(gaps, np.arange(len(gaps)))
    return {"bias": limits["bias"].value, "lower": limits["low"].value, "upper": limits["high"].value}


def bland_altman(gaps: np.ndarray, women: ArrayLike) -> dict[str, Estimate]:
    """The `bias` and `sd` of some differences, and their limits of agreement, `low` and `high`.

    A limit's interval joins those of the bias and the SD, by recovering their variances (Zou 2013).
    """
    bias = mean(gaps, women)
    sd = standard_deviation(gaps, women)
    inward = float(np.hypot(bias.high - bias.value, LIMIT_SDS * (sd.value - sd.low)))
    outward = float(np.hypot(bias.high - bias.value, LIMIT_SDS * (sd.high - sd.value)))
    low = bias.value - LIMIT_SDS * sd.value
    high = bias.value + LIMIT_SDS * sd.value
    return {
        "bias": bias,
        "sd": sd,
        "low": Estimate(low, low - outward, low + inward),
        "high": Estimate(high, high - inward, high + outward),
    }


def agreement_icc(first: np.ndarray, second: np.ndarray, women: ArrayLike) -> Estimate:
    """ICC(A,1) of McGraw and Wong 1996: two-way, for absolute agreement between single measurements."""

    def fisher_z(count: np.ndarray, *sums: np.ndarray) -> np.ndarray:
        between_scans = 2 * variance(count, *sums[:2])
        residual = variance(count, *sums[2:]) / 2
        between_methods = sums[2] ** 2 / count / 2
        whole = between_scans + residual + 2 * (between_methods - residual) / count
        return np.arctanh((between_scans - residual) / whole)

    middles = (first + second) / 2 - (first + second).mean() / 2
    gaps = first - second
    return jackknife(fisher_z, [middles, middles**2, gaps, gaps**2], women).through(np.tanh)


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
