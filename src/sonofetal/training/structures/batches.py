"""Training batches for the structure network, from aligned crops that are cached on disk."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from sonofetal.brain import structure_view
from sonofetal.brain.pose import Pose
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.geometry.prepare import normalise
from sonofetal.geometry.resample import resample, resample_labels
from sonofetal.io.atomic import write_bytes
from sonofetal.models.blocks import to_blocks
from sonofetal.models.description import Design
from sonofetal.training.core.augment import restyle
from sonofetal.training.core.hiding import hide
from sonofetal.training.core.loop import Batch, stack

_CROP = Design(shape=(96, 116, 96), voxel=0.0135, widths=())
"""A little larger and finer than the network's view."""
_OUTSIDE, _GREY_LEVELS = 255, 170
_SAMPLES = 4
_STRIPPED_SHARE, _HIDDEN_SHARE = 0.2, 0.3


def store_example(
    path: Path, scan: Volume, mask: Volume, labels: Volume, is_labelled: np.ndarray, pose: Pose
) -> None:
    """`labels` counts the network's structures from 1, and `is_labelled` says which of them it has."""
    grey = structure_view.cut(scan, _CROP, pose)
    values = resample_labels(labels, grey.grid).array.astype(np.uint8)
    values[(values == 0) & (resample_labels(mask, grey.grid).array == 0)] = _OUTSIDE
    levels = np.minimum(grey.array * _GREY_LEVELS + 0.5, 255).astype(np.uint8)
    write_bytes(path, save({"grey": levels, "labels": values, "is_labelled": is_labelled}))


def structure_batch(examples: Sequence[Path], design: Design, rng: np.random.Generator) -> Batch:
    return stack([_sample(examples[n], design, rng) for n in rng.integers(len(examples), size=_SAMPLES)])


def _sample(example: Path, design: Design, rng: np.random.Generator) -> Batch:
    stored = load_file(example)
    crop = structure_view.unit_grid(_CROP)
    grid = _jittered(structure_view.unit_grid(design), rng)
    grey = resample(Volume(stored["grey"], crop), grid).array / _GREY_LEVELS
    labels = resample_labels(Volume(stored["labels"], crop), grid).array
    brain = labels != _OUTSIDE
    labels *= brain
    size = 1 / design.voxel
    grey = restyle(grey, brain, 0.55 * size, rng.random() < _STRIPPED_SHARE, rng)
    hidden = np.zeros_like(grey)
    if labels.any() and rng.random() < _HIDDEN_SHARE:
        voxels = np.argwhere(labels == rng.choice(np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1))
        grey, hidden = hide(grey, size, voxels[rng.integers(len(voxels))], rng)
    # Outside the brain it does not matter.
    hidden = np.where(brain, hidden > 0.7, -1)
    return {
        "view": normalise(grey),
        "labels": to_blocks(labels),
        "hidden": to_blocks(hidden),
        "is_labelled": stored["is_labelled"],
    }


def _jittered(grid: Grid, rng: np.random.Generator) -> Grid:
    """As a pose that was found is off, and half the time mirrored."""
    scale = np.exp(rng.normal(0, 0.025) + rng.normal(0, 0.03, 3)) * (rng.choice([-1, 1]), 1, 1)
    turn = transforms.rotation(rng.normal(0, (0.08, 0.04, 0.04)))
    return grid.moved(transforms.affine(turn * scale, rng.normal(0, (0.012, 0.025, 0.025))))
