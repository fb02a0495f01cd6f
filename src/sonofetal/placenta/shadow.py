"""Acoustic shadow beside a structure. Fluid is as dark, but has bright echoes behind it."""

import numpy as np
from scipy import ndimage

from sonofetal.geometry import Volume, filters
from sonofetal.geometry.field import FAINT, lit_field
from sonofetal.geometry.resample import resample

_DARK = 0.4
"""Of the structure's own grey."""
_STEPS = 24


def shadow_share(image: Volume, mask: Volume) -> float:
    """The share of a mask's surface that lies in shadow or ends at one.

    `image` is coarse prepared grey, with depth along its last axis.
    """
    inside = resample(mask, image.grid).array > 0.5
    seen = lit_field(image, FAINT).array
    if not inside.any() or not seen.any():
        return 0.0
    grey = filters.blur(image.array * seen, 0.7) / np.maximum(filters.blur(seen, 0.7), 1e-3)
    dark_grey = _DARK * np.percentile(grey[inside], 75)
    around = ndimage.binary_dilation(inside, iterations=2) & ~ndimage.binary_dilation(inside) & seen
    points = np.argwhere(around)
    beams = points - _apex(seen)
    beams /= np.linalg.norm(beams, axis=1, keepdims=True)
    # Behind a structure it may be dark for want of anything to echo, so only its sides and front count.
    outward = -np.stack([slope[around] for slope in np.gradient(filters.blur(inside, 2))], axis=1)
    is_behind = np.sum(outward * beams, axis=1) > 0.6 * np.linalg.norm(outward, axis=1)
    reach = np.linspace(0, 0.6 * grey.shape[2], _STEPS)
    deeper = np.moveaxis(points[:, None] + reach[:, None] * beams[:, None], -1, 0)
    behind = ndimage.map_coordinates(grey * seen, deeper, order=1)
    return float(np.mean((behind.max(axis=1) < dark_grey) & ~is_behind)) if len(points) else 0.0


def _apex(seen: np.ndarray) -> np.ndarray:
    """The index that the beams spread from: where the cone's upper half would narrow to nothing."""
    widths = np.sqrt(seen.sum(axis=(0, 1)))
    widest = int(widths.argmax())
    depths = np.arange(widest // 3, widest)
    middle = np.argwhere(seen[..., widest]).mean(axis=0)
    if len(depths) < 3:
        return np.array([*middle, -100.0 * seen.shape[2]])
    slope, width_at_top = np.polyfit(depths, widths[depths], 1)
    return np.array([*middle, min(-width_at_top / max(slope, 1e-3), -1)])
