"""The user's own columns, as references and as groups."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from sonofetal.errors import UsageError
from sonofetal.sheets.cells import is_missing, parse_number
from sonofetal.sheets.sheet import compact
from sonofetal.study.measures import Measure
from sonofetal.summary.cohort import Cohort, Scan

_MOST_GROUPS = 50
_OWN_GROUPS = ("status", "origin", "decision", "plane", "site")
"""Columns of our own that a breakdown can go by."""
_MAX_RATIO = 2.5
"""A reference that is typically further from our value is of something else."""
_UNIT_SLACK = 1.4
"""A ratio within this factor of that of two units shows the other unit."""


@dataclass(frozen=True)
class _Unit:
    name: str
    spellings: str
    """A pattern, for text in NFKC form and lower case."""
    others: Mapping[str, float]
    """Units that may be mistaken for it, each with our value over the same value in that unit."""


_UNITS = {
    "mm": _Unit("millimetres", "mm", {"centimetres (cm)": 10, "metres": 1000}),
    "mL": _Unit("millilitres", r"ml|cc|cm\^?3", {"cubic millimetres": 0.001, "litres": 1000}),
    "cm²": _Unit("square centimetres", r"cm\^?2", {"square millimetres": 0.01}),
}


@dataclass(frozen=True)
class Pair:
    scan: Scan
    ours: float
    theirs: float

    @property
    def gap(self) -> float:
        return self.ours - self.theirs

    @property
    def gap_pct(self) -> float:
        """Of the mean of the two."""
        return 200 * self.gap / (self.ours + self.theirs)


@dataclass(frozen=True)
class Comparison:
    """Of a measure with the column that has this heading."""

    heading: str
    pairs: list[Pair]


def comparisons(cohort: Cohort, named: Mapping[str, str]) -> dict[Measure, Comparison]:
    """`named` has a column for each measure, both as the user spells them."""
    if not isinstance(named, Mapping):
        raise UsageError(f"`reference=` must map measures to columns, as {{'hc_mm': 'HC'}}; got {named!r}")
    found = {}
    for name, column in named.items():
        measure = _size_named(cohort, name)
        if measure in found:
            raise UsageError(f"`reference=` names {measure.name} twice. Give it one column.")
        heading = _heading_named(cohort, column)
        found[measure] = Comparison(heading, _pairs(cohort, measure, heading))
    return found


def _size_named(cohort: Cohort, name: str) -> Measure:
    for measure in cohort.sizes:
        if compact(name) in map(compact, (measure.name, measure.stem, measure.label)):
            return measure
    names = ", ".join(measure.name for measure in cohort.sizes)
    raise UsageError(f"{cohort.folder}: `reference=` has no measure '{name}' here. Choose from {names}.")


def _heading_named(cohort: Cohort, name: str, own: Sequence[str] = ()) -> str:
    """One of the sheet's, in any letter case and punctuation or as `results.csv` has it; or one of `own`."""
    headings = list(dict.fromkeys(heading for scan in cohort.scans for heading in scan.result.manifest))
    if name in headings:
        return name
    found = [one for one in headings if compact(name) in (compact(one), compact(f"manifest_{one}"))]
    found = found or [one for one in own if compact(name) == one]
    if len(found) == 1:
        return found[0]
    if found:
        raise UsageError(f"{cohort.folder}: '{name}' may be '{found[0]}' or '{found[1]}'. Write it exactly.")
    similar = [one for one in headings if compact(name) and compact(name) in compact(one)]
    if similar:
        raise UsageError(
            f"{cohort.folder}: no column of your sheet in these results is named '{name}'. "
            f"If you mean {' or '.join(map(repr, similar))}, write the whole heading, in quotes."
        )
    present = f"It has {', '.join(map(repr, headings))}." if headings else "They were run without a sheet."
    raise UsageError(
        f"{cohort.folder}: no column of your sheet in these results is named '{name}'. {present} "
        f"Give a sheet with that column to `sonofetal {cohort.command}` in the place of the scans, "
        "with the same output folder, and with `keep=` if it drops the column for privacy."
    )


def groups_in(cohort: Cohort, name: str) -> tuple[str, dict[Scan, str]]:
    """The column's heading, and each used scan's group. Letter case, spaces and a full stop do not count."""
    heading = _heading_named(cohort, name, _OWN_GROUPS)
    is_hers = any(heading in scan.result.manifest for scan in cohort.scans)
    spellings: dict[str, str] = {}
    groups = {}
    for scan in cohort.used:
        text = (scan.result.manifest if is_hers else dict(scan.result)).get(heading) or ""
        text = "(empty)" if is_missing(text) else text
        groups[scan] = spellings.setdefault("".join(_plain(text).split()).rstrip("."), text)
    if len(spellings) > _MOST_GROUPS:
        raise UsageError(
            f"{cohort.folder}: column '{heading}' has {len(spellings)} different values, and `by=` takes "
            f"{_MOST_GROUPS}. Give a column of groups, such as the scanner."
        )
    return heading, groups


def _pairs(cohort: Cohort, measure: Measure, heading: str) -> list[Pair]:
    """Of the used scans that have both values. A reference of 0 is a missing one."""
    place = f"{cohort.folder}, column '{heading}'"
    rerun = f"in your sheet, and run `sonofetal {cohort.command}` on the sheet again."
    unit = _UNITS[measure.unit]
    pairs = []
    for scan in cohort.used:
        ours = scan.result.value(measure.name)
        cell = scan.result.manifest.get(heading, "")
        if not ours or is_missing(cell):
            continue
        try:
            theirs = parse_number(_plain(cell), "", unit.spellings)
        except UsageError:
            is_cm = measure.unit == "mm" and _plain(cell).endswith("cm")
            cause = "is in centimetres" if is_cm else "is not a positive number"
            raise UsageError(
                f"{place}: '{cell}' of {scan.case} {cause}. Empty it or write it in {unit.name} {rerun}"
            ) from None
        if re.fullmatch(r"9{2,}([.,][09]*)?", cell) and theirs > _MAX_RATIO * ours:
            raise UsageError(
                f"{place}: '{cell}' of {scan.case} looks like a code for a missing value. Empty it {rerun}"
            )
        if theirs:
            pairs.append(Pair(scan, ours, theirs))
    _check_unit(pairs, measure, place, rerun)
    return pairs


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _check_unit(pairs: Sequence[Pair], measure: Measure, place: str, rerun: str) -> None:
    """Row by row, since one centre of several may use another unit."""
    unit = _UNITS[measure.unit]
    for other, ratio in unit.others.items():
        wrong = [one for one in pairs if 1 / _UNIT_SLACK < one.ours / one.theirs / ratio < _UNIT_SLACK]
        if wrong:
            first = wrong[0]
            raise UsageError(
                f"{place}: {len(wrong)} of its {len(pairs)} values seem to be in {other}, such as "
                f"{first.theirs:g} for {first.scan.case}, whose {measure.name} is {first.ours:g}. "
                f"Convert them to {unit.name} {rerun}"
            )
    usual = median(one.theirs / one.ours for one in pairs) if pairs else 1
    if not 1 / _MAX_RATIO < usual < _MAX_RATIO:
        raise UsageError(
            f"{place}: its values are typically {usual:.2g} times {measure.name}, so they are of another "
            f"measure or unit. Name another column, or convert it to {unit.name} {rerun}"
        )
