"""Three stacks of slices through a scan, with a mask's outline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from sonofetal.brain.result import BrainAlignment
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.resample import coarsen, resample, resample_labels
from sonofetal.report import drawing

PLANES_PICTURE = "planes.jpg"
SLICES = 9
_PIXELS, _STEP_SHARE = 224, 1 / 15
_PALETTE = np.array([(0, 0, 0), drawing.OUTLINE, *drawing.STRUCTURES], np.uint8)


@dataclass(frozen=True)
class Plane:
    """`right` and `up` are the picture's axes in the world; `marks` label its top and right edges."""

    title: str
    right: tuple[int, int, int]
    up: tuple[int, int, int]
    marks: tuple[str, str] = ("", "")


# No left or right is marked, because headers do not settle them.
BRAIN_PLANES = (
    Plane("axial", (1, 0, 0), (0, 1, 0), ("front", "")),
    Plane("coronal", (1, 0, 0), (0, 0, 1), ("top", "")),
    Plane("sagittal", (0, 1, 0), (0, 0, 1), ("top", "front")),
)
SCAN_PLANES = (
    Plane("x-z", (1, 0, 0), (0, 0, -1)),
    Plane("y-z", (0, 1, 0), (0, 0, -1)),
    Plane("x-y", (1, 0, 0), (0, 1, 0)),
)


def draw_planes(
    scan: Volume,
    mask: Volume | None,
    planes: Sequence[Plane],
    centre_mm: np.ndarray,
    field_mm: float,
    *,
    has_size: bool = True,
    structures: Volume | None = None,
) -> dict[str, bytes]:
    """The viewer's two pictures, and the middle slices with their outline. Tiles are `field_mm` wide."""
    grids = [_stack_grid(plane, centre_mm, field_mm) for plane in planes]
    near = scan.cropped(scan.grid.box_around(np.concatenate([grid.corners_mm for grid in grids])))
    black, tight = float(near.array.min()), mask and mask.cropped(mask.occupied_box(1))
    greys = drawing.toned(np.stack([resample(near, grid, fill=black).array for grid in grids]))
    sheet = Image.fromarray(greys.reshape(len(planes) * _PIXELS, -1))
    pixel_mm = field_mm / _PIXELS if has_size else None
    structures = structures and structures.cropped(structures.occupied_box(1))
    outlines = np.zeros(greys.shape, np.uint8)
    for number, (plane, grid) in enumerate(zip(planes, grids, strict=True)):
        if structures is not None and structures.array.size:
            box = grid.box_around(structures.grid.corners_mm)
            outlines[number][box] = _edges(resample_labels(structures, grid.cropped(box)).array)
        if tight:
            box = grid.box_around(tight.grid.corners_mm)
            inside = resample(tight, grid.cropped(box)).array >= 0.5
            outlines[number][box][drawing.edge(inside.swapaxes(1, 2)).swapaxes(1, 2)] = 1
        marks = drawing.label(Image.new("RGBA", (_PIXELS,) * 2), plane.title, pixel_mm, plane.marks)
        ink, cover = marks.convert("L"), marks.getchannel("A")
        for column in range(SLICES):
            sheet.paste(ink, (column * _PIXELS, number * _PIXELS), cover)
    overlay = Image.fromarray(outlines.reshape(len(planes) * _PIXELS, -1))
    overlay.putpalette(_PALETTE.tobytes())
    overlay.info["transparency"] = 0
    central = slice(SLICES // 2 * _PIXELS, (SLICES // 2 + 1) * _PIXELS)
    grey, marked = (
        np.hstack(np.vsplit(np.asarray(one)[:, central], len(planes))) for one in (sheet, overlay)
    )
    middle = grey[..., None].repeat(3, axis=2)
    middle[marked > 0] = _PALETTE[marked[marked > 0]]
    return {
        drawing.SLICES_PICTURE: drawing.jpeg(sheet),
        drawing.OUTLINE_PICTURE: drawing.png(overlay),
        PLANES_PICTURE: drawing.jpeg(Image.fromarray(middle)),
    }


def draw_brain(brain: BrainAlignment, structures: Volume | None = None) -> dict[str, bytes]:
    """`draw_planes` in the canonical frame."""
    scan = brain.scan.moved(brain.scan_to_brain)
    mask = brain.mask.moved(brain.scan_to_brain)
    structures = structures and structures.moved(brain.scan_to_brain)
    return draw_planes(scan, mask, BRAIN_PLANES, np.zeros(3), 2.1 * brain.size_mm, structures=structures)


def draw_around(scan: Volume, labels: Volume, structures: Volume | None = None) -> dict[str, bytes]:
    """`draw_planes` along the scan's own axes, about the middle of labels that are not empty."""
    tight = labels.cropped(labels.occupied_box(1))
    inside = Volume(tight.array != 0, tight.grid)
    coarse = coarsen(inside, tight.grid.extent_mm.max() / 32)
    centre_mm = coarse.grid.to_world(ndimage.center_of_mass(coarse.array))
    return draw_planes(
        scan, inside, SCAN_PLANES, centre_mm, 1.8 * tight.grid.extent_mm.max(), structures=structures
    )


def _edges(labels: np.ndarray) -> np.ndarray:
    """For a stack of slices, each structure's outline as its place in the palette."""
    is_edge = ndimage.minimum_filter(labels, (3, 1, 3)) < labels
    return np.where(is_edge, np.minimum(labels, len(drawing.STRUCTURES)) + 1, 0)


def _stack_grid(plane: Plane, centre_mm: np.ndarray, field_mm: float) -> Grid:
    """Indexed `[row, slice, column]`, so that its array is a row of tiles."""
    to_world = np.eye(4)
    to_world[:3] = np.stack(
        [np.negative(plane.up), np.cross(plane.right, plane.up), plane.right, centre_mm], axis=1
    )
    steps = field_mm * np.array([1 / _PIXELS, _STEP_SHARE, 1 / _PIXELS])
    return Grid.centred((_PIXELS, SLICES, _PIXELS), steps).moved(to_world)
