"""Label values and the canonical frame.

The canonical frame is RAS+ in millimetres: x = 0 is the mid-sagittal plane, y points to the forehead,
z to the crown, and the origin is the centroid of the intracranial mask.

A brain's *size* is the cube root of its intracranial volume. It is the unit of length wherever the
code treats heads of all ages alike: a brain is about 1.2 sizes wide and 1.45 long.
"""

from enum import IntEnum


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


REFERENCE_ICV_ML = 216.0
"""The volume that every brain is given when size is removed: a size of 60 mm, about 28 weeks."""


def size_mm(icv_ml: float) -> float:
    """The cube root of an intracranial volume."""
    return float((1000 * icv_ml) ** (1 / 3))
