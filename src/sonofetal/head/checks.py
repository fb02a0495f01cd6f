"""Reasons for a person to look at a head's outline before using it."""

import numpy as np

from sonofetal.flags import Flag
from sonofetal.geometry import Grid
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.head import views
from sonofetal.head.search import Tracing

MIN_HEAD_PROBABILITY = 0.2
SURE_HEAD_PROBABILITY = 0.8
MAX_EXPECTED_ERROR = 0.03
MAX_OUTSIDE_SHARE = 0.2
HC_RANGE_MM = (35.0, 400.0)
"""From 10 weeks to a large head at term."""
MIN_CEPHALIC_INDEX = 0.55
MODEL_FLAGS = ("uncertain_head", "uncertain_outline")
SKULL_FLAGS = ("cut_off", "implausible_hc")


def confidence(found: Tracing) -> float:
    return found.head / (1 + (found.error / (2 * MAX_EXPECTED_ERROR)) ** 2)


def model_flags(found: Tracing) -> list[Flag]:
    """What the tracer itself is unsure of."""
    flags = []
    short, long = found.skull.radii_mm
    if found.head < SURE_HEAD_PROBABILITY:
        flags.append(
            Flag.review("uncertain_head", "this may not be an axial view of a head; check the picture")
        )
    if found.error > MAX_EXPECTED_ERROR or short / long < MIN_CEPHALIC_INDEX:
        flags.append(Flag.review("uncertain_outline", "the skull's outline is uncertain; check the ellipse"))
    return flags


def skull_flags(skull: Ellipse, grid: Grid) -> list[Flag]:
    """What holds for any outline on that image, whoever drew it."""
    flags = []
    outline = np.pad(skull.points_mm(views.ANGLES[: views.RAYS]), ((0, 0), (0, 1)))
    index = grid.to_index(outline)[:, :2]
    outside = np.any((index < -0.5) | (index > np.array(grid.shape[:2]) - 0.5), axis=1)
    if outside.mean() > MAX_OUTSIDE_SHARE:
        flags.append(Flag.review("cut_off", "the skull is cut off by the edge of the image"))
    hc_mm = skull.circumference_mm
    if not HC_RANGE_MM[0] <= hc_mm <= HC_RANGE_MM[1]:
        reason = f"no fetus has a head of {hc_mm:.3g} mm round; check the pixel size"
        flags.append(Flag.review("implausible_hc", reason))
    return flags
