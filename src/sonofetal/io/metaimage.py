"""MetaImage (.mha, and .mhd with its data files).

ITK's reader is not used: it gives wrong voxels for a damaged stream, and on Windows opens only some paths.
"""

import re
from math import prod
from pathlib import Path

import numpy as np
from isal import isal_zlib

from sonofetal.geometry import Volume, transforms
from sonofetal.io.reading import Reading, ReadOptions, check_size, in_colour, in_frames, millimetres
from sonofetal.io.text_header import Encoding, Storage, read_header, read_voxels

_TYPES = {
    "MET_UCHAR": "u1",
    "MET_CHAR": "i1",
    "MET_USHORT": "u2",
    "MET_SHORT": "i2",
    "MET_UINT": "u4",
    "MET_INT": "i4",
    "MET_ULONG": "u4",
    "MET_LONG": "i4",
    "MET_ULONG_LONG": "u8",
    "MET_LONG_LONG": "i8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_FIELD = re.compile(r"\s*(\w+)\s*[=:]\s*(.*?)\s*")


class _Fields(dict[str, str]):
    """Most have several names."""

    def first(self, *names: str) -> str:
        return next((self[name] for name in names if name in self), "")

    def numbers(self, *names: str) -> np.ndarray:
        return np.array(self.first(*names).split(), dtype=float)

    def is_true(self, *names: str) -> bool:
        return self.first(*names).lower().startswith(("t", "1"))


def recognise(start: bytes) -> bool:
    return all(re.search(rb"(?m)^\s*%s\s*=" % key, start) for key in (b"NDims", b"DimSize"))


def read(path: Path, start: bytes, options: ReadOptions) -> Reading:
    header = read_header(path)
    fields = _Fields((match[1], match[2]) for line in header.lines if (match := _FIELD.fullmatch(line)))
    sizes = [int(size) for size in fields["DimSize"].split()][: int(fields["NDims"])]
    check_size(sizes)
    if int(fields.get("ElementNumberOfChannels", 1)) > 1:
        raise in_colour()
    is_sequence = any(name.startswith("Seq_Frame") for name in fields)
    if len(sizes) == 3 and sizes[2] > 1 and (is_sequence or re.search("list|time", fields.first("Kinds"))):
        raise in_frames(sizes[2])
    frames = prod(sizes[3:])
    index = options.frame_of(frames)
    array = read_voxels(header, sizes, _storage(fields, header.data_start))
    array = array.reshape(*(*sizes, 1, 1)[:3], frames, order="F")[..., index]
    steps = fields.numbers("ElementSpacing", "ElementSize")[: len(sizes)]
    is_stated = len(steps) == len(sizes) and bool(steps[:3].all())
    to_lps = _placement(fields, steps if is_stated else np.ones(len(sizes)))
    source = "MetaImage spacing" if is_stated else None
    return Reading("MetaImage", array, transforms.RAS_TO_LPS @ to_lps, source, frames)


def _storage(fields: _Fields, data_start: int) -> Storage:
    order = ">" if fields.is_true("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    dtype = np.dtype(order + _TYPES[fields["ElementType"]])
    encoding: Encoding = "text" if "BinaryData" in fields and not fields.is_true("BinaryData") else "raw"
    if fields.is_true("CompressedData"):
        return Storage(dtype, "deflate")
    skipped = int(fields.get("HeaderSize", 0))  # It counts from the start of the file.
    return Storage(dtype, encoding, skipped_bytes=-1 if skipped < 0 else max(skipped - data_start, 0))


def _placement(fields: _Fields, steps: np.ndarray) -> np.ndarray:
    """To LPS millimetres. Each row of the header's matrix is the direction of one axis."""
    count = len(steps)
    used = min(count, 3)
    matrix = fields.numbers("TransformMatrix", "Orientation", "Rotation")
    directions = matrix.reshape(count, count).T if matrix.any() else np.eye(count)
    origin = fields.numbers("Origin", "Offset", "Position")[:used]
    to_lps = np.eye(4)
    to_lps[:used, :used] = (directions * steps)[:used, :used]
    to_lps[: len(origin), 3] = origin
    to_lps[:3] *= millimetres(fields.first("DistanceUnits").strip("?"))
    return to_lps


def write(volume: Volume, path: Path) -> None:
    grid = volume.grid
    to_lps = transforms.RAS_TO_LPS @ grid.affine
    dtype = volume.array.dtype.newbyteorder("<")
    packed = isal_zlib.compress(volume.array.astype(dtype, copy=False).tobytes("F"), 1)
    fields = {
        "ObjectType": "Image",
        "NDims": 3,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": True,
        "CompressedDataSize": len(packed),
        "TransformMatrix": (to_lps[:3, :3] / grid.spacing_mm).T,
        "Offset": to_lps[:3, 3],
        "ElementSpacing": grid.spacing_mm,
        "DimSize": grid.shape,
        "ElementType": next(name for name, code in _TYPES.items() if code == dtype.str[1:]),
        "ElementDataFile": "LOCAL",
    }
    lines = [f"{name} = {' '.join(map(str, np.ravel(value).tolist()))}\n" for name, value in fields.items()]
    path.write_bytes("".join(lines).encode() + packed)
