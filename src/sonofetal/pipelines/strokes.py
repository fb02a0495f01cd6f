"""A study that is begun from strokes, with no trained model."""

from pathlib import Path

import numpy as np

from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError
from sonofetal.geometry import Volume
from sonofetal.io.digests import voxel_digest
from sonofetal.io.loadsave import load
from sonofetal.io.segmentation import read_segmentation
from sonofetal.labels import LabelMap
from sonofetal.strokes.files import strokes_on
from sonofetal.strokes.predict import mask_from_strokes
from sonofetal.study.candidates import blaming
from sonofetal.study.findings import Findings
from sonofetal.study.kinds import Kind
from sonofetal.study.result import PREDICTED_MASK

DRAWN_STROKES = ".strokes.nii.gz"
"""Those that a case's mask was made from."""


def predict(kind: Kind, results: Path, ref: ScanRef, scan: Volume) -> Findings:
    """The mask is the user's own, so it can be learned from and tested on. `ref.label` has the strokes."""
    before = _earlier(results / ref.case, scan)
    if ref.annotation is not None:
        with blaming(ref.label):
            strokes = strokes_on(scan.grid, ref.read_label(scan.grid))
            # If strokes were only added, the rest of the mask stays as it is.
            is_added_to = before and not ((before[0].array > 0) & (before[0].array != strokes.array)).any()
            mask = mask_from_strokes(scan, strokes, before[1] if before and is_added_to else None)
    elif before:
        strokes, mask = before
    else:
        raise ScanError(
            "it has no strokes yet. Draw some in `sonofetal review`, "
            f"or save them as {ref.case}.seg.nrrd in the `strokes=` folder."
        )
    return Findings(
        LabelMap.of_mask(mask, kind.structure or "label"),
        files={DRAWN_STROKES: strokes},
        supplied=frozenset({"mask"}),
        corrected=frozenset({"mask"}),
    )


def _earlier(folder: Path, scan: Volume) -> tuple[Volume, Volume] | None:
    """The strokes and the mask that this very scan was given before."""
    if not all((folder / name).is_file() for name in (DRAWN_STROKES, PREDICTED_MASK)):
        return None
    mask = read_segmentation(folder / PREDICTED_MASK)
    if not voxel_digest(scan).startswith(mask.scan_mark) or mask.grid.shape != scan.grid.shape:
        return None
    strokes = load(folder / DRAWN_STROKES)
    return Volume(strokes.array, scan.grid), Volume(mask.layers[..., 0].astype(np.uint8), scan.grid)
