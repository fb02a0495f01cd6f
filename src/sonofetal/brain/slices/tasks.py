"""The five tasks, and a stack of slices with an answer to each.

A stack is indexed `[along, across, slice]`. In a protocol scan `along` runs from back to front or the
reverse, `across` runs with the beam from one side of the head to the other, and the slices are axial.
"""

from dataclasses import dataclass
from enum import IntEnum
from io import BytesIO
from pathlib import Path

import numpy as np

from sonofetal.geometry import Grid

CLASSIFIERS, MAPS = ("level", "facing", "eye_present"), ("eye", "skull")
TASKS = CLASSIFIERS + MAPS
MAP_SHAPE = (64, 48)


class Level(IntEnum):
    IGNORE, INFERIOR, SUPERIOR = range(3)


class Facing(IntEnum):
    """Whether the forehead points along the slice's first axis, or against it."""

    IGNORE, BACKWARD, FORWARD = range(3)


class Eye(IntEnum):
    IGNORE, ABSENT, PRESENT = range(3)


@dataclass(frozen=True, eq=False)
class Stack:
    """For each classifier, probabilities `[slice, class]`; for each map, probabilities on `grid`."""

    grid: Grid
    answers: dict[str, np.ndarray]

    def classes(self, task: str) -> np.ndarray:
        return self.answers[task].argmax(axis=1)

    def to_bytes(self) -> bytes:
        """A NumPy archive of `affine` and each task's probabilities in 255ths."""
        content, arrays = (
            BytesIO(),
            {task: np.rint(255 * one).astype(np.uint8) for task, one in self.answers.items()},
        )
        np.savez_compressed(content, allow_pickle=False, affine=self.grid.affine, **arrays)
        return content.getvalue()

    @classmethod
    def read(cls, path: Path) -> "Stack":
        with np.load(path) as archive:
            return cls(
                Grid(archive["skull"].shape, archive["affine"]), {task: archive[task] / 255 for task in TASKS}
            )
