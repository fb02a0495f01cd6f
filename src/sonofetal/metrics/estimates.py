"""Estimates whose 95% confidence intervals hold when a woman has several scans.

Each is a jackknife that leaves out one woman at a time, with Student's t for the number of women.
A statistic is given as a function of some columns' sums, so the cost grows only as the rows do.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

_DIGITS = 12
"""A variance that is zero to so many decimals is rounding error."""


@dataclass(frozen=True)
class Estimate:
    """What cannot be estimated, as from values that do not vary, is not finite."""

    value: float
    low: float
    high: float

    def through(self, rising: Callable[[np.ndarray], np.ndarray]) -> "Estimate":
        return Estimate(*rising(np.array([self.value, self.low, self.high])).tolist())


def jackknife(
    statistic: Callable[..., np.ndarray], columns: Sequence[ArrayLike], women: ArrayLike
) -> Estimate:
    """`statistic` gets the number of rows, and then the sum of each column. It needs two women."""
    _, owner = np.unique(np.asarray(women), return_inverse=True)
    own = np.array([np.bincount(owner), *(np.bincount(owner, np.asarray(one, float)) for one in columns)])
    totals = own.sum(axis=1)
    count = own.shape[1]
    with np.errstate(all="ignore"):
        value = float(statistic(*totals))
        without_one = statistic(*(totals[:, None] - own))
        reach = float(special.stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * without_one.var()))
    return Estimate(value, value - reach, value + reach)


def variance(count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """From the sums of some values and of their squares."""
    return ((squares - total**2 / count) / (count - 1)).clip(0).round(_DIGITS)


def mean(values: np.ndarray, women: ArrayLike) -> Estimate:
    """With one value a woman, the interval is the usual one of Student's t."""
    return jackknife(lambda count, total: total / count, [values], women)


def standard_deviation(values: np.ndarray, women: ArrayLike) -> Estimate:
    centred = values - values.mean()
    return jackknife(lambda *sums: np.log(variance(*sums)) / 2, [centred, centred**2], women).through(np.exp)
