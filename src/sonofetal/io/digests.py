"""Knowing files and scans by their content."""

import hashlib
import json
import os
import zlib
from collections.abc import Callable, Sequence
from functools import cached_property
from math import ceil
from pathlib import Path

import numpy as np

from sonofetal.geometry import Volume
from sonofetal.io.atomic import write_text
from sonofetal.io.text_header import files_named_by

_SAMPLED_VOXELS = 500_000


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def crc32(path: Path) -> int:
    return zlib.crc32(path.read_bytes())


def digest_of(*values: object) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def voxel_digest(scan: Volume) -> str:
    """Of a lattice of a scan's voxels. Its format, header, voxel size and number type do not change it."""
    step = ceil((scan.array.size / _SAMPLED_VOXELS) ** (1 / 3))
    sample = np.ascontiguousarray(scan.array[::step, ::step, ::step].T, np.float32)
    digest = hashlib.sha256(repr(scan.grid.shape).encode())
    digest.update(sample.data)
    return digest.hexdigest()[:32]


def scan_files(path: Path, parts: Sequence[Path] = ()) -> list[Path]:
    """The files that a scan is read from: a series of slices, a folder of them, or a header and its data."""
    if parts:
        return list(parts)
    if path.is_dir():
        return _files_in(path)
    if not path.is_file():
        return []
    return [path, *files_named_by(path)]


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))


class DigestCache:
    """A function of files' content, worked out once for as long as a file does not change.

    `store` is where the answers are kept between commands. Losing it costs only time.
    """

    def __init__(self, compute: Callable[[Path], object], store: Path | None = None) -> None:
        self._compute = compute
        self._store = store
        self._changed = False

    @cached_property
    def _entries(self) -> dict[str, list]:
        return json.loads(self._store.read_bytes()) if self._store and self._store.exists() else {}

    def __call__(self, path: Path) -> object:
        stamp = file_stamp(path)
        entry = self._entries.get(str(path))
        if entry is None or entry[0] != stamp:
            entry = [stamp, self._compute(path)]
            self._entries[str(path)] = entry
            self._changed = True
        return entry[1]

    def save(self) -> None:
        if self._store is not None and self._changed:
            write_text(self._store, json.dumps(self._entries))
            self._changed = False


def file_stamp(path: Path | str) -> list[int]:
    """The change time shows a file that was swapped for another of the same size and date."""
    status = os.stat(path)  # noqa: PTH116
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
