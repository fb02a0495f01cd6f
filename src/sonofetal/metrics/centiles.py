"""A chart of size by age that is fitted to a cohort, after Royston and Wright 1998."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial
from scipy import special

from sonofetal.growth import Chart

MIN_WOMEN = 120
"""The fewest that are usually asked of a reference interval."""
_MIN_SPAN_WEEKS = 2
_MIN_NEARBY = 8
"""Women within a week of an age, for the chart to be given there."""
_DEGREES = (1, 2, 3)
_TAIL = 0.1
_MISFIT_SDS = 3.3
_MISFIT_SHARE = 0.03
"""A tail fits badly if its share is off by so many standard errors, and by so much."""


class NoChartError(ValueError):
    """The cohort cannot bear a chart. The message says why."""


@dataclass(frozen=True)
class CohortChart:
    chart: Chart
    weeks: list[int]
    """The whole weeks at which there are women enough."""
    degree: int
    under_10th_pct: float
    over_90th_pct: float


def fit_chart(ages_weeks: np.ndarray, sizes: np.ndarray, women: np.ndarray) -> CohortChart:
    """The size's logarithm is normal. Its mean is a polynomial in that of the age, and its SD a line.

    Each woman has the same weight, however many visits she has.
    """
    _, owner, visits = np.unique(women, return_inverse=True, return_counts=True)
    if len(visits) < MIN_WOMEN:
        raise NoChartError(f"they need {MIN_WOMEN} women with a given age")
    first, last = np.percentile(ages_weeks, [1, 99]).tolist()
    weeks = [
        week
        for week in range(int(np.ceil(first)), int(last) + 1)
        if len(np.unique(owner[abs(ages_weeks - week) <= 1])) >= _MIN_NEARBY
    ]
    if last - first < _MIN_SPAN_WEEKS or len(weeks) < 2:
        raise NoChartError(f"the ages span under {_MIN_SPAN_WEEKS} weeks")
    weights = 1 / visits[owner]
    log_ages = np.log(ages_weeks)
    log_sizes = np.log(sizes)
    degree = _best_degree(log_ages, log_sizes, weights)
    sds = np.ones_like(weights)
    for _ in range(2):
        middle = Polynomial.fit(log_ages, log_sizes, degree, w=np.sqrt(weights) / sds)
        residuals = log_sizes - middle(log_ages)
        spread = Polynomial.fit(log_ages, abs(residuals) * np.sqrt(np.pi / 2), 1, w=np.sqrt(weights))
        sds = spread(log_ages)
        if sds.min() < 1e-6:
            raise NoChartError("the spread of the sizes does not follow a line")
    z = residuals / sds
    tails = [float(np.average(side * z < special.ndtri(_TAIL), weights=weights)) for side in (1, -1)]
    allowed = max(_MISFIT_SDS * np.sqrt(_TAIL * (1 - _TAIL) / len(visits)), _MISFIT_SHARE)
    if max(abs(share - _TAIL) for share in tails) > allowed:
        raise NoChartError(
            f"they fit badly, with {tails[0]:.0%} under the 10th centile and {tails[1]:.0%} over the 90th"
        )
    chart = Chart(
        lambda _, ln: float(middle(ln)), lambda _, ln: float(spread(ln)), (first, last), is_log=True
    )
    return CohortChart(chart, weeks, degree, 100 * tails[0], 100 * tails[1])


def _best_degree(log_ages: np.ndarray, log_sizes: np.ndarray, weights: np.ndarray) -> int:
    """By the Bayesian information criterion."""
    count = weights.sum()

    def criterion(degree: int) -> float:
        middle = Polynomial.fit(log_ages, log_sizes, degree, w=np.sqrt(weights))
        squares = max(weights @ (log_sizes - middle(log_ages)) ** 2, 1e-12)
        return float(count * np.log(squares) + degree * np.log(count))

    return min((degree for degree in _DEGREES if degree < len(np.unique(log_ages))), key=criterion)
