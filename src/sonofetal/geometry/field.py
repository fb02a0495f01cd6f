"""The field of view where a file does not give it: the cone or sector, without what fills the rest."""

import numpy as np
from scipy import ndimage

from sonofetal.geometry.masks import main_regions, within_hull
from sonofetal.geometry.volume import Volume

FAINT = 0.01
"""For `flat`, where the weak echoes of a shadow or a dark picture must count as lit."""
_LEAST_PART = 0.1


def lit_field(prepared: Volume, flat: float = 0.03) -> Volume:
    """The convex hull of the echoes, as a boolean mask. The voxels are coarse enough to average out noise.

    The outside is told by grey that varies by less than `flat` over three voxels, so it may be black, grey or
    faint noise. Markers and lettering in it are small or thin, and are dropped. The hull bridges fluid and
    shadows, which can be as featureless.
    """
    grey = prepared.array
    window = np.minimum(grey.shape, 3)
    is_flat = ndimage.maximum_filter(grey, window) - ndimage.minimum_filter(grey, window) < flat
    echoes = ~ndimage.maximum_filter(is_flat, window)
    # Beyond the grid counts as dark, or a thin mark along its edge would pass for a thick one.
    thick = ndimage.maximum_filter(ndimage.minimum_filter(echoes, window, mode="constant"), window)
    parts = main_regions(Volume(thick, prepared.grid), least_share=_LEAST_PART)
    # Only a drawing in plain greys has no texture at all.
    lit = grey > 0 if parts is None else parts.array
    return Volume(within_hull(lit), prepared.grid)
