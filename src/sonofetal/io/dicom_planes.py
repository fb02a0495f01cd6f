"""Volumes made of positioned planes: Enhanced US Volume, and a folder of single slices."""

import os
import warnings
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.dataset import Dataset

from sonofetal.errors import ScanError
from sonofetal.flags import Flag
from sonofetal.geometry import transforms
from sonofetal.io.dicom_parts import frame_count, grey_frames, has_creator, open_dicom
from sonofetal.io.dicom_scale import pixel_size_mm, resized_flags
from sonofetal.io.reading import Reading, ReadOptions, check_3d, check_size, is_dicom, read_start


def plane_affine(orientation: Any, position: Any, pixel_mm: Sequence[float], step_mm: float) -> np.ndarray:
    """To RAS, for an array `[column, row, slice]` whose slices follow the planes' normal."""
    across, down = np.reshape(np.array(orientation or (1, 0, 0, 0, 1, 0), dtype=float), (2, 3))
    axes = np.stack([across * pixel_mm[0], down * pixel_mm[1], np.cross(across, down) * step_mm], axis=1)
    return transforms.RAS_TO_LPS @ transforms.affine(axes, np.array(position or (0, 0, 0), dtype=float))


def read_enhanced(dataset: Dataset, options: ReadOptions) -> Reading:
    check_size((dataset.Columns, dataset.Rows, frame_count(dataset)))
    frames = dataset.PerFrameFunctionalGroupsSequence
    shared = dataset.get("SharedFunctionalGroupsSequence") or ()

    def value(index: int, sequence: str, keyword: str) -> Any:
        return next(
            (group[sequence][0].get(keyword) for group in (*shared, frames[index]) if group.get(sequence)),
            None,
        )

    kinds = [value(n, "ImageDataTypeSequence", "DataType") for n in range(len(frames))]
    grey = [n for n, kind in enumerate(kinds) if kind in (None, "TISSUE_INTENSITY")]
    if not grey:
        raise ScanError("it has no grey (tissue intensity) frames. Export the B-mode volume.")
    times = [value(n, "TemporalPositionSequence", "TemporalPositionTimeOffset") for n in grey]
    if None in times:
        times = [value(n, "FrameContentSequence", "TemporalPositionIndex") or 0 for n in grey]
    instants = sorted(set(times))
    instant = instants[options.frame_of(len(instants))]
    chosen = [n for n, time in zip(grey, times, strict=True) if time == instant]
    in_patient = value(chosen[0], "PlanePositionSequence", "ImagePositionPatient") is not None
    infix, space = ("", "Patient") if in_patient else ("Volume", "Volume")
    positions = [value(n, f"PlanePosition{infix}Sequence", f"ImagePosition{space}") for n in chosen]
    orientations = [value(n, f"PlaneOrientation{infix}Sequence", f"ImageOrientation{space}") for n in chosen]
    spacings = [value(n, "PixelMeasuresSequence", "PixelSpacing") for n in chosen]
    pixels = [(float(spacing[1]), float(spacing[0])) if spacing else None for spacing in spacings]
    order, affine = _stack(positions, orientations, pixels)
    array = grey_frames(dataset, [chosen[n] for n in order]).T
    source = "DICOM plane positions" if pixels[0] else None
    flags = [] if in_patient else [Flag("orientation_unknown")]
    return Reading("DICOM Enhanced US Volume", array, affine, source, len(instants), flags)


def is_slice(dataset: Dataset) -> bool:
    """One frame that says where it lies among others. Screenshots of one visit share a series, but do not."""
    placed = any(
        dataset.get(keyword) is not None
        for keyword in ("ImagePositionPatient", "SliceLocation", "SpacingBetweenSlices")
    )
    return (
        placed
        and frame_count(dataset) == 1
        and "PixelData" in dataset
        and not has_creator(dataset, 0x7FE1, "KRETZ_US")
    )


