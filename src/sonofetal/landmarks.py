"""The landmarks that define the standard planes, found among a brain's structures."""

import numpy as np

from sonofetal.anatomy import Structure
from sonofetal.geometry import Volume


def find_landmarks(structures: Volume) -> np.ndarray:
    """Those of `anatomy.LANDMARKS`, shape (4, 3), each on the mid-sagittal plane.

    `structures` holds `Structure` values in the canonical frame, in units of brain size. One hemisphere is
    enough. A landmark whose structure is lacking is NaN.
    """

    def points(*values: Structure) -> np.ndarray:
        found = structures.grid.to_world(np.argwhere(np.isin(structures.array, values)))
        found[:, 0] = np.abs(found[:, 0])
        return found

    def centre(chosen: np.ndarray) -> np.ndarray:
        return chosen.mean(axis=0) * (0, 1, 1) if len(chosen) else np.full(3, np.nan)

    deep = points(Structure.DEEP_GREY)
    fluid = points(Structure.LATERAL_VENTRICLES, Structure.CAVUM)
    _, middle, height = centre(deep)
    # The thalami are the back of the deep grey, and the cavum's place is between the frontal horns.
    thalami = centre(deep[(deep[:, 0] < 0.15) & (deep[:, 1] < middle)])
    cavum = centre(fluid[(fluid[:, 0] < 0.1) & (fluid[:, 1] > middle + 0.08) & (fluid[:, 2] > height - 0.03)])
    atria = centre(fluid[(fluid[:, 0] > 0.15) & (np.abs(fluid[:, 1] - thalami[1] + 0.2) < 0.05)])
    return np.array([cavum, thalami, atria, centre(points(Structure.CEREBELLUM))])
