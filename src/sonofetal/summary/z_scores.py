"""Whether the z-scores centre on 0 with an SD of 1, which needs no reference and no repeats."""

from functools import partial

import numpy as np

from sonofetal import growth
from sonofetal.metrics import estimates
from sonofetal.summary import plots
from sonofetal.summary.cohort import Cohort, count_women
from sonofetal.summary.references import cite_charts
from sonofetal.summary.section import Plot, Row, Section, about, cells, number, too_few
from sonofetal.summary.words import named

_SHOWN = {
    "label": "Measure",
    "n": "Scans",
    "women": "Women",
    "mean_z": "Mean z",
    "sd_z": "SD of z",
    "under_3rd_pct": "Under the 3rd centile, %",
    "over_97th_pct": "Over the 97th, %",
    "verdict": "Against 0 and 1",
}


def z_section(cohort: Cohort) -> Section:
    section = Section("Z-scores", data={"z_scores": {}})
    charted = [measure for measure in cohort.sizes if measure.chart]
    rows = []
    scored = []
    lacking = {}
    for measure in charted:
        column = f"{measure.stem}_z"
        scans = [scan for scan in cohort.used if scan.result.value(column) is not None]
        if not scans:
            continue
        scored.append(measure)
        if cause := too_few(scans, "scans"):
            lacking[measure] = cause
            continue
        z = np.array([scan.result.value(column) for scan in scans])
        found = {"n": len(scans), "women": count_women(scans)} | _statistics(z, [one.woman for one in scans])
        section.data["z_scores"][measure.name] = found
        rows.append(about(measure) | {"label": measure.label} | found)
        caption = f"Z-scores of {named(measure)} in {len(scans)} scans. The curve is what the chart expects."
        section.plots.append(Plot(f"z_{measure.name}", caption, partial(plots.z_scores, z, measure)))
    section.note_lacks("check of the z-scores", lacking)
    section.add_table("z_scores", "Against INTERGROWTH-21st", rows, _SHOWN)
    if rows:
        section.text.append(
            "In well-dated, healthy pregnancies the mean is near 0 and the SD near 1. Another mean "
            "comes from the measurements, the dating or the population. A larger SD comes from errors or "
            "disease."
        )
    if scored:
        section.methods.append(f"Z-scores are by the INTERGROWTH-21st standards {cite_charts(scored)}.")
    elif charted:
        section.text.append(
            "No used scan has a z-score. That needs a gestational age, or dates, in your sheet."
        )
    return section


def _statistics(z: np.ndarray, women: list[int]) -> Row:
    mean = estimates.mean(z, women)
    sd = estimates.standard_deviation(z, women)
    departures = {
        "mean under 0": mean.high < 0,
        "mean over 0": mean.low > 0,
        "SD under 1": sd.high < 1 or sd.value == 0,
        "SD over 1": sd.low > 1,
    }
    centiles = np.array([growth.centile(one) for one in z])
    return cells({"mean_z": mean, "sd_z": sd}) | {
        "under_3rd_pct": number(100 * float(np.mean(centiles < 3))),
        "over_97th_pct": number(100 * float(np.mean(centiles > 97))),
        "verdict": ", ".join(name for name, is_so in departures.items() if is_so) or "no clear departure",
    }
