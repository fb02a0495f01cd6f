"""Whether the sizes of the heads bear out a column that may not be the gestational age."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from sonofetal import growth
from sonofetal.errors import UsageError
from sonofetal.runner.matching import Match
from sonofetal.sheets.age_columns import AgeDoubt
from sonofetal.study.kinds import BRAIN, HEAD, PLACENTA, Kind
from sonofetal.study.result import Result

SAMPLE = 12
"""So many heads tell mothers' ages from fetuses', since about a quarter of the former fit by chance."""
_MAX_Z = 2.5
_MAX_MISFIT_SHARE = 0.3


def by_doubt(matches: Sequence[Match], kind: Kind) -> dict[AgeDoubt, list[Match]]:
    """The scans whose age is in doubt. Raises if this kind of result uses the age and cannot check it."""
    doubted = defaultdict(list)
    for match in matches:
        doubt = match.scan.row.age_doubt if match.scan.row else None
        if doubt and kind in (BRAIN, HEAD):
            doubted[doubt].append(match)
        elif doubt and kind == PLACENTA and doubt.needs_heads:
            raise UsageError(doubt.message)
    return doubted


def without_age(match: Match) -> Match:
    assert match.scan.row is not None
    given = {name: value for name, value in match.scan.listed.items() if name != "age_weeks"}
    return replace(match, scan=replace(match.scan, row=replace(match.scan.row, given=given)))


def heads_of(matches: Iterable[Match], results: Mapping[str, Result]) -> list[tuple[float, float]]:
    """The listed age and the HC of each whose result has one."""
    measured = [(match.scan, results[match.scan.case]) for match in matches]
    return [
        (scan.listed["age_weeks"], result.value("hc_mm"))
        for scan, result in measured
        if result.value("hc_mm")
    ]


def check(doubt: AgeDoubt, heads: Sequence[tuple[float, float]]) -> None:
    misfits = sum(not _fits(age_weeks, hc_mm) for age_weeks, hc_mm in heads)
    if len(heads) >= doubt.least_heads and misfits > _MAX_MISFIT_SHARE * len(heads):
        raise UsageError(
            f"{doubt.message} The heads' sizes contradict it in {misfits} of {len(heads)} scans."
        )


def _fits(age_weeks: float, hc_mm: float) -> bool:
    first, last = growth.CHART_WEEKS
    z = growth.CHARTS["hc"].z_score(hc_mm, min(max(age_weeks, first), last))
    assert z is not None
    return z <= _MAX_Z and (z >= -_MAX_Z or age_weeks < first)
