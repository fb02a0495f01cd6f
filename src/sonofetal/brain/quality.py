"""How much of a brain its scan shows clearly."""

import numpy as np
from scipy import ndimage

from sonofetal.anatomy import size_mm
from sonofetal.geometry import Volume, filters
from sonofetal.geometry.field import lit_field
from sonofetal.geometry.masks import edge_share
from sonofetal.geometry.resample import coarsen, resample

_VOXELS_ACROSS = 20
_MARGIN = 0.3
"""Around the brain, in its sizes. The skull and the tissue there show how bright an echo can be."""
_HALF_CLEAR = 0.25
"""A part of the brain that is this bright, beside the head's brightest parts, counts as half seen."""


def scan_quality(scan: Volume, mask: Volume) -> float:
    """From 0 to 1: the share of the brain that is in the field of view and out of shadow.

    `mask` is on the scan's grid, and not empty.
    """
    size = size_mm(mask.occupied_ml())
    box = mask.occupied_box(int(_MARGIN * size / scan.grid.spacing_mm.min()))
    near = coarsen(scan.cropped(box), size / _VOXELS_ACROSS)
    share = coarsen(mask.cropped(box), size / _VOXELS_ACROSS).array
    grey = near.array - near.array.min()
    grey /= np.percentile(grey, 99.5) + 1e-12
    if scan.field_of_view:
        seen = resample(scan.field_of_view, near.grid).array > 0.5
    else:
        seen = lit_field(Volume(grey, near.grid)).array
    head = ndimage.maximum_filter(share > 0.5, 5) & seen
    if not head.any():
        return 0.0
    local = filters.blur(grey * seen, 1) / np.maximum(filters.blur(seen, 1), 1e-3)
    brightness = local / (np.percentile(local[head], 95) + 1e-12)
    clear = seen * brightness**2 / (brightness**2 + _HALF_CLEAR**2) * (1 + _HALF_CLEAR**2)
    # The mask ends where the grid does, and the face that it has there is about the share that is lost.
    on_grid = 1 - edge_share(Volume(share > 0.5, near.grid), np.ones(share.shape, bool), depth=1)
    return on_grid * float(np.average(np.minimum(clear, 1), weights=share))
