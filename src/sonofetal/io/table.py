"""CSV tables that a spreadsheet can open safely."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sonofetal.io.atomic import write_text

_FORMULA = re.compile(r"\s*(?!-\d*[.,]?\d+\Z)[-=+@]")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    write_text(path, table_text(columns, rows))


def table_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(as_cell, columns))
    writer.writerows([as_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def as_cell(value: object) -> str:
    """A missing value is an empty cell. Text that would run as a formula gets an apostrophe in front."""
    if value is None:
        return ""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else str(value)


def as_exact_cell(text: str) -> str:
    """As `as_cell`, for text that `from_cell` is to give back even if it begins with an apostrophe."""
    return f"'{text}" if _FORMULA.match(text.lstrip("'")) else text


def from_cell(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell.lstrip("'")) else cell
