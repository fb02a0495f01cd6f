"""Reasons for a person to look at an alignment before using it."""

import numpy as np

from sonofetal.anatomy import size_mm
from sonofetal.brain.search import Finding
from sonofetal.flags import Flag
from sonofetal.geometry import Volume
from sonofetal.geometry.field import lit_field
from sonofetal.geometry.masks import edge_share, softness
from sonofetal.geometry.prepare import prepare
from sonofetal.geometry.resample import coarsen, resample, resample_labels

MIN_HEAD_PROBABILITY, SURE_HEAD_PROBABILITY = 0.95, 0.998
"""High, because the search ends at whatever in a scan looks most like a head."""
SECOND_HEAD_PROBABILITY = 0.98
MIN_CONFIDENCE = 0.9
MAX_EXPECTED_ERROR_DEG = 8.0
MAX_SOFTNESS = 0.06
"""Of p(1 - p) summed over the brain's probability map, as a share of its volume. About 0.04 is usual."""
MAX_UNSEEN_SHARE = 0.01
ICV_RANGE_ML = (8.0, 650.0)
"""From a small head at 14 weeks to a large one at term."""
MAX_EDGE_SHARE = 0.05
POSE_FLAGS = ("uncertain_pose", "outside_protocol", "no_falx", "no_eye", "doubtful_eye")
MASK_FLAGS = ("uncertain_mask", "cut_off", "implausible_size", "second_head")
"""What a model says of its own pose and of its own mask, which a correction of either ends."""
_VOXELS_ACROSS = 20
_NOISY_FLAT, _FAINT_SHARE = 0.06, 0.08
"""Grey that varies this little may be a noisy fill, or faint tissue in up to that share of a brain."""


def is_head(finding: Finding) -> bool:
    doubted = _pose_is_uncertain(finding) or _mask_is_uncertain(finding)
    return finding.head > (SURE_HEAD_PROBABILITY if doubted else MIN_HEAD_PROBABILITY)


def confidence(finding: Finding) -> float:
    """Nearly all poses are surely the right way round, so the expected error is what ranks them."""
    return finding.confidence / (1 + (finding.look.opinion.error_deg / (2 * MAX_EXPECTED_ERROR_DEG)) ** 2)


def model_flags(finding: Finding) -> list[Flag]:
    flags = []
    if _pose_is_uncertain(finding) or finding.head < SURE_HEAD_PROBABILITY:
        flags.append(Flag.review("uncertain_pose", "the pose is uncertain; check the aligned planes"))
    if _mask_is_uncertain(finding):
        reason = "the skull is hard to see, so the volume may be off; check the outline"
        flags.append(Flag.review("uncertain_mask", reason))
    return flags


def second_head_flag() -> Flag:
    return Flag.review("second_head", "the scan shows a second head; check which one was measured")


def _pose_is_uncertain(finding: Finding) -> bool:
    return finding.confidence < MIN_CONFIDENCE or finding.look.opinion.error_deg > MAX_EXPECTED_ERROR_DEG


def _mask_is_uncertain(finding: Finding) -> bool:
    return softness(finding.look.probability) > MAX_SOFTNESS


def predicted_mask_flags(brain: Volume, grey: Volume, field_of_view: Volume | None) -> list[Flag]:
    """For a boolean mask on one grid with the grey around it. A model's mask goes on beyond the scan."""
    flags = []
    unseen = unseen_share(brain, grey, field_of_view)
    if unseen > MAX_UNSEEN_SHARE:
        flags.append(_cut_off(f"about {unseen:.0%} of the brain is outside"))
    return flags + _size_flags(brain.occupied_ml())


def drawn_mask_flags(scan: Volume, mask: Volume) -> list[Flag]:
    """For a mask on the scan's grid. A person's mask stops where the scan does, so its edge tells."""
    icv_ml = mask.occupied_ml()
    if scan.field_of_view:
        seen = coarsen(scan.field_of_view, size_mm(icv_ml) / _VOXELS_ACROSS)
        seen = Volume(seen.array > 0.5, seen.grid)
    else:
        grey = coarsen(prepare(scan), size_mm(icv_ml) / _VOXELS_ACROSS)
        seen = lit_field(grey)
    brain = Volume(resample(mask.cropped(mask.occupied_box(1)), seen.grid).array > 0.5, seen.grid)
    share = edge_share(brain, seen.array, depth=1)
    flags = [_cut_off(f"{share:.0%} of the mask's surface is at the edge")] if share > MAX_EDGE_SHARE else []
    return flags + _size_flags(icv_ml)


def _cut_off(detail: str) -> Flag:
    return Flag.review("cut_off", f"the head is cut off by the field of view ({detail})")


def _size_flags(icv_ml: float) -> list[Flag]:
    if ICV_RANGE_ML[0] <= icv_ml <= ICV_RANGE_ML[1]:
        return []
    reason = f"no fetus of 14-42 weeks has a brain of this size ({icv_ml:.3g} mL); check the voxel size"
    return [Flag.review("implausible_size", reason)]


def unseen_share(brain: Volume, grey: Volume, field_of_view: Volume | None) -> float:
    """The share of a mask outside the field of view. `brain` and `grey` are on one grid."""
    if field_of_view:
        return _share_outside(brain, field_of_view)
    coarse = coarsen(grey, size_mm(brain.occupied_ml()) / _VOXELS_ACROSS)
    share = _share_outside(brain, lit_field(coarse, _NOISY_FLAT))
    if MAX_UNSEEN_SHARE < share <= _FAINT_SHARE:
        return _share_outside(brain, lit_field(coarse))
    return share


def _share_outside(brain: Volume, seen: Volume) -> float:
    return float(np.mean(~resample_labels(seen, brain.grid).array[brain.array]))
