"""From skull maps to the brain: find the axial slices, bound their range, stack them and fit an ellipsoid."""

from collections.abc import Callable
from itertools import permutations

import numpy as np

from sonofetal.brain import views
from sonofetal.brain.pose import Pose
from sonofetal.brain.slices.stacks import FIELD, stack_grid
from sonofetal.brain.slices.tasks import Stack
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.masks import confined, main_regions
from sonofetal.metrics.overlap import overlap
from sonofetal.metrics.skull import Ellipsoid

Asker = Callable[[Grid], Stack]
ARRANGEMENTS = [np.eye(3)[:, list(order)] for order in permutations(range(3))]
"""Each choice of which array axis is across, along and normal to the slices."""
_TO_CORONAL = ARRANGEMENTS[1]
_MARGIN = 0.06


def stack_brain(stack: Stack) -> Volume | None:
    """The skull maps as one volume of probabilities, with only the largest component left."""
    probability = Volume(stack.answers["skull"], stack.grid)
    if (largest := main_regions(probability)) is None or largest.array.sum() < 30:
        return None
    kept = np.zeros(stack.grid.shape, np.float32)
    kept[largest.occupied_box(2)] = confined(probability, largest, fill=True).array
    return Volume(kept, stack.grid)


def locate(ask: Asker, scan: Grid) -> Pose | None:
    """The brain's centre and size, from slices of the whole scan and then from closer ones."""
    whole = views.whole_scan(scan)
    frame, reach = Pose(whole.axes, whole.centre_mm, whole.size_mm / FIELD), 0.9
    for _ in range(2):
        if (brain := stack_brain(ask(stack_grid(frame, -reach, reach, 12)))) is None:
            return None
        found = Pose.of_mask(brain, whole.axes)
        frame = Pose(whole.axes, found.centre_mm, max(found.size_mm, frame.size_mm / 2))
    return frame


def axial_frame(ask: Asker, frame: Pose) -> Pose:
    """The arrangement of the scan's axes whose slices the classifiers least want to ignore."""

    def votes(arranged: Pose) -> float:
        stack = ask(stack_grid(arranged, -0.3, 0.3, 4))
        return sum(stack.answers[task][:, 1:].sum() for task in ("level", "facing"))

    return max((frame.turned(arrangement) for arrangement in ARRANGEMENTS), key=votes)


def axial_range(ask: Asker, frame: Pose) -> tuple[float, float] | None:
    """From coronal slices, the heights in brain sizes between which there is skull."""
    if (brain := stack_brain(ask(stack_grid(frame.turned(_TO_CORONAL), -0.3, 0.3, 4)))) is None:
        return None
    heights = (brain.grid.to_world(np.argwhere(brain.array > 0.5)) - frame.centre_mm) @ frame.axes[:, 2]
    return heights.min() / frame.size_mm - _MARGIN, heights.max() / frame.size_mm + _MARGIN


def ellipsoid_fit(brain: Volume) -> tuple[Ellipsoid, float]:
    """The ellipsoid of a boolean mask, and its Dice with that mask."""
    ellipsoid = Ellipsoid.of_mask(brain)
    return ellipsoid, overlap(ellipsoid.mask(brain.grid), brain.array)["dice"]
