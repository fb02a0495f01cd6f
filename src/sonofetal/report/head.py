"""Flat pictures: a measured head with its ellipse and calipers, and the standard planes."""

from math import ceil

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.resample import coarsen, resample
from sonofetal.head.lengths import LABELS, Lengths
from sonofetal.head.measure import HeadMeasurement
from sonofetal.head.views import WORKING_PIXELS, filled
from sonofetal.report import drawing

_PIXELS, _SHOWN_SHARE = 448, 0.08
_STROKE_SHARE = 1 / 130
"""Of an image's longer side: bright marks thinner than this are wiped, and lettering is thinner."""
_PINK, _GREEN = drawing.STRUCTURES[1:3]
_LENGTH_COLOURS = {"tcd": _PINK, "cisterna_magna": _GREEN, "atrium": _PINK, "cavum": _GREEN}
PLANE_TITLES = {
    "transthalamic": ("trans-thalamic", ("front", "")),
    "transventricular": ("trans-ventricular", ("front", "")),
    "transcerebellar": ("trans-cerebellar", ("front", "")),
    "midsagittal": ("mid-sagittal", ("top", "front")),
    "coronal": ("coronal", ("top", "")),
}


def plane_picture(name: str) -> str:
    return f"plane_{name}.jpg"


def draw_head(head: HeadMeasurement) -> dict[str, bytes]:
    """The viewer's two pictures. Screen text is cut away outside the skull, and wiped within it."""
    skull, image = head.skull, coarsen(head.image, head.image.grid.extent_mm[:2].max() / WORKING_PIXELS)
    stroke = max(ceil(max(image.grid.shape) * _STROKE_SHARE), 3)
    wiped = ndimage.gaussian_filter(ndimage.grey_opening(image.array, (stroke, stroke, 1)), (1, 1, 0))
    pixel_mm = 2.5 * skull.radii_mm[1] / _PIXELS
    grid = Grid.centred((_PIXELS, _PIXELS, 1), (pixel_mm, pixel_mm, 1), (*skull.centre_mm, 0))
    shown = filled(skull.grown(_SHOWN_SHARE * skull.radii_mm.mean()), grid)
    grey = resample(Volume(wiped - wiped.min(), image.grid), grid).array * shown
    picture = drawing.label(Image.fromarray(drawing.toned(grey[..., 0].T)).convert("RGB"), "", pixel_mm)
    return {
        drawing.SLICES_PICTURE: drawing.jpeg(picture),
        drawing.OUTLINE_PICTURE: drawing.png(_calipers(head, head.lengths, grid)),
    }


def draw_standard_plane(
    name: str, image: Volume, head: HeadMeasurement | None, lengths: Lengths, is_estimate: bool
) -> dict[str, bytes]:
    """`lengths` has its ends in the plane's own frame."""
    upright = image.cropped((slice(None), slice(None, None, -1), slice(None)))
    picture = Image.fromarray(drawing.toned(upright.array[..., 0].T)).convert("RGB")
    marks = _calipers(head, lengths, upright.grid)
    picture.paste(marks, (0, 0), marks)
    title, edges = PLANE_TITLES[name]
    title += " (estimate)" if is_estimate else ""
    return {plane_picture(name): drawing.jpeg(drawing.label(picture, title, image.grid.spacing_mm[0], edges))}


def _calipers(head: HeadMeasurement | None, lengths: Lengths, grid: Grid) -> Image.Image:
    """A dashed ellipse, and a pair of crosses for each length, on a clear picture of a flat grid."""

    def pixels(points_mm: np.ndarray) -> list[tuple[float, ...]]:
        index = grid.to_index(np.pad(points_mm[:, :2], ((0, 0), (0, 1))))
        return [tuple(point) for point in index[:, :2].round().tolist()]

    def crosses(points_mm: np.ndarray, arm: int, colour: tuple[int, ...]) -> None:
        for x, y in pixels(points_mm):
            pen.line([(x - arm, y), (x + arm, y)], colour, 2)
            pen.line([(x, y - arm), (x, y + arm)], colour, 2)

    marks = Image.new("RGBA", (grid.shape[0], grid.shape[1]))
    pen = ImageDraw.Draw(marks)
    captions = {}
    if head:
        outline = pixels(head.skull.points_mm(np.arange(180) * np.pi / 90))
        for start in range(0, len(outline), 3):
            pen.line(outline[start : start + 3], drawing.OUTLINE)
        crosses(head.calipers_mm.reshape(4, 2), 5, drawing.ACCENT)
        captions[f"HC {head.hc_mm:.1f}"] = drawing.OUTLINE
        captions[f"BPD {head.bpd_mm:.1f}"] = captions[f"OFD {head.ofd_mm:.1f}"] = drawing.ACCENT
    for name, ends_mm in lengths.ends_mm.items():
        if ends_mm is not None:
            crosses(ends_mm, 4, _LENGTH_COLOURS[name])
            captions[f"{LABELS[name]} {lengths.mm(name):.1f}"] = _LENGTH_COLOURS[name]
    for line, (caption, colour) in enumerate(captions.items()):
        drawing.write(marks, caption, (6, 6 + 14 * line), "lt", colour)
    return marks
