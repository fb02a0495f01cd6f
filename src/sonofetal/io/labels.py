"""One structure of a label file, as a mask on its scan's grid."""

from pathlib import Path

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.resample import resample_labels
from sonofetal.io.loadsave import FilePath, naming
from sonofetal.io.segmentation import Segment, read_segmentation


def load_mask(
    path: FilePath,
    grid: Grid,
    segment: str | None = None,
    *,
    names: FilePath | None = None,
    usual: str = "brain",
) -> Volume:
    """A structure as uint8 0 or 1, matched to `grid` in physical space. It may be empty.

    `segment` is a name, a value, or "all". Without it the file must have one structure, or one that is
    named `usual`. `names` is an ITK-SNAP label description.
    """
    path = Path(path)
    labels = read_segmentation(path, None if names is None else Path(names))
    with naming(path):
        array = Volume.zeros(labels.grid, bool).array
        for chosen in _choose(labels.segments, segment, usual):
            if chosen.layer < labels.layers.shape[3]:
                for plane, values in zip(array.T, labels.layers[..., chosen.layer].T, strict=True):
                    plane |= values == chosen.value
        return _place(Volume(array.view(np.uint8), labels.grid), grid)


def load_labels(path: FilePath, grid: Grid, segment: str | None = None) -> Volume:
    """All of a file's label values on `grid`; or, with `segment`, that structure's mask."""
    if segment:
        return load_mask(path, grid, segment)
    labels = read_segmentation(Path(path))
    with naming(Path(path)):
        if labels.layers.shape[3] > 1:
            raise ScanError("its segments overlap, in layers. Choose one with --segment.")
        return _place(Volume(labels.layers[..., 0], labels.grid), grid)


def _choose(segments: list[Segment], wanted: str | None, usual: str) -> list[Segment]:
    if not segments or (wanted is None and len(segments) == 1):
        return segments
    key = (wanted or usual).strip().casefold()
    by_value = [s for s in segments if str(s.value) == key]
    chosen = [s for s in segments if s.name.strip().casefold() == key] or (
        by_value if len(by_value) == 1 else []
    )
    if chosen or key == "all":
        return chosen or segments
    listed = ", ".join(repr(s.name) for s in segments[:12]) + (", ..." if len(segments) > 12 else "")
    raise ScanError(
        f"it has no segment '{wanted or usual}', only {listed}. Choose one with --segment, or 'all'."
    )


def _place(mask: Volume, grid: Grid) -> Volume:
    if mask.grid.matches(grid):
        return Volume(mask.array, grid)
    placed = resample_labels(mask, grid)
    kept = placed.occupied_ml() >= 0.9 * mask.occupied_ml()
    # The scan's very shape, lying elsewhere, is the scan's own array saved under a wrong header.
    slack = grid.spacing_mm.max()
    gaps = np.linalg.norm(mask.grid.corners_mm[:, None] - grid.corners_mm, axis=2).min(axis=1)
    if mask.array.any() and (not kept or (mask.grid.shape == grid.shape and gaps.max() > slack)):
        mirrored = (np.sum(mask.grid.affine[:3, :3] * grid.affine[:3, :3], axis=0) < 0).any()
        raise ScanError(
            "the label does not lie on its scan: "
            f"it is {'mirrored (RAS and LPS mixed up?)' if mirrored else 'misplaced'}. "
            "Open both in a viewer, and save the label with the scan's geometry."
        )
    return placed
