"""Check labels against their scans: before any is learned from, and afterwards by a model's scores."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from sonofetal.anatomy import size_mm
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError, UsageError
from sonofetal.geometry import Grid, Volume, filters, transforms
from sonofetal.geometry.resample import coarsen, resample
from sonofetal.progress import Progress, notice

T = TypeVar("T")
_FAIR_FIT, _GOOD_FIT = 0.25, 0.75
_CLEARLY_BETTER = 0.07
_ODD_DICE_GAP, _LEAST_USUAL_DICE = 0.2, 0.6
_MAX_OFF_CENTRE = 0.3
"""In brain sizes."""


def check_all(
    scans: Sequence[ScanRef],
    check: Callable[[ScanRef], T],
    progress: Progress,
    stage: str = "checking labels",
) -> list[T]:
    """Run a check on every scan, and report all that fail in one error, before any work is done."""
    passed, problems = [], []
    for number, scan in enumerate(scans, 1):
        try:
            passed.append(check(scan))
        except ScanError as error:
            problems.append(str(error))
        progress(stage, number / len(scans), "")
    if problems:
        raise UsageError(
            "\n".join([f"{len(problems)} of {len(scans)} labelled scans cannot be used:", *problems])
        )
    return passed


def check_label(working: Volume, mask: Volume) -> None:
    """`working` is the scan with its background at 0; `mask` is not empty, and on the scan's own grid."""
    box = mask.occupied_box()
    around = mask.grid.cropped(box)
    voxel = around.extent_mm.max() / 30
    grid = Grid.centred((40, 40, 40), voxel, around.centre_mm)
    inside = filters.blur(resample(coarsen(mask.cropped(box), voxel), grid).array, 1)
    image = coarsen(working, voxel)
    own = _edge_fit(resample(image, grid).array, inside)
    if own > _GOOD_FIT:
        return
    for signs in map(np.diagonal, transforms.CUBE_SYMMETRIES[1:8]):
        flip = transforms.affine(np.diag(signs), (signs < 0) * (np.array(mask.grid.shape) - 1))
        mirrored = grid.moved(mask.grid.affine @ flip @ np.linalg.inv(mask.grid.affine))
        if _edge_fit(resample(image, mirrored).array, inside) > max(own + _CLEARLY_BETTER, _FAIR_FIT):
            raise ScanError(
                "the label is mirrored: flipped, it fits the scan's edges clearly better. "
                "Flip it back, or else draw it closer to those edges."
            )
    if np.mean(resample(image, grid).array[inside > inside.max() / 2] == 0) > 0.7:
        raise ScanError(
            "the label is misplaced: most of it lies where the scan is empty. Check it in a viewer."
        )


def check_pose(scan_to_brain: np.ndarray, mask: Volume) -> None:
    """The canonical frame's origin is the centroid of the mask, which is not empty."""
    tight = mask.cropped(mask.occupied_box())
    centroid_mm = tight.grid.to_world(np.argwhere(tight.array).mean(axis=0))
    if np.linalg.norm(transforms.apply(scan_to_brain, centroid_mm)) > _MAX_OFF_CENTRE * size_mm(
        tight.occupied_ml()
    ):
        raise ScanError(
            "its pose does not bring the mask to the origin. Check that the matrix goes from the scan's RAS "
            "millimetres to the brain: not the other way, and not in LPS or voxels."
        )


def name_suspect_labels(dice: Mapping[str, float]) -> list[str]:
    """Tell the user of the cases whose label a model fits far worse than the others, the worst first.

    The usual score is the upper quartile, which holds even if half of the labels are wrong.
    """
    usual = float(np.percentile(list(dice.values()), 75)) if dice else 0.0
    if usual < _LEAST_USUAL_DICE:
        return []
    suspects = sorted((case for case in dice if dice[case] < usual - _ODD_DICE_GAP), key=dice.__getitem__)
    if suspects:
        listed = ", ".join(f"{case} ({dice[case]:.2f})" for case in suspects)
        notice(
            f"These labels may not fit their scans, as the model's Dice with them is far below its usual "
            f"{usual:.2f}: {listed}. Check them in a viewer, and train again without any that are wrong."
        )
    return suspects


def _edge_fit(grey: np.ndarray, inside: np.ndarray) -> float:
    """How well the scan's gradients line up with the outline's normals: 0.09 by chance, and 1 at best."""
    normals, slopes = np.array(np.gradient(inside)), np.array(np.gradient(filters.blur(grey, 0.8)))
    rim = (inside > 0.15) & (inside < 0.85)
    if not rim.any():
        return 1.0
    normals, slopes = normals[:, rim], slopes[:, rim]
    lengths = np.linalg.norm(normals, axis=0) * np.linalg.norm(slopes, axis=0)
    cosines = np.sum(normals * slopes, axis=0) / (lengths + 1e-9)
    # The high power counts only edges that truly follow the outline, and not any that run roughly its way.
    return float(np.mean(cosines**10))
