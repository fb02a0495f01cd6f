"""The slice method, from a scan to a pose and the reasons to doubt it."""

from dataclasses import dataclass

import numpy as np

from sonofetal.brain.pose import Pose
from sonofetal.brain.slices import extract, stacks
from sonofetal.brain.slices.factors import Factors, solve, vote_forward, vote_upward
from sonofetal.brain.slices.tasks import TASKS, Stack
from sonofetal.errors import ModelError
from sonofetal.flags import Flag
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.metrics.skull import Ellipsoid
from sonofetal.models.runtime import Model

MIN_ELLIPSOID_DICE = 0.8
MIN_VOTE, MIN_FALX_SUPPORT, MAX_TILT_DEG = 0.5, 0.4, 28.0
MAX_LONG_AXIS_DEG = 20.0
_USUAL_LONG_AXIS = np.array([0, np.cos(np.radians(7)), np.sin(np.radians(7))])
"""In the canonical frame, a skull's longest axis rises a little towards the forehead."""


@dataclass(frozen=True, eq=False)
class SliceFinding:
    stack: Stack
    grey: Volume
    """The slices as the network saw them."""
    probability: Volume
    """Of the brain, on the stack's grid."""
    ellipsoid: Ellipsoid
    factors: Factors
    confidence: float
    flags: list[Flag]


def find_by_slices(model: Model, scan: Volume) -> SliceFinding | None:
    """None if nothing in the scan resembles a skull."""
    design, working = model.designs[stacks.NETWORK], stacks.standardise(scan)
    if design.tasks != TASKS:
        raise ModelError(f"{model.folder}: has only some of the five tasks. Train it without `tasks=`.")

    def ask(grid: Grid) -> Stack:
        return stacks.ask(model, stacks.cut_slices(working, design, grid))

    if (place := extract.locate(ask, working.grid)) is None:
        return None
    frame = extract.axial_frame(ask, place)
    crossing = extract.cross_stacks(ask, frame)
    if (heights := extract.axial_range(crossing[0], frame)) is None:
        return None
    grey = stacks.cut_slices(working, design, stacks.dense_grid(frame, *heights))
    stack = stacks.ask(model, grey)
    if (probability := extract.stack_brain([stack, *crossing], stack.grid)) is None:
        return None
    brain = Volume(probability.array > 0.5, probability.grid)
    ellipsoid, dice = extract.ellipsoid_fit(brain)
    if dice < MIN_ELLIPSOID_DICE:
        return None
    factors = solve(stack, grey, brain, model.description.settings["eye_angle_deg"])
    pose = Pose.of_mask(brain, factors.scan_to_brain[:3, :3].T)
    # Slices cut at the pose that was found must look axial, upright and forward-facing too.
    again = ask(stacks.stack_grid(pose, -0.4, 0.4, 12))
    votes = [abs(vote_upward(stack)), abs(vote_forward(stack)), vote_upward(again), vote_forward(again)]
    confidence = max(min(votes), 0.0)
    return SliceFinding(
        stack,
        grey,
        probability,
        ellipsoid,
        factors,
        confidence,
        _flags(factors, confidence, frame, ellipsoid),
    )


def _flags(factors: Factors, confidence: float, frame: Pose, ellipsoid: Ellipsoid) -> list[Flag]:
    reasons = {}
    axes = factors.scan_to_brain[:3, :3].T
    nearest = frame.axes * np.sign(np.diag(frame.axes.T @ axes))
    if confidence < MIN_VOTE or transforms.angle_deg(nearest, axes) > MAX_TILT_DEG:
        reasons["outside_protocol"] = (
            'the slices do not look axial, as this method needs; use `method="volume"`'
        )
    if factors.falx is None or factors.falx.support < MIN_FALX_SUPPORT:
        reasons["no_falx"] = "the slices do not agree on the falx, so the lateral tilt is uncertain"
    if factors.eye_mm is None:
        reasons["no_eye"] = "no eye was found, so the forward tilt is not corrected"
    elif abs(ellipsoid.axes[:, 2] @ axes @ _USUAL_LONG_AXIS) < np.cos(np.radians(MAX_LONG_AXIS_DEG)):
        reasons["doubtful_eye"] = (
            "the eye does not fit the skull's long axis, so the forward tilt is uncertain"
        )
    return [Flag.review(code, reason) for code, reason in reasons.items()]
