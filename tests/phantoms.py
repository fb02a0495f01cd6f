"""A 2D head whose outer skull is known exactly."""

import numpy as np
from scipy import ndimage

PIXEL_MM, BPD_MM, OFD_MM = 0.25, 52.0, 68.0
HC_MM = np.pi * (3 * 60 - np.sqrt((3 * 26 + 34) * (26 + 3 * 34)))
"""Ramanujan's formula."""


def head_image(seed=0, angle=0.3):
    """uint8 `[row, column]`: a bright skull that fades at the poles, a falx, and speckle."""
    rng = np.random.default_rng(seed)
    y, x = (np.indices((330, 440)) - np.array([170, 215])[:, None, None]) * PIXEL_MM
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    outer, inner = (
        np.hypot(along / (OFD_MM / 2 - wall), across / (BPD_MM / 2 - wall)) < 1 for wall in (0, 2)
    )
    echo = np.where(outer, 0.16, 0.25) + (outer & ~inner) * (0.3 + np.abs(across) / 45)
    echo += inner * (
        0.35 * (np.abs(across) < 0.5) + 0.2 * (np.hypot((along + 10) / 9, (np.abs(across) - 11) / 3) < 1)
    )
    speckle = np.hypot(*ndimage.gaussian_filter(rng.normal(0, 4, (2, *x.shape)), (0, 0.8, 1.5))) ** 0.5
    return np.clip(200 * ndimage.gaussian_filter(echo, 1) * speckle, 0, 255).astype(np.uint8)
