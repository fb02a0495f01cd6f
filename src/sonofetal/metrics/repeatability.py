"""How well repeated measurements of one thing agree, by a one-way analysis of variance."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sonofetal.metrics.agreement import LIMIT_SDS
from sonofetal.metrics.estimates import Estimate, jackknife


def repeatability(repeats: Sequence[Sequence[float]], women: ArrayLike) -> dict[str, Estimate]:
    """Each of `repeats` has two or more values, from one visit of the woman at the same place in `women`.

    Gives `within_sd`; `cv_pct`, which is that over the mean of all values; `coefficient`, which 95% of the
    differences between two repeats stay under; and `icc`, which is ICC(1) of McGraw and Wong 1996.
    """
    sizes = np.array([len(values) for values in repeats])
    means = np.array([np.mean(values) for values in repeats])
    squares = np.array([np.var(np.subtract(values, values[0])) for values in repeats]) * sizes
    centred = means - means.mean()

    def log_sd(visits: np.ndarray, scans: np.ndarray, within: np.ndarray) -> np.ndarray:
        return np.log(within / (scans - visits)) / 2

    def log_cv(visits: np.ndarray, scans: np.ndarray, within: np.ndarray, total: np.ndarray) -> np.ndarray:
        return log_sd(visits, scans, within) - np.log(total / scans / 100)

    def fisher_z(visits: np.ndarray, scans: np.ndarray, within: np.ndarray, *sums: np.ndarray) -> np.ndarray:
        total, total_squares, size_squares = sums
        between = (total_squares - total**2 / scans) / (visits - 1)
        residual = within / (scans - visits)
        usual_size = (scans - size_squares / scans) / (visits - 1)
        return np.arctanh((between - residual) / (between + (usual_size - 1) * residual))

    sd = jackknife(log_sd, [sizes, squares], women).through(np.exp)
    icc = jackknife(fisher_z, [sizes, squares, sizes * centred, sizes * centred**2, sizes**2], women)
    return {
        "within_sd": sd,
        "cv_pct": jackknife(log_cv, [sizes, squares, sizes * means], women).through(np.exp),
        "coefficient": sd.through(lambda values: LIMIT_SDS * np.sqrt(2) * values),
        "icc": icc.through(np.tanh),
    }
