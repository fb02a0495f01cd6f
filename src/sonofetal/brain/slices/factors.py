"""From a stack's answers to the four factors of T = M_e M_o M_s M_a."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, spatial

from sonofetal.brain.pose import Pose
from sonofetal.brain.slices.falx import Falx, falx_lines, fit_falx
from sonofetal.brain.slices.labels import EYE_RADIUS
from sonofetal.brain.slices.tasks import Eye, Facing, Level, Stack
from sonofetal.geometry import Volume, transforms

_ABSTENTIONS = 2.0
"""Added to the voters, so that a handful of votes never counts as a clear result."""


@dataclass(frozen=True, eq=False)
class Factors:
    """4x4 matrices. `m_a` and `m_s` act within the scan's frame, and `m_o` leaves it."""

    m_e: np.ndarray
    m_o: np.ndarray
    m_s: np.ndarray
    m_a: np.ndarray
    eye_mm: np.ndarray | None
    """In the scan's frame."""
    falx: Falx | None

    @property
    def scan_to_brain(self) -> np.ndarray:
        return self.m_e @ self.m_o @ self.m_s @ self.m_a


def vote_upward(stack: Stack) -> float:
    """From -1 to 1: whether inferior slices come before the ambiguous ones, and superior slices after.

    A slice with an eye counts as inferior.
    """
    level, index = stack.answers["level"], np.arange(stack.grid.shape[2])
    ambiguous = (level[:, Level.IGNORE] + 1e-3) * stack.answers["skull"].sum(axis=(0, 1)) ** 2 + 1e-9
    side = np.sign(index - np.average(index, weights=ambiguous))
    inferior = np.maximum(level[:, Level.INFERIOR], stack.answers["eye_present"][:, Eye.PRESENT])
    return _margin(side * level[:, Level.SUPERIOR], side * inferior)


def vote_forward(stack: Stack) -> float:
    """From -1 to 1: whether the forehead points along the slices' first axis."""
    facing = stack.answers["facing"]
    return _margin(facing[:, Facing.FORWARD], facing[:, Facing.BACKWARD])


def _margin(ayes: np.ndarray, noes: np.ndarray) -> float:
    return float((ayes - noes).sum() / (np.abs([ayes, noes]).sum() + _ABSTENTIONS))


def find_eye(stack: Stack, brain: Volume, size_mm: float) -> np.ndarray | None:
    """The centre of the best-supported eye, if any slice votes for one.

    Each blob of each slice is a candidate. Those outside the heaviest ball of candidates are outliers.
    """
    eye, within_slices = stack.answers["eye"], np.zeros((3, 3, 3), bool)
    within_slices[..., 1] = True
    blobs, count = ndimage.label(eye > 0.4, within_slices)
    if not count or Eye.PRESENT not in stack.classes("eye_present"):
        return None
    numbers = np.arange(1, count + 1)
    points = stack.grid.to_world(ndimage.center_of_mass(eye, blobs, numbers))
    weights = ndimage.sum_labels(eye, blobs, numbers)
    balls = spatial.KDTree(points).query_ball_point(points, 1.5 * EYE_RADIUS * size_mm)
    kept = max(balls, key=lambda ball: weights[ball].sum())
    centre = np.average(points[kept], axis=0, weights=weights[kept])
    # A dark patch at the brain's own edge can pass for an eye, whose centre lies a radius away from it.
    gaps = np.linalg.norm(brain.grid.to_world(np.argwhere(brain.array)) - centre, axis=1)
    return centre if gaps.min() > EYE_RADIUS * size_mm / 2 else None


def eye_angle_deg(eye_in_brain_mm: np.ndarray) -> float:
    """Of the plane through the brain's centre and both eyes; negative below the axial plane."""
    return float(np.degrees(np.arctan2(eye_in_brain_mm[2], eye_in_brain_mm[1])))


def solve(stack: Stack, grey: Volume, brain: Volume, usual_eye_deg: float) -> Factors:
    """`brain` is the mask on the stack's grid. With no falx or no eye, that tilt is left as it is."""
    along, _, normal = (stack.grid.affine[:3, :3] / stack.grid.spacing_mm).T
    place = Pose.of_mask(brain)
    m_a, m_s = (
        _reflection(axis, place.centre_mm) if vote < 0 else np.eye(4)
        for axis, vote in ((along, vote_forward(stack)), (normal, vote_upward(stack)))
    )
    reflected = (m_s @ m_a)[:3, :3]
    falx = fit_falx(falx_lines(grey, brain, place.size_mm), place.size_mm, np.random.default_rng(0))
    side = np.cross(along, normal)
    right = reflected @ falx.normal if falx else side
    right = right * np.copysign(1, right @ side)
    top = np.cross(right, along) / np.linalg.norm(np.cross(right, along))
    # One reflection alone would mirror the brain, so a left-right one completes it to a rotation.
    axes = np.stack([right * np.sign(np.linalg.det(reflected)), np.cross(top, right), top], axis=1)
    m_o, m_e = Pose(axes, place.centre_mm, place.size_mm).scan_to_brain, np.eye(4)
    if (eye := find_eye(stack, brain, place.size_mm)) is not None:
        pitch = usual_eye_deg - eye_angle_deg(transforms.apply(m_o @ m_s @ m_a, eye))
        m_e = transforms.affine(transforms.rotation((np.radians(pitch), 0, 0)))
    return Factors(m_e, m_o, m_s, m_a, eye, falx)


def _reflection(normal: np.ndarray, through_mm: np.ndarray) -> np.ndarray:
    return transforms.affine(np.eye(3) - 2 * np.outer(normal, normal), 2 * normal * (normal @ through_mm))