def find_series(paths: Iterable[Path]) -> list[list[Path]]:
    """The single slices among these files, grouped by folder and series."""
    series: dict[tuple[Path, str], list[Path]] = {}
    for path in paths:
        try:
            with warnings.catch_warnings(action="ignore"):
                if path.is_file() and is_dicom(read_start(path)) and is_slice(dataset := open_dicom(path)):
                    series.setdefault((path.parent, str(dataset.get("SeriesInstanceUID"))), []).append(path)
        except Exception:  # The file is refused, with the reason, when its own turn comes.
            continue
    return list(series.values())


def series_in(folder: Path) -> list[list[Path]]:
    """Each file is opened once for all the series in a folder, as long as the folder stays as it is."""
    names = tuple(sorted(os.listdir(folder)))  # noqa: PTH208
    return _series_among(folder.absolute(), names, folder.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _series_among(folder: Path, names: tuple[str, ...], changed_ns: int) -> list[list[Path]]:
    return find_series(folder / name for name in names if not name.startswith("."))


def series_of(member: Path) -> list[Path]:
    """The slices of its series that lie beside it."""
    path = member.absolute()
    series = (paths for paths in series_in(path.parent) if any(one.name == path.name for one in paths))
    return next(series, [path])


def read_series(member: Path, options: ReadOptions) -> Reading:
    """The volume that a slice belongs to, from the files beside it."""
    slices = [open_dicom(path) for path in series_of(member)]
    if len({one.get("SeriesInstanceUID") for one in slices}) > 1:
        _series_among.cache_clear()  # Files may have been saved over since the folder was read.
        slices = [open_dicom(path) for path in series_of(member)]
    sizes = (slices[0].Columns, slices[0].Rows, len(slices))
    check_size(sizes)
    check_3d(sizes)
    if any((one.Columns, one.Rows) != sizes[:2] for one in slices):
        raise ScanError("the slices of its series differ in size. Export the volume again.")
    orientations = [one.get("ImageOrientationPatient") for one in slices]
    pixels = [pixel_size_mm(one) for one in slices]
    order, affine = _stack([_position(one) for one in slices], orientations, pixels)
    array = np.concatenate([grey_frames(slices[n]) for n in order]).T
    flags = [] if orientations[0] else [Flag("orientation_unknown")]
    flags += resized_flags(slices[0])
    return Reading("DICOM slices", array, affine, "DICOM slice positions" if pixels[0] else None, flags=flags)


def _position(dataset: Dataset) -> Any:
    if position := dataset.get("ImagePositionPatient"):
        return position
    location = dataset.get("SliceLocation")
    along = (
        float(dataset.SpacingBetweenSlices) * int(dataset.InstanceNumber)
        if location is None
        else float(location)
    )
    normal = plane_affine(dataset.get("ImageOrientationPatient"), None, (1, 1), along)[:, 2]
    return (transforms.RAS_TO_LPS @ normal)[:3].tolist()


def _stack(positions: list[Any], orientations: list[Any], pixels: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The planes' order along their normal, and the affine of the stack."""
    if len(positions) < 2 or not all(positions):
        raise ScanError("its frames have no positions in space, so it is not a volume. Export the 3D volume.")
    affines = np.array(
        [plane_affine(o, p, s or (1, 1), 1) for o, p, s in zip(orientations, positions, pixels, strict=True)]
    )
    if not np.allclose(affines[:, :3, :3], affines[0, :3, :3], rtol=0, atol=1e-3):
        raise ScanError("its slices are not parallel, or differ in pixel size. Export a Cartesian volume.")
    order = np.argsort(affines[:, :3, 3] @ affines[0, :3, 2])
    origins, affine = affines[order, :3, 3], affines[order[0]]
    step = (origins[-1] - origins[0]) / (len(origins) - 1)
    drift = np.linalg.norm(origins - origins[0] - np.arange(len(origins))[:, None] * step, axis=1)
    if step @ affine[:3, 2] < 1e-4 or drift.max() > 0.1 * np.linalg.norm(step):
        raise ScanError(
            "its slices are unevenly spaced: some are missing or repeated. Copy the whole series again."
        )
    affine[:3, 2] = step
    return order, affine
