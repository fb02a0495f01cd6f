"""The right answers for any stack, from a volume's mask, eyes and pose."""

import numpy as np

from sonofetal.brain.pose import Pose
from sonofetal.brain.slices.tasks import Eye, Facing, Level, Stack
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.resample import resample

EYE_RADIUS = 0.11
"""In brain sizes, as are the heights below."""
_MIDDLE_BAND, _FACING_BAND = 0.06, (-0.42, 0.3)
_AXIAL_DEG, _NOT_AXIAL_DEG = 30.0, 50.0
_LEAST_SECTION = 0.1
"""In square brain sizes. A smaller section of brain tells nothing of level or direction."""


def derive_labels(grid: Grid, mask: Volume | None, pose: Pose | None, eyes_mm: np.ndarray | None) -> Stack:
    """A classifier's label is 1 for each class that would be right, so a row of ones says nothing.

    `mask` and `pose` are None where there is no head. With `eyes_mm` None, there is no eye map.
    """
    count, ignored = grid.shape[2], np.zeros(grid.shape[2], int)
    skull = resample(mask, grid).array if mask else np.zeros(grid.shape, np.float32)
    classes, tilt_deg = {"level": ignored, "facing": ignored, "eye_present": ignored}, 180.0
    answers = {"skull": skull}
    if eyes_mm is not None:
        answers["eye"] = np.zeros(grid.shape, np.float32)
    if pose:
        along, _, normal = (grid.affine[:3, :3] / grid.spacing_mm).T @ pose.axes
        tilt_deg = np.degrees(np.arccos(min(abs(along[1]), abs(normal[2]), 1)))
        offsets = [
            (np.arange(count) - grid.to_index(point)[2]) * grid.spacing_mm[2] / pose.size_mm
            for point in (pose.centre_mm, *(() if eyes_mm is None else eyes_mm))
        ]
        for eye in () if eyes_mm is None else eyes_mm:
            away = np.linalg.norm(np.moveaxis(grid.points_mm(), 0, -1) - eye.astype(np.float32), axis=-1)
            answers["eye"] += np.clip(0.5 + (EYE_RADIUS * pose.size_mm - away) / grid.spacing_mm[0], 0, 1)
        if tilt_deg < _NOT_AXIAL_DEG:
            height = offsets[0] * np.sign(normal[2])
            shown = skull.sum(axis=(0, 1)) * (grid.spacing_mm[0] / pose.size_mm) ** 2 > _LEAST_SECTION
            level = np.where(height > 0, Level.SUPERIOR, Level.INFERIOR) * (np.abs(height) > _MIDDLE_BAND)
            facing = Facing.FORWARD if along[1] > 0 else Facing.BACKWARD
            to_eye = np.abs([np.full(count, np.inf), *offsets[1:]]).min(axis=0) / EYE_RADIUS
            classes = {
                "level": level * shown,
                "facing": facing * shown * (height > _FACING_BAND[0]) * (height < _FACING_BAND[1]),
                "eye_present": np.select([to_eye < 0.75, to_eye > 1.15], [Eye.PRESENT, Eye.ABSENT * shown]),
            }
    answers |= {task: np.eye(3)[chosen] for task, chosen in classes.items()}
    if eyes_mm is None:
        answers["eye_present"] = np.ones((count, 3))
    if _AXIAL_DEG < tilt_deg < _NOT_AXIAL_DEG:
        for task in classes:
            answers[task][:, 0] = 1
    return Stack(grid, answers)
