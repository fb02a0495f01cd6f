"""A file of strokes: a label whose segments are `inside` and `outside`, or else 1 and 2."""

from pathlib import Path

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, Volume
from sonofetal.io.labels import merged_on
from sonofetal.io.loadsave import naming
from sonofetal.io.segmentation import Segmentation, read_segmentation
from sonofetal.labels import Segment
from sonofetal.strokes.views import INSIDE, OUTSIDE

_NAMES = {"inside": INSIDE, "foreground": INSIDE, "outside": OUTSIDE, "background": OUTSIDE}


def load_strokes(path: Path, grid: Grid) -> Volume:
    file = read_segmentation(path)
    with naming(path):
        return strokes_on(grid, file)


def strokes_on(grid: Grid, file: Segmentation) -> Volume:
    """As uint8 on a scan's grid."""
    kinds = {segment: _kind_of(segment, file.segments) for segment in file.segments}
    strokes = Volume.zeros(grid, np.uint8)
    for kind in set(kinds.values()):
        chosen = [segment for segment in kinds if kinds[segment] == kind]
        drawn = merged_on(grid, file, chosen, "strokes").volume.array.view(bool)
        if strokes.array[drawn].any():
            raise ScanError("some voxels are both inside and outside. Rub out one of the strokes there.")
        strokes.array[drawn] = kind
    return strokes


def _kind_of(segment: Segment, segments: list[Segment]) -> int:
    """Beside one that is named as a kind, values say nothing: an editor numbers segments as they are made."""
    if segment.key in _NAMES:
        return _NAMES[segment.key]
    has_names = any(other.key in _NAMES for other in segments)
    if has_names or segment.is_named or segment.layer or segment.value not in (INSIDE, OUTSIDE):
        raise ScanError(
            f"its '{segment.name}' is no kind of stroke. "
            "Name the segments 'inside' and 'outside', or give them the values 1 and 2 and no names."
        )
    return segment.value
