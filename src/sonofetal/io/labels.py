"""Label files, placed on their scan's grid."""

from pathlib import Path

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.resample import resample_labels
from sonofetal.io.loadsave import FilePath, naming
from sonofetal.io.segmentation import Segmentation, read_segmentation
from sonofetal.labels import LabelMap, Segment, choose


def load_mask(
    path: FilePath, grid: Grid, segment: str | None = None, names: FilePath | None = None
) -> Volume:
    """Read one structure of a label file.

    Parameters
    ----------
    path : path
        A 3D Slicer `.seg.nrrd`, or any readable volume of whole numbers.
    grid : Grid
        The scan's grid. The label is matched to it in physical space.
    segment : str, optional
        A name, a value, or "all". Without it the file must have one structure, or one that is named as a
        brain.
    names : path, optional
        An ITK-SNAP label description. By default, one is looked for beside the file.

    Returns
    -------
    Volume
        uint8 0 or 1. It may be empty.

    Examples
    --------
    >>> placenta = load_mask("label.seg.nrrd", scan.grid, "placenta")  # doctest: +SKIP
    """
    labels = read_segmentation(Path(path), None if names is None else Path(names))
    with naming(Path(path)):
        return structure_on(grid, labels, segment).volume


def structure_on(grid: Grid, labels: Segmentation, wanted: str | None, usual: str | None = None) -> LabelMap:
    """One structure, as `labels.choose` picks it, with the value 1."""
    try:
        chosen = choose(labels.segments, wanted, usual)
    except ScanError as error:
        raise ScanError(f"{error} Choose one with `segment=`, or 'all'.") from None
    return merged_on(grid, labels, chosen, usual)


def merged_on(grid: Grid, labels: Segmentation, chosen: list[Segment], name: str | None) -> LabelMap:
    """Some segments as one, with the value 1. It is called `name`, or else as they are."""
    array = Volume.zeros(labels.grid, bool).array
    for segment in chosen:
        for plane, values in zip(array.T, labels.layers[..., segment.layer].T, strict=True):
            plane |= values == segment.value
    if name is None:
        names = {segment.name for segment in chosen if segment.is_named}
        name = names.pop() if len(names) == 1 else "label"
    return LabelMap.of_mask(_place(Volume(array.view(np.uint8), labels.grid), grid), name)


def labels_on(grid: Grid, labels: Segmentation) -> LabelMap:
    """All the segments, with the file's own values where it has one layer."""
    if labels.layers.shape[3] == 1:
        return LabelMap(_place(Volume(labels.layers[..., 0], labels.grid), grid), tuple(labels.segments))
    flat = Volume.zeros(labels.grid, np.int32)
    for value, segment in enumerate(labels.segments, 1):
        inside = labels.layers[..., segment.layer] == segment.value
        if flat.array[inside].any():
            raise ScanError("its segments overlap, in layers. Part them, or choose one with `segment=`.")
        flat.array[inside] = value
    names = {value: segment.name for value, segment in enumerate(labels.segments, 1)}
    return LabelMap.of_names(_place(flat, grid), names)


def _place(mask: Volume, grid: Grid) -> Volume:
    mask = mask.moved(grid.from_frame_of(mask.grid))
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
