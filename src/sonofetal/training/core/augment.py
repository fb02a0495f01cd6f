"""Random changes to a view, for the looks that users bring and that no renderer gives."""

import numpy as np

from sonofetal.geometry import filters, transforms


def vary_tone(grey: np.ndarray, size_voxels: float, rng: np.random.Generator) -> np.ndarray:
    """Blur, gamma and uneven gain, which suit any kind of image. The structure is `size_voxels` across."""
    if rng.random() < 0.3:
        grey = filters.blur(grey, rng.uniform(0.3, 0.5 + 0.022 * size_voxels, 3))
    if rng.random() < 0.6:
        grey = grey ** float(np.exp(rng.normal(0.1, 0.3)))
    if rng.random() < 0.4:
        grey = grey * np.exp(_noise(grey, size_voxels * rng.uniform(0.3, 1), rng) * rng.uniform(0, 0.35))
    return grey


def add_speckle(grey: np.ndarray, size_voxels: float, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.4:
        grey = grey * np.exp(_noise(grey, rng.uniform(1, 2.2), rng) * rng.uniform(0, 0.01 * size_voxels))
    return grey


def augment(
    grey: np.ndarray, mask: np.ndarray, size_voxels: float, strip: bool, rng: np.random.Generator
) -> np.ndarray:
    """A changed copy of a prepared view of a head. `mask` (0-1) is the brain in it."""
    grey = restyle(grey, mask, size_voxels, strip, rng)
    while rng.random() < 0.17:
        grey = grey * (_ramp(grey, size_voxels, rng) < rng.uniform(0.3, 0.85))
    return grey


def restyle(
    grey: np.ndarray, mask: np.ndarray, size_voxels: float, strip: bool, rng: np.random.Generator
) -> np.ndarray:
    """As `augment`, but nothing of the brain is cut off."""
    seen, grey = grey > 0, vary_tone(grey, size_voxels, rng)
    if strip and mask.any():
        grey, seen = _replace_surroundings(grey, mask, size_voxels, rng)
    if rng.random() < 0.25:
        side = np.clip(_ramp(grey, size_voxels, rng) / rng.uniform(0.1, 0.6) + rng.uniform(-0.3, 0.6), 0, 1)
        haze = side * seen * rng.uniform(0.3, 0.95)
        grey = grey * (1 - haze * rng.uniform(0.3, 1)) + haze * rng.uniform(0, 0.7)
    grey = add_speckle(grey, size_voxels, rng)
    if rng.random() < 0.15:
        grey = grey + seen * np.abs(_noise(grey, 1.2, rng)) * rng.uniform(0, 0.12)
    if rng.random() < 0.2:
        grey = np.clip(
            grey - rng.uniform(0, 0.3) * float(grey.mean()), 0, rng.uniform(0.5, 1) * float(grey.max())
        )
    return grey.astype(np.float32, copy=False)


def paint_screen_marks(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sometimes, small bright strokes on a flat view, like calipers and lettering."""
    if rng.random() < 0.15:
        grey, ink = grey.copy(), rng.uniform(0.6, 1.5)
        for x, y, width, height in rng.integers((0, 0, 1, 1), (*grey.shape[:2], 4, 4), (rng.integers(25), 4)):
            grey[x : x + width, y : y + height] = ink
    return grey


def paint_decoy(
    grey: np.ndarray, size_voxels: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Make a view with no head harder to dismiss: noise, or a head-sized ball with no brain.

    Gives its outline too.
    """
    axes = _from_middle(grey)
    radii = (size_voxels * np.array([0.58, 0.7, 0.58]) * rng.uniform(0.85, 1.15, 3)).tolist()
    x, y, z = ((axis / r) ** 2 for axis, r in zip(axes, radii, strict=True))
    radius = np.sqrt(x + y + z) + _noise(grey, size_voxels * 0.7, rng) * rng.uniform(0, 0.08)
    ball = np.clip((1 - radius) * size_voxels * 0.6, 0, 1)
    texture = np.abs(rng.uniform(0, 3) + _noise(grey, size_voxels ** rng.uniform(0, 0.7), rng)) / 5
    kind = rng.random()
    if kind < 0.25:
        return texture, ball
    inside = grey * rng.uniform(0.2, 1) if kind < 0.6 else texture * rng.uniform(0, 1) ** 2
    wall = np.clip(1 - np.abs(radius - 1.03) / rng.uniform(0.04, 0.12), 0, 1) * max(0.0, rng.uniform(-0.3, 1))
    return grey + ball * (inside - grey) + wall, ball


def _replace_surroundings(
    grey: np.ndarray, mask: np.ndarray, size_voxels: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Skull-strip loosely and unevenly, then perhaps fill the void with featureless tissue."""
    nearness = filters.blur(mask, size_voxels * rng.uniform(0.03, 0.07))
    level = rng.uniform(0.03, 0.55) * np.exp(_noise(grey, size_voxels * 0.6, rng) * rng.uniform(0, 0.5))
    kept = np.clip((nearness / np.minimum(level, 0.7) - 1) / rng.uniform(0.1, 1) + 0.5, 0, 1) * (
        nearness > 0.01
    )
    grey = grey * kept
    if rng.random() < 0.5:
        return grey, kept > 0
    tissue = rng.uniform(0.05, 1) * np.exp(
        _noise(grey, size_voxels * rng.uniform(0.08, 0.6), rng) * rng.uniform(0, 0.4)
    )
    void = 1 - kept if rng.random() < 0.5 else kept == 0
    return grey + tissue * void, np.ones(grey.shape, bool)


def _noise(like: np.ndarray, wavelength: float, rng: np.random.Generator) -> np.ndarray:
    return filters.smooth_noise(like.shape, np.array(like.shape) / wavelength, rng)


def _ramp(like: np.ndarray, size_voxels: float, rng: np.random.Generator) -> np.ndarray:
    """The distance from the view's middle along a random direction, in brain sizes."""
    direction = (transforms.random_direction(rng) / size_voxels).tolist()
    x, y, z = (axis * step for axis, step in zip(_from_middle(like), direction, strict=True))
    return x + y + z


def _from_middle(like: np.ndarray) -> list[np.ndarray]:
    """Each axis's index less that of its middle, shaped to broadcast."""
    return list(np.ix_(*(np.arange(n, dtype=np.float32) - (n - 1) / 2 for n in like.shape)))
