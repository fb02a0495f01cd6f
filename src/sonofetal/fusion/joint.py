"""Joint label fusion (Wang et al. 2013) and majority vote, on arrays that are already in line."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from sonofetal.fusion import kernels
from sonofetal.fusion.lanes import WIDTH
from sonofetal.fusion.settings import FusionSettings
from sonofetal.geometry import Grid, Volume, filters
from sonofetal.geometry.grid import Box
from sonofetal.registration.deformable import standardised

_STACK_VOXELS = 16_000_000
_FLAT_VARIANCE = 2e-5
"""As a share of the image's variance. Below it a patch is flat, as far as float32 sums can tell."""


def majority_vote(codes: Sequence[np.ndarray], count: int) -> np.ndarray:
    """The share of atlases that give each code from 0 to `count - 1`, as float32 (count, *shape)."""
    shares = np.zeros((count, *codes[0].shape), np.float32)
    for code, atlas in product(range(count), codes):
        shares[code] += atlas == code
    shares /= len(codes)
    return shares


def disputed(codes: Sequence[np.ndarray], radius: int) -> np.ndarray:
    """The voxels that have more than one code, in any atlases, within `radius` along each axis."""
    low, high = np.min(codes, axis=0), np.max(codes, axis=0)
    for array, extreme in ((low, np.minimum), (high, np.maximum)):
        for axis, _ in product(range(3), range(radius)):
            view = array.swapaxes(0, axis)
            pairs = extreme(view[1:], view[:-1])
            view[1:] = pairs
            extreme(view[:-1], pairs, out=view[:-1])
    return low != high


def joint_fusion(
    scan: np.ndarray,
    images: Sequence[np.ndarray],
    codes: Sequence[np.ndarray],
    count: int,
    mask: np.ndarray,
    settings: FusionSettings,
) -> np.ndarray:
    """The probability of each code from 0 to `count - 1`, as float32 of shape (count, *scan.shape).

    All arrays have one shape. Voxels outside the boolean `mask` get the majority vote. Patches that
    cross the border see its voxels repeated. Negative weights can carry a probability beyond 0 to 1.
    """
    shares = majority_vote(codes, count)
    votes, radius = np.zeros_like(shares), settings.patch_radius
    for box in _slabs(mask, len(images) + 1):
        cast = _votes([scan, *images], codes, count, mask, box, settings)
        # A slab's patches vote in its neighbours too.
        reach = radius + settings.search_radius
        within = [
            slice(max(part.start - radius, 0), min(part.stop + radius, n))
            for part, n in zip(box, mask.shape, strict=True)
        ]
        local = (
            slice(w.start - part.start + reach, w.stop - part.start + reach)
            for w, part in zip(within, box, strict=True)
        )
        votes[:, *within] += cast[:, *local]
    # Weights sum to one, so a voxel receives one vote from each mask voxel in its patch.
    won = votes[:, mask] / filters.along_axes(mask, _box_matrices(mask.shape, radius))[mask]
    won[0] = 1 - won.sum(axis=0)
    shares[:, mask] = won
    return shares


