"""What the pictures share. Arrays here are indexed `[row, column]`."""

from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFont

OUTLINE, ACCENT, INK = (255, 200, 40), (80, 220, 255), (235, 235, 235)
STRUCTURES = ((80, 170, 255), (255, 110, 190), (110, 255, 110), (170, 130, 255), (255, 130, 60), INK)
"""For the label values from 1. The last serves for all of a user's own."""
SLICES_PICTURE, OUTLINE_PICTURE = "slices.jpg", "outline.png"
"""The report's viewer shows the second over the first. Each has a row of square tiles for each view."""


def structure_colour(value: int) -> tuple[int, int, int]:
    return STRUCTURES[min(max(value, 1), len(STRUCTURES)) - 1]


def toned(grey: np.ndarray) -> np.ndarray:
    """uint8, from the darkest value to all but the brightest."""
    return in_tones(grey, float(grey.min()), grey_span(grey.ravel()[::7] - grey.min()))


def grey_span(sample: np.ndarray) -> float:
    """From black to white, for some values less their black."""
    return float(np.percentile(sample[sample > 0], 99.7)) if sample.any() else 1.0


def in_tones(grey: np.ndarray, black: float, span: float) -> np.ndarray:
    return np.clip((grey - np.float32(black)) * np.float32(255 / span), 0, 255).astype(np.uint8)


def edge(inside: np.ndarray) -> np.ndarray:
    """The pixels of a mask that touch the outside along its first two axes."""
    core = np.zeros_like(inside)
    core[1:-1, 1:-1] = inside[:-2, 1:-1] & inside[2:, 1:-1] & inside[1:-1, :-2] & inside[1:-1, 2:]
    return inside & ~core


def write(
    picture: Image.Image, text: str, place: tuple[float, float], anchor: str, colour: tuple[int, ...] = INK
) -> None:
    """Text with a dark rim, on a picture that has colour."""
    letters, (left, top) = _letters(text, anchor, colour)
    picture.paste(letters, (round(place[0] + left), round(place[1] + top)), letters)


@lru_cache(maxsize=64)
def _letters(text: str, anchor: str, colour: tuple[int, ...]) -> tuple[Image.Image, tuple[float, float]]:
    font = ImageFont.load_default(12)
    left, top, right, bottom = font.getbbox(text, anchor=anchor, stroke_width=1)
    letters = Image.new("RGBA", (int(right - left) + 1, int(bottom - top) + 1))
    ImageDraw.Draw(letters).text(
        (-left, -top), text, colour, font, anchor, stroke_width=1, stroke_fill="black"
    )
    return letters, (left, top)


def label(
    picture: Image.Image, title: str, pixel_mm: float | None, marks: tuple[str, str] = ("", "")
) -> Image.Image:
    """Give a square picture a title, marks at its top and right edges, and a scale bar if it has a size."""
    last = picture.width - 6
    if pixel_mm:
        bar_mm = 10 ** np.floor(np.log10(pixel_mm * picture.width / 3))
        ImageDraw.Draw(picture).line([(last - bar_mm / pixel_mm, last), (last, last)], INK, 2)
        write(picture, f"{bar_mm:g} mm", (last, last - 5), "rs")
    for text, place, anchor in (
        (title, (6, last), "ls"),
        (marks[0], (picture.width / 2, 4), "mt"),
        (marks[1], (last, picture.width / 2), "rm"),
    ):
        if text:
            write(picture, text, place, anchor)
    return picture


def jpeg(picture: Image.Image) -> bytes:
    content = BytesIO()
    picture.save(content, "JPEG", quality=85, subsampling=0)
    return content.getvalue()


def png(picture: Image.Image) -> bytes:
    content = BytesIO()
    picture.save(content, "PNG", compress_level=1)
    return content.getvalue()
