"""A study's scans as statistics need them: whose they are, and of which visit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sonofetal.datasets.labelled import data_kind
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.sheets.columns import as_id
from sonofetal.sheets.manifest import WOMAN_CODE, Row
from sonofetal.study.measures import Measure
from sonofetal.study.result import Result
from sonofetal.study.sources import Sources
from sonofetal.study.table import table_of

_SAME_DAY_WEEKS = 0.5 / 7
_SAME_VISIT_WEEKS = 1.0
"""Scans that are further apart are of two visits, even if the sheet gives them one name."""


@dataclass(frozen=True, eq=False)
class Scan:
    result: Result
    woman: int
    """From 0. A scan with no woman in its row is another woman's."""
    woman_name: str
    """As `results.csv` shows her; or, where that does not, her number."""
    visit: str
    """In the form in which visits are compared, which is not for showing."""
    visit_name: str
    age_weeks: float | None
    """As given. One that is taken from the HC would put every head on the median."""

    @property
    def case(self) -> str:
        return self.result.case


@dataclass(frozen=True)
class Cohort:
    folder: Path
    scans: list[Scan]
    used: list[Scan]
    """Those that are `ok`, accepted or corrected, and not rejected."""
    visits: list[list[Scan]]
    """The used scans, by woman and then by age."""
    sizes: list[Measure]
    data: str
    """"real", "simulated" or "mixed"."""
    names_women: bool

    @property
    def command(self) -> str:
        return self.scans[0].result.command


def cohort_of(folder: Path, results: Sequence[Result]) -> Cohort:
    sources = Sources(folder)
    refs = [
        ScanRef(one.case, sources.absolute(one), row=sources.row_of(one), defaults=one.provenance.defaults)
        for one in results
    ]
    numbers: dict[str, int] = {}
    scans = []
    for result, ref in zip(results, refs, strict=True):
        woman = numbers.setdefault(ref.woman, len(numbers))
        name = _as_shown(ref.row, "woman") or result.manifest.get(WOMAN_CODE) or f"(woman {woman + 1})"
        age = ref.given.get("age_weeks")
        scans.append(Scan(result, woman, name, ref.study.get("visit", ""), _as_shown(ref.row, "visit"), age))
    used = [scan for scan in scans if scan.result.is_usable]
    sizes = [measure for measure in table_of(results[0].kind, results).measures if measure.is_size]
    names_women = any(ref.study.get("woman") for ref in refs)
    return Cohort(
        folder, scans, used, _visits(used, tells_visits(scans)), sizes, data_kind(refs), names_women
    )


def tells_visits(scans: Sequence[Scan]) -> bool:
    """If nothing does, all the scans of a woman are taken to be of one visit."""
    return any(scan.visit or scan.age_weeks for scan in scans)


def count_women(scans: Sequence[Scan]) -> int:
    return len({scan.woman for scan in scans})


def _as_shown(row: Row | None, role: str) -> str:
    """The user's own spelling; empty where the value is private or missing."""
    if row is None or not row.study.get(role) or role in row.private_roles:
        return ""
    return next((cell for cell in row.passed_on.values() if as_id(cell) == row.study[role]), "")


def _visits(scans: Sequence[Scan], is_told: bool) -> list[list[Scan]]:
    named = defaultdict(list)
    for scan in scans:
        is_unknown = is_told and not scan.visit and scan.age_weeks is None
        named[scan.woman, scan.visit, scan.case if is_unknown else ""].append(scan)
    visits = [visit for group in named.values() for visit in _split_by_age(group)]
    return sorted(visits, key=lambda visit: (visit[0].woman, *_youngest_first(visit[0])))


def _youngest_first(scan: Scan) -> tuple[bool, float]:
    return scan.age_weeks is None, scan.age_weeks or 0


def _split_by_age(scans: Sequence[Scan]) -> Iterator[list[Scan]]:
    first, *others = sorted(scans, key=_youngest_first)
    longest_weeks = _SAME_VISIT_WEEKS if first.visit else _SAME_DAY_WEEKS
    visit = [first]
    for scan in others:
        if (scan.age_weeks or 0) - (visit[0].age_weeks or 0) > longest_weeks:
            yield visit
            visit = []
        visit.append(scan)
    yield visit
