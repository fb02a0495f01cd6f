"""CSV manifests, as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from sonofetal.errors import UsageError

MANIFEST_SUFFIXES = (".csv", ".tsv")
MAX_BYTES = 50_000_000
_ALIASES = {
    "file": r"files|(file|image|scan)_?(name|path|file)|path|image|scan",
    "label": r"labels|mask",
}
_OWN_COLUMNS = ("file", "woman", "visit", "age", "label", "pose")


@dataclass(frozen=True)
class Row:
    manifest: Path
    line: int
    cells: dict[str, str]
    """By the column's name in lower case, with `_` between its words."""
    headings: dict[str, str]
    """Each of those names as it goes into a table of results: as the user wrote it, unless it is ours."""

    @property
    def place(self) -> str:
        return f"{self.manifest}, line {self.line}"

    @property
    def passed_on(self) -> dict[str, str]:
        return {self.headings[name]: text for name, text in self.cells.items() if name != "file"}

    @property
    def file(self) -> Path:
        return self.path("file") or self.manifest

    def path(self, column: str) -> Path | None:
        """The path in a cell, taken from the manifest's folder; None if the cell is empty."""
        cell = self.cells.get(column)
        return self.manifest.parent / cell.replace("\\", "/") if cell else None


def read_manifest(path: Path) -> list[Row]:
    """The rows under the first line that has a `file` column, whatever the separator."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path}: over the limit of {MAX_BYTES // 10**6} MB for a manifest. Split it.")
        text = path.read_text(encoding="utf-8-sig")
        tables = [_table(text, separator) for separator in ",;\t|"]
    except OSError as error:
        raise UsageError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    except (UnicodeDecodeError, csv.Error):
        raise UsageError(f"{path}: not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    header, records = max(tables, key=lambda table: len(table[0]))
    if not header:
        raise UsageError(f"{path}: no column is named 'file'. Add a header row that has one.")
    names = _names(header)
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise UsageError(f"{path}: two columns mean '{repeated[0]}'. Rename or remove one.")
    headings = {
        name: name if name in _OWN_COLUMNS else text for name, text in zip(names, header, strict=True)
    }
    rows = []
    for line, cells in records:
        filled = zip(names, cells + [""] * len(names), strict=False)
        row = Row(path, line, {name: text for name, text in filled if name}, headings)
        if any(cells[len(names) :]):
            raise UsageError(
                f"{row.place}: more cells than columns. Put quotes round cells with a separator."
            )
        if not row.cells["file"]:
            raise UsageError(f"{row.place}: the 'file' cell is empty. Fill it in or delete the row.")
        rows.append(row)
    if not rows:
        raise UsageError(f"{path}: it lists no scans. Add a row for each under the header.")
    return rows


def _names(header: list[str]) -> list[str]:
    names = [re.sub(r"\W+", "_", cell.lower()).strip("_") or cell for cell in header]
    for name, aliases in _ALIASES.items():
        if name not in names:
            names = [name if re.fullmatch(aliases, other) else other for other in names]
    return names


def _table(text: str, separator: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header's cells and the numbered rows below it, if the text is read with this separator."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    header: list[str] = []
    records: list[tuple[int, list[str]]] = []
    for record in reader:
        cells = [cell.strip() for cell in record]
        # A title of one cell may happen to read like a header; the real one then follows with more.
        if not records and sum(map(bool, cells)) > sum(map(bool, header)) and "file" in _names(cells):
            header = cells
        elif header and any(cells) and cells != header:
            records.append((reader.line_num, cells))
    while header and not header[-1]:
        header.pop()
    return header, records
