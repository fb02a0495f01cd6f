"""Remove from a scan all that says nothing of anatomy: padding, axis order, grey scale and excess voxels."""

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.geometry.resample import coarsen
from sonofetal.geometry.volume import Volume

WORKING_VOXELS = 224
"""The most voxels that the scan's longest side keeps."""
MIN_VOXELS = 8
DARK = 0.01
"""Prepared grey below this is taken for background."""


def prepare(scan: Volume) -> Volume:
    """The scan's content as float32, black at 0 and bright echoes near 1, where it lay in the world."""
    if min(scan.grid.shape) < MIN_VOXELS:
        shown = "x".join(str(n) for n in scan.grid.shape)
        raise ScanError(
            f"it is a 2D image or a few slices ({shown}), not a volume. Export the 3D scan instead."
        )
    darkest, brightest = float(scan.array.min()), float(scan.array.max())
    if not np.isfinite([darkest, brightest]).all():
        raise ScanError("it holds NaN or infinite values. Replace them with the background's grey value.")
    content = _trim(scan, 1e-6 * (brightest - darkest))
    if min(content.grid.shape) < MIN_VOXELS:
        raise ScanError("the scan is blank or of one constant grey value. Check the export.")
    working = coarsen(content, content.grid.extent_mm.max() / WORKING_VOXELS).reoriented()
    sample = working.array[::2, ::2, ::2].ravel("K")
    black = np.percentile(sample, 0.5)
    lit = sample[sample > black]
    if not lit.size:
        raise ScanError("the scan is blank or of one constant grey value. Check the export.")
    # One layout for all, so that axis order cannot change even the rounding. Most files have this one.
    grey = np.subtract(working.array, black, order="F")
    grey /= np.percentile(lit, 99.5) - black
    return Volume(np.clip(grey, 0, 2, out=grey), working.grid)


def normalise(grey: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """A network's input: prepared grey, standardised by the lit middle of `like` (by default, of itself).

    The tails are compressed, so that glare cannot swamp the rest.
    """
    like = grey if like is None else like
    middle = like[tuple(slice(n // 5, n - n // 5) for n in like.shape)]
    lit = middle[middle > DARK]
    mean, spread = (float(lit.mean()), float(lit.std())) if lit.size else (0.0, 1.0)
    standard = (grey - mean) / (spread + 0.02 * mean)
    # This is `arcsinh`, which NumPy computes several times more slowly on most processors.
    size = np.abs(standard)
    size += np.sqrt(size * size + 1)
    return np.copysign(np.log(size, out=size), standard, out=size)


def _trim(scan: Volume, tolerance: float) -> Volume:
    """Peel off outer planes of one grey value until none is left."""
    low, high = [0, 0, 0], list(scan.grid.shape)

    def is_flat(axis: int, index: int) -> bool:
        box = [slice(a, b) for a, b in zip(low, high, strict=True)]
        box[axis] = slice(index, index + 1)
        plane = scan.array[tuple(box)]
        return high[axis] - low[axis] > 1 and float(plane.max()) - float(plane.min()) <= tolerance

    before = None
    while before != (*low, *high):
        before = (*low, *high)
        # The axis with the longest stride first: its planes are the quickest to read.
        for axis in np.argsort(-np.abs(scan.array.strides)):
            while is_flat(axis, low[axis]):
                low[axis] += 1
            while is_flat(axis, high[axis] - 1):
                high[axis] -= 1
    return scan.cropped(tuple(slice(a, b) for a, b in zip(low, high, strict=True)))
