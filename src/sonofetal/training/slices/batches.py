"""Training batches for the multi-task network: slices of volumes, and real images with partial labels."""

import numpy as np

from sonofetal import growth
from sonofetal.brain import views
from sonofetal.brain.pose import Pose
from sonofetal.brain.slices import stacks
from sonofetal.brain.slices.labels import derive_labels
from sonofetal.brain.slices.tasks import CLASSIFIERS, MAP_SHAPE, MAPS
from sonofetal.geometry import transforms
from sonofetal.geometry.prepare import normalise
from sonofetal.head import views as flat_views
from sonofetal.models.description import Design
from sonofetal.training.brain.batches import Example, Examples
from sonofetal.training.core.augment import augment, paint_decoy, paint_screen_marks
from sonofetal.training.core.loop import Batch, stack
from sonofetal.training.head.batches import Mix, draw
from sonofetal.training.head.pictures import Picture

BATCH, _SLICES_A_VOLUME = 32, 4
_STRIPPED_SHARE = 0.22
_ANY, _IGNORE = (1, 1, 1), (1, 0, 0)
_LEVELS = {"Trans-cerebellum": (1, 1, 0), "Trans-ventricular": (1, 0, 1), "Not A Brain": _IGNORE}
_LEAST_FACING_HC_MM = 120.0
"""Smaller heads than this show too little for front to be told from back."""


def slice_batch(examples: Examples, real: Mix, design: Design, rng: np.random.Generator) -> Batch:
    """`twin` is the place in the batch of a sample's mirror image, or else its own."""
    samples: list[Batch] = []
    for picture in draw(real, rng):
        skull = picture.skull if picture.drawn else None
        angle = np.arctan2(*picture.skull.axes[1][::-1]) if picture.skull else 0.0
        first = len(samples)
        samples.append(_real_sample(picture, design, angle, False, rng) | {"twin": np.array(first)})
        if skull:
            samples.append(_real_sample(picture, design, angle, True, rng) | {"twin": np.array(first + 1)})
            if skull.circumference_mm > _LEAST_FACING_HC_MM:
                samples[-1]["twin"], samples[-2]["twin"] = samples[-2]["twin"], samples[-1]["twin"]
    while len(samples) < BATCH:
        for sample in _volume_samples(examples[int(rng.integers(len(examples)))](), design, rng):
            samples.append(sample | {"twin": np.array(len(samples))})
    return stack(samples[:BATCH])


def _volume_samples(example: Example, design: Design, rng: np.random.Generator) -> list[Batch]:
    frame, size_mm = _frame(example, rng)
    strip = example.pose is not None and rng.random() < _STRIPPED_SHARE
    step = rng.uniform(0.25, 0.4) * size_mm / frame.size_mm
    low = step * (rng.uniform(-0.5, 0.5) - (_SLICES_A_VOLUME - 1) / 2)
    grid = stacks.stack_grid(frame, low, low + step * (_SLICES_A_VOLUME - 1), _SLICES_A_VOLUME)
    slices = stacks.cut_slices(example.working, design, grid)
    labels = derive_labels(grid, example.mask, example.pose, np.empty((0, 3)) if strip else example.eyes_mm)
    size_pixels, zoom, samples = (
        0.6 * size_mm / slices.grid.spacing_mm[0],
        design.shape[0] // MAP_SHAPE[0],
        [],
    )
    for n in range(_SLICES_A_VOLUME):
        grey, outline = slices.array[..., n, None], labels.answers["skull"][..., n, None]
        outline = outline.repeat(zoom, axis=0).repeat(zoom, axis=1)
        if not example.pose and rng.random() < 0.3:
            grey = paint_decoy(grey, size_pixels, rng)[0]
        grey = augment(grey * (outline.any() or not strip), outline, size_pixels, strip, rng)
        sample = {task: labels.answers[task][n] for task in CLASSIFIERS} | {"view": normalise(grey[..., 0])}
        samples.append(
            sample | _maps({task: labels.answers[task][..., n] for task in MAPS if task in labels.answers})
        )
    return samples


