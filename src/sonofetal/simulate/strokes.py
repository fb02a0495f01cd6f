"""Strokes as people draw them on a known mask: 1 inside, 2 outside and 0 unknown."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.morphology import skeletonize

from sonofetal.geometry import Volume, filters

INSIDE_STYLES = ("line", "scribble", "dots", "ring")
OUTSIDE_STYLES = ("loop", "arcs", "dots", "lines")


@dataclass(frozen=True)
class Style:
    """One person's way of drawing."""

    inside: str = "line"
    outside: str = "loop"
    slices: int = 5
    is_parallel: bool = True
    """All slices are across the structure's longest axis; otherwise they take the three axes in turn."""
    gap: float = 0.2
    """How far the outside strokes keep from the structure, as a share of the cube root of its volume."""

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Style":
        return cls(
            str(rng.choice(INSIDE_STYLES, p=(0.45, 0.25, 0.15, 0.15))),
            str(rng.choice(OUTSIDE_STYLES, p=(0.45, 0.25, 0.15, 0.15))),
            int(rng.choice([2, 3, 4, 5, 5, 5, 6, 8])),
            bool(rng.random() < 0.55),
            float(np.exp(rng.uniform(np.log(0.07), np.log(0.45)))),
        )


def draw_strokes(mask: Volume, style: Style, rng: np.random.Generator) -> np.ndarray:
    """For a boolean mask that is not empty."""
    size = float(np.cbrt(np.count_nonzero(mask.array)))
    box = mask.occupied_box()
    longest = int(np.argmax(mask.grid.cropped(box).extent_mm * rng.uniform(0.75, 1.25, 3)))
    axes = [longest if style.is_parallel else (longest + n) % 3 for n in range(style.slices)]
    strokes = np.zeros(mask.grid.shape, np.uint8)
    for axis in set(axes):
        count = axes.count(axis)
        shares = (np.arange(count) + 0.5 + rng.uniform(-0.25, 0.25, count)) / count
        for place in box[axis].start + (shares * (box[axis].stop - box[axis].start)).astype(int):
            section = mask.array.take(place, axis)
            if section.any():
                drawn = _on_slice(section, style, size, rng)
                np.moveaxis(strokes, axis, 0)[place][drawn > 0] = drawn[drawn > 0]
    if not (strokes == 1).any():
        strokes[np.unravel_index(np.argmax(filters.blur(mask.array, 1.5) * mask.array), strokes.shape)] = 1
    return strokes


def correct(strokes: np.ndarray, found: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> None:
    """Add one stroke in place: along the middle of the thickest error, on the slice that shows it best."""
    sigma = 0.06 * float(np.cbrt(np.count_nonzero(truth))) + 0.5
    errors = [truth & ~found, found & ~truth]
    depths = [filters.blur(error, sigma) * error * rng.uniform(0.9, 1.1) for error in errors]
    kind = int(depths[1].max() > depths[0].max())
    deepest = np.unravel_index(np.argmax(depths[kind]), truth.shape)
    if not errors[kind][deepest]:
        return
    parts = []
    for axis in range(3):
        regions = ndimage.label(errors[kind].take(deepest[axis], axis))[0]
        parts.append(regions == regions[deepest[:axis] + deepest[axis + 1 :]])
    axis = int(np.argmax([part.sum() for part in parts]))
    np.moveaxis(strokes, axis, 0)[deepest[axis]][skeletonize(parts[axis])] = kind + 1


def _on_slice(section: np.ndarray, style: Style, size: float, rng: np.random.Generator) -> np.ndarray:
    depth = ndimage.distance_transform_edt(np.pad(section, 1))[1:-1, 1:-1]
    away = ndimage.distance_transform_edt(~section)
    wobble, other = (
        filters.smooth_noise((*section.shape, 1), (*(np.array(section.shape) * 2.5 / size), 1), rng)[..., 0]
        for _ in range(2)
    )
    width = max(0.55, size * rng.uniform(0, 0.03))
    rows, columns = np.indices(section.shape)
    angle = rng.uniform(0, np.pi)
    across = rows * np.cos(angle) + columns * np.sin(angle)

    core = depth > min(depth.max() - 0.5, max(1.0, depth.max() * rng.uniform(0.2, 0.55)))
    if style.inside == "line":
        inside = _widened(skeletonize(core), width) & core
    elif style.inside == "scribble":
        inside = core & ((across + 0.04 * size * wobble) % (size * rng.uniform(0.15, 0.35) + 2) < 2 * width)
    elif style.inside == "ring":
        inside = core & ~ndimage.binary_erosion(core, iterations=round(2 * width))
    else:
        inside = _dots(core, int(rng.integers(1, 5)), width + 0.04 * size, rng) & core

    gap = np.maximum(style.gap * size * np.exp(0.3 * wobble + rng.normal(0, 0.15)), 1.5)
    outside = np.abs(away - gap) < width
    if style.outside == "arcs":
        outside &= other > rng.uniform(-0.6, 0.3)
    elif style.outside == "dots":
        outside = _dots(outside, int(rng.integers(3, 9)), width + 0.04 * size, rng)
    elif style.outside == "lines":
        beside = (across[section].min() - gap.mean(), across[section].max() + gap.mean())
        outside = np.minimum(abs(across - beside[0]), abs(across - beside[1])) < width
        outside &= away < gap.mean() + size * rng.uniform(0.2, 0.6)
    return inside + np.uint8(2) * (outside & ~section)


def _dots(allowed: np.ndarray, count: int, radius: float, rng: np.random.Generator) -> np.ndarray:
    dots = np.zeros_like(allowed)
    dots.flat[rng.permutation(np.flatnonzero(allowed))[:count]] = True
    return _widened(dots, radius)


def _widened(marks: np.ndarray, radius: float) -> np.ndarray:
    return ndimage.distance_transform_edt(~marks) <= radius if radius >= 1 and marks.any() else marks
