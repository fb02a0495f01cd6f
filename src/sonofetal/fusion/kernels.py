"""The compiled loops of joint label fusion, which work on one tile of the mask at a time.

Images are C-ordered float32 stacks with the scan first and the atlases after it. A place is an index
into one flattened image. A tile is `SIDE` x `SIDE` rows of `WIDTH - 2 * radius` voxels, so that a row
and its patches fill one vector. Callers pad the images so that no tile's reach leaves them.
"""

import numpy as np
from numba import float32

from sonofetal.compiling import helper, kernel
from sonofetal.fusion.lanes import WIDTH, if_equal, if_greater, load, magnitude, splat, store, total

SIDE = 8


@helper
def _vectors(count: int) -> np.ndarray:
    """Zeros for `count` vectors, placed so that none straddles two cache lines."""
    room = np.zeros((count + 1) * WIDTH, np.float32)
    return room[WIDTH - np.intp(room.ctypes.data) // 4 % WIDTH :]


@kernel
def search(
    images: np.ndarray,
    means: np.ndarray,
    scales: np.ndarray,
    corner: int,
    extent: tuple[int, int],
    radius: int,
    offsets: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """For each atlas and voxel of a tile, the index into `offsets` of the best-correlated patch.

    `means` and `scales` are each patch's mean and inverse deviation. The tile starts at place `corner`
    and has `extent` rows. `chosen` has shape (atlases, SIDE, SIDE, WIDTH). Ties go to the earlier offset.
    """
    line = images.shape[3]
    plane = images.shape[2] * line
    side, (nx, ny) = 2 * radius + 1, extent
    span = SIDE + 2 * radius
    scan, products, strips = _vectors(span * span), _vectors(span), _vectors(span * SIDE)
    scan_sums, best, sheets = _vectors(SIDE * SIDE), _vectors(SIDE * SIDE), _vectors(SIDE * SIDE + 1)
    rim = corner - radius * (plane + line + 1)
    # Correlation ignores the scan's level, and removing it saves float32 its digits.
    level = splat(total(load(means, corner)) / WIDTH)
    for x in range(nx + 2 * radius):
        for y in range(ny + 2 * radius):
            store(scan, (x * span + y) * WIDTH, load(images, rim + x * plane + y * line) - level)
    for x in range(nx):
        for y in range(ny):
            mean = load(means, corner + x * plane + y * line) - level
            store(scan_sums, (x * SIDE + y) * WIDTH, mean * splat(side**3))

    for atlas in range(len(chosen)):
        for row in range(SIDE * SIDE):
            store(best, row * WIDTH, splat(-1e30))
        for index in range(len(offsets)):
            shift = (atlas + 1) * images.shape[1] * plane + offsets[index]
            # Box sums of scan x shifted atlas: running along y, running along x, then along the lanes.
            for x in range(nx + 2 * radius):
                running, at = splat(0), shift + rim + x * plane
                for y in range(ny + 2 * radius):
                    product = load(scan, (x * span + y) * WIDTH) * load(images, at + y * line)
                    store(products, y * WIDTH, product)
                    running += product
                    if y >= side - 1:
                        store(strips, (x * SIDE + y - side + 1) * WIDTH, running)
                        running -= load(products, (y - side + 1) * WIDTH)
            for y in range(ny):
                running = splat(0)
                for x in range(side - 1):
                    running += load(strips, (x * SIDE + y) * WIDTH)
                for x in range(nx):
                    running += load(strips, ((x + side - 1) * SIDE + y) * WIDTH)
                    store(sheets, (x * SIDE + y) * WIDTH, running)
                    running -= load(strips, (x * SIDE + y) * WIDTH)
            for x in range(nx):
                for y in range(ny):
                    row, at = (x * SIDE + y) * WIDTH, shift + corner + x * plane + y * line
                    score = load(sheets, row) - load(scan_sums, row) * load(means, at)
                    for z in range(1, side, 2):
                        score += load(sheets, row + z) + load(sheets, row + z + 1)
                    score, record = score * load(scales, at), load(best, row)
                    store(best, row, if_greater(score, record, score, record))
                    row += atlas * SIDE * SIDE * WIDTH
                    store(chosen, row, if_greater(score, record, splat(index), load(chosen, row)))


@helper
def _solve_for_ones(matrix: np.ndarray, weights: np.ndarray) -> None:
    """Solve `matrix @ weights = 1` by LDL', given the lower triangle, which is overwritten."""
    count = len(weights)
    for i in range(count):
        weight, pivot = 1.0, matrix[i, i]
        for j in range(i):
            value = matrix[i, j]
            for k in range(j):
                value -= matrix[i, k] * matrix[j, k] * matrix[k, k]
            matrix[i, j] = value / matrix[j, j]
            pivot -= value * matrix[i, j]
            weight -= matrix[i, j] * weights[j]
        # Rounding, or a fractional beta, can leave the matrix short of positive definite. A huge
        # pivot then gives the atlas no weight, as it adds nothing to those before it.
        matrix[i, i], weights[i] = pivot if pivot > 1e-7 * matrix[i, i] else 1e30, weight
    for i in range(count - 1, -1, -1):
        weights[i] /= matrix[i, i]
        for j in range(i + 1, count):
            weights[i] -= matrix[j, i] * weights[j]


@kernel
def weigh(
    images: np.ndarray,
    means: np.ndarray,
    scales: np.ndarray,
    places: np.ndarray,
    rows: np.ndarray,
    side: int,
    alpha: float,
    beta: float,
    weights: np.ndarray,
) -> None:
    """Solve for the atlases' weights, not yet scaled, as `weights` of shape (voxels, atlases).

    `places[v]` has the patch centres in the flattened stack, the scan's first. `rows` are the offsets
    from a centre to the starts of its patch's rows, each `side` long.
    """
    count, size = weights.shape[1], side**3
    length = (size // WIDTH + 2) * WIDTH
    patches, matrix = np.zeros((count + 1, length), np.float32), np.empty((count, count))
    flat_means, flat_scales = means.reshape(means.size), scales.reshape(scales.size)
    for voxel in range(len(places)):
        for image in range(count + 1):
            centre = places[voxel, image]
            mean, scale = splat(flat_means[centre]), splat(flat_scales[centre])
            # Each row overwrites the lanes that the one before it had to spare.
            for row in range(len(rows)):
                store(patches, image * length + row * side, (load(images, centre + rows[row]) - mean) * scale)
            store(patches, image * length + size, splat(0))
        for i in range(count):
            first = (i + 1) * length
            for at in range(0, size, WIDTH):
                store(patches, first + at, magnitude(load(patches, first + at) - load(patches, at)))
            for j in range(i + 1):
                products = splat(0)
                for at in range(0, size, WIDTH):
                    products += load(patches, first + at) * load(patches, (j + 1) * length + at)
                shared = total(products) * (1 / (size - 1))
                matrix[i, j] = shared * shared if beta == 2 else shared**beta
            matrix[i, i] += alpha
        _solve_for_ones(matrix, weights[voxel])


@kernel
def vote(
    codes: np.ndarray,
    places: np.ndarray,
    rows: np.ndarray,
    side: int,
    weights: np.ndarray,
    present: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add each atlas's weight to `votes[code]` across the patch, for the label codes that are `present`.

    `codes` is stacked as the images are, and its first layer is unused.
    """
    lanes = np.empty(WIDTH, np.float32)
    for lane in range(WIDTH):
        lanes[lane] = float32(lane < side)
    in_patch, nothing = load(lanes, 0), splat(0)
    for code in present:
        wanted, layer = splat(code), code * (votes.size // len(votes))
        for voxel in range(len(places)):
            for row in rows:
                gained = nothing
                for atlas in range(weights.shape[1]):
                    found = load(codes, places[voxel, atlas + 1] + row)
                    gained += if_equal(found, wanted, splat(weights[voxel, atlas]), nothing)
                at = layer + places[voxel, 0] + row
                store(votes, at, load(votes, at) + gained * in_patch)


KERNELS = (search, weigh, vote)
