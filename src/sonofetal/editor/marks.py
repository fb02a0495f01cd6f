"""What the pen does to labels: a brush paints its own voxels, and a stroke spreads in 3D."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from sonofetal.editor.messages import Draw, Mark
from sonofetal.editor.slices import covering
from sonofetal.errors import UsageError
from sonofetal.geometry import Grid, Volume
from sonofetal.labels import LabelMap
from sonofetal.strokes.predict import mask_from_strokes
from sonofetal.strokes.views import INSIDE, OUTSIDE


def drawn(scan: Volume, labels: LabelMap, draw: Draw) -> LabelMap:
    segment = next((one for one in labels.segments if one.value == draw.value), None)
    if segment is None:
        raise UsageError("this result has no such structure. Load the page again.")
    marked = [(voxels_of(mark, scan.grid), mark.is_inside) for mark in draw.marks]
    if not any(index[0].size for index, _ in marked):
        raise UsageError("that was drawn outside the scan.")
    mask = labels.mask([segment])
    if draw.action == "paint":
        for index, is_inside in marked:
            mask.array[index] = is_inside
        return labels.redrawn(segment, mask)
    strokes = Volume.zeros(scan.grid, np.uint8)
    for index, is_inside in [*_still_obeyed(draw.earlier, mask), *marked]:
        strokes.array[index] = INSIDE if is_inside else OUTSIDE
    return labels.redrawn(segment, mask_from_strokes(scan, strokes, mask))


def _still_obeyed(marks: Sequence[Mark], mask: Volume) -> list[tuple[tuple[np.ndarray, ...], bool]]:
    obeyed = []
    for mark in marks:
        index = voxels_of(mark, mask.grid)
        holds = mask.array[index] == mark.is_inside
        obeyed.append((tuple(axis[holds] for axis in index), mark.is_inside))
    return obeyed


def voxels_of(mark: Mark, scan: Grid) -> tuple[np.ndarray, ...]:
    """The indices of those that show under it in its slice. Some come more than once."""
    flat = covering(scan, mark.plane, fineness=2)
    # The pen reaches a voxel at its edge, so it is narrowed to reach it at about its centre.
    radius = max(mark.radius_mm - scan.spacing_mm.min() / 2, 0) / flat.spacing_mm[0]
    flat = flat.cropped(_box_around(flat.to_index(mark.points), radius, flat))
    points = [(x, y) for x, y, _ in flat.to_index(mark.points).round().tolist()]
    picture = Image.new("1", (flat.shape[0], flat.shape[1]))
    pen = ImageDraw.Draw(picture)
    pen.line(points, 1, round(2 * radius) + 1)
    pen.point(points, 1)
    for x, y in points:
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), 1)
    pixels = np.pad(np.argwhere(np.asarray(picture).T), ((0, 0), (0, 1)))
    index = np.floor(scan.to_index(flat.to_world(pixels)) + 0.5).astype(int)
    return tuple(index[((index >= 0) & (index < scan.shape)).all(axis=1)].T)


def _box_around(index: np.ndarray, margin: float, grid: Grid) -> tuple[slice, ...]:
    return grid.box_around(grid.to_world([index.min(axis=0) - margin, index.max(axis=0) + margin]))
