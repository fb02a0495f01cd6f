"""`sonofetal inspect`: say what each file is."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import numpy as np

from sonofetal.datasets.scan_list import Sources, find_scans
from sonofetal.errors import ScanError, UsageError, for_command_line
from sonofetal.io.loadsave import FilePath, read_file, reading_from, to_volume
from sonofetal.io.reading import KRETZ_VOXEL_MM, ReadOptions, Spacing
from sonofetal.io.table import write_table
from sonofetal.keywords import checks_keywords
from sonofetal.progress import Progress, silent
from sonofetal.sheets.columns import SheetOptions
from sonofetal.sheets.roles import FOR_FILES


@dataclass(frozen=True)
class Inspection:
    """A file, or a series of DICOM slices under the name of its first."""

    file: str
    kind: str
    usable: bool
    reason: str
    """Why it is not usable, or what to check if it is."""
    size: str = ""
    spacing_mm: str = ""
    spacing_source: str = ""
    frames: int | None = None
    duplicate_of: str = ""
    """An earlier file with the very same voxels."""
    flags: str = ""
    native_sampling: str = ""
    """The probe's own, where `spacing_mm` is that of our conversion."""


_COLUMNS = [field.name for field in fields(Inspection)]


@checks_keywords
def inspect(
    scans: Sources,
    output: FilePath | None = None,
    *,
    spacing_mm: Spacing | None = None,
    frame: int | None = None,
    slice_step_mm: float | None = None,
    kretz_voxel_mm: float = KRETZ_VOXEL_MM,
    mirror: bool = False,
    columns: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> list[Inspection]:
    """Read each file in full, and say what it is and whether it can be used.

    Parameters
    ----------
    scans : path or paths
        Files, folders or manifests.
    output : path, optional
        A CSV file to write, or a folder for `inspect.csv`.
    spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror
        How the scans are read, as in `load`.
    columns
        How a manifest is read, as in `run_brain`.

    Examples
    --------
    >>> [row.file for row in inspect("scans") if not row.usable]  # doctest: +SKIP
    """
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    found = find_scans(scans, reading, SheetOptions.of(columns), FOR_FILES)
    table = None if output is None else _table_path(Path(output))
    rows = []
    first_with: dict[bytes, str] = {}
    for scan in found:
        row, digest = _inspect(scan.path, reading)
        if digest and first_with.setdefault(digest, row.file) != row.file:
            row = replace(row, duplicate_of=first_with[digest])
        rows.append(row)
        progress("inspect", len(rows) / len(found), "")
    if table:
        write_table(table, _COLUMNS, (asdict(row) | {"reason": for_command_line(row.reason)} for row in rows))
    return rows


def _table_path(output: Path) -> Path:
    table = output if output.suffix.lower() == ".csv" else output / "inspect.csv"
    if table.exists() and not table.read_bytes().startswith(",".join(_COLUMNS[:10]).encode()):
        raise UsageError(f"{table}: exists and is not a table from `inspect`. Choose another name.")
    return table


def _inspect(path: Path, options: ReadOptions) -> tuple[Inspection, bytes | None]:
    try:
        with reading_from(path):
            reading = read_file(path, options)
            scan = to_volume(reading, options)
    except ScanError as error:
        reason = str(error).removeprefix(f"{path.name}: ")
        return Inspection(str(path), error.kind or "unknown", False, reason), None
    row = Inspection(
        file=str(path),
        kind=reading.kind,
        usable=True,
        reason=scan.reason,
        size="x".join(map(str, scan.grid.shape)),
        spacing_mm="x".join(f"{step:.4g}" for step in scan.grid.spacing_mm),
        spacing_source=scan.spacing_source,
        frames=reading.frames,
        flags=" ".join(scan.flags),
        native_sampling=reading.sampling,
    )
    digest = hashlib.sha256(row.size.encode())
    for plane in scan.array.T:
        digest.update(np.ascontiguousarray(plane, np.float32).data)
    return row, digest.digest()
