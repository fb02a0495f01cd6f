"""Scans with named structures, checked, aligned and cached for training."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sonofetal.anatomy import STRUCTURE_NAMES
from sonofetal.brain import structure_view
from sonofetal.brain.pose import Pose
from sonofetal.brain.predict import align_brain
from sonofetal.brain.structures import MAX_STRUCTURES
from sonofetal.datasets.label_check import check_all
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError, UsageError
from sonofetal.geometry import Volume
from sonofetal.io.labels import labels_on
from sonofetal.io.loadsave import naming
from sonofetal.io.segmentation import read_segmentation
from sonofetal.labels import LabelMap, Segment, standard_name, structure_of
from sonofetal.models.description import Design
from sonofetal.progress import Progress
from sonofetal.training.structures.batches import store_example

_MAX_OUTSIDE_SHARE = 0.1


def structure_names(scans: Sequence[ScanRef], progress: Progress) -> tuple[str, ...]:
    """All that the labels name, with ours first. A segment that is the whole brain is no structure."""

    def keys_of(scan: ScanRef) -> list[str]:
        segments = read_segmentation(scan.structures).segments
        keys = [standard_name(segment) for segment in segments if structure_of(segment) != "brain"]
        if not keys or not all(segment.is_named for segment in segments):
            raise ScanError(
                f"{scan.structures.name}: it needs structures of the brain, each with a name. "
                "Name them in a .seg.nrrd, or in the dataset's dataset.json."
            )
        return keys

    found = {key for keys in check_all(scans, keys_of, progress, "reading names") for key in keys}
    if len(found) > MAX_STRUCTURES:
        raise UsageError(f"the labels name {len(found)} structures. Give at most {MAX_STRUCTURES}.")
    ours = [name for name in STRUCTURE_NAMES.values() if name in found]
    return (*ours, *sorted(found - set(ours)))


def prepare_examples(
    scans: Sequence[ScanRef], design: Design, folder: Path, progress: Progress
) -> list[Path]:
    """Check every scan against its label, and cache it."""
    paths = {scan.case: folder / f"{number}.example" for number, scan in enumerate(scans)}

    def prepare_one(scan: ScanRef) -> None:
        if not paths[scan.case].exists():
            _check_and_store(paths[scan.case], scan, design)

    check_all(scans, prepare_one, progress)
    return list(paths.values())


def _check_and_store(path: Path, scan: ScanRef, design: Design) -> None:
    image = scan.load()
    mask, pose = _brain_of(scan, image)
    numbered = Volume.zeros(image.grid, np.uint8)
    is_labelled = np.zeros(len(design.tasks), bool)
    with naming(scan.structures):
        labels = labels_on(image.grid, scan.read_label(image.grid, scan.structures))
        for segment in labels.segments:
            if standard_name(segment) in design.tasks:
                _check_in_view(labels, segment, design, pose)
                number = design.tasks.index(standard_name(segment))
                inside = labels.volume.array == segment.value
                numbered.array[inside] = number + 1
                # In a real scan, an empty segment is one that nobody could see or drew.
                is_labelled[number] |= scan.truth().simulated or inside.any()
    store_example(path, image, mask, numbered, is_labelled, pose)


def _brain_of(scan: ScanRef, image: Volume) -> tuple[Volume, Pose]:
    """The dataset's own mask and pose if it has both, and otherwise those that the shipped model finds."""
    scan_to_brain = scan.truth().scan_to_brain
    if scan.structures != scan.label and scan_to_brain:
        mask = scan.load_mask(image.grid, None, "brain")
        return mask, Pose.centred(mask, np.array(scan_to_brain))
    with naming(scan.path):
        brain = align_brain(image)
    return brain.mask, brain.pose


def _check_in_view(labels: LabelMap, segment: Segment, design: Design, pose: Pose) -> None:
    view = structure_view.unit_grid(design).moved(pose.unit_to_scan)
    tight = labels.volume.cropped(labels.volume.occupied_box())
    index = view.to_index(tight.grid.to_world(np.argwhere(tight.array == segment.value)[::7]))
    if index.size and np.mean(((index < 0) | (index > view.shape)).any(axis=1)) > _MAX_OUTSIDE_SHARE:
        raise ScanError(
            f"its '{segment.name}' reaches beyond the middle of the brain, which the network sees. "
            "Check the label and the scan's alignment, or leave that structure out."
        )
