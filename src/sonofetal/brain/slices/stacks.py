"""Cutting a scan into slices, and asking the network about them."""

from math import ceil

import numpy as np
from scipy.special import expit, softmax

from sonofetal.brain import views
from sonofetal.brain.pose import Pose
from sonofetal.brain.slices.tasks import CLASSIFIERS, MAP_SHAPE, Stack
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.prepare import normalise, prepare
from sonofetal.geometry.resample import coarsen, resample
from sonofetal.models.description import Design
from sonofetal.models.runtime import Runner

NETWORK = "slices"
VOXEL_MM = 0.6
FIELD = 2.1
"""A slice's length, in brain sizes. It is three quarters as wide."""
MOST_SLICES = 64
_SWAP_X_AND_Y = np.eye(4)[[1, 0, 2, 3]]


def standardise(scan: Volume) -> Volume:
    """Prepared grey, with no voxel finer than the paper's 0.6 mm."""
    return coarsen(prepare(scan), VOXEL_MM)


def stack_grid(frame: Pose, low: float, high: float, count: int) -> Grid:
    """The grid of the maps of slices from `low` to `high` along a frame's z, in units of its size."""
    spacing = (FIELD / MAP_SHAPE[0],) * 2 + ((high - low) / (count - 1),)
    unit = Grid.centred((*MAP_SHAPE, count), spacing, (0, 0, (low + high) / 2))
    return unit.moved(frame.unit_to_scan @ _SWAP_X_AND_Y)


def dense_grid(frame: Pose, low: float, high: float) -> Grid:
    """Slices 0.6 mm apart, or the least multiple of that which keeps them few."""
    steps = (high - low) * frame.size_mm / VOXEL_MM
    skip = ceil(steps / (MOST_SLICES - 1))
    count = max(ceil(steps / skip), 2)
    return stack_grid(frame, low, low + count * skip * VOXEL_MM / frame.size_mm, count + 1)


def cut_slices(working: Volume, design: Design, grid: Grid) -> Volume:
    """The grey of a stack, at the network's resolution."""
    around = Pose(np.eye(3), grid.centre_mm, grid.extent_mm[0] / FIELD)
    return resample(views.smoothed_for(working, design, around), grid.resized((*design.shape, grid.shape[2])))


def ask(networks: Runner, grey: Volume) -> Stack:
    design, count = networks.designs[NETWORK], grey.grid.shape[2]
    outputs = [networks.run(NETWORK, normalise(grey.array[..., n])) for n in range(count)]
    answers = {
        task: softmax(logits, axis=1) if task in CLASSIFIERS else expit(np.stack(logits, axis=2))
        for task, logits in zip(design.tasks, zip(*outputs, strict=True), strict=True)
    }
    return Stack(grey.grid.resized((*MAP_SHAPE, count)), answers)
