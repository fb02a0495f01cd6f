"""A brain label map, prepared once so that many heads can be painted from it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sonofetal.anatomy import BrainLabel, size_mm
from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, Volume, filters, transforms
from sonofetal.geometry.resample import resample, resample_labels
from sonofetal.simulate.landmarks import find_landmarks

GRID = Grid.centred((112, 132, 124), 0.015, (0, 0, -0.04))
"""In the canonical frame, in units of brain size."""


@dataclass(frozen=True, eq=False)
class Atlas:
    """Arrays on `GRID`. `distance` is from the inner skull, negative inside."""

    name: str
    labels: np.ndarray
    distance: np.ndarray
    nearness: np.ndarray
    """Near 1 within the cerebellum and fading around it: where the tentorium and cisterna magna are."""
    width: float
    length: float
    landmarks: np.ndarray

    @classmethod
    def from_labels(cls, name: str, volume: Volume) -> "Atlas":
        """`volume` holds `BrainLabel` values along the canonical axes, at any position and scale."""
        values = set(np.unique(volume.array).tolist())
        if not {BrainLabel.WHITE_MATTER, BrainLabel.OUTER_CSF} <= values <= {0, *BrainLabel}:
            raise ScanError(
                f"{name}: not a brain label map. It needs the values 1 (white matter) and 4 (outer CSF), "
                "and none but 0 to 8; see docs/simulator.md."
            )
        mask = ndimage.binary_fill_holes(volume.array > 0)
        size = size_mm(mask.sum() * volume.grid.voxel_ml)
        centre = volume.grid.to_world(ndimage.center_of_mass(mask))
        to_unit = transforms.affine(np.eye(3) / size, -centre / size)
        inside = resample(Volume(filters.blur(mask, 0.8), volume.grid).moved(to_unit), GRID).array > 0.5
        labels = resample_labels(volume.moved(to_unit), GRID).array.astype(np.uint8)
        labels[labels == 0] = BrainLabel.OUTER_CSF
        steps = np.where(
            inside,
            0.5 - ndimage.distance_transform_edt(inside),
            ndimage.distance_transform_edt(~inside) - 0.5,
        )
        step = float(GRID.spacing_mm[0])
        width, length = (float(inside.any(axis=others).sum()) * step for others in ((1, 2), (0, 2)))
        nearness = filters.blur(labels == BrainLabel.CEREBELLUM, 4)
        landmarks = find_landmarks(Volume(labels, GRID))
        return cls(name, labels, filters.blur(steps, 0.8) * step, nearness, width, length, landmarks)
