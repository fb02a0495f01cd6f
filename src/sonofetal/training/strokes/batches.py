"""Training batches for the stroke network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sonofetal.geometry import Grid, Volume, filters, transforms
from sonofetal.geometry.grid import Box
from sonofetal.models.description import Design
from sonofetal.models.runtime import Runner
from sonofetal.simulate.strokes import Style, correct, draw_strokes
from sonofetal.strokes import views
from sonofetal.strokes.views import NETWORK, Points
from sonofetal.training.core.loop import Batch, stack

_SAMPLES = 6
_MOST_VOXELS = 72


@dataclass(frozen=True, eq=False)
class Scene:
    grey: np.ndarray
    """uint8."""
    mask: np.ndarray

    @classmethod
    def of(cls, grey: np.ndarray, mask: np.ndarray) -> "Scene":
        low, high = np.percentile(grey[::2, ::2, ::2], (0.1, 99.9))
        return cls(np.clip((grey - low) * 255 / (high - low + 1e-6), 0, 255).astype(np.uint8), mask)

    @classmethod
    def around(cls, scan: Volume, mask: Volume) -> "Scene":
        """The part of a scan about a boolean mask, at no more voxels than training needs."""
        box = views.frame(mask.grid, *views.corners(mask.occupied_box()), 1.6)
        sides = np.array(mask.array[box].shape)
        shape = np.ceil(sides * min(_MOST_VOXELS / sides.max(), 1)).astype(int).tolist()
        return cls.of(filters.shrink(scan.array[box], shape), filters.shrink(mask.array[box], shape) > 0.5)


Mix = Sequence[tuple[Sequence[Scene], float]]
"""Sets of scenes, each with its share of the samples."""


def stroke_batch(
    mix: Mix, design: Design, mending_share: float, first: Runner | None, rng: np.random.Generator
) -> Batch:
    """The masks that are to be mended are distorted true ones, or mostly those of a `first` model."""
    pools = [mix[n][0] for n in rng.choice(len(mix), _SAMPLES, p=[share for _, share in mix])]
    scenes = [pool[rng.integers(len(pool))] for pool in pools]
    return stack([_sample(one, design, rng.random() < mending_share, first, rng) for one in scenes])


def _sample(
    scene: Scene, design: Design, is_mending: bool, first: Runner | None, rng: np.random.Generator
) -> Batch:
    symmetry = transforms.CUBE_SYMMETRIES[rng.integers(48)]
    grey, truth = (
        np.ascontiguousarray(transforms.turn_array(one, symmetry)) for one in (scene.grey, scene.mask)
    )
    grey = (grey / np.float32(255)) ** float(np.exp(rng.normal(0, 0.25))) * float(rng.choice([-1, 1]))
    mask = Volume(truth, Grid.centred(truth.shape, 1))
    strokes = draw_strokes(mask, Style.draw(rng), rng)
    low, high = views.corners(mask.occupied_box())
    low, high = low + rng.normal(0, 0.05, 3) * (high - low), high + rng.normal(0, 0.05, 3) * (high - low)
    box = views.frame(mask.grid, low, high, views.MASK_GROWTH * rng.uniform(0.92, 1.12))
    earlier = None
    if is_mending:
        if first and rng.random() < 0.7:
            earlier = _found(first, grey, strokes, box)
        else:
            earlier = _distorted(truth, rng)
        if rng.random() < 0.25:  # A model's mask, which nobody has drawn on.
            strokes[:] = 0
        earlier = np.where(strokes, strokes == views.INSIDE, earlier)
        for _ in range(rng.choice(3, p=(0.6, 0.25, 0.15)) + 1):
            correct(strokes, earlier ^ ((strokes > 0) & (earlier != truth)), truth, rng)
        new = np.argwhere((strokes > 0) & (earlier != truth))
        if len(new):
            box = views.mending_frame(mask.grid, 0.75 * np.ptp(views.corners(box), axis=0), new)
    elif rng.random() < 0.25:
        box = views.first_frame(mask.grid, Points.of(strokes))
    elif rng.random() < 0.25:
        for _ in range(rng.integers(1, 4)):
            correct(strokes, _distorted(truth, rng), truth, rng)
    shown = None if earlier is None else views.stretched(earlier[box], design.shape)
    return {
        "view": views.view(views.stretched(grey[box], design.shape), Points.of(strokes), shown, box),
        "mask": views.stretched(truth[box], design.shape),
    }


def _found(model: Runner, grey: np.ndarray, strokes: np.ndarray, box: Box) -> np.ndarray:
    view = views.view(views.stretched(grey[box], model.designs[NETWORK].shape), Points.of(strokes), None, box)
    found = np.zeros(grey.shape, bool)
    found[box] = views.stretched(model.run(NETWORK, view)[0], found[box].shape) > 0
    return found


def _distorted(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A little off everywhere, and far off in a few places."""
    size = float(np.cbrt(np.count_nonzero(truth)))
    fine, coarse = (filters.smooth_noise(truth.shape, cells, rng) for cells in (12, rng.uniform(4, 8)))
    wide = filters.blur(truth, 0.2 * size)
    places = np.sign(coarse) * np.clip(abs(coarse) - rng.uniform(0.6, 1.6), 0, 1) * rng.uniform(0.5, 3)
    field = filters.blur(truth, 1) - 0.5 + fine * rng.uniform(0, 0.15) + places * np.minimum(wide * 4, 1)
    return (field > 0) & (wide > 0.01)
