"""From a prepared scan to one pose: locate the brain, score hypotheses, and refine the best."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import expit, softmax

from sonofetal.brain import views
from sonofetal.brain.networks import CloseLook, Networks, Opinion
from sonofetal.brain.pose import Pose
from sonofetal.geometry import transforms
from sonofetal.geometry.masks import likeliest_region, main_regions

DISTINCT_DEG = 30.0
"""Poses further apart than this are rivals; nearer ones are the same answer."""
_CLEAR_MARGIN = 4.0
_SETTLED_DEG = 3.0
_WIDE_FIELD = 4.5
"""In brain sizes."""
_AROUND = 1.4 * np.vstack([np.eye(3), -np.eye(3), np.array([*product((-1, 1), repeat=3)]) / np.sqrt(3)])
"""Where a neighbour may lie, in brain sizes: towards each face and each corner of a cube."""
_SECOND_THRESHOLD, _SECOND_SHARE = 0.3, 0.1
"""The probability, and the share of the first brain's volume, from which a second is worth a look."""


@dataclass(frozen=True, eq=False)
class Finding:
    look: CloseLook
    head: float
    """The probability that this is a fetal head at all."""
    confidence: float
    """The probability that the pose is the right way round."""


def find_brain(networks: Networks) -> Finding | None:
    """None if nothing in the scan resembles a brain. Hard scans get a second, wider search."""
    start = _locate(networks)
    return None if start is None else _follow(networks, start)


def find_other_brains(networks: Networks, known: Pose) -> Iterator[Finding]:
    """What else looks like a brain, once the head at that pose is hidden from the locator."""
    for field in _fields_beside(networks, known):
        blob = main_regions(networks.locate(field, hidden=known), _SECOND_THRESHOLD)
        if blob is None or blob.occupied_ml() < _SECOND_SHARE * known.size_mm**3 / 1000:
            continue
        start = replace(Pose.of_mask(blob), size_mm=known.size_mm)
        best = _hypotheses(networks, [start], transforms.LONG_AXIS_ROTATIONS, keep=2)[0]
        if best.head < 0 or not _is_apart(best.pose, known):
            continue
        finding = _follow(networks, best.pose)
        if _is_apart(finding.look.opinion.pose, known):
            yield finding


def _is_apart(other: Pose, known: Pose) -> bool:
    return bool(np.linalg.norm(other.centre_mm - known.centre_mm) > 0.8 * known.size_mm)


def _fields_beside(networks: Networks, known: Pose) -> Iterator[Pose]:
    """The whole scan; and if a head is small in that, closer views around the known one."""
    whole = views.whole_scan(networks.working.grid)
    yield whole
    if whole.size_mm > _WIDE_FIELD * known.size_mm:
        for offset in _AROUND:
            yield Pose(whole.axes, known.centre_mm + known.size_mm * offset, 3.2 * known.size_mm)


def _follow(networks: Networks, start: Pose) -> Finding:
    rivals = _hypotheses(networks, [start], transforms.LONG_AXIS_ROTATIONS, keep=3)
    if not _is_clear(rivals):
        # The first round has put the centre and size right, which a poor mask may not have.
        best = rivals[0].pose
        askew = best.turned(transforms.rotation((0, np.pi / 4, 0)))
        rivals = _distinct(rivals + _hypotheses(networks, [best, askew], transforms.CUBE_ROTATIONS, keep=8))
    contenders = [rival for rival in rivals[:3] if rival.upright > rivals[0].upright - _CLEAR_MARGIN]
    looks = [networks.refine(rival.pose) for rival in contenders]
    support = [rival.upright + look.opinion.upright for rival, look in zip(contenders, looks, strict=True)]
    winner = int(np.argmax(support))
    look = looks[winner]
    for _ in range(3):
        if look.opinion.step_deg < _SETTLED_DEG:
            break
        look = networks.refine(look.opinion.pose)
    look = networks.refine(look.opinion.pose, both_ways=True)
    same = [transforms.angle_deg(o.opinion.pose.axes, look.opinion.pose.axes) < DISTINCT_DEG for o in looks]
    share = float(softmax(np.array(support) / 2) @ same)
    upright = float(expit((contenders[winner].upright + look.opinion.upright) / 2))
    return Finding(look, float(expit((contenders[winner].head + look.opinion.head) / 2)), share * upright)


def _locate(networks: Networks) -> Pose | None:
    field = views.whole_scan(networks.working.grid)
    for _ in range(2):
        probability = networks.locate(field)
        blob = likeliest_region(probability)
        if blob is None or blob.array.sum() < 8:
            return None
        pose = Pose.of_mask(blob)
        if pose.size_mm > 0.22 * field.size_mm:
            break
        field = Pose(field.axes, pose.centre_mm, max(3 * pose.size_mm, field.size_mm / 2.5))
    return pose


def _hypotheses(networks: Networks, starts: list[Pose], turns: np.ndarray, keep: int) -> list[Opinion]:
    """Try some cube rotations of each start, and follow the corrections of the best few."""
    opinions = sorted(networks.score(starts, turns), key=lambda o: -o.upright)[:keep]
    for _ in range(2):
        opinions = _distinct(networks.score([opinion.pose for opinion in opinions]))
    return opinions


def _distinct(opinions: list[Opinion]) -> list[Opinion]:
    """The best opinion of each group of like poses, best first."""
    kept: list[Opinion] = []
    for opinion in sorted(opinions, key=lambda o: -o.upright):
        if all(transforms.angle_deg(opinion.pose.axes, other.pose.axes) > DISTINCT_DEG for other in kept):
            kept.append(opinion)
    return kept


def _is_clear(rivals: list[Opinion]) -> bool:
    return rivals[0].upright > 2.5 and all(other.upright < 0 for other in rivals[1:])
