"""One 2D image, as a `Volume` indexed `[column, row, 0]`."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from sonofetal.errors import ScanError, UsageError
from sonofetal.flags import Flag
from sonofetal.geometry import Grid, Volume
from sonofetal.io.dicom_parts import frame_count, grey_frames, open_dicom, pixel_size_mm
from sonofetal.io.loadsave import FilePath, reading_from
from sonofetal.io.reading import is_dicom, read_start
from sonofetal.keywords import checks_keywords

MAX_PIXELS = 50_000_000
PIXEL_RANGE_MM = (0.005, 5.0)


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
        A PNG, JPEG, BMP, TIFF or 2D DICOM file.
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
        grey, stated = _read_dicom(path) if is_dicom(read_start(path)) else (_read_picture(path), None)
        if stated:
            return flat_image(grey.T[..., None], stated, "DICOM pixel size", pixel_mm)
        if pixel_mm is None:
            raise ScanError(f"its pixel size is not known. Give it with {option}.")
        return flat_image(grey.T[..., None], (pixel_mm, pixel_mm), "user")


def flat_image(
    grey: np.ndarray, size_mm: Sequence[float], source: str, given_mm: float | None = None
) -> Volume:
    """An image in the plane z = 0. It is flagged if the user gave another pixel size than its own."""
    image = Volume(grey, Grid(grey.shape, np.diag([*size_mm, 1, 1])), source)
    if given_mm is None or np.allclose(size_mm, given_mm, rtol=0.01, atol=0):
        return image
    reason = f"the file's own pixel size of {size_mm[0]:.4g} mm was used, not the {given_mm:.4g} mm given"
    return replace(image, raised_flags=(Flag.review("pixel_size_conflict", reason),))


def _read_picture(path: Path) -> np.ndarray:
    try:
        with Image.open(path, formats=("PNG", "JPEG", "BMP", "TIFF")) as picture:
            _check_single(picture.size, 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1))
            return np.asarray(ImageOps.exif_transpose(picture).convert("F"))
    except Image.DecompressionBombError:
        raise _too_large() from None
    except UnidentifiedImageError:
        raise ScanError(
            "it is not a PNG, JPEG, BMP, TIFF or 2D DICOM image. For a 3D scan, use `sonofetal brain`."
        ) from None


def _read_dicom(path: Path) -> tuple[np.ndarray, tuple[float, float] | None]:
    dataset = open_dicom(path)
    if "PixelData" not in dataset:
        raise ScanError("it is DICOM with no image: an index, a report or a truncated file. Give the image.")
    _check_single((int(dataset.Columns), int(dataset.Rows)), frame_count(dataset))
    return grey_frames(dataset, colour=True)[0], pixel_size_mm(dataset)


def _check_single(size: tuple[int, int], frames: int) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise _too_large()
    if frames > 1:
        raise ScanError(f"it holds {frames} frames. Save one as a still, or use `sonofetal brain` for 3D.")


def _too_large() -> ScanError:
    return ScanError(f"it is over the limit of {MAX_PIXELS:,} pixels. Crop or downsample it.")
