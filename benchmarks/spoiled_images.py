"""Ways to spoil a real picture of a head. None changes its pixel size, so the true HC stays as it was.

The first six are of kinds that training has seen, made here by other code. The rest it has not seen.
"""

from collections.abc import Callable
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy import ndimage

Spoiler = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]
"""Takes uint8 grey `[row, column]` and points (n, 2) around the skull, as column and row."""


def _beyond(grey: np.ndarray, outline: np.ndarray, angle: float, rng: np.random.Generator) -> np.ndarray:
    """The pixels past a straight edge that takes 10-40% of the head's width in that direction."""
    direction = np.array([np.cos(angle), np.sin(angle)])
    reach = outline @ direction
    rows, columns = np.indices(grey.shape)
    return columns * direction[0] + rows * direction[1] > reach.max() - rng.uniform(0.1, 0.4) * np.ptp(reach)


def bottom_cut(grey, outline, rng):
    return grey * ~_beyond(grey, outline, np.pi / 2, rng)


def side_cut(grey, outline, rng):
    return grey * ~_beyond(grey, outline, rng.choice([0, np.pi]) + rng.uniform(-0.6, 0.6), rng)


def cut_and_filled(grey, outline, rng):
    fill = rng.choice([0, 40, 255 - 3]) + rng.integers(0, 4, grey.shape)
    return np.where(_beyond(grey, outline, rng.uniform(0, 2 * np.pi), rng), fill, grey).astype(np.uint8)


def inverted(grey, outline, rng):
    return 255 - grey


def split_screen(grey, outline, rng):
    """Beside itself, mirrored and at another zoom, so that one of the two HCs is wrong."""
    other = ndimage.zoom(grey[:, ::-1], rng.uniform(0.65, 0.9), order=1)
    other = np.pad(other, ((0, len(grey) - len(other)), (0, 0)))
    return np.hstack([grey, other][:: rng.choice([-1, 1])])


def overlaid(grey, outline, rng):
    """Lettering, and someone's dotted ellipse that is 8-15% off."""
    picture = Image.fromarray(grey)
    pen, middle = ImageDraw.Draw(picture), outline.mean(axis=0)
    for x, y in middle + (outline - middle) * (1 + rng.choice([-1, 1]) * rng.uniform(0.08, 0.15)):
        pen.rectangle((x, y, x + 1, y + 1), 255)
    for place in rng.uniform(0, picture.size, (4, 2)):
        pen.text(tuple(place), "HC 21.34cm  GA 23w2d", 255, ImageFont.load_default(12))
    return np.asarray(picture)


def cropped(grey, outline, rng):
    keep = ~_beyond(grey, outline, rng.integers(4) * np.pi / 2, rng)
    return grey[np.ix_(keep.any(axis=1), keep.any(axis=0))]


def shadowed(grey, outline, rng):
    fade = ndimage.gaussian_filter(1.0 * _beyond(grey, outline, rng.uniform(0, 2 * np.pi), rng), 6)
    return (grey * (1 - 0.95 * fade)).astype(np.uint8)


def ghosted(grey, outline, rng):
    """A double image, as when the fetus moves."""
    shift = rng.normal(0, 0.08, 2) * np.ptp(outline, axis=0)[::-1]
    return (0.6 * grey + 0.4 * ndimage.shift(grey, shift, order=1)).astype(np.uint8)


def burnt_out(grey, outline, rng):
    return np.minimum(grey * rng.uniform(2.5, 5), 255).astype(np.uint8)


def photocopied(grey, outline, rng):
    """Blurred, noisy, on a white page, and saved as a poor JPEG."""
    soft = np.asarray(Image.fromarray(grey).filter(ImageFilter.GaussianBlur(1.5)))
    page = np.pad(soft, rng.integers(20, 150, (2, 2)), constant_values=245)
    saved = BytesIO()
    noisy = np.clip(page + rng.normal(0, 8, page.shape), 0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(saved, "JPEG", quality=15)
    return np.asarray(Image.open(saved))


SPOILERS: list[Spoiler] = [
    *(bottom_cut, side_cut, cut_and_filled, inverted, split_screen, overlaid),
    *(cropped, shadowed, ghosted, burnt_out, photocopied),
]
