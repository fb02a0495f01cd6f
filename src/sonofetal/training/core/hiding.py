"""Hide a part of a view, as a shadow, the field's edge or haze does, so that a network learns to say so."""

import numpy as np

from sonofetal.geometry import filters, transforms


def hide(
    grey: np.ndarray, size_voxels: float, aim: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The view with a part near the index `aim` changed, and from 0 to 1 how far each voxel is hidden.

    Some shadows only dim the view, and hide nothing.
    """
    is_spread = np.array(grey.shape) > 1
    centre = aim + rng.normal(0, 0.08 * size_voxels, 3) * is_spread
    axes = np.ix_(*(np.arange(n, dtype=np.float32) for n in grey.shape))
    offsets = [(axis - middle) / size_voxels for axis, middle in zip(axes, centre.tolist(), strict=True)]
    direction = transforms.random_direction(rng) * is_spread
    direction /= np.linalg.norm(direction)
    along = sum(offset * step for offset, step in zip(offsets, direction.tolist(), strict=True))
    squares = sum(offset**2 for offset in offsets)
    kind = rng.random()
    if kind < 0.35:
        outwards = np.sign(direction @ (centre - np.array(grey.shape) / 2))
        depth = along * float(outwards) + rng.uniform(0, 0.25)
    elif kind < 0.65:
        depth = rng.uniform(0.1, 0.35) - np.sqrt(np.maximum(squares - along**2, 0))
    else:
        depth = rng.uniform(0.12, 0.45) - np.sqrt(squares)
    hidden = np.clip(0.5 + depth / rng.uniform(0.01, 0.15), 0, 1).astype(np.float32)

    fill = rng.random()
    if fill < 0.2:
        return grey * (1 - hidden * rng.uniform(0.3, 0.65)), hidden * 0
    level = float(np.median(grey[::3, ::3, ::3]))
    speckle = filters.smooth_noise(grey.shape, np.array(grey.shape) / rng.uniform(1, 3.5), rng)
    floor = level * np.exp(speckle * max(0.0, rng.uniform(-0.1, 0.4)))
    if fill < 0.7:
        behind = grey * max(0.0, rng.uniform(-0.1, 0.12)) + floor * max(0.0, rng.uniform(-0.3, 0.3))
    else:
        behind = floor * rng.uniform(0.3, 1.5)
    return grey + hidden * (behind - grey), hidden
