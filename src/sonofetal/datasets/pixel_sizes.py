"""The pixel size of each 2D image, from a table of file names."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sonofetal.datasets.cells import cell, parse_number
from sonofetal.datasets.manifest import Row, read_manifest
from sonofetal.errors import UsageError
from sonofetal.io.image import check_pixel_size
from sonofetal.io.names import stem

_UNIT = r"(_?(in_)?mm(_(per_)?(pixel|px))?)?"
_COLUMNS = (rf"(pixel|px)_?(size|spacing){_UNIT}", rf"(pixel|spacing|resolution){_UNIT}|mm_(per_)?(pixel|px)")
_EXACT = 1000


def pixel_mm(row: Row) -> float | None:
    text = cell(row, _COLUMNS)[1]
    return check_pixel_size(parse_number(text, row.place, "mm"), row.place) if text else None


def pixel_sizes(table: Path, images: Sequence[Path]) -> list[float | None]:
    """For each image, its size in the table; None if the table does not list it.

    A row goes to the file that it names from the table's folder, or else to the image whose path agrees with
    it furthest, counting back from the name, in any letter case.
    """
    rows = read_manifest(table)
    if not cell(rows[0], _COLUMNS)[0]:
        raise UsageError(f"{table}: no column is named 'pixel size (mm)'. Add one, in millimetres.")
    by_path, by_ending = {image.resolve(): n for n, image in enumerate(images)}, defaultdict(list)
    for number, image in enumerate(images):
        for ending in {*_endings(image.absolute()), (stem(image).casefold(),)}:
            by_ending[ending].append(number)
    sizes: dict[int, tuple[int, float | None]] = {}
    for row in rows:
        listed, size = row.file, pixel_mm(row)
        endings = _endings(Path(row.cells["file"].replace("\\", "/")))
        fits = [
            (len(endings) - n, by_ending[ending]) for n, ending in enumerate(endings) if ending in by_ending
        ]
        if listed.resolve() in by_path:
            fits = [(_EXACT, [by_path[listed.resolve()]])]
        elif not fits or (listed.is_file() and listed.parent != row.manifest.parent):
            continue
        (fit, (number, *others)), *_ = fits
        earlier_fit, earlier = sizes.get(number, (0, None))
        if others or (fit == earlier_fit and size != earlier):
            problem = "fits several images" if others else "has two pixel sizes"
            raise UsageError(
                f"{row.place}: '{row.cells['file']}' {problem}. List each image once, with its folder."
            )
        if fit > earlier_fit:
            sizes[number] = (fit, size)
    return [sizes.get(number, (0, None))[1] for number in range(len(images))]


def _endings(path: Path) -> list[tuple[str, ...]]:
    """The ways to name a file, the fullest first."""
    parts = tuple(part.casefold() for part in path.parts)
    return [parts[n:] for n in range(len(parts))]
