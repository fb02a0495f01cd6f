"""CSV tables, as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sonofetal.errors import UsageError

MAX_BYTES = 50_000_000


@dataclass(frozen=True)
class Sheet:
    separator: str
    titles: list[list[str]]
    """The lines above the header."""
    header: list[str]
    names: list[str]
    """Each heading in lower case, with `_` between its words."""
    rows: list[tuple[int, list[str]]]
    """The line number and the cells of each row that is not empty, one for each heading."""


def read_sheet(path: Path, key: str, aliases: Mapping[str, str]) -> Sheet:
    """The table under the first line that has the column `key`, whatever the separator.

    `aliases` gives, for some names, a pattern of the other headings that mean the same.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path}: over the limit of {MAX_BYTES // 10**6} MB for a table. Split it.")
        text = path.read_text(encoding="utf-8-sig")
        sheets = [_split(text, separator, key, aliases) for separator in ",;\t|"]
    except OSError as error:
        raise UsageError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    except (UnicodeDecodeError, csv.Error):
        raise UsageError(f"{path}: not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    sheet = max(sheets, key=lambda one: len(one.header))
    if not sheet.header:
        raise UsageError(f"{path}: no column is named '{key}'. Add a header row that has one.")
    for name, count in Counter(sheet.names).items():
        if name and count > 1:
            raise UsageError(f"{path}: two columns mean '{name}'. Rename or remove one.")
    width = len(sheet.header)
    for line, cells in sheet.rows:
        if any(cells[width:]):
            raise UsageError(
                f"{path}, line {line}: more cells than columns. Put quotes round cells with a separator."
            )
        cells[:] = (cells + [""] * width)[:width]
    return sheet


def column_names(header: list[str], aliases: Mapping[str, str]) -> list[str]:
    names = [re.sub(r"\W+", "_", cell.lower()).strip("_") or cell for cell in header]
    for name, pattern in aliases.items():
        if name not in names:
            names = [name if re.fullmatch(pattern, other) else other for other in names]
    return names


def _split(text: str, separator: str, key: str, aliases: Mapping[str, str]) -> Sheet:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    titles: list[list[str]] = []
    header: list[str] = []
    rows: list[tuple[int, list[str]]] = []
    for record in reader:
        cells = [cell.strip() for cell in record]
        # A title of one cell may happen to read like a header; the real one then follows with more.
        if (
            not rows
            and sum(map(bool, cells)) > sum(map(bool, header))
            and key in column_names(cells, aliases)
        ):
            titles += [header] if header else []
            header = cells
        elif not header:
            titles.append(cells)
        elif any(cells) and cells != header:
            rows.append((reader.line_num, cells))
    width = max((number for number, cell in enumerate(header, 1) if cell), default=0)
    return Sheet(separator, titles, header[:width], column_names(header[:width], aliases), rows)
