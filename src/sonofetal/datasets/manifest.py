"""A manifest: a table with a row for each scan."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sonofetal.datasets.sheet import column_names, read_sheet
from sonofetal.errors import UsageError

MANIFEST_SUFFIXES = (".csv", ".tsv")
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

    @classmethod
    def restored(cls, stored_in: Path, passed_on: Mapping[str, str]) -> "Row":
        """From the cells that a result keeps."""
        names = column_names(list(passed_on), {})
        cells = dict(zip(names, passed_on.values(), strict=True))
        return cls(stored_in, 1, cells, dict(zip(names, passed_on, strict=True)))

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
    sheet = read_sheet(path, "file", _ALIASES)
    headings = {
        name: name if name in _OWN_COLUMNS else text
        for name, text in zip(sheet.names, sheet.header, strict=True)
    }
    rows = []
    for line, cells in sheet.rows:
        named = {name: text for name, text in zip(sheet.names, cells, strict=True) if name}
        row = Row(path, line, named, headings)
        if not row.cells["file"]:
            raise UsageError(f"{row.place}: the 'file' cell is empty. Fill it in or delete the row.")
        rows.append(row)
    if not rows:
        raise UsageError(f"{path}: it lists no scans. Add a row for each under the header.")
    return rows
