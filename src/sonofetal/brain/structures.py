"""Label the structures of an aligned brain, and say which of them the scan shows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sonofetal.anatomy import STRUCTURE_NAMES, Structure
from sonofetal.brain import structure_view
from sonofetal.brain.pose import Pose
from sonofetal.brain.structure_view import NETWORK
from sonofetal.geometry import Grid, Volume, filters
from sonofetal.geometry.grid import Box
from sonofetal.geometry.masks import box_on, confined, main_regions, softness
from sonofetal.geometry.prepare import normalise
from sonofetal.geometry.resample import resample
from sonofetal.io.loadsave import FilePath
from sonofetal.labels import LabelMap
from sonofetal.models.blocks import from_blocks
from sonofetal.models.runtime import SHIPPED, Model, open_model

MAX_STRUCTURES = 20
MAX_HIDDEN_SHARE = 0.1
MAX_SOFTNESS = {"cerebellum": 0.2, "cavum": 0.2, "deep grey": 0.22, "brainstem": 0.25}
_MAX_OTHER_SOFTNESS = 0.45
"""Softness is mostly at the surface, so a thin structure, as a normal ventricle is, has more."""
_LEAST_VOXELS = 30
_LEAST_PART = 0.1
"""Of a structure's largest piece. Smaller ones are strays."""


@dataclass(frozen=True, eq=False)
class Outline:
    """One structure as a network sees it."""

    probability: Volume
    """In the scan's frame, cropped to the structure."""
    box: Box
    """Where that lies in the view."""
    hidden_share: float
    softness: float


@dataclass(frozen=True, eq=False)
class Sighting:
    """What a structure network makes of a brain."""

    outlines: Mapping[str, Outline | None]
    """By name; None for a structure that is absent."""
    hidden: Volume
    """On the view's grid, the probability that a place is in shadow, in haze or outside the field."""

    def is_seen(self, name: str) -> bool:
        """Whether all of it is in view, and its outline is sure enough for a volume."""
        outline = self.outlines[name]
        if outline is None or outline.hidden_share > MAX_HIDDEN_SHARE:
            return False
        return outline.softness < MAX_SOFTNESS.get(name, _MAX_OTHER_SOFTNESS)

    def labels_on(self, grid: Grid) -> LabelMap:
        """A structure that is not seen has an empty segment."""
        values = label_values(list(self.outlines))
        labels = Volume.zeros(grid, np.uint8)
        for name, outline in self.outlines.items():
            if outline and self.is_seen(name):
                part = labels.cropped(box_on(grid, outline.probability))
                part.array[resample(outline.probability, part.grid).array > 0.5] = values[name]
        return LabelMap.of_names(labels, {value: name for name, value in values.items()})


def label_values(names: list[str]) -> dict[str, int]:
    """Ours keep their values, and any others follow."""
    ours = {name: value for value, name in STRUCTURE_NAMES.items()}
    others = [name for name in names if name not in ours]
    return {name: ours.get(name) or len(Structure) + 1 + others.index(name) for name in names}


def open_structure_model(model: Model | FilePath | None) -> Model:
    return open_model(SHIPPED / NETWORK if model in (None, "shipped") else model, NETWORK)


def sight(model: Model, scan: Volume, pose: Pose) -> Sighting:
    design = model.designs[NETWORK]
    with filters.one_thread():
        grey = structure_view.cut(scan, design, pose)
        (logits,) = model.run(NETWORK, normalise(grey.array))
    logits = np.ascontiguousarray(logits.transpose(1, 0, 2))
    # NumPy's own exponential takes a fraction of the time of SciPy's `expit` and `softmax`.
    odds = np.exp(np.clip(logits, -40, 40))
    hidden = Volume(from_blocks(odds[-1] / (1 + odds[-1]), design.shape), grey.grid)
    outlines = {
        name: _outline(Volume(from_blocks(shares, design.shape), grey.grid), hidden)
        for name, shares in zip(design.tasks, odds[1:-1] / odds[:-1].sum(axis=0), strict=True)
    }
    return Sighting(outlines, hidden)


def _outline(probability: Volume, hidden: Volume) -> Outline | None:
    likely = Volume(probability.array > 0.5, probability.grid)
    if np.count_nonzero(likely.array) < _LEAST_VOXELS:
        return None
    box = likely.occupied_box(3)
    near = probability.cropped(box)
    pieces = main_regions(near, least_share=_LEAST_PART)
    assert pieces is not None
    hidden_share = float(np.average(hidden.array[box], weights=near.array))
    return Outline(confined(near, pieces), box, hidden_share, softness(near))
