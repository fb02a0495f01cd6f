"""Probability maps from the networks, on the working grid."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.special import expit

from sonofetal.geometry import Grid, Volume, filters, transforms
from sonofetal.geometry.masks import main_regions
from sonofetal.geometry.prepare import normalise
from sonofetal.geometry.resample import resample
from sonofetal.models.blocks import from_blocks
from sonofetal.models.runtime import Runner
from sonofetal.placenta.working import WHITE

SLICE_ANGLES_DEG = (0, 45, 90)


def predict(runner: Runner, image: Volume, has_cone: bool) -> dict[str, np.ndarray]:
    """One map from a volume network, and one for each angle from a slice network; structures come first."""
    maps = {}
    for name, design in runner.designs.items():
        if design.kind == "volume":
            maps[name] = _by_patches(runner, name, image, has_cone)
        else:
            maps |= {f"{name}_{angle}": grey[None] for angle, grey in _by_slices(runner, name, image).items()}
    return maps


def slice_stack(grid: Grid, side: int, angle_deg: float) -> Grid:
    """The working grid as a cube, turned about the beam.

    Slices are `[:, n, :]`, so each holds the beam's axis.
    """
    cube, middle = grid.resized((side,) * 3), np.full(3, (side - 1) / 2)
    turn = transforms.rotation((0, 0, np.radians(angle_deg))).round(12)
    return Grid(cube.shape, cube.affine @ transforms.affine(turn, middle - turn @ middle))


def _by_slices(runner: Runner, name: str, image: Volume) -> dict[int, np.ndarray]:
    """Each slice's probability is the mean over its four flips."""
    maps = {}
    for angle in SLICE_ANGLES_DEG:
        stack = resample(image, slice_stack(image.grid, runner.designs[name].shape[0], angle))
        views, found = (
            normalise(stack.array / WHITE, image.array / np.float32(WHITE)),
            np.zeros_like(stack.array),
        )
        for n, axes in product(np.flatnonzero(stack.array.any(axis=(0, 2))), ((), (0,), (1,), (0, 1))):
            found[:, n] += np.flip(expit(runner.run(name, np.flip(views[:, n], axes))[0]), axes) / 4
        maps[angle] = resample(Volume(found, stack.grid), image.grid, fill=-1).array
    # The 45-degree slices miss the cube's corners, where the other two stand in.
    maps[45] = np.where(maps[45] < 0, (maps[0] + maps[90]) / 2, maps[45])
    return maps


def _by_patches(runner: Runner, name: str, image: Volume, has_cone: bool) -> np.ndarray:
    """One sweep finds the structure; patches centred on it, and mirrored, then outvote the sweep."""
    design = runner.designs[name]
    patch, voxel_mm = np.array(design.shape), design.voxel
    grid = Grid.centred(
        np.maximum(np.ceil(image.grid.extent_mm / voxel_mm), patch).astype(int).tolist(), voxel_mm
    )
    views = normalise(resample(image, grid).array / WHITE, image.array / np.float32(WHITE))
    x, y, z = (np.hanning(n + 2)[1:-1].astype(np.float32) + 0.01 for n in patch)
    window = x[:, None, None] * y[:, None] * z
    totals, weight = np.zeros((design.maps, *grid.shape), np.float32), np.zeros(grid.shape, np.float32)

    def look(low: np.ndarray, high: np.ndarray, flips: tuple[tuple[int, ...], ...], say: float) -> None:
        for box, axes in product(_tiles(low, high, patch, np.array(grid.shape)), flips):
            for total, logits in zip(totals, _maps_of(runner, name, np.flip(views[box], axes)), strict=True):
                total[box] += say * window * np.clip(np.flip(logits, axes), -10, 10)
            weight[box] += say * window

    look(np.zeros(3), np.array(grid.shape), ((),), 0.25)
    if found := main_regions(Volume(totals.max(axis=0), grid), 0, least_share=0.25):
        low, high = np.array([(part.start, part.stop) for part in found.occupied_box(3)]).T
        look(low, high, ((), (0,), (1,), (0, 1)) if has_cone else ((), (0,)), 1)
    odds = np.exp([filters.blur(total / weight, 0.5) for total in totals])
    return np.array(
        [resample(Volume(share, grid), image.grid).array for share in odds / (1 + odds.sum(axis=0))]
    )


def _maps_of(runner: Runner, name: str, view: np.ndarray) -> list[np.ndarray]:
    (logits,) = runner.run(name, view)
    if runner.designs[name].maps == 1:
        return [logits]
    return [from_blocks(blocks, view.shape) for blocks in logits.swapaxes(0, 1)]


def _tiles(
    low: np.ndarray, high: np.ndarray, patch: np.ndarray, shape: np.ndarray
) -> Iterator[tuple[slice, ...]]:
    """The fewest patches within `shape` that cover a box, overlapping by a quarter or more."""
    starts = []
    for first, last, size, length in zip(low, high, patch, shape, strict=True):
        count = 1 + int(np.ceil(max(last - first - size, 0) / (0.75 * size)))
        places = (
            np.linspace(first, last - size, count) if count > 1 else np.array([(first + last - size) / 2])
        )
        starts.append(np.unique(np.clip(places.round(), 0, length - size)).astype(int))
    for corner in product(*starts):
        yield tuple(slice(start, start + size) for start, size in zip(corner, patch, strict=True))
