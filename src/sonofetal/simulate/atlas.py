"""A brain label map, prepared once so that many heads can be painted from it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sonofetal.anatomy import BrainLabel, Structure, size_mm
from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, Volume, filters, transforms
from sonofetal.geometry.resample import resample, resample_labels
from sonofetal.landmarks import find_landmarks

GRID = Grid.centred((112, 132, 124), 0.015, (0, 0, -0.04))
"""In the canonical frame, in units of brain size."""
_STEP = float(GRID.spacing_mm[0])


@dataclass(frozen=True, eq=False)
class Atlas:
    """Arrays on `GRID`. Distances are negative inside."""

    name: str
    labels: np.ndarray
    """Without the lateral ventricles and the cerebellum, which each head has in a size of its own."""
    distance: np.ndarray
    """From the inner skull."""
    ventricles: np.ndarray
    cerebellum: np.ndarray
    pia: np.ndarray
    cavum: np.ndarray
    """Flat: the distance, in y and z, from the cavum's outline on the midline."""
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
        width, length = (float(inside.any(axis=others).sum()) * _STEP for others in ((1, 2), (0, 2)))
        lateral, cavum = _parts_of_ventricles(labels)
        cerebellum = labels == BrainLabel.CEREBELLUM
        structures = np.select(
            [cerebellum, lateral, labels == BrainLabel.DEEP_GREY],
            [Structure.CEREBELLUM, Structure.LATERAL_VENTRICLES, Structure.DEEP_GREY],
        )
        labels[lateral] = BrainLabel.WHITE_MATTER
        labels[cerebellum] = BrainLabel.OUTER_CSF
        surfaces = (inside, lateral, cerebellum, labels != BrainLabel.OUTER_CSF, cavum)
        distance, ventricles, cerebellum, pia, outline = map(_signed_distance, surfaces)
        landmarks = find_landmarks(Volume(structures, GRID))
        return cls(name, labels, distance, ventricles, cerebellum, pia, outline[0], width, length, landmarks)


def atlas_index(points: np.ndarray) -> np.ndarray:
    """For points (3, n) in brain sizes."""
    return (points - GRID.affine[:3, 3:].astype(np.float32)) / _STEP


def _parts_of_ventricles(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their label without the third and fourth ventricles, and on the midline alone the cavum's part."""
    _, middle, height = find_landmarks(Volume((labels == BrainLabel.DEEP_GREY) * Structure.DEEP_GREY, GRID))[
        1
    ]
    x, y, z = GRID.points_mm()
    third = (np.abs(x) < 0.05) & (z < height + np.clip(0.22 - (y - middle), 0, 0.075))
    fourth = (np.abs(x) < 0.16) & (z < height - 0.2) | (np.abs(x) < 0.08) & (z < height - 0.06)
    lateral = (labels == BrainLabel.VENTRICLE) & ~third & ~fourth
    cavum = lateral & (np.abs(x) < 0.03) & (y > middle)
    return lateral, cavum.any(axis=0, keepdims=True)


def _signed_distance(inside: np.ndarray) -> np.ndarray:
    if not inside.any():
        return np.ones(inside.shape, np.float32)
    outwards, inwards = ndimage.distance_transform_edt(~inside), ndimage.distance_transform_edt(inside)
    return filters.blur(np.where(inside, 0.5 - inwards, outwards - 0.5), 0.8) * _STEP
