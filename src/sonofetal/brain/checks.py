"""Reasons for a person to look at an alignment before using it."""

import numpy as np

from sonofetal.brain.search import Finding
from sonofetal.geometry import Volume
from sonofetal.geometry.masks import within_hull
from sonofetal.geometry.resample import resample_labels

MIN_HEAD_PROBABILITY, SURE_HEAD_PROBABILITY = 0.95, 0.998
"""High, because the search ends at whatever in a scan looks most like a head."""
MIN_CONFIDENCE = 0.9
MAX_EXPECTED_ERROR_DEG = 8.0
MAX_SOFTNESS = 0.06
"""Of p(1 - p) summed over the brain's probability map, as a share of its volume. About 0.04 is usual."""
MAX_UNSEEN_SHARE = 0.01
ICV_RANGE_ML = (8.0, 650.0)
"""From a small head at 14 weeks to a large one at term."""


def is_head(finding: Finding) -> bool:
    doubted = _pose_is_uncertain(finding) or _mask_is_uncertain(finding)
    return finding.head > (SURE_HEAD_PROBABILITY if doubted else MIN_HEAD_PROBABILITY)


def confidence(finding: Finding) -> float:
    """Nearly all poses are surely the right way round, so the expected error is what ranks them."""
    return finding.confidence / (1 + (finding.look.opinion.error_deg / (2 * MAX_EXPECTED_ERROR_DEG)) ** 2)


def model_doubts(finding: Finding) -> dict[str, str]:
    """A reason under each flag that applies."""
    found = {}
    if _pose_is_uncertain(finding) or finding.head < SURE_HEAD_PROBABILITY:
        found["uncertain_pose"] = "the pose is uncertain; check the aligned planes"
    if _mask_is_uncertain(finding):
        found["uncertain_mask"] = "the skull is hard to see, so the volume may be off; check the outline"
    return found


def _pose_is_uncertain(finding: Finding) -> bool:
    return finding.confidence < MIN_CONFIDENCE or finding.look.opinion.error_deg > MAX_EXPECTED_ERROR_DEG


def _mask_is_uncertain(finding: Finding) -> bool:
    brain = finding.look.probability.array
    return bool(np.sum(brain * (1 - brain)) > MAX_SOFTNESS * brain.sum())


def mask_doubts(brain: Volume, grey: Volume, field_of_view: Volume | None) -> dict[str, str]:
    """The same for a boolean mask, on one grid with the grey around it."""
    found, icv_ml = {}, brain.occupied_ml()
    if (unseen := unseen_share(brain, grey, field_of_view)) > MAX_UNSEEN_SHARE:
        found["cut_off"] = (
            f"the head is cut off by the field of view (about {unseen:.0%} of the brain is outside)"
        )
    if not ICV_RANGE_ML[0] <= icv_ml <= ICV_RANGE_ML[1]:
        found["implausible_size"] = (
            f"no fetus of 14-42 weeks has a brain of this size ({icv_ml:.3g} mL); check the voxel size"
        )
    return found


def unseen_share(brain: Volume, grey: Volume, field_of_view: Volume | None) -> float:
    """The share of a mask outside the field of view. `brain` and `grey` are on one grid."""
    if field_of_view:
        return float(np.mean(~resample_labels(field_of_view, brain.grid).array[brain.array]))
    lit = grey.array > 1e-4
    return 0.0 if lit[brain.array].all() else float(np.mean(~within_hull(lit)[brain.array]))
