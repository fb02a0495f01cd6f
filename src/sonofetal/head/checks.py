"""Reasons for a person to look at a head's outline before using it."""

import numpy as np

from sonofetal.flags import Flag
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.field import lit_field
from sonofetal.geometry.resample import coarsen
from sonofetal.head import views
from sonofetal.head.tracing import Tracing

MIN_HEAD_PROBABILITY = 0.2
SURE_HEAD_PROBABILITY = 0.8
MIN_AXIAL_PROBABILITY = 0.5
INSET_SHARE = 0.4
"""A second head under this share of the first one's size is taken for a scanner's thumbnail of it."""
MAX_EXPECTED_ERROR = 0.03
MAX_OUTSIDE_SHARE = 0.15
HC_RANGE_MM = (35.0, 400.0)
"""From 10 weeks to a large head at term."""
MIN_CEPHALIC_INDEX = 0.55
_SURROUNDINGS, _CELLS_A_RADIUS = 2.0, 24
_FLAT = 0.01
"""Real pictures are dark, so faint echoes must count as lit."""
_BEYOND = 1.0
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


def unseen_share(skull: Ellipse, image: Volume) -> float:
    """The share of the outline that lies outside the picture's lit area, or along its edge."""
    reach_mm = _SURROUNDINGS * skull.radii_mm[1]
    around = Grid.centred((1, 1, 1), 2 * reach_mm, (*skull.centre_mm, 0)).corners_mm
    near = image.cropped(image.grid.box_around(around))
    if not near.array.size:
        return 1.0
    coarse = coarsen(near, skull.radii_mm.mean() / _CELLS_A_RADIUS)
    seen = lit_field(Volume(coarse.array / (np.ptp(coarse.array) + 1e-12), coarse.grid), _FLAT)
    outline = skull.points_mm(np.arange(128) * np.pi / 64, _BEYOND)
    return float(np.mean(views.grey_at(Volume(seen.array * 1.0, seen.grid), outline.T) < 0.5))


def skull_flags(skull: Ellipse, image: Volume) -> list[Flag]:
    """What holds for any outline on that image, whoever drew it."""
    flags = []
    if unseen_share(skull, image) > MAX_OUTSIDE_SHARE:
        flags.append(Flag.review("cut_off", "the skull is cut off by the edge of the image or its sector"))
    hc_mm = skull.circumference_mm
    if not HC_RANGE_MM[0] <= hc_mm <= HC_RANGE_MM[1]:
        reason = f"no fetus has a head of {hc_mm:.3g} mm round; check the pixel size"
        flags.append(Flag.review("implausible_hc", reason))
    return flags
