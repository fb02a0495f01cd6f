"""One row for each woman and visit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from sonofetal.head.lengths import HC_PLANES
from sonofetal.summary.cohort import Cohort, Scan
from sonofetal.summary.section import Row, number

PER_VISIT = {"median": "the median of its scans", "best": "its best scan"}
"""What may stand for a visit."""


@dataclass(frozen=True)
class Visit:
    best: Scan
    row: Row
    """Its sizes and z-scores are None where no scan has them."""


def visits_of(cohort: Cohort, per_visit: str) -> list[Visit]:
    """With "best", a size that the best scan lacks comes from the next best."""
    numbers: Counter[int] = Counter()
    visits = []
    for scans in cohort.visits:
        ranked = sorted(scans, key=_merit, reverse=True)
        best = ranked[0]
        numbers[best.woman] += 1
        row: Row = {
            "woman": best.woman_name,
            "visit": best.visit_name or str(numbers[best.woman]),
            "age_weeks": _typical([scan.age_weeks for scan in ranked], "median"),
            "scans": len(scans),
            "best_case": best.case,
        }
        for measure in cohort.sizes:
            for column in (measure.name, f"{measure.stem}_z") if measure.chart else (measure.name,):
                row[column] = _typical([scan.result.value(column) for scan in ranked], per_visit)
        visits.append(Visit(best, row))
    return visits


def _merit(scan: Scan) -> tuple[float, ...]:
    """A 2D image on the HC's plane, then one that a person vouches for, then the clearest and surest."""
    result = scan.result
    scores = (result.value(name) or 0 for name in ("quality", "confidence", "agreement", "certainty"))
    return (result.value("plane") in (None, *HC_PLANES), result.is_vouched_for, *scores)


def _typical(best_first: Sequence[float | None], per_visit: str) -> float | None:
    values = [value for value in best_first if value is not None]
    if not values:
        return None
    return values[0] if per_visit == "best" else number(median(values))
