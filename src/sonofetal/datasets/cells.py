"""Numbers and gestational ages, as people type them on a command line or in a manifest."""

import re
from collections.abc import Sequence

from sonofetal.datasets.manifest import Row
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import UsageError

AGE_RANGE_WEEKS, CRL_RANGE_MM = (4.0, 45.0), (15.0, 130.0)
_MISSING = {"", "-", "--", ".", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}
_NUMBER = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)"
_WEEKS, _DAYS = r"(?:weeks?|wks?|w)", r"(?:days?|d)"
_AGE_FORMS = (
    rf"(?P<weeks>{_NUMBER}(?:e\+?0?[01])?) ?{_WEEKS}?",
    rf"(?P<weeks>\d+) ?(?:{_WEEKS}[ ,]*\+?|\+) ?(?P<days>[0-6]) ?(?:{_DAYS}|/7)? ?{_WEEKS}?",
    rf"(?P<weeks>\d+) (?P<days>[0-6])/7 ?{_WEEKS}?",
    rf"(?P<days>\d+) ?{_DAYS}",
)
_GESTATION = r"(?:ga|gest(?:ational)?_?age|gestation)(?:_at_scan)?"
_WEEK_COLUMNS = (
    rf"{_GESTATION}(?:_?(?:in_)?{_WEEKS}(?:_{_DAYS})?)?",
    rf"(?:age_?(?:in_)?)?{_WEEKS}(?:_{_DAYS})?",
    "age",
)
"""The surest first: beside any other, a column named just `age` is the mother's."""
_DAY_COLUMNS = (rf"(?:{_GESTATION}_?|age_?)?(?:in_)?{_DAYS}",)
_SUSPICIOUS_AGES = 12


def parse_number(text: str, where: str, unit: str = "") -> float:
    """With a decimal point or comma, and perhaps the unit behind."""
    match = re.fullmatch(rf"({_NUMBER}(?:e[-+]?\d+)?)\s*(?:{unit})?", text.strip().lower())
    if not match:
        raise UsageError(f"{where}: '{text}' is not a positive number. Write it like 0.25 or 0,25.")
    return float(match[1].replace(",", "."))


def parse_age(age: str | float, where: str = "`age=`") -> float:
    """Weeks from `24+3`, `24w3d`, `171d` or decimal weeks; `24.3` is never 24 weeks and 3 days."""
    text = " ".join(str(age).lower().split())
    parts = next((match.groupdict() for form in _AGE_FORMS if (match := re.fullmatch(form, text))), None)
    weeks = parts and float(parts.get("weeks", "0").replace(",", ".")) + float(parts.get("days", 0)) / 7
    if not weeks or not AGE_RANGE_WEEKS[0] <= weeks <= AGE_RANGE_WEEKS[1]:
        raise UsageError(
            f"{where}: '{age}' is not a gestational age of {AGE_RANGE_WEEKS[0]:g} to {AGE_RANGE_WEEKS[1]:g} "
            "weeks. Write weeks+days (24+3), decimal weeks (24.4) or days (171d)."
        )
    return weeks


def cell(row: Row, patterns: Sequence[str]) -> tuple[str, str]:
    """The name and content of the column that fits the first pattern that any fits; empty if missing."""
    for pattern in patterns:
        if names := [name for name in row.cells if re.fullmatch(pattern, name)]:
            if len(names) > 1:
                raise UsageError(f"{row.manifest}: '{names[0]}' and '{names[1]}' mean the same. Rename one.")
            return names[0], "" if row.cells[names[0]].lower() in _MISSING else row.cells[names[0]]
    return "", ""


def age_weeks(row: Row) -> float | None:
    """From a column of weeks, a column of days, or one of each."""
    (name, weeks), (day_name, days) = cell(row, _WEEK_COLUMNS), cell(row, _DAY_COLUMNS)
    if not name or (name == "age" and day_name.startswith("g")):
        return (
            parse_age(days.removesuffix("d") + "d", row.place)
            if days and day_name not in ("d", "day", "days")
            else None
        )
    if not weeks:
        return None
    age = parse_age(weeks, row.place)
    if not days:
        return age
    count = parse_number(days, row.place, _DAYS)
    if count < 7 and age.is_integer() and re.fullmatch(_AGE_FORMS[0], weeks.lower()):
        return age + count / 7
    # Beside an age that is complete, the days may repeat its remainder or give the whole of it.
    if abs(count / 7 - age) < 1:
        return count / 7
    if abs(count - age % 1 * 7) < 1:
        return age
    raise UsageError(
        f"{row.place}: '{weeks}' under '{name}' and '{days}' under '{day_name}' make no one age. "
        "Give days of 0 to 6, or rename the column that is not the gestational age."
    )


def check_not_dotted_days(rows: Sequence[Row]) -> None:
    """Clinics often write 24+3 as 24.3, which shows as a column whose decimals never pass 6."""
    cells = {cell(row, _WEEK_COLUMNS) for row in rows}
    decimals = [
        match[1]
        for name, age in cells
        if name != "age_weeks" and (match := re.fullmatch(r"\d+[.,](\d+)", age))
    ]
    if len(decimals) >= _SUSPICIOUS_AGES and set(decimals) <= set("0123456"):
        raise UsageError(
            f"{rows[0].manifest}: no age's decimal is over 6, so 24.3 may mean 24 weeks and 3 days. "
            "If so, write 24+3. If they are decimal weeks, name the column 'age_weeks'."
        )


def with_ages(scans: Sequence[ScanRef], age: str | float | None = None) -> list[ScanRef]:
    """Each scan with the age in its row of the manifest, or else with `age`."""
    default = None if age is None else parse_age(age)
    check_not_dotted_days([scan.row for scan in scans if scan.row])
    return [scan.giving("age_weeks", age_weeks(scan.row) if scan.row else None, default) for scan in scans]


def with_lengths(scans: Sequence[ScanRef]) -> list[ScanRef]:
    """Each scan with the crown-rump length in its row of the manifest."""
    return [scan.giving("crl_mm", crl_mm(scan.row) if scan.row else None) for scan in scans]


def crl_mm(row: Row) -> float | None:
    if not (text := cell(row, [r"(crl|crown_rump_length)(_mm)?"])[1]):
        return None
    if not CRL_RANGE_MM[0] <= (length := parse_number(text, row.place, "mm")) <= CRL_RANGE_MM[1]:
        raise UsageError(
            f"{row.place}: a crown-rump length must be {CRL_RANGE_MM[0]:g} to {CRL_RANGE_MM[1]:g} mm; "
            f"got '{text}'."
        )
    return length
