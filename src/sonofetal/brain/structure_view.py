"""What the structure network sees. Training and labelling both cut their views here."""

import numpy as np

from sonofetal.brain.pose import Pose
from sonofetal.brain.views import View
from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.resample import coarsen, resample

NETWORK = "structures"
CENTRE = (0.0, -0.08, -0.12)
"""Of the view, in brain sizes. The structures lie low and towards the back."""


def unit_grid(view: View) -> Grid:
    """In the canonical frame, in brain sizes."""
    return Grid.centred(view.shape, view.voxel, CENTRE)


def cut(scan: Volume, view: View, pose: Pose) -> Volume:
    """As float32, black at 0 and bright echoes near 1, on a grid in the scan's frame."""
    grid = unit_grid(view).moved(pose.unit_to_scan)
    near = scan.cropped(scan.grid.box_around(grid.corners_mm))
    if not near.array.size:
        raise ScanError("the brain lies outside the scan. Check the pose.")
    smoothed = coarsen(near, 0.75 * view.voxel * pose.size_mm)
    black = float(smoothed.array.min())
    grey = resample(smoothed, grid, fill=black).array - black
    return Volume(np.minimum(grey / (np.percentile(grey[::2, ::2, ::2], 99.5) + 1e-12), 2), grid)
