"""Numbers and gestational ages, as people type them on a command line or in a table."""

import re

from sonofetal.errors import UsageError
from sonofetal.sheets.sheet import compact

AGE_RANGE_WEEKS = (4.0, 45.0)
NUMBER = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)"
WEEKS = r"(?:weeks?|wks?|w)"
DAYS = r"(?:days?|d)"
_MISSING = {
    "",
    "-",
    "--",
    "\u2013",
    "\u2014",
    ".",
    "?",
    "na",
    "n/a",
    "#n/a",
    "n.a.",
    "nan",
    "nat",
    "none",
    "null",
    "unknown",
}
_AGE_FORMS = (
    rf"(?P<weeks>{NUMBER}(?:e\+?0?[01])?) ?{WEEKS}?",
    rf"(?P<weeks>\d+) ?(?:{WEEKS}[ ,]*(?:\+|and)?|\+) ?(?P<days>[0-6]) ?(?:{DAYS}|/7|/40)? ?{WEEKS}?",
    rf"(?P<weeks>\d+) (?P<days>[0-6])/7 ?{WEEKS}?",
    r"(?P<weeks>\d+)/40",
    rf"(?P<days>\d+) ?{DAYS}",
)
_MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "um": 0.001, "μm": 0.001, "micron": 0.001}


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


def parse_number(text: str, where: str, unit: str = "") -> float:
    """With a decimal point or comma, and perhaps the unit behind."""
    match = re.fullmatch(rf"\+?({NUMBER}(?:e[-+]?\d+)?)\s*(?:{unit})?", text.strip().lower())
    if not match:
        raise UsageError(f"{where}: '{text}' is not a positive number. Write it like 0.25 or 0,25.")
    return float(match[1].replace(",", "."))


def parse_mm(text: str, heading: str, where: str) -> float:
    """A length in the unit that its cell gives, or else its heading, or else in millimetres."""
    units = "|".join(_MM_PER_UNIT)
    stated = re.search(rf"({units})s?(?:(?:per)?(?:pixel|px))?$", compact(text)) or re.search(
        rf"({units})s?(?:(?:per)?(?:pixel|px))?$", compact(heading)
    )
    number = parse_number(text.casefold(), where, rf"(?:{units})s?(?:/(?:pixel|px))?")
    return number * _MM_PER_UNIT[stated[1]] if stated else number


def parse_age(age: str | float, where: str = "`age=`") -> float:
    """Weeks from `24+3`, `24w3d`, `171d` or decimal weeks; `24.3` is never 24 weeks and 3 days."""
    text = " ".join(str(age).lower().split())
    parts = next((match.groupdict() for form in _AGE_FORMS if (match := re.fullmatch(form, text))), {})
    weeks = float(parts.get("weeks", "0").replace(",", ".")) + float(parts.get("days", 0)) / 7
    if not is_gestational(weeks):
        raise UsageError(
            f"{where}: '{age}' is not a gestational age of {AGE_RANGE_WEEKS[0]:g} to {AGE_RANGE_WEEKS[1]:g} "
            "weeks. Write weeks+days (24+3), decimal weeks (24.4) or days (171d)."
        )
    return weeks


def is_gestational(weeks: float) -> bool:
    return AGE_RANGE_WEEKS[0] <= weeks <= AGE_RANGE_WEEKS[1]
