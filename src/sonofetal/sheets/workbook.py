"""Excel and OpenDocument workbooks, within limits of size."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

from sonofetal.errors import UsageError

MAX_CELLS = 2_000_000
MAX_UNPACKED_BYTES = 200_000_000
_MAX_CHARACTERS = 50_000_000
_MAX_MEMORY_BYTES = 500_000_000
_READER = Path(__file__).with_name("workbook_cells.py")


def read_workbook(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet, from A1. Numbers have a decimal point, and dates are in ISO form."""
    sheets = "too large" if _unpacked_bytes(path) > MAX_UNPACKED_BYTES else _read_apart(path)
    if sheets == "too large":
        raise UsageError(
            f"{path}: over the limit for a workbook of {MAX_CELLS:,} cells, counted from A1 to the last one "
            f"in use, or {MAX_UNPACKED_BYTES // 10**6} MB unpacked. Copy the table alone into a new workbook."
        )
    if isinstance(sheets, str):
        raise UsageError(
            f"{path}: is damaged, has a password, or is no workbook. Open it, and save it again as .xlsx."
        )
    return sheets


def _unpacked_bytes(path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:  # An .xls is not packed.
        return 0


def _read_apart(path: Path) -> dict[str, list[list[str]]] | str:
    limits = map(str, (MAX_CELLS, _MAX_CHARACTERS, _MAX_MEMORY_BYTES))
    done = subprocess.run([sys.executable, "-P", _READER, path, *limits], capture_output=True, check=False)
    if done.returncode == 0:
        return json.loads(done.stdout)
    if b"ModuleNotFoundError" in done.stderr:
        raise UsageError(f"{path}: reading a workbook needs python-calamine. Install it with pip.")
    return "too large" if b"memory" in done.stderr.lower() else "unreadable"
