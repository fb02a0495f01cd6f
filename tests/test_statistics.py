"""The statistics of `summarise`, against established libraries, a published example and simulation."""

import numpy as np
import pandas as pd
import pingouin
import pytest
import statsmodels.api as sm
from scipy import stats

from sonofetal.metrics.agreement import agreement_icc, bland_altman
from sonofetal.metrics.centiles import NoChartError, fit_chart
from sonofetal.metrics.estimates import mean
from sonofetal.metrics.repeatability import repeatability

# Bland and Altman 1986, Lancet 327:307: peak flow of 17 people, by two meters.
LARGE = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
MINI = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]


def pingouins_iccs(values):
    """ICC(1) and ICC(A,1) of a row a target and a column a rater, each with its interval."""
    long = pd.DataFrame(values).reset_index().melt("index")
    table = pingouin.intraclass_corr(long, "index", "variable", "value")
    return [(table["ICC"][row], *table.iloc[row, -1]) for row in (0, 1)]


def test_the_worked_example_of_bland_and_altman():
    found = bland_altman(np.subtract(LARGE, MINI), range(17))
    assert (round(found["bias"].value, 1), round(found["sd"].value, 1)) == (-2.1, 38.8)
    assert (found["bias"].low, found["bias"].high) == pytest.approx((-22.0, 17.8), abs=0.06)
    assert (found["low"].value, found["high"].value) == pytest.approx((-78.1, 73.9), abs=0.05)


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # Of pandas, to pingouin.
@pytest.mark.parametrize("seed", range(3))
def test_the_iccs_are_pingouins(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(200, 10, (300, 1)) + rng.normal(0, 6, (300, 3)) + (0, 0.5, 0)
    ours = agreement_icc(values[:, 0], values[:, 1], range(300))
    theirs = pingouins_iccs(values[:, :2])[1]
    assert ours.value == pytest.approx(theirs[0]) and (ours.low, ours.high) == pytest.approx(
        theirs[1:], abs=0.02
    )
    biased = values[:9, :2] + (0, 15)
    assert agreement_icc(*biased.T, range(9)).value == pytest.approx(pingouins_iccs(biased)[1][0])
    ours = repeatability(values, range(300))["icc"]
    theirs = pingouins_iccs(values)[0]
    assert ours.value == pytest.approx(theirs[0]) and (ours.low, ours.high) == pytest.approx(
        theirs[1:], abs=0.02
    )


def test_unequal_repeats_have_the_residual_sd_of_statsmodels():
    rng = np.random.default_rng(0)
    repeats = [rng.normal(rng.normal(80, 9), 3, rng.integers(2, 6)) for _ in range(40)]
    values = np.concatenate(repeats)
    visit = np.repeat(range(40), [len(one) for one in repeats])
    sd = np.sqrt(sm.OLS(values, np.eye(40)[visit]).fit().mse_resid)
    mixed = sm.MixedLM(values, np.ones(len(values)), visit).fit()
    found = {name: one.value for name, one in repeatability(repeats, range(40)).items()}
    assert found["within_sd"] == pytest.approx(sd) and found["cv_pct"] == pytest.approx(
        100 * sd / values.mean()
    )
    assert found["coefficient"] == pytest.approx(2.77 * sd, rel=0.001)
    assert found["icc"] == pytest.approx(mixed.cov_re[0, 0] / (mixed.cov_re[0, 0] + mixed.scale), abs=0.02)


def test_the_interval_of_a_mean_is_the_cluster_robust_one_of_statsmodels():
    rng = np.random.default_rng(0)
    women = np.repeat(range(12), 4)
    values = rng.normal(0, 3, 12)[women] + rng.normal(1, 1, 48)
    fit = sm.OLS(values, np.ones(48)).fit(cov_type="cluster", cov_kwds={"groups": women}, use_t=True)
    found = mean(values, women)
    assert [found.low, found.high] == pytest.approx(fit.conf_int()[0])


def test_the_intervals_hold_the_truth_when_women_repeat():
    rng = np.random.default_rng(0)
    women = np.repeat(range(40), rng.integers(1, 7, 40))
    sd = np.hypot(3, 1)
    truth = {"bias": 2, "low": 2 - 1.96 * sd, "high": 2 + 1.96 * sd, "icc": 200 / (200 + sd**2 + 2**2)}
    truth["within_sd"] = np.sqrt((3**2 + 1) / 2)
    held = []
    for _ in range(400):
        sizes = rng.normal(200, 10, 40)[women]
        gaps = rng.normal(2, 3, 40)[women] + rng.normal(0, 1, len(women))
        found = bland_altman(gaps, women) | {"icc": agreement_icc(sizes + gaps, sizes, women)}
        found["within_sd"] = repeatability(np.stack([sizes + gaps - 2, sizes], 1), women)["within_sd"]
        held.append([found[name].low < value < found[name].high for name, value in truth.items()])
    assert np.mean(held, axis=0) == pytest.approx([0.95] * 5, abs=0.04)


def test_values_that_do_not_vary_have_no_interval():
    sizes = np.linspace(100.1, 300.7, 9)
    found = bland_altman((sizes + 0.3) - sizes, range(9))
    assert (
        found["sd"].value == 0 and found["high"].value == pytest.approx(0.3) and np.isnan(found["high"].high)
    )
    assert agreement_icc(sizes, sizes, range(9)).value == 1
    found = repeatability([[size] * 3 for size in sizes], range(9))
    assert found["within_sd"].value == 0 and found["icc"].value == 1


def volumes(ages, z):
    return np.exp(8.284 - 83.942 / ages + z * (0.2 - 0.003 * ages))


def test_a_cohorts_chart_has_the_centiles_that_it_was_drawn_from():
    rng = np.random.default_rng(0)
    ages = rng.uniform(16, 36, 3000)
    women = np.r_[np.arange(2000), [-1] * 1000]
    z = np.r_[rng.normal(size=2000), [3] * 1000]  # One woman has a third of the visits.
    fitted = fit_chart(ages, volumes(ages, z), women)
    for week in (18, 26, 34):
        for z in stats.norm.ppf([0.03, 0.5, 0.97]):
            assert fitted.chart.size_mm(week, z) == pytest.approx(volumes(week, z), rel=0.03)


def test_no_chart_is_given_where_the_cohort_cannot_bear_it():
    rng = np.random.default_rng(0)
    z = rng.normal(size=1000)
    ages = np.r_[rng.uniform(19, 22, 500), rng.uniform(31, 34, 500)]
    assert not {24, 26, 28} & set(fit_chart(ages, volumes(ages, z), np.arange(1000)).weeks)
    for cause, cohort in {
        "need 120 women": (ages, volumes(ages, z), np.arange(1000) % 119),
        "span under": (np.full(1000, 20), volumes(20, z), np.arange(1000)),
        "fit badly": (ages, volumes(ages, np.sign(z)), np.arange(1000)),
    }.items():
        with pytest.raises(NoChartError, match=cause):
            fit_chart(*cohort)
