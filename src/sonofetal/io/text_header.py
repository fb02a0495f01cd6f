"""What NRRD and MetaImage share: a header of text lines, and voxels behind it or in files of their own."""

import bz2
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
from isal import isal_zlib

from sonofetal.errors import ScanError
from sonofetal.io.reading import GZIP_MAGIC, truncated

DETACHED_HEADERS = (".mhd", ".nhdr")
MAX_HEADER_BYTES = 50_000_000
MAX_DATA_FILES = 100_000
_SPARE_BYTES = 1 << 20
"""A compressed stream may hold this much more than its voxels."""
_DATA_FILE = re.compile(r"(?i)\s*(?:data ?file\s*:|(ElementDataFile)\s*[=:])\s*(.*?)\s*")
_NUMBERED = re.compile(r"([^%]*%0?\d?[di][^%]*?)\s+(-?\d+)\s+(-?\d+)\s+(-?[1-9]\d*)(?:\s+\d)?")
Encoding = Literal["raw", "text", "deflate", "bzip2"]


@dataclass(frozen=True)
class TextHeader:
    lines: list[str]
    data_files: list[Path]
    """Just the header's own file, if the voxels follow it."""
    data_start: int


@dataclass(frozen=True)
class Storage:
    """How the voxels lie in each data file."""

    dtype: np.dtype
    encoding: Encoding
    skipped_lines: int = 0
    skipped_bytes: int = 0
    """After unpacking; -1 says that the voxels are the last bytes."""


def read_header(path: Path) -> TextHeader:
    lines: list[str] = []
    named = "LOCAL"
    with path.open("rb") as stream:
        while line := stream.readline(MAX_HEADER_BYTES):
            if stream.tell() >= MAX_HEADER_BYTES:
                raise ScanError(
                    f"its header is over the limit of {MAX_HEADER_BYTES // 10**6} MB. Export it again."
                )
            text = line.decode("utf-8", "surrogateescape").rstrip("\r\n")
            if lines and lines[0].startswith("NRRD") and not text.strip():
                break
            lines.append(text)
            if match := _DATA_FILE.fullmatch(text):
                named = match[2]
                if match[1] or named.startswith("LIST"):
                    break
        if named.upper() == "LOCAL":
            return TextHeader(lines, [path], stream.tell())
        return TextHeader(lines, [path.parent / name for name in _file_names(named, stream)], 0)


def _file_names(named: str, rest: BinaryIO) -> list[str]:
    names = [named]
    if re.fullmatch(r"LIST(\s+\dD?)?", named):
        names = [os.fsdecode(line.strip()) for line in rest.readlines(MAX_HEADER_BYTES) if line.strip()]
    elif numbered := _NUMBERED.fullmatch(named):
        first, last, step = map(int, numbered.groups()[1:])
        names = [
            numbered[1] % number
            for number in range(first, last + step // abs(step), step)[: MAX_DATA_FILES + 1]
        ]
    if not 0 < len(names) <= MAX_DATA_FILES:
        raise ScanError(f"its header must name 1 to {MAX_DATA_FILES:,} data files. Export it again.")
    return names


def read_voxels(header: TextHeader, sizes: Sequence[int], storage: Storage) -> np.ndarray:
    """Of shape `sizes`, whose first axis is the fastest. Bytes past the voxels are ignored, as ITK does."""
    if prod(sizes) % len(header.data_files):
        raise truncated()
    voxels = np.empty(prod(sizes), storage.dtype)
    for path, piece in zip(header.data_files, voxels.reshape(len(header.data_files), -1), strict=True):
        if not path.is_file():
            raise ScanError("a data file that this header names is missing. Keep them together.")
        with path.open("rb") as stream:
            stream.seek(header.data_start)
            for _ in range(storage.skipped_lines):
                if not stream.readline():
                    raise truncated()
            _fill(piece, stream, storage)
    return voxels.reshape(sizes[::-1]).T


def _fill(piece: np.ndarray, stream: BinaryIO, storage: Storage) -> None:
    room = piece.view(np.uint8)
    if storage.encoding == "raw":
        start = stream.tell() + max(storage.skipped_bytes, 0)
        latest = stream.seek(0, os.SEEK_END) - len(room)
        if latest < start:
            raise truncated()
        stream.seek(latest if storage.skipped_bytes < 0 else start)
        stream.readinto(room.data)  # type: ignore[attr-defined]
    elif storage.encoding == "text":
        piece[:] = np.array(stream.read().replace(b",", b" ").split()[: len(piece)], float).reshape(
            piece.shape
        )
    else:
        content = _unpacked(stream.read(), storage.encoding, len(room) + storage.skipped_bytes + _SPARE_BYTES)
        start = len(content) - len(room) if storage.skipped_bytes < 0 else storage.skipped_bytes
        if not 0 <= start <= len(content) - len(room):
            raise truncated()
        room[:] = np.frombuffer(content, np.uint8, len(room), start)


def _unpacked(packed: bytes, encoding: Encoding, most_bytes: int) -> bytes:
    """Only the end of the stream has its checksum, so that must be reached."""
    window_bits = 31 if packed.startswith(GZIP_MAGIC) else 15
    unpacker = bz2.BZ2Decompressor() if encoding == "bzip2" else isal_zlib.decompressobj(window_bits)
    try:
        content = unpacker.decompress(packed, most_bytes)
    except (isal_zlib.error, OSError):  # type: ignore[misc]
        raise truncated() from None
    if not unpacker.eof:
        raise truncated()
    return content


def files_named_by(path: Path) -> list[Path]:
    """The data files of a detached header; none for any other file, or if the header cannot be read."""
    if not path.name.lower().endswith(DETACHED_HEADERS) or not path.is_file():
        return []
    try:
        return [one for one in read_header(path).data_files if one != path and os.path.isfile(one)]  # noqa: PTH113
    except (ScanError, OSError):
        return []
