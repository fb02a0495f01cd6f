"""NRRD, with its header attached or apart."""

from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from sonofetal.errors import ScanError
from sonofetal.flags import Flag
from sonofetal.geometry import Volume, transforms
from sonofetal.io.reading import Reading, ReadOptions, check_3d, check_size, in_colour, truncated

_MM_PER_UNIT = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001, "micron": 0.001}
_MM_PER_UNIT |= {
    f"{prefix}met{end}": mm
    for end in ("er", "re")
    for prefix, mm in (("milli", 1), ("centi", 10), ("", 1000))
}
_SPACE_TO_RAS = {
    "right-anterior-superior": np.eye(4),
    "ras": np.eye(4),
    "left-anterior-superior": np.diag([-1.0, 1, 1, 1]),
    "las": np.diag([-1.0, 1, 1, 1]),
}
_SPATIAL_KINDS = ("domain", "space")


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


def read_stack(path: Path, *, flat_ok: bool = False) -> tuple[dict[str, Any], Reading]:
    """The header, and a reading whose array has a fourth axis of frames or layers.

    Slicer crops a segmentation to its segments, so a label may be `flat_ok`, down to one voxel.
    """
    with path.open("rb") as stream:
        header = nrrd.read_header(stream)
        sizes = header["sizes"].tolist()
        check_size(sizes)
        spatial = _spatial_axes(header)
        if not (flat_ok and len(spatial) == 3):
            check_3d([sizes[axis] for axis in spatial])
        if len(spatial) > 3 or any(
            word in " ".join(header.get("kinds", [])).lower() for word in ("color", "-vector")
        ):
            raise in_colour()
        try:
            array = nrrd.read_data(header, stream, str(path))
        except nrrd.NRRDError:
            raise truncated() from None
        except FileNotFoundError:
            raise ScanError(
                "the data file that this header names is missing. Keep the two together."
            ) from None
    array = np.moveaxis(array, spatial, (0, 1, 2))
    array = array.reshape(*array.shape[:3], -1)
    reading = Reading("NRRD", array, np.eye(4), None, array.shape[3])
    _place(reading, header, spatial)
    return header, reading


def _spatial_axes(header: dict[str, Any]) -> list[int]:
    axes = range(len(header["sizes"]))
    if len(axes) <= 3:
        return [a for a in axes if "color" not in header.get("kinds", [""] * 3)[a].lower()]
    if "space directions" in header:
        return [a for a in axes if np.isfinite(header["space directions"][a]).all()]
    if "kinds" in header:
        return [a for a in axes if header["kinds"][a].lower() in _SPATIAL_KINDS]
    return [a for a in axes if header["sizes"][a] > 1]


def _place(reading: Reading, header: dict[str, Any], spatial: list[int]) -> None:
    if "space directions" in header:
        linear, source = np.asarray(header["space directions"])[spatial, :3].T, "NRRD space directions"
        millimetres = _millimetres(header.get("space units", [""] * 3)[:3])
        linear, origin = (
            millimetres[:, None] * linear,
            millimetres * header.get("space origin", np.zeros(3))[:3],
        )
    else:
        steps = np.asarray(header.get("spacings", np.full(len(header["sizes"]), np.nan)))[spatial]
        units = [header["units"][axis] for axis in spatial] if "units" in header else [""] * 3
        linear, origin, source = np.diag(steps * _millimetres(units)), np.zeros(3), "NRRD spacings"
    stated = np.isfinite(linear).all() and np.linalg.norm(linear, axis=0).all()
    reading.spacing_source = source if stated else None
    if "space" not in header:
        reading.flags.append(Flag("orientation_unknown"))
    to_ras = _SPACE_TO_RAS.get(header.get("space", "").lower().removesuffix("-time"), transforms.RAS_TO_LPS)
    reading.affine = to_ras @ transforms.affine(linear if stated else np.eye(3), np.nan_to_num(origin))


def _millimetres(units: list[str]) -> np.ndarray:
    names = [unit.lower().removesuffix("s") for unit in units]
    if any(name not in _MM_PER_UNIT for name in names):
        raise ScanError("its header has a unit of length other than mm, cm, m or um. Save it again in mm.")
    return np.array([_MM_PER_UNIT[name] for name in names], dtype=float)


def write(volume: Volume, path: Path, fields: dict[str, str] | None = None) -> None:
    to_lps = transforms.RAS_TO_LPS @ volume.grid.affine
    header = {
        "space": "left-posterior-superior",
        "space directions": to_lps[:3, :3].T,
        "space origin": to_lps[:3, 3],
        "space units": ["mm"] * 3,
        "kinds": ["domain"] * 3,
    }
    nrrd.write(str(path), volume.array, header | (fields or {}), compression_level=1)
