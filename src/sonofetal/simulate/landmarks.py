"""The structures that define the standard planes, found in a brain label map."""

import numpy as np

from sonofetal.anatomy import BrainLabel
from sonofetal.geometry import Volume


def find_landmarks(labels: Volume) -> np.ndarray:
    """The cavum, thalami, atria and cerebellum, shape (4, 3), each on the mid-sagittal plane.

    `labels` is in the canonical frame, in units of brain size. A structure that it lacks gives NaN.
    """

    def points(*values: BrainLabel) -> np.ndarray:
        found = labels.grid.to_world(np.argwhere(np.isin(labels.array, values)))
        found[:, 0] = np.abs(found[:, 0])
        return found

    def centre(chosen: np.ndarray) -> np.ndarray:
        return chosen.mean(axis=0) * (0, 1, 1) if len(chosen) else np.full(3, np.nan)

    deep, fluid = points(BrainLabel.DEEP_GREY), points(BrainLabel.VENTRICLE)
    _, middle, height = centre(deep)
    # The thalami are the back of the deep grey, and the cavum lies between the frontal horns.
    thalami = centre(deep[(deep[:, 0] < 0.15) & (deep[:, 1] < middle)])
    cavum = centre(fluid[(fluid[:, 0] < 0.1) & (fluid[:, 1] > middle + 0.08) & (fluid[:, 2] > height - 0.03)])
    atria = centre(fluid[(fluid[:, 0] > 0.15) & (np.abs(fluid[:, 1] - thalami[1] + 0.2) < 0.05)])
    return np.array([cavum, thalami, atria, centre(points(BrainLabel.CEREBELLUM))])
