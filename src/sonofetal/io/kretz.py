"""GE Voluson (Kretz) files: a flat run of little-endian records.

Geometry follows SlicerHeart's convention.
"""

import struct
from io import SEEK_END
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.flags import Flag
from sonofetal.geometry import Grid, transforms
from sonofetal.io.reading import MAX_VOXELS, Reading, ReadOptions, check_3d, check_size, truncated

if TYPE_CHECKING:
    from sonofetal.geometry.sweep import Sweep

MAGIC = b"KRETZFILE 1.0"
MAX_RECORDS = 100_000
_GREY, _POWER = 0x000, 0x200
"""Added to an element number to choose its channel."""
_MAX_ANGLE_RAD = np.radians(135)
"""From the middle. Vaginal probes have fans of over 180 degrees."""
_END = (0xFFFF, 0xFFFF)


class _Records:
    """An index of the file. Only the records that are asked for are read, and none of them is text."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self.places = stream, dict[tuple[int, int], tuple[int, int]]()
        end, position = stream.seek(0, SEEK_END), 16
        for _ in range(MAX_RECORDS):
            stream.seek(position)
            if end - position <= 1:  # DICOM pads a value to an even length.
                return
            if position + 8 > end:
                raise truncated()
            group, element, length = struct.unpack("<HHI", stream.read(8))
            if (group, element) == _END:
                return
            self.places[group, element] = (position + 8, length)
            position += 8 + length
            if position > end:
                raise truncated()
        raise _damaged(f"more than {MAX_RECORDS:,} records")

    def length(self, group: int, element: int) -> int:
        return self.places.get((group, element), (0, 0))[1]

    def array(
        self, group: int, element: int, dtype: str, count: int, frames: int = 1, frame: int = 0
    ) -> np.ndarray:
        size = np.dtype(dtype).itemsize * count
        if self.length(group, element) != size * frames:
            raise _damaged(f"record {group:04X},{element:04X} is missing or of the wrong length")
        self._stream.seek(self.places[group, element][0] + frame * size)
        values = np.frombuffer(bytearray(self._stream.read(size)), dtype)
        if values.dtype.kind == "f" and not (np.abs(values) < 1e6).all():
            raise _damaged(f"record {group:04X},{element:04X} holds an impossible number")
        return values

    def number(self, group: int, element: int, dtype: str = "<f8") -> float:
        return float(self.array(group, element, dtype, 1)[0])


def read(path: Path, start: bytes, options: ReadOptions) -> Reading:
    with path.open("rb") as stream:
        return read_stream(stream, options)


def read_stream(stream: BinaryIO, options: ReadOptions) -> Reading:
    records = _Records(stream)
    if not records.length(0xD000, 1) and not records.length(0xD600, 1):
        if any(
            group in (0xD100, 0xD700) or (group == 2 and element >= 0x1000)
            for group, element in records.places
        ):
            raise ScanError(
                "it is wavelet-compressed, which no open program can read. Export it again with wavelet "
                "compression off, or save it uncompressed from GE 4D View.",
                "Kretz, compressed",
            )
        raise truncated()
    native = any(records.length(0xC300, element) for element in (1, 2, 0x401, 0x402))
    reading = (_native if native else _cartesian)(records, options)
    if options.mirror:
        reading.affine = np.diag([-1.0, 1, 1, 1]) @ reading.affine
    reading.flags.append(Flag("kretz_mirrored" if options.mirror else "kretz_slicerheart_handedness"))
    return reading


def _samples(records: _Records, channel: int, options: ReadOptions, kind: str) -> Reading:
    """One time point of a channel, as stored: `[plane, beam, depth]`."""
    shape = [int(records.number(0xC000, channel + element, "<u2")) for element in (3, 2, 1)]
    check_size(shape)
    check_3d(shape[::-1])
    group = 0xD600 if records.length(0xD600, channel + 1) else 0xD000
    frames = max(records.length(group, channel + 1) // prod(shape), 1) if group == 0xD600 else 1
    array = records.array(group, channel + 1, "u1", prod(shape), frames, options.frame_of(frames)).reshape(
        shape
    )
    return Reading(kind, array, np.eye(4), None, frames)


def _has_power(records: _Records, frames: int) -> bool:
    """A single Doppler volume beside a 4D run cannot be matched to a time point."""
    return bool(records.length(0xD600, _POWER + 1) or (frames == 1 and records.length(0xD000, _POWER + 1)))


def _cartesian(records: _Records, options: ReadOptions) -> Reading:
    reading = _samples(records, _GREY, options, "Kretz, Cartesian")
    reading.array = reading.array.T
    stated = [
        records.number(*tag) * mm
        for tag, mm in (((0x10, 0x22), 1), ((0xC100, 1), 1000))
        if records.length(*tag)
    ]
    stated = [step for step in stated if step > 0]
    if stated and np.ptp(stated) > 0.01 * stated[0] and options.spacing_mm is None:
        raise ScanError(
            f"it states two voxel sizes ({stated[0]:.4g} and {stated[1]:.4g} mm). "
            "Give the right one with `spacing_mm=`.",
            reading.kind,
        )
    if stated and np.ptp(stated) <= 0.01 * stated[0]:
        reading.affine, reading.spacing_source = transforms.affine(np.eye(3) * stated[0]), "Kretz voxel size"
    if _has_power(records, reading.frames):
        power = _samples(records, _POWER, options, reading.kind).array.T
        if power.shape == reading.array.shape:
            reading.power = power
        else:
            reading.flags.append(Flag("doppler_not_read"))
    return reading


def _native(records: _Records, options: ReadOptions) -> Reading:
    reading = _samples(records, _GREY, options, "Kretz, native")
    sweep, samples = _sweep(records, _GREY, reading.array)
    low, high = sweep.bounds_mm()
    if prod(np.ceil((high - low) / options.kretz_voxel_mm).tolist()) > MAX_VOXELS:
        raise ScanError(
            f"at {options.kretz_voxel_mm} mm it would pass {MAX_VOXELS:,} voxels. Raise `kretz_voxel_mm=`."
        )
    grid = sweep.grid(options.kretz_voxel_mm)
    reading.array, reading.field_of_view = sweep.scan_convert(samples, grid)
    reading.affine, reading.spacing_source = grid.affine, "Kretz beam geometry"
    beam_deg, plane_deg = (np.degrees(np.ptp(angles)) for angles in (sweep.beam_rad, sweep.plane_rad))
    reading.sampling = (
        f"{sweep.depth_samples} samples of {sweep.step_mm:.4g} mm, "
        f"{len(sweep.beam_rad)} beams over {beam_deg:.0f} deg, "
        f"{len(sweep.plane_rad)} planes over {plane_deg:.0f} deg"
    )
    reading.resampled, reading.beam_direction = True, np.array([0.0, 0, 1])
    if _has_power(records, reading.frames):
        sweep, samples = _sweep(records, _POWER, _samples(records, _POWER, options, reading.kind).array)
        reading.power, reading.power_field = _converted_power(sweep, samples, grid)
    return reading


def _converted_power(sweep: "Sweep", samples: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """With where its own beams reach. Plain interpolation would widen and dim every vessel."""
    power, field = sweep.scan_convert(samples, grid)
    share = sweep.scan_convert((samples > 0) * np.uint8(255), grid)[0]
    has_flow = share > 127
    power[has_flow] = np.clip(np.rint(power[has_flow] * (255 / share[has_flow])), 1, 255)
    return power * has_flow, field


def _sweep(records: _Records, channel: int, samples: np.ndarray) -> tuple["Sweep", np.ndarray]:
    """A channel's own geometry, and its samples in the order of rising angles."""
    from sonofetal.geometry.sweep import Sweep  # Loads numba, which no other format needs.

    tables = []
    for axis, element in enumerate((1, 2)):
        element += channel if records.length(0xC300, channel + element) or channel else 0x400
        angles = records.array(0xC300, element, "<f8", samples.shape[axis]) - np.pi / 2
        if angles[0] > angles[-1]:
            angles, samples = angles[::-1], np.flip(samples, axis)
        if (
            not (1e-9 < np.diff(angles).min() <= np.diff(angles).max() < 0.25)
            or np.abs(angles).max() >= _MAX_ANGLE_RAD
        ):
            raise _damaged("an angle table is out of order or out of range")
        tables.append(angles)
    step = 1000 * records.number(0xC100, channel + 1)
    first, axis_z = step * records.number(0xC200, channel + 1), -step * records.number(0xC200, channel + 2)
    reach = first + step * samples.shape[2]
    if not (
        step > 1e-3
        and first >= 0
        and 5 < reach < 500
        and -300 < axis_z <= first * max(np.cos(tables[1]).min(), 0)
    ):
        raise _damaged("its beams have a geometry that no curved probe has")
    return Sweep(first, step, samples.shape[2], tables[1], tables[0], axis_z), np.ascontiguousarray(samples)


def _damaged(cause: str) -> ScanError:
    return ScanError(f"it is a damaged or unknown kind of Kretz file ({cause}). Export it again.", "Kretz")
