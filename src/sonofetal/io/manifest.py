"""CSV manifests, as people and spreadsheets save them."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from sonofetal.errors import UsageError

MANIFEST_SUFFIXES = (".csv", ".tsv")
MAX_BYTES = 50_000_000
_ALIASES = {
    "filename": "file",
    "file_name": "file",
    "path": "file",
    "image": "file",
    "scan": "file",
    "mask": "label",
}


@dataclass(frozen=True)
class Row:
    """`cells` are keyed by lower-case column name."""

    manifest: Path
    line: int
    cells: dict[str, str]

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
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise UsageError(f"{path}: two columns mean '{repeated[0]}'. Rename or remove one.")
    rows = []
    for line, cells in records:
        row = Row(path, line, dict(zip(header, cells, strict=False)))
        if any(cells[len(header) :]):
            raise UsageError(
                f"{path}, line {line}: more cells than columns. Put quotes round cells with a separator."
            )
        if not row.cells.get("file"):
            raise UsageError(f"{path}, line {line}: the 'file' cell is empty. Fill it in or delete the row.")
        rows.append(row)
    if not rows:
        raise UsageError(f"{path}: it lists no scans. Add a row for each under the header.")
    return rows


def _table(text: str, separator: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header's names and the numbered rows below it, if the text is read with this separator."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    header: list[str] = []
    records = []
    for record in reader:
        cells = [cell.strip() for cell in record]
        names = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
        if "file" not in names:
            names = [_ALIASES.get(name, name) for name in names]
        elif "label" not in names:
            names = ["label" if name == "mask" else name for name in names]
        if not header and "file" in names:
            header = names
        elif header and any(cells) and names != header:
            records.append((reader.line_num, cells))
    return header, records
