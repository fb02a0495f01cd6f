"""Three planes through a scan, with a mask's outline."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.resample import resample

PLANES_PICTURE = "planes.jpg"
_PIXELS, _GAP = 300, 4
_OUTLINE, _INK = (255, 200, 40), (235, 235, 235)


@dataclass(frozen=True)
class Plane:
    """`right` and `up` are the picture's axes in the world; `marks` label its top and right edges."""

    title: str
    right: tuple[int, int, int]
    up: tuple[int, int, int]
    marks: tuple[str, str] = ("", "")


# No left or right is marked, because headers do not settle them.
BRAIN_PLANES = (
    Plane("axial", (1, 0, 0), (0, 1, 0), ("front", "")),
    Plane("coronal", (1, 0, 0), (0, 0, 1), ("top", "")),
    Plane("sagittal", (0, 1, 0), (0, 0, 1), ("top", "front")),
)
SCAN_PLANES = (
    Plane("x-z", (1, 0, 0), (0, 0, -1)),
    Plane("y-z", (0, 1, 0), (0, 0, -1)),
    Plane("x-y", (1, 0, 0), (0, 1, 0)),
)


def draw_planes(
    scan: Volume, mask: Volume, planes: Sequence[Plane], centre_mm: np.ndarray, field_mm: float
) -> bytes:
    """A JPEG of square planes side by side, each `field_mm` wide and through `centre_mm`."""
    pixel_mm, black = field_mm / _PIXELS, float(scan.array.min())
    grids = [_plane_grid(plane, centre_mm, pixel_mm) for plane in planes]
    greys = np.stack([resample(scan, grid, fill=black).array[..., 0] for grid in grids]) - black
    white = np.percentile(greys[greys > 0], 99.7) if greys.any() else 1.0
    sheet = Image.new("RGB", (len(planes) * (_PIXELS + _GAP) - _GAP, _PIXELS), (40, 40, 40))
    for number, (plane, grid, grey) in enumerate(zip(planes, grids, greys, strict=True)):
        pixels = np.repeat(np.clip(grey / white * 255, 0, 255).astype(np.uint8)[..., None], 3, axis=2)
        inside = resample(mask, grid).array[..., 0] >= 0.5
        pixels[inside & ~ndimage.binary_erosion(inside)] = _OUTLINE
        sheet.paste(_labelled(Image.fromarray(pixels), plane, pixel_mm), (number * (_PIXELS + _GAP), 0))
    content = BytesIO()
    sheet.save(content, "JPEG", quality=88, subsampling=0)
    return content.getvalue()


def _plane_grid(plane: Plane, centre_mm: np.ndarray, pixel_mm: float) -> Grid:
    """Indexed `[row, column, 0]`."""
    to_world = np.eye(4)
    to_world[:3] = np.stack(
        [np.negative(plane.up), plane.right, np.cross(plane.right, plane.up), centre_mm], axis=1
    )
    return Grid.centred((_PIXELS, _PIXELS, 1), pixel_mm).moved(to_world)


def _labelled(picture: Image.Image, plane: Plane, pixel_mm: float) -> Image.Image:
    pen, font, last = ImageDraw.Draw(picture), ImageFont.load_default(12), _PIXELS - 6
    bar_mm = 10 ** np.floor(np.log10(pixel_mm * _PIXELS / 3))
    pen.line([(last - bar_mm / pixel_mm, last), (last, last)], _INK, 2)
    for text, place, anchor in (
        (plane.title, (6, last), "ls"),
        (f"{bar_mm:g} mm", (last, last - 5), "rs"),
        (plane.marks[0], (_PIXELS / 2, 4), "mt"),
        (plane.marks[1], (last, _PIXELS / 2), "rm"),
    ):
        pen.text(place, text, _INK, font, anchor, stroke_width=1, stroke_fill="black")
    return picture
