"""One `load` that goes by content, and one `save` that goes by extension."""

import struct
import traceback
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np

from sonofetal.errors import GeometryError, ScanError, UsageError, bug, own_frames
from sonofetal.flags import Flag
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.io import metaimage, nifti, nrrd_file
from sonofetal.io.atomic import replacing
from sonofetal.io.dicom_planes import series_in
from sonofetal.io.reading import (
    KRETZ_VOXEL_MM,
    Reading,
    ReadOptions,
    Spacing,
    check_3d,
    read_start,
    truncated,
)
from sonofetal.io.recognise import reader_for
from sonofetal.keywords import checks_keywords

FilePath = str | PathLike[str]
WRITERS: dict[str, Callable[[Volume, Path], None]] = {
    ".nii": nifti.write,
    ".nii.gz": nifti.write,
    ".nrrd": nrrd_file.write,
    ".mha": metaimage.write,
}
_FORMAT_LIBRARIES = ("nibabel", "nrrd", "pydicom", "SimpleITK", "PIL", "isal", "gzip", "bz2")
_DAMAGE = (OSError, ValueError, LookupError, OverflowError, struct.error, zlib.error)


@checks_keywords
def load(
    path: FilePath,
    *,
    spacing_mm: Spacing | None = None,
    frame: int | None = None,
    slice_step_mm: float | None = None,
    kretz_voxel_mm: float = KRETZ_VOXEL_MM,
    mirror: bool = False,
) -> Volume:
    """Read a 3D scan.

    Parameters
    ----------
    path : path
        A file in any supported format, or a folder of DICOM slices.
    spacing_mm : float or three floats, optional
        The voxel size, in place of the header's.
    frame : int, optional
        The time point of a 4D file, counted from 0.
    slice_step_mm : float, optional
        Says that the frames of a multi-frame DICOM are parallel slices this far apart.
    kretz_voxel_mm : float
        The voxel size that native Kretz files are converted to.
    mirror : bool
        Gives Kretz files the other handedness.

    Raises
    ------
    ScanError
        If the file holds no volume of known voxel size. The message names the file.

    Examples
    --------
    >>> scan = load("scan.vol", kretz_voxel_mm=0.4)  # doctest: +SKIP
    """
    return read_scan(Path(path), ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror))


def save(volume: Volume, path: FilePath) -> None:
    """Write `.nii`, `.nii.gz`, `.nrrd` or `.mha` atomically, with geometry and no other header text."""
    path = Path(path)
    writer = next((writer for end, writer in WRITERS.items() if path.name.lower().endswith(end)), None)
    if writer is None:
        raise UsageError(f"{path}: cannot tell the format. End the name with {', '.join(WRITERS)}.")
    dtype = volume.array.dtype
    portable = (
        np.uint8 if dtype == np.bool_ else np.float32 if dtype == np.float16 else dtype.newbyteorder("=")
    )
    with replacing(path) as partial:
        writer(Volume(volume.array.astype(portable, copy=False), volume.grid), partial)


def read_scan(path: Path, options: ReadOptions) -> Volume:
    with reading_from(path):
        return to_volume(read_file(path, options), options)


