"""The field of view where a file does not give it: the cone or sector, without what fills the rest."""

import numpy as np
from scipy import ndimage

from sonofetal.geometry.masks import within_hull
from sonofetal.geometry.volume import Volume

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
    parts = ndimage.label(ndimage.maximum_filter(ndimage.minimum_filter(echoes, window), window))[0]
    sizes = np.bincount(parts.ravel(), minlength=2)
    sizes[0] = 0
    lit = (sizes > _LEAST_PART * sizes.max())[parts]
    if not lit.any():  # A drawing in plain greys.
        lit = grey > 0
    return Volume(within_hull(lit), prepared.grid)
