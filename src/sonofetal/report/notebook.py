"""One picture of a result, as the report has it."""

from collections.abc import Mapping
from io import BytesIO

from PIL import Image

from sonofetal.brain.result import BrainAlignment
from sonofetal.head.measure import HeadMeasurement
from sonofetal.placenta.predict import PlacentaSegmentation
from sonofetal.report import drawing
from sonofetal.report.head import draw_head
from sonofetal.report.planes import PLANES_PICTURE, draw_around, draw_brain
from sonofetal.study.result import Result

_NAMES = (PLANES_PICTURE, drawing.SLICES_PICTURE, drawing.OUTLINE_PICTURE)


def picture_of(result: object) -> bytes | None:
    """A PNG file's content; None for a result that has no picture, such as a refusal."""
    pictures = _pictures(result)
    if PLANES_PICTURE in pictures:
        return drawing.png(Image.open(BytesIO(pictures[PLANES_PICTURE])))
    if drawing.SLICES_PICTURE not in pictures or drawing.OUTLINE_PICTURE not in pictures:
        return None
    grey, outline = (Image.open(BytesIO(pictures[name])).convert("RGBA") for name in _NAMES[1:])
    return drawing.png(Image.alpha_composite(grey, outline))


def _pictures(result: object) -> Mapping[str, bytes]:
    if isinstance(result, BrainAlignment):
        return draw_brain(result)
    if isinstance(result, HeadMeasurement):
        return draw_head(result)
    if isinstance(result, PlacentaSegmentation) and result.scan is not None:
        return draw_around(result.scan, result.mask)
    if isinstance(result, Result) and result.folder is not None:
        paths = [result.folder / name for name in _NAMES if name in result.files]
        return {path.name: path.read_bytes() for path in paths if path.is_file()}
    return {}
