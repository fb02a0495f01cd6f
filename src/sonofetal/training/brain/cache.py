"""Labelled scans, checked and prepared once, in files that training maps into memory."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from sonofetal.brain.pose import Pose
from sonofetal.datasets.label_check import check_all, check_label, check_pose
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.prepare import prepare
from sonofetal.geometry.resample import coarsen
from sonofetal.io.atomic import replacing, write_json
from sonofetal.io.digests import voxel_digest
from sonofetal.io.loadsave import naming
from sonofetal.progress import Progress
from sonofetal.training.brain.batches import Example, Examples

_GREY_LEVELS = 170
_FINEST_VOXEL = 0.021
"""In brain sizes. No view is cut from anything finer."""


def prepare_examples(
    scans: Sequence[ScanRef], folder: Path, segment: str | None, progress: Progress
) -> Examples:
    """Check every scan against its label and pose, and cache it."""
    stems = {scan.case: folder / str(number) for number, scan in enumerate(scans)}

    def prepare_one(scan: ScanRef) -> None:
        if not stems[scan.case].with_suffix(".json").exists():
            _check_and_store(stems[scan.case], scan, segment)

    check_all(scans, prepare_one, progress)
    return [partial(_fetch, stems[scan.case], scan.truth().eyes) for scan in scans]


def with_digests(scans: Sequence[ScanRef], folder: Path) -> list[ScanRef]:
    """The scans that `prepare_examples` cached in that folder, each with its `voxel_digest`."""
    known = []
    for number, scan in enumerate(scans):
        record = json.loads((folder / f"{number}.json").read_bytes())
        known.append(replace(scan, voxel_digest=record.get("voxel_digest") or voxel_digest(scan.load())))
    return known


def _check_and_store(stem: Path, scan: ScanRef, segment: str | None) -> None:
    truth = scan.truth()
    if truth.scan_to_brain is None and not truth.headless:
        raise ScanError(f"{scan.path.name}: it has no pose. Add posesTr/<case>.json, or a 'pose' column.")
    image = scan.load()
    mask = scan.load_mask(image.grid, segment, "brain", may_be_empty=True)
    if mask.array.any() != (truth.scan_to_brain is not None):
        raise ScanError(
            f"{scan.label.name}: the label is {'filled' if mask.array.any() else 'empty'}, "
            "but its pose file says "
            "otherwise. A head needs a mask and a matrix; "
            "a scan with no head has an empty mask and a null one."
        )
    with naming(scan.path):
        working = prepare(image)
    if truth.scan_to_brain is None:
        _store(stem, {"working": working}, {"voxel_digest": voxel_digest(image)})
        return
    scan_to_brain = np.array(truth.scan_to_brain)
    with naming(scan.label):
        check_label(working, mask)
        check_pose(scan_to_brain, mask)
    pose = Pose.centred(mask, scan_to_brain)
    volumes = {"working": working, "mask": mask.cropped(mask.occupied_box(2))}
    volumes = {name: coarsen(volume, _FINEST_VOXEL * pose.size_mm) for name, volume in volumes.items()}
    record = {
        "voxel_digest": voxel_digest(image),
        "axes": pose.axes.tolist(),
        "centre_mm": pose.centre_mm.tolist(),
        "size_mm": pose.size_mm,
    }
    _store(stem, volumes, record)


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
