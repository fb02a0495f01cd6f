"""Asking the model's three networks about a scan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from sonofetal.brain import views
from sonofetal.brain.pose import DOUBT, GROW, HEAD, MIRRORED_CORRECTION, SHIFT, TURN, UPRIGHT, Pose
from sonofetal.geometry import Volume, filters, transforms
from sonofetal.geometry.prepare import normalise
from sonofetal.models.runtime import Runner

_HEAD_RADII = (0.7, 0.85)
"""Across and along a head with its scalp, in brain sizes."""


@dataclass(frozen=True, eq=False)
class Opinion:
    """What a network made of the view at one pose. `head` and `upright` are logits."""

    pose: Pose
    """The pose after the network's correction."""
    head: float
    upright: float
    step_deg: float
    """How far the correction turned."""
    error_deg: float
    """The error that the network expects to be left."""

    @classmethod
    def of(cls, pose: Pose, verdict: np.ndarray) -> "Opinion":
        corrected = pose.corrected(verdict[TURN], verdict[SHIFT], float(np.clip(verdict[GROW], -0.5, 0.5)))
        step, error = np.degrees([np.linalg.norm(verdict[TURN]), np.exp(verdict[DOUBT])]).tolist()
        return cls(corrected, float(verdict[HEAD]), float(verdict[UPRIGHT]), step, error)


@dataclass(frozen=True, eq=False)
class CloseLook:
    """The refiner's opinion, with the brain's probability and the grey that it saw, on one grid."""

    opinion: Opinion
    probability: Volume
    grey: Volume


class Networks:
    """A model at work on one prepared scan."""

    def __init__(self, model: Runner, working: Volume) -> None:
        self._model, self.working = model, working
        self._smoothed: dict[str, tuple[Pose, Volume]] = {}

    def locate(self, field: Pose, hidden: Pose | None = None) -> Volume:
        """The probability of brain within a pose's unit cube, but for the head at the pose `hidden`."""
        grey = self._cut("locator", [field])[0]
        if hidden is None:
            return Volume(expit(self._model.run("locator", normalise(grey.array))[0]), grey.grid)
        x, y, z = grey.grid.moved(np.linalg.inv(hidden.unit_to_scan)).points_mm()
        shown = (x * x + z * z) / _HEAD_RADII[0] ** 2 + y * y / _HEAD_RADII[1] ** 2 > 1
        # A black hole would look like a head, so the surroundings are spread into it.
        known = shown & (grey.array > 0)
        sigma = 0.3 * hidden.size_mm / grey.grid.spacing_mm
        spread = filters.blur(grey.array * known, sigma) / (filters.blur(known, sigma) + 1e-6)
        (logits,) = self._model.run("locator", normalise(np.where(shown, grey.array, spread)))
        return Volume(expit(logits) * shown, grey.grid)

    def score(
        self, poses: Sequence[Pose], turns: np.ndarray = transforms.CUBE_ROTATIONS[:1]
    ) -> list[Opinion]:
        """Opinions of each pose under each cube rotation; the rotations need no resampling."""
        cuts = [normalise(grey.array) for grey in self._cut("scorer", poses)]
        return [
            Opinion.of(pose.turned(turn), self._model.run("scorer", transforms.turn_array(cut, turn))[0])
            for pose, cut in zip(poses, cuts, strict=True)
            for turn in turns
        ]

    def refine(self, pose: Pose, *, both_ways: bool = False) -> CloseLook:
        """`both_ways` averages over the view and its mirror image, which cancels any left-right bias."""
        grey = self._cut("refiner", [pose])[0]
        view = normalise(grey.array)
        logits, verdict = self._model.run("refiner", view)
        if both_ways:
            other_logits, other = self._model.run("refiner", view[::-1])
            other[TURN.start : GROW + 1] *= MIRRORED_CORRECTION
            logits, verdict = (logits + other_logits[::-1]) / 2, (verdict + other) / 2
        return CloseLook(Opinion.of(pose, verdict), Volume(expit(filters.blur(logits, 0.7)), grey.grid), grey)

    def _cut(self, network: str, poses: Sequence[Pose]) -> list[Volume]:
        """Views at poses that lie close together."""
        design, first = self._model.designs[network], poses[0]
        # Smoothing costs as much as a network, and one serves for all poses of about one size and place.
        if (
            network not in self._smoothed
            or np.abs(self._smoothed[network][0].correction_to(first)[3:]).max() > 0.12
        ):
            self._smoothed[network] = first, views.smoothed_for(self.working, design, first)
        smoothed = self._smoothed[network][1]
        return [Volume(views.cut(smoothed, design, pose), views.view_grid(design, pose)) for pose in poses]
