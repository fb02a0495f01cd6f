"""CSV tables that a spreadsheet can open safely."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sonofetal.io.atomic import write_text


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """A missing value is an empty cell. Text that would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)
    write_text(path, text.getvalue())


def _as_text(value: object) -> object:
    return (
        f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
    )
