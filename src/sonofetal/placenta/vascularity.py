"""Indices of power Doppler within a mask."""

import numpy as np

from sonofetal.geometry import Volume

_FULL_POWER = 255
_LEAST_COVERED = 0.95


def vascular_indices(scan: Volume, mask: Volume) -> dict[str, float] | None:
    """By column, each from 0 to 100. None if the scan has no power Doppler over all of the mask."""
    power = scan.power_doppler
    if power is None:
        return None
    box = mask.occupied_box()
    inside = mask.array[box] != 0
    if power.field_of_view and power.field_of_view.array[box][inside].mean() < _LEAST_COVERED:
        return None
    values = 100 / _FULL_POWER * power.array[box][inside].astype(np.float32)
    indices = {"vi_pct": 100 * float(np.mean(values > 0)), "vfi": float(values.mean(dtype=float))}
    if values.any():
        indices["fi"] = float(values[values > 0].mean(dtype=float))
    return indices
