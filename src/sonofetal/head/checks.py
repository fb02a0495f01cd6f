"""Reasons for a person to look at a head's outline before using it."""

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.flags import Flag
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.field import FAINT, lit_field
from sonofetal.geometry.resample import coarsen
from sonofetal.head import views
from sonofetal.head.search import Sighting
from sonofetal.head.tracing import Tracing

MIN_HEAD_PROBABILITY = 0.2
SURE_HEAD_PROBABILITY = 0.8
MIN_AXIAL_PROBABILITY = 0.3
INSET_SHARE = 0.4
"""A second head under this share of the first one's size is taken for a scanner's thumbnail of it."""
MAX_EXPECTED_ERROR = 0.022
MAX_OUTSIDE_SHARE = 0.15
HC_RANGE_MM = (35.0, 400.0)
"""From 10 weeks to a large head at term."""
MIN_CEPHALIC_INDEX = 0.55
_SURROUNDINGS, _CELLS_A_RADIUS = 2.0, 24
MIN_VISIBLE_SHARE, _FAINT_ERROR = 0.3, 0.015
"""A skull that shows on less of its outline is doubted, unless the tracer expects a smaller error."""
UNSUPPORTED_HC = "unsupported_hc"
MODEL_FLAGS = ("uncertain_head", "uncertain_outline", "second_head")
SKULL_FLAGS = ("cut_off", "implausible_hc")


def no_skull() -> ScanError:
    return ScanError("no fetal skull was found. Give an axial view that shows the whole skull.")


def the_one_head(seen: list[Sighting]) -> tuple[Sighting, list[Flag]]:
    """Raises `ScanError` unless just one of them is surely, or else possibly, an axial head."""
    heads = [one for one in seen if one.axial > MIN_AXIAL_PROBABILITY]
    if not heads and any(one.other_view > 0.5 for one in seen):
        raise ScanError("it does not show a head in an axial view. Give the trans-thalamic view.")
    if not heads:
        raise no_skull()
    sure = [one for one in heads if one.axial > SURE_HEAD_PROBABILITY]
    head = max(sure or heads[:1], key=lambda one: one.skull.circumference_mm)
    least_mm = INSET_SHARE * head.skull.circumference_mm
    others = [one for one in heads if one is not head and one.skull.circumference_mm > least_mm]
    if any(other in sure for other in others):
        raise ScanError("it shows more than one head, as of twins or on a split screen. Crop it to one.")
    if others:
        return head, [Flag.review("second_head", "there may be a second head; check which one was measured")]
    return head, []


def confidence(found: Tracing) -> float:
    return found.head / (1 + (found.error / (2 * MAX_EXPECTED_ERROR)) ** 2)


def picture_flags(found: Tracing) -> list[Flag]:
    """What the model is unsure of in a 2D image."""
    if found.head >= SURE_HEAD_PROBABILITY:
        return _outline_flags(found)
    doubt = Flag.review("uncertain_head", "this may not be an axial view of a head; check the picture")
    return [doubt, *_outline_flags(found)]


def plane_flags(found: Tracing, prepared: Volume) -> list[Flag]:
    """For a plane that is known to be axial, but whose skull may be too faint to measure."""
    is_faint = found.error > _FAINT_ERROR and _visible_share(found.skull, prepared) < MIN_VISIBLE_SHARE
    if found.head > 0.5 and not is_faint:
        return _outline_flags(found)
    doubt = Flag.review(UNSUPPORTED_HC, "the skull can hardly be seen; check the ellipse")
    return [doubt, *_outline_flags(found)]


def _outline_flags(found: Tracing) -> list[Flag]:
    short, long = found.skull.radii_mm
    if found.error > MAX_EXPECTED_ERROR or short / long < MIN_CEPHALIC_INDEX:
        return [Flag.review("uncertain_outline", "the skull's outline is uncertain; check the ellipse")]
    return []


def _visible_share(skull: Ellipse, prepared: Volume) -> float:
    """The share of the outline where the bone is a tenth brighter than both the brain and the outside."""
    grey = views.unrolled(views.smoothed_for_rays(prepared, skull), skull, views.Rays(80))
    reach = (views.EDGES[1:] + views.EDGES[:-1]) / 2
    brain, bone, outside = (
        grey[:, (reach > low) & (reach < high)].mean(axis=1)
        for low, high in ((0.8, 0.88), (0.94, 0.995), (1.04, 1.12))
    )
    return float(np.mean(bone - np.maximum(brain, outside) > 0.1 * (bone + 0.05)))


def unseen_share(skull: Ellipse, image: Volume) -> float:
    """The share of the outline that lies outside the picture's lit area."""
    reach_mm = _SURROUNDINGS * skull.radii_mm[1]
    around = Grid.centred((1, 1, 1), 2 * reach_mm, (*skull.centre_mm, 0)).corners_mm
    near = image.cropped(image.grid.box_around(around))
    if not near.array.size:
        return 1.0
    coarse = coarsen(near, skull.radii_mm.mean() / _CELLS_A_RADIUS)
    seen = lit_field(Volume(coarse.array / (np.ptp(coarse.array) + 1e-12), coarse.grid), FAINT)
    outline = skull.points_mm(np.arange(128) * np.pi / 64)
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
