"""One 2D image, as a `Volume` indexed `[column, row, 0]`."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from sonofetal.errors import ScanError, UsageError
from sonofetal.flags import Flag
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.volume import Panel
from sonofetal.io.dicom_parts import frame_count, grey_frames, open_dicom
from sonofetal.io.dicom_scale import panels_of, pixel_size_mm, resized_flags
from sonofetal.io.loadsave import FilePath, reading_from
from sonofetal.io.reading import DEFAULT_READING, is_dicom, read_start
from sonofetal.io.recognise import Reader, known_reader
from sonofetal.keywords import checks_keywords

MAX_PIXELS = 50_000_000
PIXEL_RANGE_MM = (0.005, 5.0)
_PLACEHOLDERS_MM = (1.0, 25.4 / 72, 25.4 / 96)
"""What a converter writes when it knows nothing, or takes a screen's dots per inch for the scale."""


@dataclass
class _Picture:
    grey: np.ndarray
    """Indexed `[column, row]`."""
    pixel_mm: Sequence[float] | None = None
    source: str = ""
    aspect: float = 1.0
    """A pixel's height over its width, where the file states only that."""
    panels: Sequence[Panel] = ()
    flags: list[Flag] = field(default_factory=list)
    """Doubts about its stated pixel size."""


def check_pixel_size(pixel_mm: float, where: str) -> float:
    if not PIXEL_RANGE_MM[0] <= pixel_mm <= PIXEL_RANGE_MM[1]:
        raise UsageError(
            f"{where}: a pixel must be {PIXEL_RANGE_MM[0]} to {PIXEL_RANGE_MM[1]:g} mm; got {pixel_mm:g}"
        )
    return pixel_mm


@checks_keywords
def load_image(path: FilePath, pixel_mm: float | None = None) -> Volume:
    """Read a 2D image, as a volume indexed `[column, row, 0]`.

    Parameters
    ----------
    path : path
        A PNG, JPEG, BMP or TIFF file, or a 2D DICOM, NIfTI, NRRD or MetaImage file.
    pixel_mm : float, optional
        The pixel size. It is used only where the file states none.

    Raises
    ------
    ScanError
        If the file holds no single image of known pixel size. The message names the file.

    Examples
    --------
    >>> image = load_image("head.png", pixel_mm=0.2)  # doctest: +SKIP
    """
    return read_image(Path(path), pixel_mm, "`pixel_mm=`")


def read_image(path: Path, pixel_mm: float | None, option: str) -> Volume:
    """`option` is how the caller's user gives a pixel size."""
    if pixel_mm is not None:
        check_pixel_size(pixel_mm, option)
    # The libraries' warnings may quote a header.
    with reading_from(path), warnings.catch_warnings(action="ignore"):
        if path.exists() and not path.is_file():
            raise ScanError("it is not an ordinary file. Give the image's file.")
        start = read_start(path)
        if is_dicom(start):
            picture = _read_dicom(path)
        elif reader := known_reader(start):
            picture = _read_slice(reader, path, start)
        else:
            picture = _read_picture(path)
        return _scaled(picture, pixel_mm, option)


def flat_grid(shape: Sequence[int], pixel_mm: Sequence[float]) -> Grid:
    """In the plane z = 0."""
    return Grid(shape, np.diag([*pixel_mm, 1, 1]))


