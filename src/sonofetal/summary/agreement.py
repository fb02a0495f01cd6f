"""Agreement of our values with the user's own: with a column of her sheet, or with her corrections."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sonofetal.metrics.agreement import agreement_icc, bland_altman
from sonofetal.study.measures import Measure
from sonofetal.summary import plots
from sonofetal.summary.cohort import Cohort, Scan, count_women
from sonofetal.summary.columns import Comparison, Pair
from sonofetal.summary.section import Plot, Row, Section, about, cells, level, number, too_few
from sonofetal.summary.words import axis_title, counted, listed, named

Breakdowns = Mapping[str, Mapping[Scan, str]]
"""By what the scans are grouped by, the group of each."""
_WORST = 10
_AGE_BY_HC = "age by HC, weeks"
_NO_AGE = "(not known)"
_STATISTICS = {
    "n": "Pairs",
    "women": "Women",
    "bias": "Bias",
    "low": "Lower limit",
    "high": "Upper limit",
    "mean_absolute": "Mean absolute difference",
    "icc": "ICC",
}
_METHOD = (
    "Agreement is given as the mean difference and the 95% limits of agreement [@bland1986], and as the "
    "two-way intraclass correlation for absolute agreement, ICC(A,1) [@mcgraw1996]."
)


@dataclass(frozen=True)
class _Sides:
    key: str
    """Names the comparison in `summary.json`, and its files."""
    ours: str
    theirs: str
    ours_heading: str


_REFERENCE = _Sides("agreement", "sonofetal", "reference", "sonofetal")
_CORRECTIONS = _Sides("corrections", "predicted", "corrected", "Predicted")


def reference_section(references: Mapping[Measure, Comparison], breakdowns: Breakdowns) -> Section:
    section = Section("Agreement with your reference")
    pairs = {measure: one.pairs for measure, one in references.items()}
    compared = _compare(section, _REFERENCE, pairs, breakdowns)
    if not references:
        section.text.append("Name a column of your sheet to compare with, as in --reference hc_mm=COLUMN.")
    for measure in compared:
        heading = references[measure].heading
        section.text.append(f"Your column '{heading}' is the reference for {named(measure)}.")
        section.data[_REFERENCE.key][measure.name]["reference"] = heading
    results = {pair.scan.case: pair.scan.result for measure in compared for pair in pairs[measure]}.values()
    if corrected := sum(result.origin == "corrected" for result in results):
        section.text.append(f"Corrected values are used, in {counted(corrected, 'scan')}.")
    if seen := sum(bool(result.seen_in_training) for result in results):
        section.notes.append(f"The model was trained on {seen} of the compared scans, which flatters it.")
    if compared:
        labels = listed([named(measure) for measure in compared])
        section.methods += [f"We compared {labels} with reference measurements.", *_methods(breakdowns)]
    return section


def corrections_section(
    pairs: Mapping[Measure, list[Pair]], breakdowns: Breakdowns, notes: Sequence[str]
) -> Section:
    section = Section("Predictions against your corrections", notes=list(notes))
    if _compare(section, _CORRECTIONS, pairs, breakdowns):
        section.text.append(
            "Each pair is a value that a correction changed. You corrected the scans that looked wrong, so "
            "the model's usual error is smaller."
        )
        section.methods += [
            "Values that a correction changed were compared with the prediction.",
            *_methods(breakdowns),
        ]
    elif not pairs and not notes:
        section.text.append("No correction has changed a predicted size.")
    return section


def age_groups(cohort: Cohort) -> Breakdowns:
    """Bands of the given age; or, if no scan has one, of the age by HC."""
    title = "age, weeks"
    ages = {scan: scan.age_weeks for scan in cohort.used}
    if not any(ages.values()):
        title = _AGE_BY_HC
        ages = {scan: scan.result.value("hc_age_weeks") for scan in cohort.used}
    known = [age for age in ages.values() if age]
    if not known:
        return {}
    width = 4 if max(known) - min(known) > 6 else 1

    def band(age: float) -> str:
        start = int(age // width * width)
        return f"{start}+0 to {start + width - 1}+6"

    return {title: {scan: band(age) if age else _NO_AGE for scan, age in ages.items()}}


def _methods(breakdowns: Breakdowns) -> list[str]:
    if _AGE_BY_HC in breakdowns:
        return [_METHOD, "For a breakdown by age, age was estimated from the HC [@papageorghiou2016]."]
    return [_METHOD]


def _compare(
    section: Section, sides: _Sides, pairs: Mapping[Measure, list[Pair]], breakdowns: Breakdowns
) -> list[Measure]:
    """Fill the section, and give the measures that have pairs enough."""
    whole: list[Row] = []
    grouped: list[Row] = []
    worst: list[Row] = []
    compared = []
    lacking = {}
    section.data[sides.key] = {}
    for measure, own in pairs.items():
        if cause := too_few([pair.scan for pair in own], "pairs"):
            lacking[measure] = cause
            continue
        largest = [_pair_row(measure, sides, pair) for pair in _worst(own)]
        worst += largest
        found = _statistics(own)
        groups = _broken_down(own, breakdowns)
        compared.append(measure)
        whole.append(about(measure) | found)
        grouped += [about(measure) | row for row in groups]
        section.data[sides.key][measure.name] = found | {"groups": groups, "worst": largest}
        section.plots += _plots(measure, sides, own, found)
    section.note_lacks(f"agreement with the {sides.theirs} values", lacking)
    if compared:
        section.text.append(
            f"Differences are {sides.ours} less {sides.theirs}, with 95% confidence intervals in brackets. "
            "Over a wide range of ages any method has a high ICC, so go by the limits."
        )
    first = {"label": "Measure"}
    section.add_table(sides.key, "All pairs", whole, first | _STATISTICS)
    by_group = first | {"by": "By", "group": "Group"} | _STATISTICS
    section.add_table(f"{sides.key}_by_group", "By group; small groups get no statistics", grouped, by_group)
    values = {"case": "Case", sides.ours: sides.ours_heading, sides.theirs: sides.theirs.capitalize()}
    gaps = {"difference": "Difference", "difference_pct": "Difference, %"}
    section.add_table(f"{sides.key}_worst", "The largest differences", worst, first | values | gaps)
    every = [_pair_row(measure, sides, pair) for measure, own in pairs.items() for pair in own]
    section.add_table(f"{sides.key}_pairs", "Every pair", every)
    return compared


def _arrays(pairs: Sequence[Pair]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([pair.ours for pair in pairs]), np.array([pair.theirs for pair in pairs])


def _statistics(pairs: Sequence[Pair]) -> Row:
    scans = [pair.scan for pair in pairs]
    row: Row = {"n": len(pairs), "women": count_women(scans)}
    if too_few(scans, "pairs"):
        return row
    women = [scan.woman for scan in scans]
    ours, theirs = _arrays(pairs)
    gaps = ours - theirs
    row["mean"] = number((ours + theirs).mean() / 2)
    row |= cells(bland_altman(gaps, women) | {"icc": agreement_icc(ours, theirs, women)})
    row["mean_absolute"] = number(abs(gaps).mean())
    relative = bland_altman(np.array([pair.gap_pct for pair in pairs]), women)
    return row | cells({f"{name}_pct": estimate for name, estimate in relative.items()})


def _broken_down(pairs: Sequence[Pair], breakdowns: Breakdowns) -> list[Row]:
    rows = []
    for title, group_of in breakdowns.items():
        groups = defaultdict(list)
        for pair in pairs:
            groups[group_of[pair.scan]].append(pair)
        for name in sorted(groups, key=_order):
            rows.append({"by": title, "group": name} | _statistics(groups[name]))
    return rows


def _order(group: str) -> tuple[bool, int, str]:
    """Numbers in front go by their length first, and what is in brackets comes last."""
    return group.startswith("("), len(group) - len(group.lstrip("0123456789")), group.casefold()


def _worst(pairs: Sequence[Pair]) -> list[Pair]:
    return heapq.nlargest(_WORST, pairs, key=lambda pair: abs(pair.gap))


def _pair_row(measure: Measure, sides: _Sides, pair: Pair) -> Row:
    return about(measure) | {
        "case": pair.scan.case,
        "woman": pair.scan.woman_name,
        sides.ours: pair.ours,
        sides.theirs: pair.theirs,
        "difference": number(pair.gap),
        "difference_pct": number(pair.gap_pct),
    }


def _plots(measure: Measure, sides: _Sides, pairs: Sequence[Pair], found: Row) -> list[Plot]:
    ours, theirs = _arrays(pairs)
    middles = (ours + theirs) / 2
    across = axis_title(measure, ", mean of the two")
    drawn = []
    for ending, unit, gaps in (
        ("", measure.unit, ours - theirs),
        ("_pct", "%", np.array([pair.gap_pct for pair in pairs])),
    ):
        lines = [level(found, f"{name}{ending}") for name in ("low", "bias", "high")]
        up = f"{sides.ours_heading} \N{MINUS SIGN} {sides.theirs} ({unit})"
        caption = (
            f"Bland-Altman plot of {named(measure)}{', in percent of the mean' if ending else ''}: "
            f"{found['n']} pairs of {found['women']} women. The lines are the bias and the 95% limits of "
            "agreement, and the bars their 95% confidence intervals."
        )
        draw = partial(plots.bland_altman, middles, gaps, lines, across, up)
        drawn.append(Plot(f"{sides.key}_{measure.name}{ending}", caption, draw))
    return drawn
