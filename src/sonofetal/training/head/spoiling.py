"""What scanners and people do to a picture of a head: cut it off, and draw on it.

Each function takes grey values and their `places`, of shape (2, ...), in which the skull is the unit circle.
So they serve for any view, unrolled or not.
"""

import numpy as np

from sonofetal.geometry.ellipse import Ellipse

CUT_SHARE, OVERLAY_SHARE = 0.2, 0.15


def spoil(grey: np.ndarray, points_mm: np.ndarray, skull: Ellipse, rng: np.random.Generator) -> np.ndarray:
    """Sometimes cut off, and sometimes drawn on. `points_mm` has the shape (2, *grey.shape)."""
    is_cut, is_overlaid = rng.random(2) < (CUT_SHARE, OVERLAY_SHARE)
    if not (is_cut or is_overlaid):
        return grey
    places = _places(points_mm, skull)
    if is_cut:
        grey = _cut(grey, places, rng)
    if is_overlaid:
        grey = _overlay(grey, places, rng)
    return grey


def spoil_by_drawing(
    grey: np.ndarray, points_mm: np.ndarray, skull: Ellipse, rng: np.random.Generator
) -> np.ndarray:
    """As `spoil`, but never cut off."""
    return _overlay(grey, _places(points_mm, skull), rng) if rng.random() < OVERLAY_SHARE else grey


def _places(points_mm: np.ndarray, skull: Ellipse) -> np.ndarray:
    offsets = points_mm.reshape(2, -1) - skull.centre_mm[:, None]
    return (np.linalg.inv(skull.stretch_mm) @ offsets).reshape(points_mm.shape).astype(np.float32)


def _turned(places: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    angle = rng.uniform(0, 2 * np.pi)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return cos * places[0] + sin * places[1], cos * places[1] - sin * places[0]


def _cut(grey: np.ndarray, places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By a straight edge, a sector's arc, a box's corner or the two sides of a narrow sector."""
    along, across = _turned(places, rng)
    edge = rng.uniform(0.15, 1.1)
    kind = rng.random()
    if kind < 0.5:
        outside = along > edge
    elif kind < 0.7:
        outside = along + across**2 / rng.uniform(4, 10) > edge
    elif kind < 0.85:
        outside = np.minimum(along, across) > 0.7 * edge - 0.1
    else:
        outside = np.abs(along) + across * rng.uniform(0, 0.5) > rng.uniform(0.7, 1.1)
    level = 0.0 if rng.random() < 0.7 else rng.uniform(0, 1.1) ** 2
    noise = rng.random(grey.shape, np.float32) * max(0.0, rng.uniform(-0.06, 0.04))
    return np.where(outside, level + noise, grey)


def _overlay(grey: np.ndarray, places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Someone's ellipse, which may be wrong; calipers' lines; lettering; or the blots of colour Doppler."""
    along, across = _turned(places, rng)
    width = rng.uniform(0.005, 0.015)
    kind = rng.random()
    if kind < 0.4:
        x, y = along / rng.normal(1, 0.08) + rng.normal(0, 0.04), across / rng.normal(1, 0.08)
        dashes = np.sin(np.arctan2(y, x) * rng.integers(20, 70)) > rng.uniform(-1.4, 0.5)
        ink = (np.abs(np.hypot(x, y) - 1) < width) & dashes
    elif kind < 0.6:
        lines = np.minimum(np.abs(along - rng.normal(0, 0.15)), np.abs(across - rng.normal(0, 0.15)))
        ink = (lines < width) & (np.sin((along + across) * 40) > rng.uniform(-1.4, 0.5))
    elif kind < 0.8:
        strokes = np.sin(along * rng.uniform(40, 90)) * np.sin(across * 50 + along * 17) > 0.3
        row = np.abs(across - rng.uniform(-1, 1)) < rng.uniform(0.04, 0.2)
        ink = strokes & row & (np.abs(along - rng.uniform(-1, 1)) < rng.uniform(0.3, 1.2))
    else:
        ink = np.zeros(grey.shape, bool)
        for x, y in rng.uniform(-1, 1, (rng.integers(1, 6), 2)).tolist():
            ink |= np.hypot((along - x) / rng.uniform(1, 3), across - y) < rng.uniform(0.03, 0.13)
    return np.where(ink, np.float32(rng.uniform(0.5, 1.5)), grey)
