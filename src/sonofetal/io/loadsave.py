"""One `load` that goes by content, and one `save` that goes by extension."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np

from sonofetal.errors import GeometryError, ScanError, UsageError
from sonofetal.geometry import Grid, Volume
from sonofetal.io import metaimage, nifti, nrrd_file
from sonofetal.io.atomic import replacing
from sonofetal.io.dicom_planes import find_series
from sonofetal.io.reading import (
    KRETZ_VOXEL_MM,
    Reading,
    ReadOptions,
    Spacing,
    read_start,
    truncated,
)
from sonofetal.io.recognise import reader_for

FilePath = str | PathLike[str]
_WRITERS: dict[str, Callable[[Volume, Path], None]] = {
    ".nii": nifti.write,
    ".nii.gz": nifti.write,
    ".nrrd": nrrd_file.write,
    ".mha": metaimage.write,
}


def load(
    path: FilePath,
    *,
    spacing_mm: Spacing | None = None,
    frame: int | None = None,
    slice_step_mm: float | None = None,
    kretz_voxel_mm: float = KRETZ_VOXEL_MM,
    mirror: bool = False,
) -> Volume:
    """Read a file, or a folder of DICOM slices. The options are those of `ReadOptions`.

    Raises `ScanError`, naming the file, if it holds no volume of known voxel size.
    """
    return read_scan(Path(path), ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror))


def save(volume: Volume, path: FilePath) -> None:
    """Write `.nii`, `.nii.gz`, `.nrrd` or `.mha` atomically, with geometry and no other header text."""
    path = Path(path)
    writer = next((writer for end, writer in _WRITERS.items() if path.name.lower().endswith(end)), None)
    if writer is None:
        raise UsageError(f"{path}: cannot tell the format. End the name with {', '.join(_WRITERS)}.")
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
        series = find_series(sorted(child for child in path.iterdir() if not child.name.startswith(".")))
        if len(series) != 1:
            raise ScanError(
                f"this folder holds {len(series)} series of DICOM slices, not one. Give one of its files."
            )
        path = series[0][0]
    if path.exists() and not path.is_file():
        raise ScanError("it is not an ordinary file. Give the scan's file.")
    start = read_start(path)
    return reader_for(path, start)(path, start, options)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of a `ScanError`."""
    try:
        yield
    except ScanError as error:
        raise ScanError(f"{path.name or path}: {error}", error.kind) from None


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
        except Exception:
            raise ScanError(
                "it is truncated or damaged and cannot be read. Copy or export it again."
            ) from None


def to_volume(reading: Reading, options: ReadOptions) -> Volume:
    affine, source = (
        (reading.affine, reading.spacing_source) if reading.resampled else _settle_spacing(reading, options)
    )
    if reading.frames > 1:
        reading.flags.append(f"frame_{options.frame or 0}_of_{reading.frames}")
        if options.frame is None:
            reading.doubts.append(
                f"it holds {reading.frames} volumes, and the first was taken; choose with --frame"
            )
    grid = Grid(reading.array.shape, affine)
    array = reading.array.astype(reading.array.dtype.newbyteorder("="), copy=False)
    seen, power = (
        None if extra is None else Volume(extra, grid) for extra in (reading.field_of_view, reading.power)
    )
    return Volume(
        array,
        grid,
        str(source),
        tuple(reading.flags),
        tuple(reading.doubts),
        seen,
        reading.beam_direction,
        power,
    )


def _settle_spacing(reading: Reading, options: ReadOptions) -> tuple[np.ndarray, str]:
    """The affine with the user's voxel size or the header's, and never a guess; and which it was."""
    affine, source = reading.affine.copy(), reading.spacing_source
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    placeholder = np.allclose(steps, 1, rtol=0, atol=1e-6)
    if options.spacing_mm is not None:
        trusted = source is not None and steps.all() and not placeholder and not reading.doubts
        reading.doubts.clear()
        if trusted and not np.allclose(steps, options.spacing_mm, rtol=0.01, atol=0):
            reading.flags.append("spacing_overridden")
            reading.doubts.append(
                f"--spacing replaced the {steps.round(4).tolist()} mm that the header states"
            )
        affine[:3, :3] = (affine[:3, :3] / steps if steps.all() else np.eye(3)) * options.spacing_mm
        return affine, "user"
    if source is None or not steps.all():
        raise ScanError(
            "its voxel size (spacing) is not stated. Give it in millimetres with --spacing X,Y,Z.",
            reading.kind,
        )
    if placeholder:
        reading.flags.append("spacing_exactly_1mm")
        # With no origin or direction either, this is the header that a converter writes when it knows
        # nothing.
        if np.allclose(np.abs(affine), np.eye(4)):
            reading.doubts.append(
                "voxels of exactly 1 mm may be a converter's default; confirm them with --spacing 1"
            )
    return affine, source
