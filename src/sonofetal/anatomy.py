"""Label values and the canonical frame.

The canonical frame is RAS+ in millimetres: x = 0 is the mid-sagittal plane, y points to the forehead,
z to the crown, and the origin is the centroid of the intracranial mask.

A brain's *size* is the cube root of its intracranial volume. It is the unit of length wherever the
code treats heads of all ages alike: a brain is about 1.2 sizes wide and 1.45 long.
"""

import re
from enum import IntEnum

import numpy as np


class BrainLabel(IntEnum):
    """Values of the brain label maps that the simulator takes its anatomy from."""

    WHITE_MATTER = 1
    VENTRICLE = 2
    CEREBELLUM = 3
    OUTER_CSF = 4
    CORTEX = 5
    DEEP_GREY = 6
    BRAINSTEM = 7
    CORPUS_CALLOSUM = 8


class Structure(IntEnum):
    """Values of `labels.nii.gz`."""

    CEREBELLUM = 1
    LATERAL_VENTRICLES = 2
    CAVUM = 3
    DEEP_GREY = 4
    BRAINSTEM = 5


STRUCTURE_NAMES = {int(structure): structure.name.lower().replace("_", " ") for structure in Structure}

REFERENCE_ICV_ML = 216.0
"""The volume that every brain is given when size is removed: a size of 60 mm, about 28 weeks."""


def size_mm(icv_ml: float) -> float:
    """The cube root of an intracranial volume."""
    return float((1000 * icv_ml) ** (1 / 3))


PLANES = ("transthalamic", "transventricular", "transcerebellar", "midsagittal", "coronal")
LANDMARKS = ("cavum", "thalami", "atria", "cerebellum")
_LANDMARK_SIZES_MM = (47, 75)
_LANDMARKS = (
    ((0.305, 0.040), (0.044, -0.031), (-0.158, -0.010), (-0.294, -0.336)),
    ((0.278, 0.042), (0.030, -0.007), (-0.170, -0.033), (-0.214, -0.368)),
)
"""y and z, in brain sizes, at those two sizes (22 and 35 weeks); `recipes/planes.py` prints them."""


def plane_key(name: object) -> str:
    """A plane's name as a user typed it, without letter case, hyphens and spaces."""
    return re.sub(r"[\W_]", "", str(name).lower())


def usual_landmarks_mm(size_mm: float) -> np.ndarray:
    """Where a typical brain of this size has its cavum, thalami, atria and cerebellum; shape (4, 3)."""
    share = np.interp(size_mm, _LANDMARK_SIZES_MM, (0, 1))
    return np.pad(np.average(_LANDMARKS, axis=0, weights=(1 - share, share)), ((0, 0), (1, 0))) * size_mm


def or_usual(landmarks_mm: np.ndarray, size_mm: float) -> np.ndarray:
    """With the usual place of each landmark that is NaN."""
    return np.where(np.isnan(landmarks_mm), usual_landmarks_mm(size_mm), landmarks_mm)


def standard_planes(landmarks_mm: np.ndarray) -> dict[str, np.ndarray]:
    """For each of `PLANES`, the rigid 4x4 from its own frame to the canonical one.

    In its own frame a plane is z = 0, with x to the right of its picture and y up. The three axial planes
    pass through the cavum and one other landmark; the coronal one passes through the thalami.
    """
    (cavum, thalami, *_), (x, y, z) = landmarks_mm, np.eye(3)
    frames = []
    for other in landmarks_mm[1:]:
        forward = (cavum - other) / np.linalg.norm(cavum - other)
        frames.append((x, forward, cavum - forward * (cavum @ forward)))
    frames += [(y, z, np.zeros(3)), (x, z, thalami * y)]
    return {
        name: np.vstack([np.stack([right, up, np.cross(right, up), origin], axis=1), (0, 0, 0, 1)])
        for name, (right, up, origin) in zip(PLANES, frames, strict=True)
    }
