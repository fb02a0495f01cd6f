"""Agreement between two masks on one grid."""

import numpy as np
from scipy import ndimage, spatial

from sonofetal.geometry import Volume


def overlap(found: np.ndarray, truth: np.ndarray, agreeing: int | None = None) -> dict[str, float]:
    """Dice, Jaccard, precision and recall of the non-zero voxels. A ratio of nothing to nothing is 0.

    For several structures, `agreeing` is the number of voxels that both give to the same one.
    """
    ours = int(np.count_nonzero(found))
    theirs = int(np.count_nonzero(truth))
    both = int(np.count_nonzero(np.logical_and(found, truth))) if agreeing is None else agreeing
    ratios = {
        "dice": (2 * both, ours + theirs),
        "jaccard": (both, ours + theirs - both),
        "precision": (both, ours),
        "recall": (both, theirs),
    }
    return {name: top / max(bottom, 1) for name, (top, bottom) in ratios.items()}


def surface_distances(found: Volume, truth: Volume) -> dict[str, float]:
    """Mean and 95th percentile of the distances, both ways, between two non-empty masks' surfaces."""
    ours, theirs = _surface_mm(found), _surface_mm(truth)
    gaps = np.concatenate([spatial.KDTree(a).query(b)[0] for a, b in ((ours, theirs), (theirs, ours))])
    return {"surface_mm": float(gaps.mean()), "surface95_mm": float(np.percentile(gaps, 95))}


def _surface_mm(mask: Volume) -> np.ndarray:
    tight = mask.cropped(mask.occupied_box())
    inside = tight.array != 0
    return tight.grid.to_world(np.argwhere(inside & ~ndimage.binary_erosion(inside)))
