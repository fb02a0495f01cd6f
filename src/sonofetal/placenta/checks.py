"""Where a placenta lies, and reasons for a person to look at its segmentation."""

import numpy as np
from scipy import ndimage

from sonofetal.flags import Flag
from sonofetal.geometry import Volume, filters
from sonofetal.geometry.field import lit_field
from sonofetal.geometry.masks import edge_share, softness
from sonofetal.geometry.resample import coarsen, resample_labels
from sonofetal.metrics.overlap import overlap
from sonofetal.placenta.settings import Settings
from sonofetal.placenta.shadow import shadow_share
from sonofetal.placenta.stages import Stages
from sonofetal.placenta.working import WHITE, Working

MIN_AGREEMENT = 0.8
"""Dice between the network's mask and the fused one."""
MAX_SOFTNESS, _SHARP = 1.3, 0.1
"""The first is a factor on the model's usual softness, which is taken to be at least the second."""
MAX_CUT_SHARE = 0.03
"""Of the mask's surface that may touch the edge of the field of view."""
MAX_SHADOW_SHARE = 0.08
"""Of the mask's surface that may lie in shadow, or end at one."""
_LEAST_LIKENESS = 0.5
"""Of the lowest likeness to the best atlas that training saw."""
_VOXELS_ACROSS = 56
VIEW_FLAGS = ("cut_off", "in_shadow")
MASK_FLAGS = (*VIEW_FLAGS, "stages_disagree", "uncertain_mask", "unlike_training", "starter_model")
"""What the pipeline says of its own mask, which a correction ends."""
# For each trait: its name in a message, and the factors on its lowest and highest value in training.
_TRAITS = {
    "field_mm": ("size of the field of view", 0.6, 1.6),
    "volume_ml": ("volume found", 0.5, 1.6),
    "smoothness": ("texture", 0.6, np.inf),
    "similarity": ("likeness to the best atlas", 0.7, np.inf),
}


def traits(image: Volume, mask: Volume) -> dict[str, float]:
    """Numbers in which a scan of another kind, or of a wrong voxel size, stands out."""
    middle = image.array[tuple(slice(n // 4, n - n // 4) for n in image.grid.shape)].astype(np.float32)
    smoothness = float(filters.blur(middle, 1.5).std() / (middle.std() + 1e-6))
    field_mm = float(np.cbrt(image.grid.extent_mm.prod()))
    return {"field_mm": field_mm, "volume_ml": mask.occupied_ml(), "smoothness": smoothness}


def model_flags(working: Working, stages: Stages, mask: Volume, settings: Settings) -> list[Flag]:
    """What the pipeline is unsure of. `mask` is boolean, on the working grid."""
    flags = []
    dice = agreement(stages)
    if dice < MIN_AGREEMENT:
        flags.append(
            Flag.review("stages_disagree", f"the network and label fusion disagree (Dice {dice:.2f})")
        )
    if softness(stages.network) > MAX_SOFTNESS * max(settings.softness, _SHARP):
        reason = "the network is less sure of the edge than usual, so the volume may be off"
        flags.append(Flag.review("uncertain_mask", reason))
    odd = [] if working.has_cone == settings.has_cone else ["outline"]
    values = traits(working.image, mask) | {"similarity": stages.similarity}
    for name, (low, high) in settings.seen.items():
        label, below, above = _TRAITS[name]
        if values[name] < low - (1 - below) * abs(low) or values[name] > above * abs(high):
            odd.append(label)
    if odd:
        reason = f"the scan is unlike the training set in its {' and '.join(odd)}"
        flags.append(Flag.review("unlike_training", reason))
    return flags


def is_foreign(stages: Stages, settings: Settings) -> bool:
    """So unlike every atlas that what was found means nothing."""
    return (
        "similarity" in settings.seen and stages.similarity < _LEAST_LIKENESS * settings.seen["similarity"][0]
    )


def agreement(stages: Stages) -> float:
    return overlap(stages.network.array > 0.5, stages.fusion > 0.5)["dice"]


def site(image: Volume, mask: Volume) -> str:
    """Anterior if the sac, the darkest of what surrounds the placenta, lies deeper than it."""
    reach = np.cbrt(1000 * mask.occupied_ml()) * 0.3 / image.grid.spacing_mm
    box = mask.occupied_box(int(3 * reach.max()))
    inside, grey = mask.array[box] != 0, filters.blur(image.array[box], 1)
    # The weight is greatest in the hollow of the placenta, which faces the sac.
    weight = filters.blur(inside, reach) ** 2 * ~inside * in_view(image)[box]
    dark = weight * np.maximum(1 - grey / (np.median(grey[inside]) + 1e-6), 0) ** 3
    depths = np.arange(inside.shape[2]) - ndimage.center_of_mass(inside)[2]
    return "anterior" if dark.sum(axis=(0, 1)) @ depths > 0 else "posterior"


def in_view(image: Volume) -> np.ndarray:
    """Voxels with an echo on both sides along at least two axes, so fluid and shadows count as seen."""
    lit, votes = image.array > 0, np.zeros(image.grid.shape, np.uint8)
    for axis in range(3):
        ahead = np.flip(np.logical_or.accumulate(np.flip(lit, axis), axis), axis)
        votes += np.logical_or.accumulate(lit, axis) & ahead
    return votes >= 2


def shadow_flags(working: Working, mask: Volume) -> list[Flag]:
    """Only a cone tells which way the beams go."""
    share = shadow_share(_coarse(working), mask) if working.has_cone else 0.0
    if share <= MAX_SHADOW_SHARE:
        return []
    reason = f"the mask runs into shadow ({share:.0%} of its surface), where more may be hidden"
    return [Flag.review("in_shadow", reason)]


def _coarse(working: Working) -> Volume:
    """Prepared grey, with its speckle averaged out."""
    image = coarsen(working.image, working.image.grid.extent_mm.max() / _VOXELS_ACROSS)
    return Volume(image.array / WHITE, image.grid)


def cut_off_flags(scan: Volume, working: Working, mask: Volume) -> list[Flag]:
    if scan.field_of_view:
        seen = resample_labels(scan.field_of_view, mask.grid.moved(working.to_scan)).array
    else:
        seen = in_view(working.image) & resample_labels(lit_field(_coarse(working)), mask.grid).array
    share = edge_share(mask, seen, depth=2)
    if share <= MAX_CUT_SHARE:
        return []
    reason = f"the mask is cut off by the field of view ({share:.0%} of its surface is at the edge)"
    return [Flag.review("cut_off", reason)]