def _slabs(mask: np.ndarray, layers: int) -> Iterator[Box]:
    """Boxes that cover the mask once, each small enough to stack for `layers` images."""
    step = max(_STACK_VOXELS // (layers * mask[0].size * kernels.SIDE), 1) * kernels.SIDE
    for start in range(0, len(mask), step):
        if (slab := mask[start : start + step]).any():
            first, *others = Volume(slab, Grid(slab.shape, np.eye(4))).occupied_box()
            yield (slice(start + first.start, start + first.stop), *others)


def _votes(
    images: Sequence[np.ndarray],
    codes: Sequence[np.ndarray],
    count: int,
    mask: np.ndarray,
    box: Box,
    settings: FusionSettings,
) -> np.ndarray:
    """The votes for each code but 0 from the mask's voxels in `box`, laid out as `_stacked` does.

    `images` has the scan first.
    """
    radius = settings.patch_radius
    reach, side = radius + settings.search_radius, 2 * radius + 1
    stack = _stacked(images, box, reach)
    for image in stack:
        image[:] = standardised(image, image[::2, ::2, ::2])
    means, scales = _patch_moments(stack, radius)
    labels = _stacked([codes[0], *codes], box, reach)
    votes = np.zeros((count, *stack.shape[1:]), np.float32)

    steps = np.array(stack.strides) // stack.itemsize
    shifts = _cube(settings.search_radius)
    if settings.sparse_search:
        shifts = shifts[(shifts.sum(axis=1) % 2 == 0) | (np.abs(shifts).sum(axis=1) == 1)]
    offsets = shifts[np.argsort((shifts**2).sum(axis=1), kind="stable")] @ steps[1:]
    rows = (_cube(radius) @ steps[1:])[::side].copy()
    chosen = np.zeros((len(codes), kernels.SIDE, kernels.SIDE, WIDTH), np.float32)
    for corner, voxels in _tiles(mask[box], WIDTH - 2 * radius):
        start, (nx, ny, nz) = int((corner + reach) @ steps[1:]), (voxels.max(axis=0) + 1).tolist()
        kernels.search(stack, means, scales, start, (nx, ny), radius, offsets, chosen)
        places = (start + voxels @ steps[1:])[:, None] + np.arange(len(stack)) * steps[0]
        places[:, 1:] += offsets[chosen[:, *voxels.T].T.astype(int)]
        weights = np.empty((len(voxels), len(codes)))
        alpha, beta = float(settings.alpha), float(settings.beta)
        kernels.weigh(stack, means, scales, places, rows, side, alpha, beta, weights)
        if not settings.negative_weights:
            np.maximum(weights, 0, out=weights)
        weights /= weights.sum(axis=1, keepdims=True)
        present = np.arange(1, count)
        if count > 3:  # Looking costs less than voting for labels that are nowhere near.
            near = (slice(a, a + n + 2 * reach) for a, n in zip(corner, (nx, ny, nz), strict=True))
            present = np.intersect1d(present, labels[:, *near]).astype(present.dtype)
        kernels.vote(labels, places, rows, side, weights.astype(np.float32), present, votes)
    return votes


def _cube(radius: int) -> np.ndarray:
    return np.argwhere(np.ones((2 * radius + 1,) * 3)) - radius


def _stacked(arrays: Sequence[np.ndarray], box: Box, reach: int) -> np.ndarray:
    """Each array's box and `reach` voxels around it, as float32, with room for a vector to overrun."""
    cut, padding = [], []
    for part, length, spare in zip(box, arrays[0].shape, (1, 0, 0), strict=True):
        low, high = part.start - reach, part.stop + reach
        cut.append(slice(max(low, 0), high))
        # Overrunning a row lands in the next, so only the last row needs room: two planes are enough.
        padding.append((max(-low, 0), max(high - length, 0) + 2 * spare))
    shape = np.sum(padding, axis=1) + arrays[0][*cut].shape
    stack = np.empty((len(arrays), *shape), np.float32)
    for layer, array in zip(stack, arrays, strict=True):
        layer[:] = np.pad(array[*cut], padding, mode="edge")
    return stack


def _box_matrices(shape: Sequence[int], radius: int) -> list[np.ndarray]:
    return [np.abs(np.arange(n) - np.arange(n)[:, None]) <= radius for n in shape]


def _patch_moments(stack: np.ndarray, radius: int) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's mean, and the inverse of its sample deviation, or zero where it is flat."""
    side = 2 * radius + 1
    matrices = [matrix / side for matrix in _box_matrices(stack.shape[1:], radius)]
    means, scales = np.empty_like(stack), np.empty_like(stack)
    for image, mean, scale in zip(stack, means, scales, strict=True):
        mean[:] = filters.along_axes(image, matrices)
        variance = filters.along_axes(np.square(image, out=scale), matrices)
        variance -= np.square(mean, out=scale)
        variance[variance < _FLAT_VARIANCE] = np.inf
        np.divide(np.float32(1 - side**-3) ** 0.5, np.sqrt(variance, out=variance), out=scale)
    return means, scales


def _tiles(mask: np.ndarray, length: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The corner of each tile that the mask needs, and its mask voxels (N, 3) counted from there."""
    for x, y in product(range(0, mask.shape[0], kernels.SIDE), range(0, mask.shape[1], kernels.SIDE)):
        column = mask[x : x + kernels.SIDE, y : y + kernels.SIDE]
        depths = np.flatnonzero(column.any(axis=(0, 1)))
        while len(depths):
            z = depths[0]
            voxels = np.argwhere(column[:, :, z : z + length])
            first = voxels.min(axis=0)
            yield first + np.array([x, y, z]), voxels - first
            depths = depths[depths >= z + length]
