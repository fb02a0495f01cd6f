"""Training batches for the three brain networks. A batch depends on its generator alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sonofetal.brain import views
from sonofetal.brain.pose import MIRRORED_CORRECTION, Pose
from sonofetal.geometry import Volume, transforms
from sonofetal.geometry.prepare import normalise
from sonofetal.models.description import Design
from sonofetal.training.core.augment import augment, paint_decoy
from sonofetal.training.core.loop import Batch, stack

_STRIPPED_SHARE = 0.35
_MISSED_SHARE = 0.08
_MIRROR = np.diag([-1.0, 1, 1])
_HALF_TURNS = np.array([np.diag(signs) for signs in ([1.0, -1, -1], [-1.0, 1, -1], [-1.0, -1, 1])])
_LONG_AXIS_TURNS = transforms.LONG_AXIS_ROTATIONS[1:]


@dataclass(frozen=True, eq=False)
class Example:
    """A prepared scan. Both `mask` and `pose` are None when there is no head in it."""

    working: Volume
    mask: Volume | None
    pose: Pose | None
    eyes_mm: np.ndarray | None = None


Examples = Sequence[Callable[[], Example]]


def locator_batch(examples: Examples, design: Design, rng: np.random.Generator) -> Batch:
    """Whole scans and closer views, in any orientation, with their masks."""
    samples = []
    for index in rng.integers(len(examples), size=8):
        example = examples[index]()
        pose, truth = views.whole_scan(example.working.grid), example.pose
        strip = truth is not None and rng.random() < _STRIPPED_SHARE
        side, centre = pose.size_mm * rng.uniform(0.85, 1.1), pose.centre_mm
        if rng.random() < 0.4:
            pose, side = pose.turned(transforms.random_rotation(rng)), side * rng.uniform(1, 1.5)
        if truth and rng.random() < (0.85 if strip else 0.35):
            side = truth.size_mm * (1.3 + rng.exponential(0.6))
            centre = truth.centre_mm + rng.normal(0, 0.05 * side, 3)
        elif not truth and rng.random() < 0.4:
            side *= rng.uniform(0.45, 1)
        pose = Pose(pose.axes, centre, side)
        grey, mask = _cut(
            example, views.smoothed_for(example.working, design, pose), design, pose, strip, rng
        )
        symmetry = transforms.CUBE_SYMMETRIES[rng.integers(48)]
        samples.append(
            {"view": transforms.turn_array(grey, symmetry), "mask": transforms.turn_array(mask, symmetry)}
        )
    return stack(samples)


def scorer_batch(examples: Examples, design: Design, rng: np.random.Generator) -> Batch:
    """Views up to 65 degrees off the true pose, and each again under a cube rotation, which costs nothing."""
    samples = []
    for index in rng.integers(len(examples), size=10):
        example, anchor = _aim(examples[index](), rng)
        smoothed = views.smoothed_for(example.working, design, anchor)
        for copy in range(2):
            degrees = rng.uniform(0, 65) if copy else abs(rng.normal(0, 18))
            pose = _jitter(anchor, degrees, rng.uniform(0.01, 0.11), rng)
            grey, _ = _cut(example, smoothed, design, pose, rng.random() < _STRIPPED_SHARE, rng)
            samples.append(_judged(example, pose, {"view": grey}, np.eye(3), rng))
            if rng.random() < 0.7:
                turns = _LONG_AXIS_TURNS if rng.random() < 0.6 else transforms.CUBE_ROTATIONS[1:]
                samples.append(_judged(example, pose, {"view": grey}, rng.choice(turns), rng))
    # oneDNN builds new kernels for each batch size, so the size is kept fixed.
    return stack([samples[n % len(samples)] for n in range(32)])


def refiner_batch(examples: Examples, design: Design, rng: np.random.Generator) -> Batch:
    """Views near the true pose with their masks, and a few the wrong way round."""
    samples = []
    for index in rng.integers(len(examples), size=8):
        example, anchor = _aim(examples[index](), rng)
        pose = _jitter(anchor, min(2 + rng.exponential(8), 40), rng.uniform(0.005, 0.06), rng)
        if rng.random() < 0.12:
            pose = pose.turned(
                rng.choice(_HALF_TURNS if rng.random() < 0.6 else transforms.CUBE_ROTATIONS[1:])
            )
        smoothed = views.smoothed_for(example.working, design, pose)
        grey, mask = _cut(example, smoothed, design, pose, rng.random() < _STRIPPED_SHARE, rng)
        samples.append(_judged(example, pose, {"view": grey, "mask": mask}, np.eye(3), rng))
    return stack(samples)


def _aim(example: Example, rng: np.random.Generator) -> tuple[Example, Pose]:
    """The true pose, or a place where a head might wrongly be looked for, with the example to match."""
    if (truth := example.pose) and rng.random() > _MISSED_SHARE:
        return example, truth
    if truth:
        # Beside the head, or at a small part of the brain.
        distance, grow = (
            (rng.uniform(1, 1.5), rng.uniform(-0.7, 0))
            if rng.random() < 0.4
            else (0.25, rng.uniform(-1.4, -0.8))
        )
        pose = truth.turned(transforms.random_rotation(rng)).corrected(
            np.zeros(3), np.array([distance, 0, 0]), grow
        )
        return Example(example.working, None, None), pose
    whole = views.whole_scan(example.working.grid)
    centre = whole.centre_mm + rng.normal(0, 0.07 * whole.size_mm, 3)
    return example, Pose(transforms.random_rotation(rng), centre, whole.size_mm * rng.uniform(0.15, 0.45))


def _jitter(pose: Pose, degrees: float, spread: float, rng: np.random.Generator) -> Pose:
    turn = transforms.random_direction(rng) * np.radians(degrees)
    return pose.corrected(turn, rng.normal(0, spread, 3), rng.normal(0, 1.4 * spread))


def _cut(
    example: Example, smoothed: Volume, design: Design, pose: Pose, strip: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The augmented, normalised view at a pose, and the mask in it (where one is needed)."""
    grey = views.cut(smoothed, design, pose)
    mask = views.cut(example.mask, design, pose) if example.mask and (design.segments or strip) else grey * 0
    size_mm = (
        example.pose.size_mm
        if example.pose
        else pose.size_mm * (1 if design.judges else rng.uniform(0.2, 0.6))
    )
    size_voxels, outline = size_mm / (design.voxel * pose.size_mm), mask
    if not example.pose and rng.random() < 0.55:
        grey, outline = paint_decoy(grey, size_voxels, rng)
    return normalise(augment(grey, outline, size_voxels, strip, rng)), mask


def _judged(example: Example, pose: Pose, arrays: Batch, turn: np.ndarray, rng: np.random.Generator) -> Batch:
    """Arrays cut at `pose`, turned and half the time mirrored, with what a network should say of them."""
    correction = pose.turned(turn).correction_to(example.pose) if example.pose else np.zeros(7)
    if rng.random() < 0.5:
        turn, correction = turn @ _MIRROR, correction * MIRRORED_CORRECTION
    turned = {name: transforms.turn_array(array, turn) for name, array in arrays.items()}
    return turned | {"correction": correction, "head": np.array(example.pose is not None)}
