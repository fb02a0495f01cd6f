"""What every reader is told and returns, and the rules that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from numbers import Integral
from pathlib import Path

import numpy as np

from sonofetal.errors import ScanError, UsageError
from sonofetal.flags import Flag

MAX_VOXELS = 1_000_000_000
KRETZ_VOXEL_MM = 0.5
GZIP_MAGIC = b"\x1f\x8b"
Spacing = float | Sequence[float]
_MM_PER_UNIT = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001, "μm": 0.001, "micron": 0.001}
_MM_PER_UNIT |= {
    f"{prefix}met{end}": mm
    for end in ("er", "re")
    for prefix, mm in (("micro", 0.001), ("milli", 1), ("centi", 10), ("", 1000))
}


@dataclass(frozen=True)
class ReadOptions:
    """What a user may need to say about scan files. Every command that reads scans takes these."""

    spacing_mm: Spacing | None = None
    """The voxel size: one number, or one for each array axis. It takes the place of the header's."""
    frame: int | None = None
    """The time point of a 4D file, counted from 0."""
    slice_step_mm: float | None = None
    """Says that the frames of a multi-frame DICOM are parallel slices this far apart."""
    kretz_voxel_mm: float = KRETZ_VOXEL_MM
    """The voxel size that native Kretz files are converted to."""
    mirror: bool = False
    """Gives Kretz files the other handedness, by a flip of x."""

    def __post_init__(self) -> None:
        lengths = {
            "`spacing_mm=`": self.spacing_mm,
            "`slice_step_mm=`": self.slice_step_mm,
            "`kretz_voxel_mm=`": self.kretz_voxel_mm,
        }
        for option, length in lengths.items():
            try:
                values = np.array(1 if length is None else length, dtype=float, ndmin=1)
            except (TypeError, ValueError):
                values = np.empty(0)
            if values.shape not in ((1,), (3,)) or not ((values >= 0.001) & (values <= 100)).all():
                count = "one or three numbers" if option == "`spacing_mm=`" else "a number"
                raise UsageError(f"{option} must be {count} of millimetres, from 0.001 to 100; got {length}")
        if self.frame is not None and not isinstance(self.frame, Integral):
            raise UsageError(f"`frame=` must be a whole number; got {self.frame!r}")
        # One form for each meaning, so that options can be stored and compared.
        if self.spacing_mm is not None:
            steps = np.broadcast_to(np.array(self.spacing_mm, dtype=float), 3)
            object.__setattr__(self, "spacing_mm", tuple(steps.tolist()))

    def frame_of(self, frames: int) -> int:
        """The time point to read: the first unless the user chose. A 3D file has but one."""
        if frames > 1 and not 0 <= (self.frame or 0) < frames:
            raise ScanError(f"it has no frame {self.frame}. Choose `frame=` from 0 to {frames - 1}.")
        return (self.frame or 0) if frames > 1 else 0


DEFAULT_READING = ReadOptions()


@dataclass
class Reading:
    """One frame of a file. Only geometry and pixels are kept, so no header text can reach an output."""

    kind: str
    array: np.ndarray
    affine: np.ndarray
    """To RAS millimetres; where the spacing is unknown, only its directions mean anything."""
    spacing_source: str | None
    """None when the file does not state its voxel size."""
    frames: int = 1
    flags: list[Flag] = field(default_factory=list)
    resampled: bool = False
    """The grid is ours, made from the probe's geometry, so there is no header's voxel size to replace."""
    field_of_view: np.ndarray | None = None
    power: np.ndarray | None = None
    power_field: np.ndarray | None = None
    beam_direction: np.ndarray | None = None
    other_affine: np.ndarray | None = None
    """As in `Grid`."""
    sampling: str = ""
    """The probe's own, where the grid is ours."""


def read_start(path: Path) -> bytes:
    """As much of a file as it takes to tell its format."""
    with path.open("rb") as stream:
        return stream.read(1 << 16)


def is_dicom(start: bytes) -> bool:
    """With the standard preamble, or starting straight away with an element of group 2 or 8."""
    return start[128:132] == b"DICM" or (start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\0")


def check_size(sizes: Sequence[int]) -> None:
    """Refuse what a header declares, before any of it is allocated."""
    shown = "x".join(str(n) for n in sizes)
    if min(sizes, default=0) < 1:
        raise ScanError(f"its header declares an impossible size ({shown}). Export it again.")
    if prod(int(n) for n in sizes) > MAX_VOXELS:
        raise ScanError(
            f"it declares {shown} voxels, over the limit of {MAX_VOXELS:,}. Crop or downsample it."
        )


def check_3d(shape: Sequence[int]) -> None:
    if len(shape) < 3 or min(shape[:3]) < 2:
        shown = "x".join(str(n) for n in shape)
        raise ScanError(f"it is a 2D image ({shown}), not a volume. Export the 3D scan instead.")


def millimetres(unit: str) -> float:
    """In a header's unit of length."""
    name = unit.casefold().removesuffix("s")
    if name not in _MM_PER_UNIT:
        raise ScanError("its header has a unit of length other than mm, cm, m or um. Save it again in mm.")
    return _MM_PER_UNIT[name]


def in_frames(count: int) -> ScanError:
    return ScanError(
        f"it holds {count} 2D frames of a movie or a freehand sweep, not a volume. "
        "Reconstruct the volume first, or export the 3D scan.",
        "2D frames",
    )


def truncated() -> ScanError:
    return ScanError(
        "it is truncated or damaged: the voxels its header declares are not all there. Copy it again."
    )


def in_colour() -> ScanError:
    return ScanError("it holds colour or vectors, not grey values. Export the grey (B-mode) volume.")
