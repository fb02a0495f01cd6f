"""Growth: trajectories, velocities, and centiles of the user's own cohort."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby, pairwise

import numpy as np
from scipy import special

from sonofetal.metrics import estimates
from sonofetal.metrics.centiles import CohortChart, NoChartError, fit_chart
from sonofetal.study.measures import Measure
from sonofetal.summary import plots
from sonofetal.summary.cohort import Cohort, count_women
from sonofetal.summary.section import Plot, Row, Section, about, cells, number, too_few
from sonofetal.summary.visits import PER_VISIT, Visit, visits_of
from sonofetal.summary.words import counted, listed, named

_MIN_GAP_WEEKS = 1
"""Over less time, a velocity is mostly measuring error."""
_CENTILES = (3, 10, 50, 90, 97)
_VELOCITY = {"label": "Measure", "n": "Intervals", "women": "Women", "per_week": "Mean change a week"}
_FITS = {
    "label": "Measure",
    "women": "Women",
    "from_weeks": "From, weeks",
    "to_weeks": "To, weeks",
    "degree": "Degree",
    "under_10th_pct": "Under the 10th centile, %",
    "over_90th_pct": "Over the 90th, %",
}


def growth_section(cohort: Cohort, per_visit: str) -> Section:
    section = Section("Growth", data={"velocity": {}, "centiles": {}})
    visits = visits_of(cohort, per_visit)
    section.add_table("visits", "One row for each woman and visit", [visit.row for visit in visits])
    dated = [visit for visit in visits if visit.row["age_weeks"]]
    if not dated:
        section.text.append("Growth needs a gestational age, or dates, in your sheet.")
        return section
    sentence = f"For growth, each visit is represented by {PER_VISIT[per_visit]}."
    section.text.append(f"{sentence} {len(dated)} of the {len(visits)} visits have an age.")
    section.methods.append(sentence)
    series = {size: own for size in cohort.sizes if (own := [one for one in dated if one.row[size.name]])}
    fitted = _add_centiles(section, series)
    for measure, own in series.items():
        section.plots.append(_trajectories(measure, own, fitted.get(measure)))
    _add_velocities(section, series)
    return section


def _arrays(measure: Measure, visits: Sequence[Visit]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ages, sizes = (np.array([visit.row[name] for visit in visits]) for name in ("age_weeks", measure.name))
    return ages, sizes, np.array([visit.best.woman for visit in visits])


def _trajectories(measure: Measure, visits: Sequence[Visit], fitted: CohortChart | None) -> Plot:
    women = count_women([visit.best for visit in visits])
    caption = f"Growth of {named(measure)}: {counted(len(visits), 'visit')} of {counted(women, 'woman')}."
    if women < len(visits):
        caption += " Lines join the visits of a woman."
    if measure.chart or fitted:
        source = "this cohort" if fitted else "INTERGROWTH-21st"
        caption += f" The curves are the 3rd, 50th and 97th centiles of {source}."
    return Plot(
        f"growth_{measure.name}", caption, partial(plots.growth, *_arrays(measure, visits), measure, fitted)
    )


def _add_centiles(section: Section, series: dict[Measure, list[Visit]]) -> dict[Measure, CohortChart]:
    """For the sizes that have no chart."""
    fitted = {}
    lacking = {}
    for measure, visits in series.items():
        if measure.chart is None:
            try:
                fitted[measure] = fit_chart(*_arrays(measure, visits))
            except NoChartError as cause:
                lacking[measure] = str(cause)
    section.note_lacks("centiles of this cohort", lacking)
    fits = []
    centiles = []
    for measure, found in fitted.items():
        fit = {
            "women": count_women([visit.best for visit in series[measure]]),
            "from_weeks": found.weeks[0],
            "to_weeks": found.weeks[-1],
            "degree": found.degree,
            "under_10th_pct": number(found.under_10th_pct),
            "over_90th_pct": number(found.over_90th_pct),
        }
        rows = [{"age_weeks": week} | _centiles_at(found, week) for week in found.weeks]
        section.data["centiles"][measure.name] = fit | {"by_week": rows}
        fits.append(about(measure) | fit)
        centiles += [about(measure) | row for row in rows]
    section.add_table("centile_fits", "Centiles fitted to this cohort", fits, _FITS)
    section.add_table("centiles", "The cohort's centiles at each week", centiles)
    if fitted:
        section.methods.append(
            f"Centiles of {listed([named(measure) for measure in fitted])} were fitted to this cohort on the "
            "logarithms of size and age, with a polynomial for the mean and a line for the SD "
            "[@royston1998], and with equal weight for each woman."
        )
    return fitted


def _centiles_at(found: CohortChart, week: int) -> Row:
    sizes = {centile: found.chart.size_mm(week, special.ndtri(centile / 100)) for centile in _CENTILES}
    return {f"p{centile}": size and number(size) for centile, size in sizes.items()}


def _add_velocities(section: Section, series: dict[Measure, list[Visit]]) -> None:
    every = []
    means = []
    for measure, visits in series.items():
        steps = [
            (earlier, later)
            for _, own in groupby(visits, lambda visit: visit.best.woman)
            for earlier, later in pairwise(own)
            if round(later.row["age_weeks"] - earlier.row["age_weeks"], 2) >= _MIN_GAP_WEEKS
        ]
        rows = [about(measure) | _velocity(measure, earlier.row, later.row) for earlier, later in steps]
        every += rows
        scans = [earlier.best for earlier, _ in steps]
        if too_few(scans, "intervals"):
            continue
        speeds = np.array([row["per_week"] for row in rows])
        found = {"n": len(rows), "women": count_women(scans)}
        found |= cells({"per_week": estimates.mean(speeds, [scan.woman for scan in scans])})
        section.data["velocity"][measure.name] = found
        means.append(about(measure) | found)
        ages = np.array([(row["from_weeks"] + row["to_weeks"]) / 2 for row in rows])
        caption = f"Growth velocity of {named(measure)}, in the middle of each of {len(rows)} intervals."
        if measure.chart:
            caption += " The curve is the slope of the INTERGROWTH-21st median."
        section.plots.append(
            Plot(f"velocity_{measure.name}", caption, partial(plots.velocity, ages, speeds, measure))
        )
    section.add_table("velocity", "Growth velocity", means, _VELOCITY)
    section.add_table("velocities", "Each velocity", every)
    if every:
        section.methods.append(
            "Velocity is the change a week between consecutive visits, a week or more apart."
        )


def _velocity(measure: Measure, earlier: Row, later: Row) -> Row:
    z_before, z_after = (row.get(f"{measure.stem}_z") for row in (earlier, later))
    weeks = later["age_weeks"] - earlier["age_weeks"]
    return {
        "woman": earlier["woman"],
        "from_weeks": earlier["age_weeks"],
        "to_weeks": later["age_weeks"],
        "per_week": number((later[measure.name] - earlier[measure.name]) / weeks),
        "z_change": None if z_before is None or z_after is None else number(z_after - z_before),
    }
