"""Reading one correction, and checking that it belongs to its scan. Each raises `ScanError` if not."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal.anatomy import PLANES, STRUCTURE_NAMES, plane_key
from sonofetal.brain.structures import MAX_STRUCTURES
from sonofetal.datasets.label_check import check_label
from sonofetal.datasets.truth import POSE_RULE
from sonofetal.errors import ScanError
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.geometry.prepare import prepare
from sonofetal.head.lengths import LENGTHS_OF
from sonofetal.io.labels import labels_on, merged_on
from sonofetal.io.segmentation import Segmentation
from sonofetal.labels import LabelMap, choose, standard_name, structure_of
from sonofetal.metrics.overlap import overlap
from sonofetal.study.findings import GivenLengths
from sonofetal.study.kinds import BRAIN, Kind
from sonofetal.study.result import CorrectionRecord

_LIKE_THE_PREDICTION = 0.8
"""The Dice above which a mask is surely of the same structure in the same scan."""
_MAX_JSON_BYTES = 10_000_000
_MAX_CALIPER_COSINE = 0.5
_MIN_CALIPER_VOXELS = 4
_OFF_THE_VOXELS = (
    "it is not on this scan's voxels, so it may be misplaced or of another scan. "
    "Open both in a viewer, and save it with the scan's geometry."
)


def place_mask(
    file: Segmentation,
    kind: Kind,
    made: CorrectionRecord,
    scan: Volume,
    predicted: LabelMap | None,
    is_new: bool,
) -> LabelMap:
    """`file` is already in the scan's present frame. Only a new one is compared with the scan's edges."""
    if not made.made_on.voxel_digest.startswith(file.scan_mark):
        raise ScanError("it is the mask of another scan. Correct this scan's own mask.")
    if kind.structure is None:
        labels = _with_known_names(labels_on(scan.grid, file), made.segments)
    else:
        try:
            chosen = choose(file.segments, None, kind.structure)
        except ScanError as error:
            raise ScanError(f"{error} Keep one segment, or name the right one '{kind.structure}'.") from None
        labels = merged_on(scan.grid, file, chosen, kind.structure)
    if not labels.volume.array.any():
        raise ScanError("the mask is empty. Draw it, or reject the scan in decisions.csv.")
    if not is_new:
        return labels
    if predicted and overlap(labels.volume.array, predicted.volume.array)["dice"] > _LIKE_THE_PREDICTION:
        return labels
    if not _shares_voxels(file.grid, made.made_on.grid or scan.grid, scan.grid):
        raise ScanError(_OFF_THE_VOXELS)
    check_label(prepare(scan), labels.mask())
    return labels


def place_structures(file: Segmentation, kind: Kind, made: CorrectionRecord, scan: Volume) -> LabelMap:
    """Numbered by name. A structure that the result had, and the file lacks, is kept as an empty one."""
    check_drawn_on(file, made, scan)
    known = made.segments or (STRUCTURE_NAMES if kind == BRAIN else {1: str(kind.structure)})
    labels = labels_on(scan.grid, file)
    if not any(segment.is_named for segment in labels.segments):
        labels = LabelMap.of_values(labels.volume, list(labels.names), known)
    for segment in labels.segments:
        if not (segment.is_named or segment.key in known.values()) or structure_of(segment) == "brain":
            raise ScanError(f"its '{segment.name}' is no structure's name. Name it, or remove it.")
    keys = {segment: standard_name(segment) for segment in labels.segments}
    values = {name: value for value, name in known.items()}
    for key in keys.values():
        values.setdefault(key, max(values.values()) + 1)
    if len(values) > MAX_STRUCTURES:
        raise ScanError(f"it has {len(values)} structures. Keep at most {MAX_STRUCTURES}.")
    renumbered = labels.renumbered({segment: values[key] for segment, key in keys.items()})
    return LabelMap.of_names(renumbered.volume, {value: name for name, value in values.items()})


def check_drawn_on(file: Segmentation, made: CorrectionRecord, scan: Volume) -> None:
    if not made.made_on.voxel_digest.startswith(file.scan_mark):
        raise ScanError("it has the labels of another scan. Correct this scan's own labels.")
    if not _shares_voxels(file.grid, made.made_on.grid or scan.grid, scan.grid):
        raise ScanError(_OFF_THE_VOXELS)


def _with_known_names(labels: LabelMap, known: Mapping[int, str]) -> LabelMap:
    """A plain image has no names, so its values keep those that they had in the result."""
    if any(segment.is_named for segment in labels.segments):
        return labels
    return LabelMap.of_values(labels.volume, sorted({*labels.names, *known}), known)


def _shares_voxels(label: Grid, drawn_on: Grid, scan: Grid) -> bool:
    """Whether the label's voxels are the scan's, in any order of the axes and however it is cropped."""
    if label.shape == drawn_on.shape != scan.shape:
        return True  # It was drawn when a Kretz file was converted at another voxel size.
    return scan.shares_lattice(label.moved(scan.from_frame_of(label)))


def read_fields(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_JSON_BYTES:
            raise ScanError("it is over the limit of 10 MB. Save only the corrected fields.")
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise ScanError("it is not valid JSON. Check its commas, quotes and brackets.") from None


def as_pose(matrix: object) -> np.ndarray:
    pose = _numbers(matrix)
    if not transforms.is_rigid(pose):
        raise ScanError(f"it holds no rotation and shift. {POSE_RULE}")
    return pose


def carried_pose(scan_to_brain: np.ndarray, old_to_new: np.ndarray) -> np.ndarray:
    """The same pose among the same voxels, after the scan's frame has changed."""
    if np.allclose(old_to_new, np.eye(4)):
        return scan_to_brain
    brain_to_scan = old_to_new @ np.linalg.inv(scan_to_brain)
    return np.linalg.inv(
        transforms.affine(transforms.nearest_rotation(brain_to_scan[:3, :3]), brain_to_scan[:3, 3])
    )