def _scaled(picture: _Picture, given_mm: float | None, option: str) -> Volume:
    """With the file's own pixel size, unless that is missing or in doubt and the user gave another."""
    size_mm = picture.pixel_mm
    source = picture.source
    panels = tuple(picture.panels)
    flags = picture.flags
    stated = [size_mm, *(panel.pixel_mm for panel in panels)] if size_mm else []
    if given_mm is None or any(np.allclose(size, given_mm, rtol=0.01, atol=0) for size in stated):
        if size_mm is None:
            raise ScanError(f"its pixel size is not known. Give it with {option}.")
    elif size_mm and not flags:
        reason = f"the file's own pixel size of {size_mm[0]:.4g} mm was used, not the {given_mm:.4g} mm given"
        flags = [Flag.review("pixel_size_conflict", reason)]
    else:
        aspect = size_mm[1] / size_mm[0] if size_mm else picture.aspect
        is_square = abs(aspect - 1) < 0.01
        size_mm = (given_mm, given_mm if is_square else given_mm * aspect)
        source = "user"
        flags = [Flag(flag.code) for flag in flags]
        if not is_square:
            reason = (
                f"its pixels are {aspect:.3g} times as high as wide; the size given is taken as the width"
            )
            flags.append(Flag.review("pixels_not_square", reason))
        if panels:
            flags.append(
                Flag.review(
                    "several_scales", "it has several scales; check that the size given is the head's"
                )
            )
            panels = ()
    grey = picture.grey[..., None]
    return Volume(grey, flat_grid(grey.shape, size_mm), source, tuple(flags), panels=panels)


def _read_picture(path: Path) -> _Picture:
    try:
        with Image.open(path, formats=("PNG", "JPEG", "BMP", "TIFF")) as picture:
            _check_single(picture.size, 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1))
            upright = ImageOps.exif_transpose(picture)
            across, down = picture.info.get("aspect") or picture.info.get("dpi") or (1, 1)
            aspect = float(across / down) if across > 0 and down > 0 else 1.0
            return _Picture(
                np.asarray(upright.convert("F")).T,
                aspect=aspect if upright.size == picture.size else 1 / aspect,
            )
    except Image.DecompressionBombError:
        raise _too_large() from None
    except UnidentifiedImageError:
        raise ScanError(
            "it is not a PNG, JPEG, BMP, TIFF, DICOM, NIfTI, NRRD or MetaImage file. Save it as one of these."
        ) from None


def _read_slice(reader: Reader, path: Path, start: bytes) -> _Picture:
    """A file of a volume format that has one slice."""
    reading = reader(path, start, DEFAULT_READING)
    axes = [axis for axis, size in enumerate(reading.array.shape) if size > 1]
    if len(axes) != 2:
        raise ScanError("it is not a 2D image. For a 3D scan, use `sonofetal brain`.")
    grey = reading.array.squeeze().astype(np.float32)
    _check_single(grey.shape, reading.frames)
    steps = np.linalg.norm(reading.affine[:3, axes], axis=0)
    is_placeholder = any(np.allclose(steps, size, rtol=2e-4, atol=0) for size in _PLACEHOLDERS_MM)
    if reading.spacing_source is None or is_placeholder:
        return _Picture(grey)
    flags = [flag for flag in reading.flags if flag.needs_review]
    return _Picture(grey, steps.tolist(), reading.spacing_source, flags=flags)


def _read_dicom(path: Path) -> _Picture:
    dataset = open_dicom(path)
    if "PixelData" not in dataset:
        raise ScanError("it is DICOM with no image: an index, a report or a truncated file. Give the image.")
    _check_single((int(dataset.Columns), int(dataset.Rows)), frame_count(dataset))
    grey = grey_frames(dataset, colour=True)[0].T
    picture = _Picture(grey, pixel_size_mm(dataset), "DICOM pixel size", flags=resized_flags(dataset))
    height, width = dataset.get("PixelAspectRatio") or (1, 1)
    picture.aspect = height / width if height and width else 1.0
    panels = panels_of(dataset)
    if picture.pixel_mm is None and panels:
        picture.pixel_mm = max(panels, key=lambda panel: panel.area_px).pixel_mm
        if not np.allclose([panel.pixel_mm for panel in panels], picture.pixel_mm, rtol=0.01, atol=0):
            picture.panels = panels
        else:
            reason = "its region, which was used, and its pixel spacing differ; give the true size"
            picture.flags.append(Flag.review("spacing_conflict", reason))
    return picture


def _check_single(size: Sequence[int], frames: int) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise _too_large()
    if frames > 1:
        raise ScanError(f"it holds {frames} frames. Save one as a still, or use `sonofetal brain` for 3D.")


def _too_large() -> ScanError:
    return ScanError(f"it is over the limit of {MAX_PIXELS:,} pixels. Crop or downsample it.")
