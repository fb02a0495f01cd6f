"""A case's corrected parts, checked against each other and against what is left of its prediction."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from sonofetal.anatomy import size_mm
from sonofetal.brain.pose import Pose
from sonofetal.datasets.label_check import check_pose
from sonofetal.flags import Flag
from sonofetal.geometry import transforms
from sonofetal.labels import LabelMap
from sonofetal.placenta.settings import main_of
from sonofetal.study.candidates import CorrectionError, blaming
from sonofetal.study.findings import Findings
from sonofetal.study.kinds import Part

_MAX_TURN_DEG = 10.0
"""A model's structures were found under its own pose, and go when that is corrected by more."""
_MASK: frozenset[Part] = frozenset({"mask"})
_REACH = {"calipers": 0.6, "lengths": 1.0, "planes": 0.6, "structures": 1.2}
"""How far from the brain's centre each may lie, in its sizes. Calipers count by their middle."""


def reconciled(found: Findings, prediction: Findings, paths: Mapping[Part, Path]) -> Findings:
    """With a predicted pose centred on a corrected mask. `paths` has the file of each corrected part."""
    if found.labels is None:
        raise CorrectionError(f"{next(iter(paths.values()))}: this case has no mask. Add one too.")
    mask = found.labels.volume
    if found.scan_to_brain is not None and "pose" in paths:
        with blaming(paths["pose"]):
            check_pose(found.scan_to_brain, mask)
    elif found.scan_to_brain is not None and "mask" in paths:
        found = replace(found, scan_to_brain=Pose.centred(mask, found.scan_to_brain).scan_to_brain)
    for part in ("calipers", "lengths", "planes", "structures"):
        if part in paths:
            _check_on_head(found, part, paths[part], size_mm(mask.occupied_ml()))
    if found.structures and "pose" in paths and "structures" not in paths:
        assert found.scan_to_brain is not None and prediction.scan_to_brain is not None
        if transforms.angle_deg(found.scan_to_brain, prediction.scan_to_brain) > _MAX_TURN_DEG:
            return replace(found, structures=None, flags=(*found.flags, Flag("structure_model_unused")))
    return found


def with_one_mask(found: Findings, structure: str, paths: Mapping[Part, Path]) -> Findings:
    """A mask that is also one of the named structures, whichever of the two was corrected."""
    structures = found.structures
    if structures is None:
        return found
    main = structures.segments[main_of(list(structures.names.values()))]
    in_structures = structures.mask([main])
    if "mask" not in paths:
        if found.labels and np.array_equal(in_structures.array, found.labels.volume.array):
            return found
        if not in_structures.array.any():
            raise CorrectionError(f"{paths['structures']}: its '{main.name}' is empty. Draw it.")
        corrected = found.corrected | _MASK if "structures" in found.corrected else found.corrected
        labels = LabelMap.of_mask(in_structures, structure)
        return replace(found, labels=labels, supplied=found.supplied | _MASK, corrected=corrected)
    assert found.labels is not None
    mask = found.labels.volume.array
    if np.array_equal(in_structures.array, mask):
        return found
    if "structures" in paths:
        raise CorrectionError(
            f"{paths['mask']} and {paths['structures']}: both were corrected, and they differ. "
            "Move one of them away, and correct the other."
        )
    return replace(found, structures=structures.redrawn(main, found.labels.volume))


def _check_on_head(found: Findings, part: Part, path: Path, brain_size_mm: float) -> None:
    if found.scan_to_brain is None:
        raise CorrectionError(f"{path}: this case has no pose. Add one too.")
    remedy = "Give them in the scan's RAS millimetres."
    if part == "calipers":
        assert found.calipers is not None
        places_mm = found.calipers.mean(axis=(0, 1))[None]
    elif part == "lengths":
        places_mm = np.reshape([ends for ends in found.lengths.ends.values() if ends is not None], (-1, 3))
    elif part == "planes":
        centre_mm = np.linalg.inv(found.scan_to_brain)[:, 3]
        places_mm = np.array([centre_mm[:3] - one[:3] * (one @ centre_mm) for one in found.planes.values()])
    else:
        assert found.structures is not None
        labels = found.structures.volume
        places_mm = labels.grid.to_world(np.argwhere(labels.array[::3, ::3, ::3]) * 3)
        remedy = "Open them with the scan in a viewer."
    distances_mm = np.linalg.norm(transforms.apply(found.scan_to_brain, places_mm), axis=1)
    if (distances_mm > _REACH[part] * brain_size_mm).any():
        raise CorrectionError(f"{path}: the {part} are not on the head. {remedy}")