def _frame(example: Example, rng: np.random.Generator) -> tuple[Pose, float]:
    """Mostly a protocol view, close or wide; with the size of the head, or of where one might be."""
    whole = views.whole_scan(example.working.grid)
    pose = example.pose or Pose(whole.axes, whole.centre_mm, whole.size_mm * rng.uniform(0.2, 0.4))
    kind, tilt = rng.random(), transforms.random_direction(rng) * np.radians(min(abs(rng.normal(0, 14)), 29))
    if kind < 0.68:
        turn = np.diag(rng.choice([-1.0, 1.0], 3))
    else:
        turn = (
            transforms.CUBE_SYMMETRIES[rng.integers(8, 48)]
            if kind < 0.88
            else transforms.random_rotation(rng)
        )
    wide = rng.random() < (0.15 if kind < 0.68 else 0.4)
    shift = rng.normal(0, 0.22 if wide else 0.05, 3) * (1, 1, 0)
    grow = rng.uniform(0.1, 0.85) if wide else rng.normal(0, 0.08)
    return pose.corrected(tilt, np.zeros(3), 0).turned(turn).corrected(np.zeros(3), shift, grow), pose.size_mm


def _real_sample(
    picture: Picture, design: Design, angle: float, mirrored: bool, rng: np.random.Generator
) -> Batch:
    """With the long axis near the view's first axis, which points along `angle` or, mirrored, against it."""
    outer, grid = picture.skull if picture.is_head else None, picture.image.grid
    if outer:
        length = (
            outer.radii_mm[1]
            * 2.75
            * np.exp(rng.uniform(0, 0.7) if rng.random() < 0.2 else rng.normal(0, 0.09))
        )
        centre = outer.centre_mm + rng.normal(0, 0.03 * length, 2)
    else:
        length = grid.extent_mm[0] * rng.uniform(0.6, 1.1)
        centre = grid.centre_mm[:2] + rng.normal(0, 0.07 * length, 2)
    askew = rng.random() < 0.1
    turn = transforms.rotation((0, 0, angle + (rng.uniform(-1.5, 1.5) if askew else rng.normal(0, 0.17))))[
        :2, :2
    ]
    steps = (
        np.exp(rng.normal(0, 0.03, 2))
        * (-1 if mirrored else 1, rng.choice([-1, 1]))
        * length
        / design.shape[0]
    )
    view = flat_views.cut(picture.image, design.shape, centre, turn * steps)
    skull = np.zeros(MAP_SHAPE, np.float32)
    if outer:
        inner = outer.grown(-growth.WALL_SHARE * outer.radii_mm.mean())
        skull = flat_views.filled(inner, view.grid.resized((*MAP_SHAPE, 1)))[..., 0]
    grey = (
        augment(view.array, view.array, design.shape[0] / 3, False, rng) if rng.random() < 0.6 else view.array
    )
    mature = picture.drawn and outer is not None and outer.circumference_mm > _LEAST_FACING_HC_MM
    classes = {
        "level": _ANY if askew and outer else _LEVELS.get(picture.plane, _ANY),
        "facing": (0, 1, 1) if mature and not askew else _ANY if outer else _IGNORE,
        "eye_present": (1, 1, 0) if outer else _IGNORE,
    }
    sample = {task: np.array(allowed) for task, allowed in classes.items()}
    maps = _maps({"skull": skull, "eye": np.zeros(MAP_SHAPE, np.float32)})
    return sample | maps | {"view": normalise(paint_screen_marks(grey, rng)[..., 0])}


def _maps(known: Batch) -> Batch:
    """A map that is not known is all -1."""
    return {task: known.get(task, np.full(MAP_SHAPE, -1)) for task in MAPS}
