"""A column of dates. Day and month are never guessed."""

import re
from contextlib import suppress
from datetime import date, timedelta

from sonofetal.errors import UsageError
from sonofetal.sheets.columns import Columns
from sonofetal.sheets.sheet import Record, compact

_TIME = re.compile(r"(?i)(?:,?\s+|t|:)\d{1,2}:\d\d.*")
_YEAR_FIRST = re.compile(r"(\d{4})\D{1,2}(\d\d?)\D{1,2}(\d\d?)\D?|((?:19|20)\d\d)(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)\.?")
_SERIAL = re.compile(r"([3-6]\d{4})(?:[.,]\d*)?")
"""A date as a spreadsheet counts it, in a cell that has lost its format."""
_SERIAL_ZERO = date(1899, 12, 30)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


class DateColumn:
    def __init__(self, columns: Columns, role: str) -> None:
        self._columns = columns
        self._role = role
        texts = [without_time(columns.text(record, role)) for record in columns.sheet.records]
        pairs = [(int(match[1]), int(match[2])) for text in texts if (match := _YEAR_LAST.fullmatch(text))]
        heading = compact(columns.heading(role)) if role in columns else ""
        self._has_day_first = "ddmmyy" in heading or any(a > 12 >= b for a, b in pairs)
        self._has_month_first = "mmddyy" in heading or any(b > 12 >= a for a, b in pairs)
        # Excel turns the dates that fit its own order into real ones, swapped, and leaves the others as text.
        typed = [day for text in texts if (day := _year_first(text))]
        self._may_be_swapped = (
            columns.sheet.is_workbook
            and bool(pairs)
            and all(max(pair) > 12 for pair in pairs)
            and all(day.day <= 12 for day in typed)
        )

    def of(self, record: Record) -> date | None:
        """None for an empty cell."""
        text = without_time(self._columns.text(record, self._role))
        if not text:
            return None
        place = self._columns.place(record, self._role)
        if match := _YEAR_LAST.fullmatch(text):
            day = self._year_last(match, place)
        elif match := _SERIAL.fullmatch(text):
            day = _SERIAL_ZERO + timedelta(int(match[1]))
        else:
            day = _year_first(text)
            if day and self._may_be_swapped and day.day != day.month:
                raise UsageError(
                    f"{place}: the spreadsheet may have swapped the day and month of {text}, as it left the "
                    "column's dates after the 12th as text. Check them, and write all as 2024-01-31."
                )
            day = day or _with_month_name(text)
        if day is None:
            raise UsageError(f"{place}: '{text}' is not a date. Write it as 2024-01-31.")
        return day

    def _year_last(self, match: re.Match[str], place: str) -> date | None:
        first, second, year = map(int, match.groups())
        if max(first, second) > 12 or first == second:
            return _date(year, min(first, second), max(first, second))
        if self._has_day_first == self._has_month_first:
            cause = (
                "the column has dates in both orders" if self._has_day_first else "no other cell tells which"
            )
            raise UsageError(
                f"{place}: '{match[0]}' is ambiguous: it may have the day or the month first, and {cause}. "
                "Write the dates as 2024-01-31, or add (dd/mm/yyyy) or (mm/dd/yyyy) to the heading."
            )
        return _date(year, second, first) if self._has_day_first else _date(year, first, second)


def without_time(text: str) -> str:
    return _TIME.sub("", text).strip()


def is_date(text: str) -> bool:
    """Whether it is written as a date, and could be no ordinary number."""
    text = without_time(text)
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, match.groups())
        return _date(year, min(first, second), max(first, second)) is not None
    return bool(_year_first(text) or _with_month_name(text))


def _year_first(text: str) -> date | None:
    match = _YEAR_FIRST.fullmatch(text)
    return _date(*(int(part) for part in match.groups() if part)) if match else None


def _with_month_name(text: str) -> date | None:
    months = [
        _MONTHS.index(word[:3]) + 1 for word in re.findall(r"[a-z]+", text.lower()) if word[:3] in _MONTHS
    ]
    numbers = re.findall(r"\d+", text)
    if len(months) != 1 or len(numbers) != 2 or len(text) > 32:
        return None
    day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
    return _date(int(year), months[0], int(day))


def _date(year: int, month: int, day: int) -> date | None:
    if year < 100:
        year += 2000 if year < 70 else 1900
    with suppress(ValueError, OverflowError):
        return date(year, month, day) if year >= 1900 else None
    return None
