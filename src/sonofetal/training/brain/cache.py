"""Labelled scans, checked and prepared once, in files that training maps into memory."""

import json
from functools import partial
from pathlib import Path

import numpy as np

from sonofetal.brain.pose import Pose
from sonofetal.datasets.label_check import check_all, check_label
from sonofetal.datasets.labelled import LabelledScan
from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.geometry.prepare import prepare
from sonofetal.geometry.resample import coarsen
from sonofetal.io.atomic import replacing, write_json
from sonofetal.io.labels import load_mask
from sonofetal.io.loadsave import load, naming
from sonofetal.progress import Progress
from sonofetal.training.brain.batches import Example, Examples

_GREY_LEVELS = 170
_FINEST_VOXEL = 0.021
"""In brain sizes. No view is cut from anything finer."""


def prepare_examples(
    scans: list[LabelledScan], folder: Path, segment: str | None, progress: Progress
) -> Examples:
    """Check every scan against its label and pose, and cache it."""
    stems = {scan.case: folder / str(number) for number, scan in enumerate(scans)}

    def prepare_one(scan: LabelledScan) -> None:
        if not stems[scan.case].with_suffix(".json").exists():
            _check_and_store(stems[scan.case], scan, segment)

    check_all(scans, prepare_one, progress)
    return [partial(_fetch, stems[scan.case], scan.truth().eyes) for scan in scans]


def _check_and_store(stem: Path, scan: LabelledScan, segment: str | None) -> None:
    truth = scan.truth()
    if truth.scan_to_brain is None and not truth.headless:
        raise ScanError(f"{scan.image.name}: it has no pose. Add posesTr/<case>.json, or a 'pose' column.")
    image = load(scan.image)
    mask = load_mask(scan.label, image.grid, segment)
    if mask.array.any() != (truth.scan_to_brain is not None):
        raise ScanError(
            f"{scan.label.name}: the label is {'filled' if mask.array.any() else 'empty'}, "
            "but its pose file says "
            "otherwise. A head needs a mask and a matrix; "
            "a scan with no head has an empty mask and a null one."
        )
    with naming(scan.image):
        working = prepare(image)
    if truth.scan_to_brain is None:
        _store(stem, {"working": working}, {})
        return
    with naming(scan.label):
        check_label(working, mask)
    scan_to_brain = np.array(truth.scan_to_brain)
    left, _, right = np.linalg.svd(scan_to_brain[:3, :3].T)
    pose = Pose.of_mask(mask, left @ right)
    if np.linalg.norm(transforms.apply(scan_to_brain, pose.centre_mm)) > 0.3 * pose.size_mm:
        raise ScanError(
            f"{scan.label.name}: its pose does not bring the mask to the origin. "
            "Check that the matrix goes from "
            "the scan's RAS millimetres to the brain: not the other way, and not in LPS or voxels."
        )
    volumes = {"working": working, "mask": mask.cropped(mask.occupied_box(2))}
    volumes = {name: coarsen(volume, _FINEST_VOXEL * pose.size_mm) for name, volume in volumes.items()}
    _store(
        stem,
        volumes,
        {"axes": pose.axes.tolist(), "centre_mm": pose.centre_mm.tolist(), "size_mm": pose.size_mm},
    )


def _store(stem: Path, volumes: dict[str, Volume], record: dict[str, object]) -> None:
    """Write `stem.json` last, so that its presence means the example is whole."""
    for name, volume in volumes.items():
        with replacing(stem.with_suffix(f".{name}.npy")) as target:
            np.save(
                target, np.ascontiguousarray(np.minimum(volume.array * _GREY_LEVELS + 0.5, 255), np.uint8)
            )
        record[name] = volume.grid.affine.tolist()
    write_json(stem.with_suffix(".json"), record)


def _fetch(stem: Path, eyes_mm: np.ndarray | None) -> Example:
    record = json.loads(stem.with_suffix(".json").read_text())

    def volume(name: str) -> Volume:
        array = np.multiply(
            np.load(stem.with_suffix(f".{name}.npy"), "r"), 1 / _GREY_LEVELS, dtype=np.float32
        )
        return Volume(np.asarray(array), Grid(array.shape, record[name]))

    if "mask" not in record:
        return Example(volume("working"), None, None, eyes_mm)
    pose = Pose(np.array(record["axes"]), np.array(record["centre_mm"]), record["size_mm"])
    return Example(volume("working"), volume("mask"), pose, eyes_mm)
