"""Place a neurosonogram's calipers on an axial section: a 2D image, or a plane of a 3D scan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from sonofetal.geometry import Volume
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.prepare import normalise
from sonofetal.head import views
from sonofetal.head.lengths import LENGTHS, LENGTHS_OF
from sonofetal.models.runtime import SHIPPED, Model, Runner, open_model

NETWORK = "calipers"
PLANE_CLASSES = tuple(LENGTHS_OF)
FACING = len(PLANE_CLASSES)
"""In the network's verdict, after the planes' logits: the logit that the front is along the first axis."""
FIELD = 2.2
"""The view's first side, in the skull's longer radii."""
MIN_SEEN = {"tcd": 0.5, "cisterna_magna": 0.5, "atrium": 0.5, "cavum": 0.9}
"""The columns of the fornix, just below the cavum, look much like it."""
MAX_ERROR = {"tcd": 0.038, "cisterna_magna": 0.035, "atrium": 0.03, "cavum": 0.03}
"""That the network may expect, in the skull's longer radii."""
_DIRECTIONS = np.array([(1, 0) if name == "cisterna_magna" else (0, 1) for name in LENGTHS])
_LEAST_COSINE = 0.7


def open_caliper_model() -> Model:
    return open_model(SHIPPED / NETWORK, NETWORK)


@dataclass(frozen=True, eq=False)
class Placing:
    """Where the network would put one pair of calipers."""

    ends_mm: np.ndarray
    """Shape (2, 2)."""
    seen: float
    """The probability that the structure is there to be measured."""
    error: float
    """How far the length is expected to be off, in the skull's longer radii."""

    def is_sound(self, name: str) -> bool:
        return self.seen > MIN_SEEN[name] and self.error < MAX_ERROR[name]


@dataclass(frozen=True, eq=False)
class _Look:
    """The network's answers for one way of holding a section."""

    verdict: np.ndarray
    placings: dict[str, Placing]


@dataclass(frozen=True, eq=False)
class Reading:
    """What the network makes of a section, from it and its mirror image."""

    planes: dict[str, float]
    """The probability of each."""
    placings: dict[str, list[Placing]]
    """One for each length; but two atria, of which the first is towards the `side` that was asked for."""

    def sound(self, name: str) -> list[Placing]:
        return [placing for placing in self.placings[name] if placing.is_sound(name)]


def read_section(
    networks: Runner, prepared: Volume, skull: Ellipse, side: np.ndarray, front: np.ndarray | None = None
) -> Reading:
    """`side` is a unit vector across the midline, and `front` is towards the forehead if that is known."""
    fronts = [side[::-1] * (-1, 1), side[::-1] * (1, -1)] if front is None else [front]
    held = [[_look(networks, prepared, skull, one, way) for way in (side, -side)] for one in fronts]
    first, second = max(held, key=lambda looks: sum(look.verdict[FACING] for look in looks))
    shares = softmax(np.mean([look.verdict[:FACING] for looks in held for look in looks], axis=0))
    placings = {name: [_merged(first.placings[name], second.placings[name])] for name in LENGTHS}
    placings["atrium"] = [first.placings["atrium"], second.placings["atrium"]]
    return Reading(dict(zip(PLANE_CLASSES, shares.tolist(), strict=True)), placings)


def view_steps_mm(shape: Sequence[int], skull: Ellipse, front: np.ndarray, side: np.ndarray) -> np.ndarray:
    """The view's two pixel steps, as columns."""
    return np.stack([front, side], axis=1) * FIELD * skull.radii_mm[1] / shape[0]


def _look(networks: Runner, prepared: Volume, skull: Ellipse, front: np.ndarray, side: np.ndarray) -> _Look:
    """As if the forehead lay towards `front`. The atrium is the one towards `side`."""
    shape = networks.designs[NETWORK].shape
    steps_mm = view_steps_mm(shape, skull, front, side)
    view = views.cut(prepared, shape, skull.centre_mm, steps_mm)
    ends, seen, doubt, verdict, _ = networks.run(NETWORK, normalise(view.array[..., 0]))
    errors = np.exp(doubt) * FIELD / shape[0]
    # Each end is found alone, so a pair that runs the wrong way is not of one structure.
    spans = ends[:, 1] - ends[:, 0]
    is_straight = (spans * _DIRECTIONS).sum(axis=1) > _LEAST_COSINE * np.linalg.norm(spans, axis=1)
    ends_mm = skull.centre_mm + ends @ steps_mm.T
    placings = map(Placing, ends_mm, (expit(seen) * is_straight).tolist(), errors.tolist())
    return _Look(verdict, dict(zip(LENGTHS, placings, strict=True)))


def _merged(first: Placing, second: Placing) -> Placing:
    is_reversed = np.subtract(*first.ends_mm) @ np.subtract(*second.ends_mm) < 0
    ends_mm = (first.ends_mm + second.ends_mm[:: -1 if is_reversed else 1]) / 2
    return Placing(ends_mm, (first.seen + second.seen) / 2, (first.error + second.error) / 2)
