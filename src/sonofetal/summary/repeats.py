"""Repeatability, from the scans of one woman and visit."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from sonofetal.metrics.repeatability import repeatability
from sonofetal.study.measures import Measure
from sonofetal.summary import plots
from sonofetal.summary.cohort import Cohort, Scan, count_women, tells_visits
from sonofetal.summary.columns import Comparison
from sonofetal.summary.section import Plot, Row, Section, about, cells, level, number, too_few
from sonofetal.summary.words import named

_Repeats = dict[Scan, list[float]]
"""By the first scan of a visit, its two or more values."""
_GROWN = 1.1
"""HCs that are further apart are of a head that has grown for a week or more."""
_MOST_GROWN_SHARE = 0.25
_SHOWN = {
    "label": "Measure",
    "of": "Of",
    "n": "Visits",
    "scans": "Scans",
    "mean": "Mean",
    "within_sd": "Within-subject SD",
    "cv_pct": "CV, %",
    "coefficient": "Repeatability coefficient",
    "icc": "ICC",
}


def repeats_section(cohort: Cohort, references: Mapping[Measure, Comparison]) -> Section:
    section = Section("Repeatability", data={"repeatability": {}})
    visits = [scans for visit in cohort.visits if len(scans := _without_copies(visit)) > 1]
    if not visits:
        section.text.append(
            "Repeatability needs women with two usable scans from one visit, and your sheet shows none."
        )
        return section
    if not tells_visits(cohort.scans):
        if _have_grown(visits):
            section.notes.append(
                "Repeatability is not given: many women's scans differ so much in HC that they seem to be "
                "of several visits. Add a visit or GA column to your sheet."
            )
            return section
        section.notes.append("There is no visit or age, so all the scans of a woman count as one visit.")
    rows = []
    lacking = {}
    for measure in cohort.sizes:
        ours = {scan: value for scan in cohort.used if (value := scan.result.value(measure.name))}
        repeats = _repeats_in(visits, ours)
        if not repeats:
            continue
        if cause := too_few(list(repeats), "visits with repeats"):
            lacking[measure] = cause
            continue
        found = _statistics(repeats)
        section.data["repeatability"][measure.name] = found
        section.plots.append(_plot(measure, repeats, found))
        rows.append(about(measure) | {"of": "sonofetal"} | found)
        pairs = references[measure].pairs if measure in references else []
        theirs = _repeats_in(visits, {pair.scan: pair.theirs for pair in pairs})
        if not too_few(list(theirs), "visits") and any(np.ptp(values) for values in theirs.values()):
            found["reference"] = _statistics(theirs)
            rows.append(about(measure) | {"of": "reference"} | found["reference"])
    section.note_lacks("repeatability", lacking)
    section.add_table("repeatability", "Scans of one woman and visit", rows, _SHOWN)
    if rows:
        section.text.append(
            "95% of the differences between two scans are under the repeatability coefficient. The "
            "coefficient of variation (CV) is the within-subject SD over the mean. Twins must be listed as "
            "two women, or they count as repeats."
        )
        section.methods.append(
            "Repeatability was estimated from scans of one woman and visit by one-way analysis of variance, "
            "as the within-subject SD [@bland1996], its coefficient of variation, and ICC(1) [@mcgraw1996]."
        )
    return section


def _without_copies(visit: Sequence[Scan]) -> list[Scan]:
    """One scan under two names would pass for a perfect repeat."""
    distinct: dict[tuple[str, str], Scan] = {}
    for scan in visit:
        record = scan.result.provenance.scan
        distinct.setdefault((record.voxel_digest or scan.case, str(record.affine)), scan)
    return list(distinct.values())


def _repeats_in(visits: Sequence[Sequence[Scan]], values: Mapping[Scan, float]) -> _Repeats:
    found = {visit[0]: [values[scan] for scan in visit if scan in values] for visit in visits}
    return {first: own for first, own in found.items() if len(own) > 1}


def _have_grown(visits: Sequence[Sequence[Scan]]) -> bool:
    hcs = [[hc for scan in visit if (hc := scan.result.value("hc_mm"))] for visit in visits]
    return sum(max(one) > _GROWN * min(one) for one in hcs if one) > _MOST_GROWN_SHARE * len(visits)


def _statistics(repeats: _Repeats) -> Row:
    values = np.concatenate(list(repeats.values()))
    row: Row = {"n": len(repeats), "scans": len(values), "women": count_women(list(repeats))}
    row["mean"] = number(values.mean())
    return row | cells(repeatability(list(repeats.values()), [scan.woman for scan in repeats]))


def _plot(measure: Measure, repeats: _Repeats, found: Row) -> Plot:
    caption = (
        f"Repeatability of {named(measure)}: the SD against the mean, at each of {len(repeats)} visits. "
        "The line is the within-subject SD, and the bar its 95% confidence interval."
    )
    draw = partial(plots.repeats, list(repeats.values()), level(found, "within_sd"), measure)
    return Plot(f"repeatability_{measure.name}", caption, draw)
