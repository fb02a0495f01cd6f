"""Reasons for a person to look at an alignment before using it."""

import numpy as np
from scipy.spatial import ConvexHull

from sonofetal.brain.search import Finding
from sonofetal.geometry import Volume
from sonofetal.geometry.resample import resample_labels

MIN_CONFIDENCE = 0.9
MAX_EXPECTED_ERROR_DEG = 8.0
MAX_UNSEEN_SHARE = 0.01
ICV_RANGE_ML = (8.0, 650.0)
"""From a small head at 14 weeks to a large one at term."""


def doubts(finding: Finding, unseen: float, icv_ml: float) -> dict[str, str]:
    """A reason under each flag that applies."""
    found = {}
    if unseen > MAX_UNSEEN_SHARE:
        found["cut_off"] = (
            f"the head is cut off by the field of view (about {unseen:.0%} of the brain is outside)"
        )
    if finding.confidence < MIN_CONFIDENCE or finding.look.opinion.error_deg > MAX_EXPECTED_ERROR_DEG:
        found["uncertain_pose"] = "the pose is uncertain; check the aligned planes"
    if not ICV_RANGE_ML[0] <= icv_ml <= ICV_RANGE_ML[1]:
        found["implausible_size"] = (
            f"no fetus of 14-42 weeks has a brain of this size ({icv_ml:.3g} mL); check the voxel size"
        )
    return found


def unseen_share(brain: Volume, grey: Volume, field_of_view: Volume | None) -> float:
    """The share of a mask outside the field of view. `brain` and `grey` are on one grid.

    Where the file gives no field of view, the convex hull of all that is not background stands for it:
    a hull bridges shadows and fluid, which can be as black as the outside.
    """
    if field_of_view:
        return float(np.mean(~resample_labels(field_of_view, brain.grid).array[brain.array]))
    lit = grey.array > 1e-4
    i, j = np.nonzero(lit.any(axis=2))
    if not i.size:
        return 1.0
    first, last = lit.argmax(axis=2)[i, j], lit.shape[2] - 1 - lit[..., ::-1].argmax(axis=2)[i, j]
    ends = np.concatenate([np.stack([i, j, first - 0.5], axis=1), np.stack([i, j, last + 0.5], axis=1)])
    if np.linalg.matrix_rank(ends - ends[0]) < 3:
        return 1.0
    faces = ConvexHull(ends).equations
    dark = np.argwhere(brain.array & ~lit)
    outside = (dark @ faces[:, :3].T + faces[:, 3]).max(axis=1) > 0
    return float(outside.sum() / brain.array.sum())
