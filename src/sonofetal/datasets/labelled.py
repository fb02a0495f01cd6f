"""Labelled datasets: a folder in Decathlon or nnU-Net layout, or a manifest."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from sonofetal.datasets.case_names import with_unique_names
from sonofetal.datasets.label_check import check_all
from sonofetal.datasets.scan_list import dataset_images, files_under, gather_scans
from sonofetal.datasets.scan_ref import Annotation, ScanRef
from sonofetal.errors import ScanError, UsageError
from sonofetal.io.digests import voxel_digest
from sonofetal.io.loadsave import FilePath
from sonofetal.io.names import SHEET_SUFFIXES, stem
from sonofetal.io.reading import DEFAULT_READING, ReadOptions
from sonofetal.progress import Progress
from sonofetal.sheets.columns import NO_OPTIONS, SheetOptions
from sonofetal.sheets.manifest import read_manifest
from sonofetal.sheets.roles import FOR_LABELS, Use

DATASET_MANIFEST = "dataset.csv"
STRUCTURES_FOLDER = "structuresTr"
"""Has further named structures of the scans whose masks are in labelsTr."""


def manifest_in(folder: Path) -> Path | None:
    paths = ((folder / DATASET_MANIFEST).with_suffix(suffix) for suffix in SHEET_SUFFIXES)
    return next((path for path in paths if path.is_file()), None)


def find_dataset(
    source: FilePath,
    reading: ReadOptions = DEFAULT_READING,
    sheets: SheetOptions = NO_OPTIONS,
    use: Use = FOR_LABELS,
) -> list[ScanRef]:
    """A folder that holds a `dataset.csv` is read through it: that says whose scan is whose."""
    source = manifest_in(Path(source)) or Path(source)
    if source.is_file():
        scans = _from_manifest(source, sheets, use)
    else:
        sheets.check_unused()
        scans = _from_folder(source)
    return [replace(scan, reading=reading) for scan in scans]


def identified(scans: Sequence[ScanRef], progress: Progress) -> list[ScanRef]:
    """Each scan with its voxels' digest and its label's origin. Copies of a scan count as one woman's."""

    def identify(scan: ScanRef) -> ScanRef:
        if scan.voxel_digest:
            return scan
        image = scan.load()
        try:
            is_predicted = scan.label_is_predicted(image.grid)
        except ScanError:  # It is listed with the other unusable labels when they are checked.
            is_predicted = False
        assert scan.annotation
        annotation = replace(scan.annotation, is_predicted=is_predicted)
        return replace(scan, annotation=annotation, voxel_digest=voxel_digest(image))

    _check_women_named(scans)
    known = check_all(scans, identify, progress, "reading scans")
    first_woman: dict[str, str] = {}
    merged: dict[str, str] = {}

    def resolved(woman: str) -> str:
        while woman in merged:
            woman = merged[woman]
        return woman

    for scan in known:
        first = resolved(first_woman.setdefault(scan.voxel_digest, scan.woman))
        if resolved(scan.woman) != first:
            merged[resolved(scan.woman)] = first
    women = [resolved(scan.woman) for scan in known]
    if any(scan.row and "woman" in scan.row.private_roles for scan in known):
        numbers = {woman: number for number, woman in enumerate(dict.fromkeys(women), 1)}
        women = [f"woman {numbers[woman]}" for woman in women]
    return [replace(scan, same_woman_as=woman) for scan, woman in zip(known, women, strict=True)]


def _check_women_named(scans: Sequence[ScanRef]) -> None:
    """An empty cell may mean the woman above, whose scans would then be both learned from and tested on."""
    unnamed = [scan.row for scan in scans if scan.row and scan.study.get("woman") == ""]
    if unnamed and any(scan.study.get("woman") for scan in scans):
        raise UsageError(
            f"{unnamed[0].place}: it has no woman, and other rows have. Give every row its woman's ID."
        )


def dataset_stamp(scans: Sequence[ScanRef]) -> str:
    """Changes when a file's name, size or date does, whose scan it is, or how it is read."""
    files = [path for scan in scans for path in (scan.path, scan.label, scan.pose) if path and path.exists()]
    files += [scan.structures for scan in scans if scan.structures != scan.label]
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    women = [scan.woman for scan in scans if "woman" in scan.study]
    options = [repr(scan.reading) for scan in scans if scan.reading != DEFAULT_READING]
    return hashlib.sha256(json.dumps([*stamps, *women, *options]).encode()).hexdigest()


def data_kind(scans: Iterable[ScanRef]) -> Literal["simulated", "real", "mixed"]:
    simulated = [scan.truth().simulated for scan in scans]
    if all(simulated):
        return "simulated"
    return "mixed" if any(simulated) else "real"


def _from_manifest(path: Path, sheets: SheetOptions, use: Use) -> list[ScanRef]:
    scans = []
    for row in read_manifest(path, sheets, use):
        label = row.paths.get("label")
        if label is None:
            raise UsageError(f"{row.place}: no label. A dataset needs a filled 'label' column.")
        scans.append(
            ScanRef(stem(row.file), row.file, row=row, annotation=_annotation(label, row.paths.get("pose")))
        )
    return with_unique_names(scans)


def _annotation(label: Path, pose: Path | None) -> Annotation:
    """With the file of further structures that lies beside the label's folder, if there is one."""
    for folder in label.parents:
        if folder.name == "labelsTr":
            name = label.relative_to(folder).with_name(f"{stem(label)}.seg.nrrd")
            structures = folder.with_name(STRUCTURES_FOLDER) / name
            return Annotation(label, pose, structures=structures if structures.exists() else None)
    return Annotation(label, pose)


def _from_folder(folder: Path) -> list[ScanRef]:
    scans = gather_scans(dataset_images(folder))
    if not scans:
        raise UsageError(
            f"{folder}: not a dataset. Give a folder with scans in imagesTr/ and labelsTr/, a CSV, "
            "or a results folder."
        )
    labels: dict[Path, list[Path]] = {}
    for path in files_under(folder / "labelsTr"):
        labels.setdefault(path.relative_to(folder / "labelsTr").with_name(stem(path)), []).append(path)
    labelled = []
    for scan in scans:
        place = scan.path.parent if scan.parts else scan.path
        key = place.relative_to(folder / "imagesTr").parent / stem(place)
        if key not in labels:
            key = key.with_name(key.name.removesuffix("_0000"))
        found = labels.get(key, [])
        if len(found) != 1:
            raise UsageError(
                f"{scan.path}: has {len(found)} labels named '{key}' in labelsTr/. It needs exactly one."
            )
        pose = folder / "posesTr" / f"{key}.json"
        labelled.append(replace(scan, annotation=_annotation(found[0], pose if pose.exists() else None)))
    return labelled
