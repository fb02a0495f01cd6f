"""`sonofetal inspect`: say what each file is."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal.datasets.scan_list import find_scans
from sonofetal.errors import ScanError, UsageError
from sonofetal.io.loadsave import FilePath, read_file, reading_from, to_volume
from sonofetal.io.reading import ReadOptions
from sonofetal.io.table import write_table
from sonofetal.progress import Progress, silent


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


def inspect(
    scans: FilePath | Sequence[FilePath],
    output: FilePath | None = None,
    *,
    progress: Progress = silent,
    **reading: Any,
) -> list[Inspection]:
    """Read each file in full. `output` is a CSV file to write, or a folder for `inspect.csv`."""
    options, cases, table = (
        ReadOptions(**reading),
        find_scans(scans),
        None if output is None else Path(output),
    )
    columns = [field.name for field in fields(Inspection)]
    if table and table.suffix.lower() != ".csv":
        table /= "inspect.csv"
    if table and table.exists() and not table.read_bytes().startswith(",".join(columns).encode() + b"\r\n"):
        raise UsageError(f"{table}: exists and is not a table from `inspect`. Choose another name.")
    rows, first_with = [], dict[bytes, str]()
    for case in cases:
        row, digest = _inspect(case.path, options)
        if digest and first_with.setdefault(digest, row.file) != row.file:
            row = replace(row, duplicate_of=first_with[digest])
        rows.append(row)
        progress("inspect", len(rows) / len(cases), "")
    if table:
        write_table(table, columns, map(asdict, rows))
    return rows


def _inspect(path: Path, options: ReadOptions) -> tuple[Inspection, bytes | None]:
    try:
        with reading_from(path):
            reading = read_file(path, options)
            scan = to_volume(reading, options)
    except ScanError as error:
        return Inspection(
            str(path), error.kind or "unknown", False, str(error).removeprefix(f"{path.name}: ")
        ), None
    size, spacing = (
        "x".join(map(str, scan.grid.shape)),
        "x".join(f"{step:.4g}" for step in scan.grid.spacing_mm),
    )
    row = Inspection(
        str(path),
        reading.kind,
        True,
        "; ".join(scan.doubts),
        size,
        spacing,
        scan.spacing_source,
        reading.frames,
    )
    digest = hashlib.sha256(size.encode())
    for plane in scan.array.T:
        digest.update(np.ascontiguousarray(plane, np.float32).data)
    return replace(row, flags=" ".join(scan.flags)), digest.digest()
