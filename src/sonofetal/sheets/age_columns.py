"""Columns of ages whose headings alone do not say what they hold."""

import re
from dataclasses import dataclass
from statistics import median

from sonofetal.errors import UsageError
from sonofetal.sheets.cells import DAYS, NUMBER, WEEKS, is_gestational
from sonofetal.sheets.columns import Columns
from sonofetal.sheets.roles import BARE_AGE, DATING
from sonofetal.sheets.sheet import compact

DATED_ROLES = ("edd", "dating_date", "lmp")
"""Each gives an age together with the scan's date."""
_YOUNGEST_MOTHERS = 16
"""In years: no study has a median under this."""
_HEADS_AGAINST_DECIMALS = 5
"""Mothers' ages are mostly whole numbers, so other numbers take more heads to contradict."""
_SUSPICIOUS_AGES = 12


@dataclass(frozen=True)
class AgeDoubt:
    """The column may hold something else, which the sizes of the heads can tell."""

    message: str
    """What it may be, and the remedy."""
    least_heads: int = 1
    """How many it takes to tell."""
    needs_heads: bool = False
    """It cannot be used where no head is measured."""


def place_dating_scan(columns: Columns) -> None:
    """Its date needs an age or a length of the same day. A lone crown-rump length is that."""
    if "dating_date" not in columns:
        return
    sizes = [role for role in ("dating_age", "dating_crl") if role in columns]
    if not sizes and "crl" in columns and "crl" not in columns.named:
        columns.of_role["dating_crl"] = columns.of_role.pop("crl")
    for role in sizes:
        headings = [columns.heading(one) for one in ("dating_date", role) if one not in columns.named]
        occasions = {word for heading in headings for word in re.findall(DATING, compact(heading))[:1]}
        if len(occasions) > 1:
            raise UsageError(
                f"{columns.sheet.path}: '{headings[0]}' and '{headings[1]}' may be of two occasions. "
                f"If they are of one, say `columns={{'{role}': '{headings[1]}'}}`."
            )


def place_bare_age(columns: Columns) -> AgeDoubt | None:
    """A column named just `age` is the mother's if the sheet gives the fetus's in any other way."""
    has_days = "age_days" in columns and (
        "age_days" in columns.named or not re.fullmatch(DAYS, compact(columns.heading("age_days")))
    )
    bare = [one for one in columns.sheet.matching([BARE_AGE]) if one not in columns.of_role.values()]
    doubt = None
    if bare and "age" not in columns and "age" not in columns.named and not has_days:
        doubt = _take_if_gestational(columns, bare[0])
    if "age" not in columns and not has_days:
        columns.of_role.pop("age_days", None)  # Alone, `days` could count anything.
    return doubt


def _take_if_gestational(columns: Columns, column: int) -> AgeDoubt | None:
    texts = [record.cells[column].replace(",", ".").lower() for record in columns.sheet.records]
    numbers = [float(text) for text in texts if re.fullmatch(rf"{NUMBER}(?:e\+?0?[01])?", text)]
    has_units = any(re.search(rf"\d ?(\+|/|{WEEKS}|{DAYS})", text) for text in texts)
    if has_units or (numbers and median(numbers) < _YOUNGEST_MOTHERS):
        columns.of_role["age"] = column
        return None
    if "crl" in columns or ("scan_date" in columns and any(role in columns for role in DATED_ROLES)):
        return None
    columns.of_role["age"] = column
    heading = columns.heading("age")
    message = (
        f"{columns.sheet.path}: '{heading}' may be the mother's age in years. If so, say "
        f"`columns={{'age': ''}}`. If it is the gestational age in weeks, name the column 'GA', or say "
        f"`columns={{'age': '{heading}'}}`."
    )
    if numbers and not is_gestational(max(numbers)):
        raise UsageError(message)
    are_whole = all(number.is_integer() for number in numbers)
    return AgeDoubt(message, 1 if are_whole else _HEADS_AGAINST_DECIMALS, needs_heads=True)


def check_not_dotted_days(columns: Columns) -> None:
    """Clinics often write 24+3 as 24.3, which shows as a column whose decimals never pass 6."""
    for role in ("age", "dating_age"):
        texts = {columns.text(record, role) for record in columns.sheet.records}
        decimals = [match[1] for text in texts if (match := re.fullmatch(r"\d+[.,](\d+)", text))]
        if len(decimals) < _SUSPICIOUS_AGES or not set(decimals) <= set("0123456"):
            continue
        name = compact(columns.heading(role))
        if name != "ageweeks" and "decimal" not in name:
            raise UsageError(
                f"{columns.sheet.path}: no decimal under '{columns.heading(role)}' is over 6, so 24.3 may "
                f"mean 24 weeks and 3 days. If so, write 24+3. If they are decimal weeks, name the column "
                f"'age_weeks'."
            )
