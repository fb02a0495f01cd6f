"""Philips volumes in DICOM: the scanners' 3D export, and QLAB's Cartesian export."""

from math import prod
from typing import Any

import numpy as np
from pydicom.dataset import Dataset

from sonofetal.errors import ScanError
from sonofetal.flags import Flag
from sonofetal.geometry.transforms import RAS_TO_LPS
from sonofetal.io.dicom_parts import frame_count, grey_frames, has_creator, private
from sonofetal.io.dicom_scale import CENTIMETRES
from sonofetal.io.reading import Reading, ReadOptions, check_3d, check_size, truncated

_GEOMETRY, _RAW_VOXELS, _NATIVE = (f"Philips US Imaging DD {n:03d}" for n in (36, 33, 45))
_QLAB = (0x3001, "Philips3D")
_QLAB_CLASS = "1.2.840.113543.6.6.1.3.10002"


def read(dataset: Dataset, options: ReadOptions) -> Reading | None:
    """None if the dataset has none of Philips's 3D tags."""
    if dataset.get("SOPClassUID") == _QLAB_CLASS or private(dataset, *_QLAB, 0x01):
        return _qlab(dataset, options)
    spacing = _numbers(private(dataset, 0x200D, _GEOMETRY, 0x03))
    sizes = [
        int(n)
        for n in _numbers(
            private(dataset, 0x200D, _GEOMETRY, 0x01) or private(dataset, 0x200D, _GEOMETRY, 0x02)
        )
    ]
    if len(spacing) == 3 and (array := _voxels(dataset, sizes)) is not None:
        return _reading("Philips 3D", array, spacing)
    if len(spacing) == 3 or has_creator(dataset, 0x200D, _NATIVE):
        raise ScanError(
            "it is a native Philips file, or only the picture of one. Turn on 3D export in the scanner's "
            "DICOM settings, or export 'Cartesian DICOM' from QLAB.",
            "Philips, native",
        )
    return None


def _voxels(dataset: Dataset, sizes: list[int]) -> np.ndarray | None:
    """The voxels that the private spacing belongs to: the pixel data only if it has the stated size."""
    stored = [dataset.get("Columns"), dataset.get("Rows"), frame_count(dataset)]
    if sizes:
        check_size(sizes)
    if "PixelData" in dataset and frame_count(dataset) > 1 and sizes in (stored, []):
        return grey_frames(dataset).T
    raw = private(dataset, 0x200D, _RAW_VOXELS, 0x0B)
    if not raw or len(sizes) != 3:
        return None
    if len(raw) - prod(sizes) not in (0, 1):
        raise truncated()
    return np.frombuffer(raw, np.uint8, prod(sizes)).reshape(sizes[::-1]).T.copy("K")


def _qlab(dataset: Dataset, options: ReadOptions) -> Reading:
    """Here NumberOfFrames counts time points, and steps are in centimetres."""
    slices, frames = int(_scalar(private(dataset, *_QLAB, 0x01), "<u4")), frame_count(dataset)
    if not slices:
        raise ScanError(
            "its private tags are gone. Export it again from QLAB, and keep them.", "Philips QLAB"
        )
    shape = (frames, slices, int(dataset.Rows), int(dataset.Columns))
    check_size(shape[::-1])
    if len(dataset.PixelData) - prod(shape) not in (0, 1):
        raise truncated()
    array = np.frombuffer(dataset.PixelData, np.uint8, prod(shape)).reshape(shape)[options.frame_of(frames)]
    units = [dataset.get(f"PhysicalUnits{axis}Direction", CENTIMETRES) for axis in "XY"]
    units.append(_scalar(private(dataset, *_QLAB, 0x02), "<u2") or CENTIMETRES)
    steps = [dataset.get("PhysicalDeltaX") or 0, dataset.get("PhysicalDeltaY") or 0]
    steps.append(_scalar(private(dataset, *_QLAB, 0x03), "<f8"))
    spacing = [10 * step * (unit == CENTIMETRES) for step, unit in zip(steps, units, strict=True)]
    reading = _reading("Philips QLAB", array.T.copy("K"), spacing, frames)
    # SlicerHeart sets only the spacing, so its axes are RAS, where ITK's are LPS.
    reading.other_affine = reading.affine
    reading.affine = RAS_TO_LPS @ reading.affine
    return reading


def _reading(kind: str, array: np.ndarray, spacing: list[float], frames: int = 1) -> Reading:
    check_3d(array.shape)
    stated = all(step > 0 for step in spacing)
    affine = RAS_TO_LPS @ np.diag([*(spacing if stated else (1, 1, 1)), 1.0])
    return Reading(
        kind, array, affine, f"{kind} private tags" if stated else None, frames, [Flag("orientation_unknown")]
    )


def _numbers(value: Any) -> list[float]:
    """Decimal strings, which a file with implicit VR gives as raw bytes."""
    if isinstance(value, bytes):
        value = value.decode("ascii").strip("\0 ")
    return [float(part) for part in (value.split("\\") if isinstance(value, str) else value)] if value else []


def _scalar(value: Any, dtype: str) -> float:
    return float(np.frombuffer(value, dtype)[0] if isinstance(value, bytes) else value) if value else 0.0
