"""Training batches for the placenta's networks. A batch depends on its generator alone."""

from collections.abc import Sequence

import numpy as np

from sonofetal.geometry import Grid, transforms
from sonofetal.geometry.prepare import normalise
from sonofetal.geometry.resample import resample
from sonofetal.models.blocks import to_blocks
from sonofetal.models.description import Design
from sonofetal.placenta.networks import SLICE_ANGLES_DEG, slice_stack
from sonofetal.placenta.working import WHITE
from sonofetal.training.core.augment import add_speckle, vary_tone
from sonofetal.training.placenta.data import Example


def make_batch(
    examples: Sequence[Example], design: Design, has_cone: bool, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    chosen = [
        examples[index] for index in rng.integers(len(examples), size=3 if design.kind == "volume" else 16)
    ]
    pairs = [
        _patch(one, design, has_cone, rng) if design.kind == "volume" else _slice(one, design, rng)
        for one in chosen
    ]
    views, masks = zip(*pairs, strict=True)
    if design.maps > 1:
        return {"view": np.array(views, np.float32), "shares": np.array(masks, np.float32)}
    return {"view": np.array(views, np.float32), "mask": np.array(masks, np.float32)}


def _patch(
    example: Example, design: Design, has_cone: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Mostly around the structure.

    A cone is spun about its beam, and at times upended; other images stay upright.
    """
    image, patch_mm = example.working.image, np.array(design.shape) * design.voxel
    linear = transforms.rotation(rng.normal(0, 0.12, 3)) @ (np.eye(3) + rng.normal(0, 0.05, (3, 3)))
    linear = linear * np.exp(rng.normal(0, 0.07)) * (rng.choice([-1, 1]), 1, 1)
    if has_cone:
        upended = np.diag([1, 1, -1 if rng.random() < 0.2 else 1])
        linear = transforms.rotation((0, 0, rng.uniform(0, 2 * np.pi))) @ upended @ linear
    room = np.maximum(image.grid.extent_mm - patch_mm, 0) / 2
    centre = example.centre_mm if rng.random() < 0.75 else rng.uniform(-room, room)
    centre = np.clip(centre, -room, room) + rng.normal(0, 0.05, 3) * patch_mm
    grid = Grid.centred(design.shape, design.voxel).moved(transforms.affine(linear, centre))
    size_voxels = min(design.shape) / 2.5
    grey = vary_tone(resample(image, grid).array / WHITE, size_voxels, rng)
    grey = add_speckle(grey, size_voxels, rng) if has_cone else grey
    view = normalise(grey, _sample(example) if rng.random() < 0.5 else None)
    shares = [resample(share, grid).array for share in example.shares]
    target = shares[0] if len(shares) == 1 else np.stack([to_blocks(share) for share in shares], axis=1)
    return view * np.exp(rng.normal(0, 0.1)), target


def _slice(example: Example, design: Design, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The paper's augmentation: flips, and up to 5 pixels' shift, 15 degrees' turn and 10% zoom."""
    side = design.shape[0]
    stack = slice_stack(example.working.image.grid, side, rng.choice(SLICE_ANGLES_DEG))
    turn, zoom, *shift = rng.uniform((-15, 0, -5, -5), (15, 0.1, 5, 5)) * (rng.random(3) < 0.5)[[0, 1, 2, 2]]
    linear = transforms.rotation((0, np.radians(turn), 0)) * rng.choice([-1, 1], 3) / (1 + zoom)
    middle = ((side - 1) / 2 + shift[0], rng.integers(side), (side - 1) / 2 + shift[1])
    grid = Grid.centred((side, 1, side), 1).moved(stack.affine @ transforms.affine(linear, middle))
    grey = resample(example.working.image, grid).array[:, 0] / WHITE
    return normalise(grey, _sample(example)), resample(example.shares[0], grid).array[:, 0]


def _sample(example: Example) -> np.ndarray:
    return example.working.image.array[::4, ::4, ::4] / np.float32(WHITE)
