"""NRRD, with its header attached or apart."""

import re
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from isal import igzip

from sonofetal.errors import ScanError
from sonofetal.flags import Flag
from sonofetal.geometry import Volume, transforms
from sonofetal.io.atomic import encode
from sonofetal.io.reading import Reading, ReadOptions, check_size, in_colour, in_frames, millimetres
from sonofetal.io.text_header import Encoding, Storage, read_header, read_voxels

_TYPES = {
    "int8": r"signed char|int8",
    "uint8": r"u(nsigned )?char|uint8",
    "int16": r"(signed )?short( int)?|int16",
    "uint16": r"u(nsigned )?short( int)?|uint16",
    "int32": r"(signed )?int|int32",
    "uint32": r"u(nsigned )?int|uint32",
    "int64": r"(signed )?long ?long( int)?|int64",
    "uint64": r"u(nsigned )?long ?long( int)?|uint64",
    "float32": "float",
    "float64": "double",
}
_ENCODINGS: dict[str, Encoding] = {
    "raw": "raw",
    "txt": "text",
    "text": "text",
    "ascii": "text",
    "gz": "deflate",
    "gzip": "deflate",
    "bz2": "bzip2",
    "bzip2": "bzip2",
}
_SPACE_TO_RAS = {
    "right-anterior-superior": np.eye(4),
    "ras": np.eye(4),
    "left-anterior-superior": np.diag([-1.0, 1, 1, 1]),
    "las": np.diag([-1.0, 1, 1, 1]),
}
_SPATIAL_KINDS = ("domain", "space", "", "none", "???")


def read(path: Path, start: bytes, options: ReadOptions) -> Reading:
    header, reading = read_stack(path)
    reading.array = reading.array[..., options.frame_of(reading.frames)]
    if (
        path.suffix.lower() == ".nhdr"
        and ".mvl" in str(header.get("data file", header.get("datafile"))).lower()
    ):
        reading.flags.append(
            Flag.review(
                "uncalibrated", "its voxel size was typed into a header, not read from the scanner's file"
            )
        )
    return reading


def read_stack(path: Path) -> tuple[dict[str, Any], Reading]:
    """The header, and a reading whose array has a fourth axis of frames or layers."""
    text = read_header(path)
    # Given bytes, pynrrd would drop all letters but ASCII.
    header = nrrd.read_header([line for line in text.lines if not line.startswith("#")])
    sizes = header["sizes"].tolist()
    check_size(sizes)
    kinds = [kind.lower() for kind in header.get("kinds", [""] * len(sizes))]
    spatial = _spatial_axes(header, kinds)
    if len(spatial) > 3 or any("color" in kind or "-vector" in kind for kind in kinds):
        raise in_colour()
    frames = int(np.prod([size for axis, size in enumerate(sizes) if axis not in spatial]))
    if len(spatial) < 3 and frames > 1:
        raise in_frames(frames)
    array = np.moveaxis(read_voxels(text, sizes, _storage(header)), spatial, range(len(spatial)))
    array = array.reshape(*(*array.shape[: len(spatial)], 1, 1)[:3], frames)
    reading = Reading("NRRD", array, np.eye(4), None, frames)
    _place(reading, header, spatial)
    return header, reading


def _storage(header: dict[str, Any]) -> Storage:
    stated = header["type"].lower().removesuffix("_t")
    dtype = next((np.dtype(name) for name, pattern in _TYPES.items() if re.fullmatch(pattern, stated)), None)
    encoding = _ENCODINGS.get(header["encoding"].lower())
    if (
        dtype is None
        or encoding is None
        or (dtype.itemsize > 1 and encoding != "text" and "endian" not in header)
    ):
        raise ScanError(
            "its header lacks a known type, encoding or byte order. Save it again from 3D Slicer."
        )
    lines, skipped = (header.get(f"{unit} skip", header.get(f"{unit}skip", 0)) for unit in ("line", "byte"))
    return Storage(
        dtype.newbyteorder(">" if header.get("endian") == "big" else "<"), encoding, lines, skipped
    )


def _spatial_axes(header: dict[str, Any], kinds: list[str]) -> list[int]:
    axes = [axis for axis, kind in enumerate(kinds) if kind in _SPATIAL_KINDS]
    if "space directions" in header:
        return [axis for axis in axes if np.isfinite(header["space directions"][axis]).all()]
    return axes if len(axes) <= 3 else [axis for axis in axes if header["sizes"][axis] > 1]


def _place(reading: Reading, header: dict[str, Any], spatial: list[int]) -> None:
    """A 2D image fills only part of the matrix."""
    linear = np.eye(3)
    origin = np.zeros(3)
    if "space directions" in header:
        source = "NRRD space directions"
        directions = np.asarray(header["space directions"])[spatial, :3].T
        count = len(directions)
        units_mm = np.array([millimetres(unit) for unit in header.get("space units", [""] * count)[:count]])
        linear[:count, : len(spatial)] = units_mm[:, None] * directions
        origin[:count] = units_mm * header.get("space origin", origin)[:count]
    else:
        source = "NRRD spacings"
        steps = header.get("spacings", np.full(len(header["sizes"]), np.nan))
        for number, axis in enumerate(spatial):
            linear[number, number] = steps[axis] * millimetres(
                header["units"][axis] if "units" in header else ""
            )
    stated = np.isfinite(linear).all() and np.linalg.norm(linear, axis=0).all()
    reading.spacing_source = source if stated else None
    if "space" not in header:
        reading.flags.append(Flag("orientation_unknown"))
    to_ras = _SPACE_TO_RAS.get(header.get("space", "").lower().removesuffix("-time"), transforms.RAS_TO_LPS)
    reading.affine = to_ras @ transforms.affine(linear if stated else np.eye(3), np.nan_to_num(origin))


def write(volume: Volume, path: Path, custom: dict[str, str] | None = None) -> None:
    """In UTF-8, as 3D Slicer does and pynrrd cannot. The `custom` values are of one line each."""
    to_lps = transforms.RAS_TO_LPS @ volume.grid.affine
    dtype = volume.array.dtype
    fields = {
        "type": _TYPES[dtype.name] if dtype.kind == "f" else dtype.name,
        "dimension": "3",
        "space": "left-posterior-superior",
        "sizes": " ".join(map(str, volume.grid.shape)),
        "space directions": nrrd.format_matrix(to_lps[:3, :3].T),
        "kinds": "domain domain domain",
        "endian": "little",
        "encoding": "gzip",
        "space units": '"mm" "mm" "mm"',
        "space origin": nrrd.format_vector(to_lps[:3, 3]),
    }
    lines = ["NRRD0005", *(f"{name}: {value}" for name, value in fields.items())]
    lines += [f"{name}:={value}" for name, value in (custom or {}).items()]
    with path.open("wb") as file:
        file.write(encode("\n".join(lines) + "\n\n"))
        with igzip.IGzipFile("", "wb", 1, file, mtime=0) as stream:
            for plane in volume.array.T:
                stream.write(plane.astype(dtype.newbyteorder("<"), copy=False).tobytes())
