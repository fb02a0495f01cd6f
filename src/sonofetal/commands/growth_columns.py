"""The columns that set a head's measurements against the growth charts, and the ages that they need."""

from collections.abc import Sequence

from sonofetal import growth
from sonofetal.datasets import cells
from sonofetal.datasets.scan_list import Case
from sonofetal.head.measure import HeadMeasurement
from sonofetal.runner.job import Outcome

MAX_Z = 5.0
COLUMNS = {
    "hc_mm": "HC, mm",
    "bpd_mm": "BPD, mm",
    "ofd_mm": "OFD, mm",
    "age_weeks": "Age, weeks",
    "age_source": "Age from",
    "hc_age_weeks": "Age by HC",
} | {f"{name}_{score}": f"{name.upper()} {score}" for name in growth.CHARTS for score in ("z", "centile")}


def with_ages(cases: Sequence[Case], age: str | float | None = None) -> list[Case]:
    """Each case with the age in its row of the manifest, or else with `age`."""
    default = None if age is None else cells.parse_age(age)
    cells.check_not_dotted_days([case.row for case in cases if case.row])
    ages = [(case.row and cells.age_weeks(case.row)) or default for case in cases]
    return [case.giving(age_weeks=weeks) for case, weeks in zip(cases, ages, strict=True)]


def biometry(head: HeadMeasurement | None, age_weeks: float | None) -> Outcome:
    """Z-scores need a given age: one taken from the HC would put every HC on the median."""
    sizes = {name: getattr(head, f"{name}_mm") for name in growth.CHARTS} if head else {}
    by_hc = growth.age_from_hc(head.hc_mm) if head else None
    values = dict.fromkeys(COLUMNS) | {f"{name}_mm": round(size, 1) for name, size in sizes.items()}
    if weeks := age_weeks or by_hc:
        values |= {"age_weeks": round(weeks, 2), "age_source": "given" if age_weeks else "HC"}
    values["hc_age_weeks"] = by_hc and round(by_hc, 2)
    scores = {
        name: age_weeks and growth.CHARTS[name].z_score(size, age_weeks) for name, size in sizes.items()
    }
    if not (known := {name: z for name, z in scores.items() if z is not None}):
        return Outcome(values, ["age_outside_chart"] if sizes and age_weeks else [])
    for name, z in known.items():
        values |= {f"{name}_z": round(z, 2), f"{name}_centile": round(growth.centile(z), 1)}
    if abs(known["hc"]) <= MAX_Z:
        return Outcome(values)
    doubt = f"the HC is {abs(known['hc']):.0f} SD from the median; check the age and the pixel or voxel size"
    return Outcome(values, ["far_from_chart"], [doubt])