def read_file(path: Path, options: ReadOptions) -> Reading:
    if path.is_dir():
        series = series_in(path)
        if len(series) != 1:
            raise ScanError(
                f"this folder holds {len(series)} series of DICOM slices, not one. Give one of its files."
            )
        path = series[0][0]
    if path.exists() and not path.is_file():
        raise ScanError("it is not an ordinary file. Give the scan's file.")
    start = read_start(path)
    reading = reader_for(path, start)(path, start, options)
    check_3d(reading.array.shape)
    return reading


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of a `ScanError`."""
    try:
        yield
    except ScanError as error:
        raise ScanError(f"{path.name or path}: {error}", error.kind, error.trace) from None


@contextmanager
def reading_from(path: Path) -> Iterator[None]:
    """Turn whatever reading raises into a `ScanError` that names the file.

    A library's own message is dropped, because it may quote the header and so the patient.
    """
    with naming(path):
        try:
            yield
        except ScanError:
            raise
        except GeometryError:
            raise ScanError("the geometry in its header is impossible. Export it again.") from None
        except FileNotFoundError:
            raise ScanError("no such file. Check the path.") from None
        except PermissionError:
            raise ScanError("you may not read it. Check its permissions.") from None
        except MemoryError:
            raise ScanError("it does not fit in memory. Crop or downsample it.") from None
        except EOFError:
            raise truncated() from None
        except Exception as error:
            if not _may_be_damage(error):
                raise bug(error) from None
            raise ScanError(
                "it is truncated or damaged and cannot be read. Copy or export it again. "
                "If other programs open it, please report this as a bug.",
                trace=own_frames(error),
            ) from None


def _may_be_damage(error: Exception) -> bool:
    """Whether a format's library raised it, or it is what bad bytes cause in our own parsers."""
    *_, (innermost, _) = traceback.walk_tb(error.__traceback__)
    library = innermost.f_globals.get("__name__", "").partition(".")[0]
    return library in _FORMAT_LIBRARIES or isinstance(error, _DAMAGE)


def to_volume(reading: Reading, options: ReadOptions) -> Volume:
    if not reading.resampled:
        _settle_spacing(reading, options)
    if reading.frames > 1:
        code = f"frame_{options.frame or 0}_of_{reading.frames}"
        reason = f"it holds {reading.frames} volumes, and the first was taken; choose with `frame=`"
        reading.flags.append(Flag(code, reason, needs_review=options.frame is None))
    grid = Grid(reading.array.shape, reading.affine, other_affine=reading.other_affine)
    power_field = None if reading.power_field is None else Volume(reading.power_field, grid)
    return Volume(
        reading.array.astype(reading.array.dtype.newbyteorder("="), copy=False),
        grid,
        str(reading.spacing_source),
        tuple(reading.flags),
        None if reading.field_of_view is None else Volume(reading.field_of_view, grid),
        reading.beam_direction,
        None if reading.power is None else Volume(reading.power, grid, field_of_view=power_field),
    )


def _settle_spacing(reading: Reading, options: ReadOptions) -> None:
    """Give the reading the user's voxel size or the header's, and never a guess."""
    affine = reading.affine
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    stated = reading.spacing_source is not None and steps.all()
    placeholder = np.allclose(steps, 1, rtol=0, atol=1e-6)
    if options.spacing_mm is not None:
        trusted = stated and not placeholder and not any(flag.needs_review for flag in reading.flags)
        # What a reader doubts is the header's voxel size, which the user has now settled.
        reading.flags = [Flag(flag.code) for flag in reading.flags]
        if trusted and not np.allclose(steps, options.spacing_mm, rtol=0.01, atol=0):
            reason = f"`spacing_mm=` replaced the {steps.round(4).tolist()} mm that the header states"
            reading.flags.append(Flag.review("spacing_overridden", reason))
        reading.affine = _with_spacing(affine, options.spacing_mm)
        if reading.other_affine is not None:
            reading.other_affine = _with_spacing(reading.other_affine, options.spacing_mm)
        reading.spacing_source = "user"
    elif not stated:
        raise ScanError(
            "its voxel size (spacing) is not stated. Give it in millimetres with `spacing_mm=`.", reading.kind
        )
    elif placeholder:
        # With no origin or direction either, this is the header that a converter writes when it knows
        # nothing.
        bare = np.allclose(np.abs(affine), np.eye(4))
        reason = "voxels of exactly 1 mm may be a converter's default; confirm them with `spacing_mm=1`"
        reading.flags.append(Flag("spacing_exactly_1mm", reason, needs_review=bare))


def _with_spacing(affine: np.ndarray, spacing_mm: Spacing) -> np.ndarray:
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    directions = affine[:3, :3] / steps if steps.all() else np.eye(3)
    return transforms.affine(directions * spacing_mm, affine[:3, 3])
