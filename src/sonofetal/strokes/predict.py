"""From strokes to a mask, or from strokes and an earlier mask to a mended one."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from sonofetal.errors import ScanError
from sonofetal.geometry import Volume, filters
from sonofetal.geometry.grid import Box
from sonofetal.io.labels import load_mask
from sonofetal.io.loadsave import FilePath, load, naming
from sonofetal.keywords import checks_keywords
from sonofetal.models.runtime import SHIPPED, Model, open_model
from sonofetal.strokes import views
from sonofetal.strokes.files import load_strokes
from sonofetal.strokes.views import INSIDE, NETWORK, OUTSIDE, Points

_FLIPS = ((), (0, 1), (1, 2), (0, 2))
_MOST_FRAMES = 3
_GROWTH = 1.4
_CLOSER, _LEAST_VOXELS = 0.55, 24
"""A view for mending: its share of the whole structure's view, and its shortest side."""
_REACH = 0.45
"""How far from a stroke a mask may change, as a share of the view's side."""
_PLACES_ACROSS = 8
"""New strokes that are further apart than a cell of this grid over the structure are mended one by one."""


def open_stroke_model() -> Model:
    return open_model(SHIPPED / NETWORK, NETWORK)


@checks_keywords
def mask_from_strokes(
    scan: Volume | FilePath, strokes: Volume | FilePath, earlier: Volume | FilePath | None = None
) -> Volume:
    """Find a structure from strokes inside and outside it, on a few slices in any planes.

    Parameters
    ----------
    scan : Volume or path
    strokes : Volume or path
        1 inside, 2 outside and 0 unknown. A volume must be on the scan's grid.
    earlier : Volume or path, optional
        A mask to mend. It changes only around the strokes that it does not yet obey.

    Returns
    -------
    Volume
        uint8 0 or 1 on the scan's grid, which obeys every stroke.

    Examples
    --------
    >>> mask = mask_from_strokes("scan.vol", "strokes.seg.nrrd")  # doctest: +SKIP
    """
    if not isinstance(scan, Volume):
        scan = load(scan)
    if isinstance(earlier, str | Path):
        earlier = load_mask(earlier, scan.grid)
    if not isinstance(strokes, Volume):
        drawn = load_strokes(Path(strokes), scan.grid)
        with naming(Path(strokes)):
            return mask_from_strokes(scan, drawn, earlier)
    assert earlier is None or isinstance(earlier, Volume)
    for name, volume in (("strokes are", strokes), ("earlier mask is", earlier)):
        if volume is not None and not volume.grid.matches(scan.grid):
            raise ScanError(f"the {name} not on the scan's grid. Draw on the scan itself.")
    points = Points.of(strokes.array)
    mask = Volume.zeros(scan.grid, np.uint8)
    if earlier is not None:
        np.not_equal(earlier.array, 0, out=mask.array.view(bool))
    with filters.one_thread():
        if mask.array.any():
            _mend(mask, scan, points)
        elif len(points.inside):
            _find(mask, scan, points)
        else:
            raise ScanError("there is no inside stroke. Draw one in the structure, as 1 or named 'inside'.")
    mask.array[tuple(points.inside.T)] = 1
    mask.array[tuple(points.outside.T)] = 0
    return mask


def _find(mask: Volume, scan: Volume, points: Points) -> None:
    """Each look gives a better frame for the next, until the structure lies well within it."""
    box = views.first_frame(scan.grid, points)
    for _ in range(_MOST_FRAMES):
        logits = _logits(scan, points, None, box, _FLIPS[:1])
        found = np.argwhere(_touching(logits > 0, views.marks(points.inside, box, logits.shape)))
        extremes = np.vstack([views.in_scan(found, box, logits.shape), points.inside])
        box = views.frame(scan.grid, extremes.min(axis=0), extremes.max(axis=0), _GROWTH)
        if not ((found == 0) | (found == np.array(logits.shape) - 1)).any():
            break
    logits = _logits(scan, points, None, box, _FLIPS)
    kept = _touching(logits > 0, views.marks(points.inside, box, logits.shape))
    mask.array[box] = _on_voxels(np.where((logits > 0) & ~kept, -1, logits), mask.array[box])


def _mend(mask: Volume, scan: Volume, points: Points) -> None:
    """An inside stroke only adds, and an outside one only takes away."""
    whole = views.frame(scan.grid, *views.corners(mask.occupied_box()), views.MASK_GROWTH)
    sides = np.maximum(_CLOSER * np.ptp(views.corners(whole), axis=0), _LEAST_VOXELS)
    for kind, index in ((INSIDE, points.inside), (OUTSIDE, points.outside)):
        is_adding = kind == INSIDE
        for new in _places(index[mask.array[tuple(index.T)] != is_adding], whole):
            box = views.mending_frame(scan.grid, sides, new)
            earlier = views.stretched(mask.array[box], open_stroke_model().designs[NETWORK].shape)
            logits = _logits(scan, points, earlier, box, _FLIPS) * (1 if is_adding else -1)
            marks = views.marks(new, box, logits.shape)
            near = ndimage.distance_transform_edt(marks == 0) < _REACH * len(logits)
            part = mask.array[box]
            part[_on_voxels(np.where(near, logits, -1 - abs(logits)), part)] = is_adding


def _places(index: np.ndarray, whole: Box) -> Iterator[np.ndarray]:
    if not len(index):
        return
    low, high = views.corners(whole)
    cells = ((index - index.min(axis=0)) / np.maximum((high - low) / _PLACES_ACROSS, 2)).astype(int)
    occupied = np.zeros(cells.max(axis=0) + 1, bool)
    occupied[tuple(cells.T)] = True
    places, count = ndimage.label(occupied, np.ones((3, 3, 3)))
    for place in range(1, count + 1):
        yield index[places[tuple(cells.T)] == place]


def _logits(
    scan: Volume, points: Points, earlier: np.ndarray | None, box: Box, flips: tuple[tuple[int, ...], ...]
) -> np.ndarray:
    model = open_stroke_model()
    grey = views.stretched(scan.array[box], model.designs[NETWORK].shape)
    if not np.isfinite(grey).all():
        raise ScanError(
            "the scan holds NaN or infinite values. Replace them with the background's grey value."
        )
    view = views.view(grey, points, earlier, box)
    return np.mean([np.flip(model.run(NETWORK, np.flip(view, axes))[0], axes) for axes in flips], axis=0)


def _touching(inside: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The connected regions that a stroke lies in, or beside."""
    regions, count = ndimage.label(inside)
    is_touched = np.zeros(count + 1, bool)
    is_touched[regions[ndimage.maximum_filter(marks, 3) > 0]] = True
    is_touched[0] = False
    return is_touched[regions]


def _on_voxels(logits: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Where they are positive, in the shape and the memory layout of `like`."""
    if abs(like.strides[0]) < abs(like.strides[2]):
        return views.stretched(np.ascontiguousarray(logits.T), like.shape[::-1]).T > 0
    return views.stretched(logits, like.shape) > 0
