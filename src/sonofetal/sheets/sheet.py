"""A table in a CSV file or a workbook, as people and spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sonofetal.errors import UsageError
from sonofetal.io.names import WORKBOOK_SUFFIXES

MAX_BYTES = 50_000_000
_UNIT = re.compile(r"weeks?|wks?|w|days?|d|mm|cm|years?|[dmy]{6,8}")


class Record(NamedTuple):
    line: int
    cells: list[str]
    """One for each heading."""


@dataclass(frozen=True)
class Sheet:
    path: Path
    separator: str
    titles: list[list[str]]
    """The lines above the header."""
    header: list[str]
    records: list[Record]
    """The rows that are not empty."""

    @property
    def is_workbook(self) -> bool:
        return self.path.suffix.lower() in WORKBOOK_SUFFIXES

    def place(self, line: int) -> str:
        return f"{self.path}, {'row' if self.is_workbook else 'line'} {line}"

    def matching(self, patterns: Sequence[str]) -> list[int]:
        """The columns whose `compact` heading fits the first pattern that any fits."""
        names = [compact(heading) for heading in self.header]
        for pattern in patterns:
            if found := [number for number, name in enumerate(names) if re.fullmatch(pattern, name)]:
                return found
        return []


def compact(heading: str) -> str:
    """A heading's letters and digits alone, in lower case and without accents."""
    spelled = heading.lstrip("#").replace("#", "no")  # As in "Hospital #"; in front, it marks a comment.
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", spelled).casefold()))


def read_sheet(path: Path, key: str, patterns: Sequence[str], remedy: str = "") -> Sheet:
    """The table under the first line that has the column `key`, which has these `patterns` of headings."""
    pattern = re.compile("|".join(f"(?:{one})" for one in patterns))

    def is_key(cell: str) -> bool:
        return bool(pattern.fullmatch(compact(cell)))

    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path}: over the limit of {MAX_BYTES // 10**6} MB for a table. Split it.")
        read = _from_workbook if path.suffix.lower() in WORKBOOK_SUFFIXES else _from_text
        sheet = read(path, is_key)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    if sheet is None:
        raise UsageError(f"{path}: no column is named '{key}'. Add a header row that has one{remedy}.")
    width = len(sheet.header)
    for line, cells in sheet.records:
        if any(cells[width:]) and not sheet.is_workbook:
            raise UsageError(
                f"{sheet.place(line)}: more cells than columns. Put quotes round cells with a separator."
            )
        cells[:] = (cells + [""] * width)[:width]
    return sheet


def _from_text(path: Path, is_key: Callable[[str], bool]) -> Sheet | None:
    sheets = []
    try:
        text = path.read_text(encoding="utf-8-sig")
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            sheets.append(_table(path, separator, ((reader.line_num, row) for row in reader), is_key))
    except UnicodeDecodeError:
        raise UsageError(
            f"{path}: not UTF-8 text. Give the Excel workbook (.xlsx) itself, or save it as 'CSV UTF-8'."
        ) from None
    except csv.Error:
        raise UsageError(f"{path}: a quote is never closed, or it is not a table. Save it again.") from None
    return max(filter(None, sheets), key=lambda sheet: len(sheet.header), default=None)


def _from_workbook(path: Path, is_key: Callable[[str], bool]) -> Sheet | None:
    from sonofetal.sheets.workbook import read_workbook

    tabs = {name: _table(path, ",", enumerate(rows, 1), is_key) for name, rows in read_workbook(path).items()}
    filled = {name: sheet for name, sheet in tabs.items() if sheet and sheet.records}
    filled = {name: sheet for name, sheet in filled.items() if _lists_names(sheet, is_key)} or filled
    if len(filled) > 1:
        raise UsageError(
            f"{path}: its sheets {' and '.join(map(repr, filled))} each have such a table. "
            "Hide all but one, or put all the rows on one."
        )
    return next(filter(None, (*filled.values(), *tabs.values())), None)


def _lists_names(sheet: Sheet, is_key: Callable[[str], bool]) -> bool:
    """Whether its keys look like names of files or cases. A sheet that explains the columns has words."""
    column = next(number for number, heading in enumerate(sheet.header) if is_key(heading))
    names = sum(bool(re.search(r"\d|\.\w", cells[column])) for _, cells in sheet.records)
    return 2 * names > len(sheet.records)


def _table(
    path: Path, separator: str, rows: Iterable[tuple[int, list[str]]], is_key: Callable[[str], bool]
) -> Sheet | None:
    titles: list[list[str]] = []
    header: list[str] = []
    records: list[Record] = []
    for line, row in rows:
        cells = [cell.strip() for cell in row]
        if header and not records and _has_units(cells, header):
            header = _with_units(header, cells)
        # A title of one cell may happen to read like a header; the real one then follows with more.
        elif not records and sum(map(bool, cells)) > sum(map(bool, header)) and any(map(is_key, cells)):
            titles += [header] if header else []
            header = cells
        elif not header:
            titles.append(cells)
        elif any(cells) and cells != header:
            records.append(Record(line, cells))
    if not header:
        return None
    width = max(number for number, cell in enumerate(header, 1) if cell)
    return Sheet(path, separator, titles, header[:width], records)


def _has_units(cells: Sequence[str], header: Sequence[str]) -> bool:
    """Whether it is a header's second line, such as "weeks" and "days" under one "GA"."""
    own = [cell for cell in cells if cell and cell not in header]
    return bool(own) and cells[0] not in own and all(_UNIT.fullmatch(compact(cell)) for cell in own)


def _with_units(header: Sequence[str], units: Sequence[str]) -> list[str]:
    joined = [*header, *[""] * (len(units) - len(header))]
    above = ""
    for number, unit in enumerate(units):
        above = joined[number] or above
        if unit and not compact(joined[number]).endswith(compact(unit)):
            joined[number] = f"{above} {unit}"
    return joined