def as_calipers(fields: Mapping[str, Any], kind: Kind, scan: Volume, old_to_new: np.ndarray) -> np.ndarray:
    """The two ends of the BPD and then of the OFD, in the kind's unit and the scan's present frame."""
    calipers, points_mm = _pairs_of_ends(fields, kind.caliper_fields, kind, scan, old_to_new)
    spans = points_mm[:, 1] - points_mm[:, 0]
    lengths = np.linalg.norm(spans, axis=1)
    apart_mm = np.linalg.norm(np.subtract(*points_mm.mean(axis=1)))
    if (
        lengths.min() < _MIN_CALIPER_VOXELS * scan.grid.spacing_mm[:2].min()
        or abs(spans[0] @ spans[1]) > _MAX_CALIPER_COSINE * lengths.prod()
        or apart_mm > lengths.min() / 2
    ):
        raise ScanError("its BPD and OFD do not cross each other near their middles. Check the points.")
    return calipers


def as_lengths(fields: Mapping[str, Any], kind: Kind, scan: Volume, old_to_new: np.ndarray) -> GivenLengths:
    """Any of the kind's `length_fields`. Ends that are null take a length away."""
    if not fields or fields.keys() - set(kind.length_fields):
        raise ScanError(f"it needs some of {', '.join(kind.length_fields)}, and nothing else.")
    ends: dict[str, np.ndarray | None] = {}
    for name, field in kind.ends_fields.items():
        if fields.get(field) is not None:
            ends[name] = pair = _pairs_of_ends(fields, (field,), kind, scan, old_to_new)[0][0]
            if np.allclose(*pair):
                raise ScanError(f"the two points of {field} are the same. Part them, or write null.")
        elif field in fields:
            ends[name] = None
    plane = plane_key(fields["plane"]) if "plane" in fields else None
    if plane is not None and plane not in LENGTHS_OF:
        raise ScanError(f"its plane is none of {', '.join(LENGTHS_OF)}. Write one of them.")
    return GivenLengths(ends, plane)


def as_planes(fields: Mapping[str, Any], old_to_new: np.ndarray) -> dict[str, np.ndarray]:
    """Equations with unit normals, in the scan's present frame."""
    planes = {plane_key(name): _numbers(equation) for name, equation in fields.items()}
    if not planes or planes.keys() - set(PLANES):
        raise ScanError(f"it needs some of {', '.join(PLANES)}, and nothing else.")
    for name, equation in planes.items():
        if equation.shape != (4,) or not (np.abs(equation) < 1e9).all() or np.allclose(equation[:3], 0):
            raise ScanError(f"its {name} is no plane. Give [a, b, c, d] of ax + by + cz + d = 0.")
        carried = equation @ np.linalg.inv(old_to_new)
        planes[name] = carried / np.linalg.norm(carried[:3])
    return planes


def _pairs_of_ends(
    fields: Mapping[str, Any], names: tuple[str, ...], kind: Kind, scan: Volume, old_to_new: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """In the kind's unit, and in the scan's millimetres."""
    in_pixels = kind.caliper_unit == "px"
    pairs = _numbers([fields.get(name) for name in names])
    if pairs.shape != (len(names), 2, 2 if in_pixels else 3) or not np.isfinite(pairs).all():
        point = "[column, row]" if in_pixels else "[x, y, z]"
        each = ", each" if len(names) > 1 else ""
        raise ScanError(f"it needs {' and '.join(names)}{each} as two points {point}.")
    if in_pixels:
        points_mm = scan.grid.to_world(np.pad(pairs, ((0, 0), (0, 0), (0, 1))))
    else:
        pairs = points_mm = transforms.apply(old_to_new, pairs)
    # A skull may be cut off by the edge, so a caliper may lie a little beyond it.
    share = (scan.grid.to_index(points_mm) + 0.5) / scan.grid.shape
    if np.abs(share - 0.5).max() > 0.75:
        raise ScanError("a caliper lies outside the scan. Check the points and their unit.")
    return pairs, points_mm


def _numbers(nested: object) -> np.ndarray:
    try:
        return np.array(nested, dtype=float)
    except (ValueError, TypeError, OverflowError):
        return np.empty(0)
