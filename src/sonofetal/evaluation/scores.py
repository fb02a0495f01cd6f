"""One scan's result against its label."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sonofetal import anatomy, growth
from sonofetal.brain.pose import Pose
from sonofetal.brain.slices.labels import derive_labels
from sonofetal.brain.slices.tasks import Stack
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.datasets.truth import Truth
from sonofetal.evaluation.slices import Tallies, tally_slices
from sonofetal.geometry import Volume, transforms
from sonofetal.geometry.masks import within_hull
from sonofetal.metrics.overlap import overlap, surface_distances
from sonofetal.metrics.skull import skull_error
from sonofetal.study.kinds import BRAIN
from sonofetal.study.measures import measures_of

Row = dict[str, Any]
SIZE_ERRORS = {measure.name: f"{measure.stem}_error_pct" for measure in measures_of(BRAIN) if measure.is_size}
SIZE_ERRORS["cavum_ml"] = "cavum_volume_error_pct"  # Its width has the same stem.
"""By a measure's name, its score where the pose file gives its true value."""
_EYE_SPACING = 0.5
"""In brain sizes, for a scan of unknown age."""


def about(case: str, status: str, truth: Truth, is_brain: bool) -> Row:
    """All that a refused scan is scored by."""
    return {
        "case": case,
        "status": status,
        "data": "simulated" if truth.simulated else "real",
        "present": not truth.headless,
        "age_weeks": truth.age_weeks,
        "group": truth.group,
        "posed": is_brain and truth.scan_to_brain is not None and not truth.pose_is_predicted,
    }


def mask_scores(mask: Volume, label: Volume, agreeing: int | None = None) -> Row:
    """`label` is not empty. `agreeing` is as in `overlap`."""
    distances = surface_distances(mask, label) if mask.array.any() else {}
    volumes = {"found_ml": mask.occupied_ml(), "true_ml": label.occupied_ml()}
    return overlap(mask.array, label.array, agreeing) | distances | volumes


def brain_scores(found: Mapping[str, Any], label: Volume, scan: ScanRef) -> Row:
    """`found` has the fields of a brain's `result.json`, and the scan has a true pose."""
    truth = scan.truth()
    ours, theirs = np.array(found["scan_to_brain"]), np.array(truth.scan_to_brain)
    row: Row = {"rotation_deg": transforms.angle_deg(ours, theirs)} | skull_error(label, ours, theirs)
    row |= {
        "up_right": int(ours[2, :3] @ theirs[2, :3] > 0),
        "front_right": int(ours[1, :3] @ theirs[1, :3] > 0),
    }
    for name, score in SIZE_ERRORS.items():
        size = found.get(name)
        true_size = truth.size(name)
        if size and true_size:
            row[score] = 100 * abs(size / true_size - 1)
    centre = transforms.apply(np.linalg.inv(theirs), np.zeros(3))
    for name in anatomy.PLANES if found.get("planes") and truth.planes else ():
        row |= _plane_errors(
            name, np.array(found["planes"][name]), np.array((truth.planes or {})[name]), centre
        )
    if "eye_mm" in found and truth.eyes is not None:
        spacing = (
            growth.eye_spacing_mm(truth.age_weeks)
            if truth.age_weeks
            else _EYE_SPACING * anatomy.size_mm(label.occupied_ml())
        )
        row |= _eye_scores(found["eye_mm"], truth.eyes, spacing, scan.load())
    return row


def _plane_errors(name: str, ours: np.ndarray, theirs: np.ndarray, centre_mm: np.ndarray) -> Row:
    """The distance is taken where the true plane passes nearest to the brain's centre."""
    foot = centre_mm - theirs[:3] * (theirs[:3] @ centre_mm + theirs[3])
    angle = np.degrees(np.arccos(min(abs(ours[:3] @ theirs[:3]), 1)))
    return {f"{name}_deg": float(angle), f"{name}_mm": float(abs(ours[:3] @ foot + ours[3]))}


def _eye_scores(found_mm: Any, eyes_mm: np.ndarray, spacing_mm: float, image: Volume) -> Row:
    """Nothing, unless an eye's centre lies in the field of view."""
    coarse = image.cropped((slice(None, None, 2),) * 3)
    index, seen = (
        coarse.grid.to_index(eyes_mm).round().astype(int),
        within_hull(coarse.array > coarse.array.min()),
    )
    if not seen[tuple(index[((index >= 0) & (index < seen.shape)).all(axis=1)].T)].any():
        return {}
    if found_mm is None:
        return {"eye_found": 0}
    gap = float(np.linalg.norm(eyes_mm - found_mm, axis=1).min())
    return {"eye_found": int(gap < spacing_mm / 2), "eye_error_mm": gap}


def true_pose(label: Volume, truth: Truth) -> Pose:
    return Pose.of_mask(label, np.array(truth.scan_to_brain)[:3, :3].T)


def slice_tallies(stack: Stack, label: Volume, truth: Truth) -> Tallies:
    return tally_slices(stack, derive_labels(stack.grid, label, true_pose(label, truth), truth.eyes))
