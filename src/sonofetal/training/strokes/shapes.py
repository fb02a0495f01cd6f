"""Random shapes among random neighbours, in any contrast, so that the network relies on no organ's look."""

import numpy as np

from sonofetal.geometry import Grid, filters, transforms

SIDE = 64
_POINTS = Grid.centred((SIDE,) * 3, 2 / SIDE).points_mm().astype(np.float32)


def draw_scene(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Grey, and the boolean mask of one structure in it."""
    points = np.tensordot(transforms.random_rotation(rng).astype(np.float32), _POINTS, 1)
    points += np.stack([_noise(rng.uniform(3, 5), rng) for _ in range(3)]) * rng.uniform(0.02, 0.1)
    distance = _shape(points, rng) + _noise(rng.uniform(6, 14), rng) * rng.uniform(0, 0.025)
    if np.count_nonzero(distance < 0) < 1500:
        return draw_scene(rng)
    inside = _cover(distance)
    level = rng.uniform(0.2, 0.8)
    grey = _surroundings(distance, level, rng)
    # Layers that follow the outline: a capsule, a cortex, or fluid on one side.
    for _ in range(rng.choice(3, p=(0.3, 0.4, 0.3))):
        start = max(0.0, rng.uniform(-0.1, 0.1))
        layer = _cover(distance - start - rng.uniform(0.015, 0.1)) - _cover(distance - start)
        grey += layer * _patches(rng) * (rng.uniform(0, 1) - grey)
    grey += inside * (_interior(distance, level, rng) - grey)
    grey *= np.exp(_noise(3, rng) * rng.uniform(0, 0.15))
    grey = filters.blur(grey, rng.uniform(0.3, 1.3))
    noise = _noise(SIDE / rng.uniform(1, 2.5), rng) * np.exp(rng.uniform(np.log(0.01), np.log(0.12)))
    return grey + noise * (2 * grey if rng.random() < 0.4 else 1), distance < 0


def _shape(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Roughly a signed distance: of a blob, a bent and tapering rod or slab, or a few of them joined."""
    x, y, z = points
    length = rng.uniform(0.5, 0.8)
    breadth = length * rng.uniform(0.25, 1)
    height = max(breadth * rng.uniform(0.3, 1), 0.11)
    z = z + (x * x - 0.15) * rng.normal(0, 0.5) + (y * y - 0.1) * rng.normal(0, 0.5)
    y = y + (x * x - 0.15) * rng.normal(0, 0.35)
    taper = np.exp(x * rng.normal(0, 0.5))
    power = rng.uniform(2, 3)
    reach = abs(x / length) ** power + ((y / breadth) ** 2 + (z / height) ** 2) / taper**2
    distance = (np.sqrt(reach) - 1) * np.sqrt(breadth * height)
    for _ in range(rng.choice(3, p=(0.5, 0.3, 0.2))):
        a, b, c = (rng.uniform(-0.8, 0.8, 3) * (length, breadth, height)).tolist()
        lobe = np.sqrt((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) - height * rng.uniform(0.6, 1.2)
        distance = np.minimum(distance, lobe) if rng.random() < 0.75 else np.maximum(distance, -lobe - 0.04)
    return distance.astype(np.float32)


def _surroundings(distance: np.ndarray, level: float, rng: np.random.Generator) -> np.ndarray:
    """Regions and winding sheets, some as bright as the structure, so that no edge parts them from it."""
    grey = np.full(distance.shape, level + rng.choice([-1, 1]) * rng.uniform(0.08, 0.4), np.float32)
    for _ in range(rng.integers(2, 7)):
        field = _noise(rng.uniform(3, 8), rng) + distance * rng.normal(0, 3)
        if rng.random() < 0.4:
            field = abs(field) + rng.uniform(0.3, 0.9)
            share = np.clip((1 - field) * 8 + 0.5, 0, 1)
        else:
            share = np.clip((field - rng.uniform(0, 1)) * 8, 0, 1)
        grey += share * ((level + rng.normal(0, 0.03) if rng.random() < 0.3 else rng.uniform(0, 1)) - grey)
    return grey


def _interior(distance: np.ndarray, level: float, rng: np.random.Generator) -> np.ndarray:
    grey = level + _noise(rng.uniform(5, 20), rng) * rng.uniform(0, 0.06)
    if rng.random() < 0.4:  # Lakes, vessels or an inner layer.
        field = _noise(rng.uniform(6, 14), rng)
        field = field - 1.2 if rng.random() < 0.5 else 0.25 - abs(field)
        grey += np.clip(field * 6, 0, 1) * _cover(distance + 0.03) * rng.normal(0, 0.2)
    return grey


def _patches(rng: np.random.Generator) -> np.ndarray:
    return np.clip(_noise(rng.uniform(3, 6), rng) * 2 + rng.uniform(-1, 2), 0, 1)


def _cover(distance: np.ndarray) -> np.ndarray:
    return np.clip(0.5 - distance * SIDE / 2, 0, 1)


def _noise(cells: float, rng: np.random.Generator) -> np.ndarray:
    return filters.smooth_noise((SIDE,) * 3, cells, rng)
