"""The volume method, from a scan to a `BrainAlignment`."""

from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage
from threadpoolctl import ThreadpoolController

from sonofetal.brain import checks
from sonofetal.brain.networks import NETWORKS, Networks
from sonofetal.brain.pose import Pose
from sonofetal.brain.prepare import prepare
from sonofetal.brain.result import BrainAlignment
from sonofetal.brain.search import find_brain, largest_blob
from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.resample import resample
from sonofetal.io.loadsave import FilePath, load, naming
from sonofetal.models.runtime import Model, open_model

MIN_HEAD_PROBABILITY = 0.5


def align_brain(scan: Volume | FilePath, *, model: Model | FilePath | None = None) -> BrainAlignment:
    """Extract the fetal brain from a scan in any pose, and align it to the canonical frame.

    Raises `ScanError` where the command would say `refused`. `model` defaults to the shipped one.
    """
    opened = open_brain_model(model)
    if isinstance(scan, Volume):
        with _one_blas_thread():
            return _align(scan, opened)
    volume = load(scan)
    with naming(Path(scan)):
        return align_brain(volume, model=opened)


def open_brain_model(model: Model | FilePath | None) -> Model:
    return open_model(model, "brain", NETWORKS)


def _align(scan: Volume, model: Model) -> BrainAlignment:
    no_head = ScanError(
        "no fetal head was found. Check that it is a 3D ultrasound with the whole head in view."
    )
    finding = find_brain(Networks(model, prepare(scan)))
    brain = finding and largest_blob(finding.look.probability)
    if not finding or not brain or finding.head < MIN_HEAD_PROBABILITY:
        raise no_head
    probability = _within(finding.look.probability, brain)
    mask = _mask_on(scan.grid, probability)
    icv_ml = mask.occupied_ml()
    if not icv_ml:
        raise no_head
    pose = Pose.of_mask(Volume(probability.array > 0.5, probability.grid), finding.look.opinion.pose.axes)
    doubts = checks.doubts(finding, checks.unseen_share(brain, finding.look.grey, scan.field_of_view), icv_ml)
    flags, reasons = (*scan.flags, *doubts), (*scan.doubts, *doubts.values())
    return BrainAlignment(
        scan, mask, pose.scan_to_brain, icv_ml, finding.confidence, flags, reasons, model.sha256
    )


def _within(probability: Volume, brain: Volume) -> Volume:
    """The probability around one region, with other regions erased and its own holes filled."""
    box = brain.occupied_box(1)
    inside, near = ndimage.binary_fill_holes(brain.array[box]), probability.cropped(box)
    return Volume(np.where(inside == (near.array > 0.5), near.array, inside), near.grid)


def _mask_on(grid: Grid, probability: Volume) -> Volume:
    """Threshold after interpolating, so that the outline is finer than the network's voxels."""
    rim = probability.array > 0.5
    rim &= ~ndimage.binary_erosion(rim)
    points = probability.grid.to_world(np.argwhere(rim))
    margin = 2 * probability.grid.spacing_mm.max()
    box = grid.box_around(
        np.concatenate([points + step for step in margin * np.vstack([np.eye(3), -np.eye(3)])])
    )
    mask = np.zeros(grid.shape, np.uint8)
    mask[box] = resample(probability, grid.cropped(box)).array > 0.5
    return Volume(mask, grid)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _one_blas_thread() -> AbstractContextManager[object]:
    """On matrices this small, more threads only burn CPU time waiting."""
    return _thread_pools().limit(limits=1, user_api="blas")
