"""The scale of a picture that has several, as a split screen or an inset has."""

from dataclasses import replace

import numpy as np

from sonofetal.flags import Flag, without
from sonofetal.geometry import Volume
from sonofetal.io.image import flat_grid

ACROSS_SCALES = "across_scales"


def at_scale_of(image: Volume, calipers_px: np.ndarray) -> Volume:
    """With the pixel size of the panel that those calipers lie in."""
    if not image.panels:
        return image
    ends_px = calipers_px.reshape(-1, 2)
    at_centre, *at_ends = (_sizes_at(image, point) for point in (ends_px.mean(axis=0), *ends_px))
    size_mm = at_centre[0] if at_centre else image.grid.spacing_mm[:2].tolist()
    others = [size for sizes in (at_centre, *at_ends) for size in sizes]
    flags = without(image.raised_flags, ACROSS_SCALES)
    if not at_centre or not np.allclose(others, size_mm, rtol=0.01, atol=0):
        reason = (
            "the picture has several scales, and the skull does not lie in just one; check the pixel size"
        )
        flags = (*flags, Flag.review(ACROSS_SCALES, reason))
    return replace(image, grid=flat_grid(image.grid.shape, size_mm), raised_flags=flags)


def _sizes_at(image: Volume, point_px: np.ndarray) -> list[tuple[float, float]]:
    """Those of the smallest panels that hold the point: an inset lies over the main picture."""
    holding = [panel for panel in image.panels if panel.holds(point_px)]
    smallest = min((panel.area_px for panel in holding), default=0)
    return [panel.pixel_mm for panel in holding if panel.area_px == smallest]
