"""From skull maps to the brain: find the axial slices, bound their range, stack them and fit an ellipsoid."""

from collections.abc import Callable, Sequence
from itertools import permutations

import numpy as np

from sonofetal.brain import views
from sonofetal.brain.pose import Pose
from sonofetal.brain.slices.factors import vote_forward, vote_upward
from sonofetal.brain.slices.stacks import FIELD, stack_grid
from sonofetal.brain.slices.tasks import Stack
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.masks import confined, main_regions
from sonofetal.geometry.resample import resample
from sonofetal.metrics.overlap import overlap
from sonofetal.metrics.skull import Ellipsoid

Asker = Callable[[Grid], Stack]
ARRANGEMENTS = [np.eye(3)[:, list(order)] for order in permutations(range(3))]
"""Each choice of which array axis is across, along and normal to the slices."""
_TO_CORONAL, _TO_SAGITTAL = ARRANGEMENTS[1], ARRANGEMENTS[5]
_MARGIN = 0.06


def stack_brain(stacks: Sequence[Stack], grid: Grid, threshold: float = 0.5) -> Volume | None:
    """The mean of the stacks' skull maps on a grid, with only the largest component left."""
    maps = [resample(Volume(stack.answers["skull"], stack.grid), grid).array for stack in stacks]
    probability = Volume(np.mean(maps, axis=0), grid)
    if (largest := main_regions(probability, threshold)) is None or largest.array.sum() < 30:
        return None
    return confined(probability, largest, fill=True)


def locate(ask: Asker, scan: Grid) -> Pose | None:
    """The brain's centre and size, from slices along all three axes: of the whole scan, then closer."""
    whole = views.whole_scan(scan)
    frame = Pose(whole.axes, whole.centre_mm, whole.size_mm / FIELD)
    found = None
    for _ in range(4):
        turns = (np.eye(3), _TO_CORONAL, _TO_SAGITTAL)
        stacks = [ask(stack_grid(frame.turned(turn), -0.75, 0.75, 9)) for turn in turns]
        grid = Grid.centred((32, 32, 32), FIELD / 32).moved(frame.unit_to_scan)
        if (brain := stack_brain(stacks, grid, 0.3)) is None:
            # The network overlooks a head that is small in its view.
            frame = Pose(whole.axes, frame.centre_mm, frame.size_mm * 0.75)
            continue
        earlier, found = found, Pose.of_mask(Volume(brain.array > 0.3, grid), whole.axes)
        if earlier and abs(found.size_mm / earlier.size_mm - 1) < 0.1:
            break
        frame = Pose(whole.axes, found.centre_mm, max(found.size_mm, frame.size_mm / 2))
    return found


def axial_frame(ask: Asker, frame: Pose) -> Pose:
    """The arrangement of the scan's axes whose slices agree most on which way is up and which is front."""

    def agreement(arranged: Pose) -> float:
        stack = ask(stack_grid(arranged, -0.5, 0.5, 12))
        return abs(vote_upward(stack)) + abs(vote_forward(stack))

    return max((frame.turned(arrangement) for arrangement in ARRANGEMENTS), key=agreement)


def cross_stacks(ask: Asker, frame: Pose) -> list[Stack]:
    """Coronal and sagittal slices. They see the crown and the base clearly, where axial ones only graze."""
    return [
        ask(stack_grid(frame.turned(_TO_CORONAL), -0.9, 0.9, 25)),
        ask(stack_grid(frame.turned(_TO_SAGITTAL), -0.76, 0.76, 21)),
    ]


def axial_range(coronal: Stack, frame: Pose) -> tuple[float, float] | None:
    """The heights, in brain sizes, between which there is skull."""
    if (brain := stack_brain([coronal], coronal.grid)) is None:
        return None
    heights = (brain.grid.to_world(np.argwhere(brain.array > 0.5)) - frame.centre_mm) @ frame.axes[:, 2]
    return heights.min() / frame.size_mm - _MARGIN, heights.max() / frame.size_mm + _MARGIN


def ellipsoid_fit(brain: Volume) -> tuple[Ellipsoid, float]:
    """The ellipsoid of a boolean mask, and its Dice with that mask."""
    ellipsoid = Ellipsoid.of_mask(brain)
    return ellipsoid, overlap(ellipsoid.mask(brain.grid), brain.array)["dice"]
