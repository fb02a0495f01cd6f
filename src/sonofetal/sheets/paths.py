"""From a cell to the file that it names, as it would be found on the machine where the table was typed."""

import os
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from sonofetal.io.names import stem

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


def parts_of(cell: str) -> tuple[str, ...]:
    return tuple(part for part in cell.strip('"').replace("\\", "/").split("/") if part not in ("", "."))


def comparable(name: str) -> str:
    """Windows ignores letter case, and macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name).casefold()


class Locator:
    """For the cells of one table. Each folder is listed once at most."""

    def __init__(self, table: Path) -> None:
        self._folder = table.parent
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def path(self, cell: str) -> Path:
        """As it is written, if no file answers to it."""
        text = cell.strip('"').replace("\\", "/")
        written = self._folder / text
        if os.path.lexists(written):
            return written
        parts = parts_of(text)
        if _ABSOLUTE.match(text):
            # The study has moved, with its table. The path goes on from the folder that the table is in.
            own = comparable(self._folder.resolve().name)
            starts = [number for number, part in enumerate(parts[:-1], 1) if comparable(part) == own]
            parts = parts[starts[-1] :] if starts else ()
        found = self._folder
        for part in parts:
            names = [part] if part == ".." else self._listing(found).get(comparable(part), [])
            if len(names) != 1:
                return written
            found /= names[0]
        return found if parts else written

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        """Its entries by comparable name; and by name without extensions, where that is no other entry's."""
        if folder not in self._listings:
            whole = defaultdict(list)
            bare = defaultdict(list)
            for name in os.listdir(folder) if os.path.isdir(folder) else ():  # noqa: PTH112, PTH208
                whole[comparable(name)].append(name)
                bare[comparable(stem(Path(name)))].append(name)
            self._listings[folder] = bare | whole
        return self._listings[folder]
