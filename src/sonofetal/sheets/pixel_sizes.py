"""The pixel size of each 2D image, from a table of file names."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sonofetal.errors import UsageError
from sonofetal.io.names import stem
from sonofetal.progress import notice
from sonofetal.sheets.columns import NO_OPTIONS, SheetOptions, as_id
from sonofetal.sheets.manifest import listed_records, open_columns, pixel_mm
from sonofetal.sheets.paths import Locator, comparable, parts_of

Parts = tuple[str, ...]


@dataclass(frozen=True)
class _Line:
    place: str
    cell: str
    parts: Parts
    size: float | None
    file: Path | None
    """The file that it names from the table's folder, if there is one."""


def pixel_sizes(
    table: Path, images: Sequence[Path], options: SheetOptions = NO_OPTIONS
) -> list[float | None]:
    """For each image, its size in the table; None if the table does not list it.

    A row goes to the file that it names from the table's folder. Otherwise it goes to the image whose path
    ends as its own does, unless the folders where they part show that the row is of another scan.
    """
    columns = open_columns(table, options, ["pixel_size"])
    if "pixel_size" not in columns:
        raise UsageError(
            f"{table}: no column is named 'pixel size (mm)'. "
            "Add one, or name it with `columns={'pixel_size': 'NAME'}`."
        )
    notice(columns.describe())
    locator = Locator(table)
    lines = []
    for record in listed_records(columns):
        cell = columns.text(record, "file")
        path = locator.path(cell)
        parts = tuple(comparable(part) for part in parts_of(cell) if part != "..")
        place = columns.sheet.place(record.line)
        lines.append(
            _Line(place, cell, parts, pixel_mm(columns, record), path.resolve() if path.is_file() else None)
        )
    index = _Index(lines, table.parent.resolve())
    fits = [index.lines_of(image) for image in images]
    best: dict[_Line, list[int]] = defaultdict(list)
    for closeness, found in fits:
        for line in found:
            best[line].append(closeness)
    return [
        _size([line for line in found if closeness == max(best[line])], best) for closeness, found in fits
    ]


def _size(lines: Sequence[_Line], best: dict[_Line, list[int]]) -> float | None:
    for line in lines:
        fits_several = best[line].count(max(best[line])) > 1 and line.file is None
        if fits_several or line.size != lines[0].size:
            problem = "fits several images" if fits_several else "has two pixel sizes"
            raise UsageError(f"{line.place}: '{line.cell}' {problem}. List each image once, with its folder.")
    return lines[0].size if lines else None


class _Index:
    def __init__(self, lines: Sequence[_Line], folder: Path) -> None:
        self._folder = folder
        self._by_file: dict[Path | None, list[_Line]] = defaultdict(list)
        self._by_ending: dict[Parts, dict[Parts, list[_Line]]] = defaultdict(lambda: defaultdict(list))
        """The lines whose path ends so, by the part of their path before that."""
        for line in lines:
            self._by_file[line.file].append(line)
            parts = (*line.parts[:-1], *map(as_id, line.parts[-1:]))
            for start in range(len(parts)):
                self._by_ending[parts[start:]][parts[:start]].append(line)

    def lines_of(self, image: Path) -> tuple[int, list[_Line]]:
        """How many names of its path they agree in, and the lines."""
        path = image.absolute()
        if exact := self._by_file.get(path.resolve()):
            return len(path.parts) + 1, exact
        folders = tuple(map(comparable, path.parts[1:-1]))
        names = dict.fromkeys(as_id(comparable(name)) for name in (path.name, stem(path)))
        is_longest = True
        for start in range(len(folders) + 1):
            for name in names:
                beginnings = self._by_ending.get((*folders[start:], name), {})
                found = beginnings.get((), [])
                if not found and is_longest and len(beginnings) == 1:
                    (beginning,) = beginnings
                    if self._has_only_moved(
                        beginning, path.parents[len(folders) - start], start == len(folders)
                    ):
                        found = beginnings[beginning]
                is_longest = is_longest and not beginnings
                found = (
                    [one for one in found if not one.file or filecmp.cmp(one.file, path, shallow=False)]
                    if path.is_file()
                    else found
                )
                if found:
                    return len(folders) - start + 1, found
        return 0, []

    def _has_only_moved(self, listed: Parts, present: Path, is_own_folder: bool) -> bool:
        """Whether `present` can be the folder that the table calls `listed`, and not another woman's."""
        if re.sub(r"\d+", "0", listed[-1]) == re.sub(r"\d+", "0", comparable(present.name)):
            return False
        if listed[-2:-1] == (comparable(present.parent.name),):
            return False
        return not is_own_folder or present.resolve() == self._folder
