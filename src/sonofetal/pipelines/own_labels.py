"""A dataset's own labels, taken in the place of a prediction."""

import numpy as np

from sonofetal.datasets.label_check import check_label, check_pose
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError
from sonofetal.flags import Flag
from sonofetal.geometry import Volume
from sonofetal.geometry.prepare import prepare
from sonofetal.io.labels import labels_on, structure_on
from sonofetal.io.loadsave import naming
from sonofetal.labels import LabelMap
from sonofetal.study.findings import Findings
from sonofetal.study.kinds import PLACENTA, Kind, Part
from sonofetal.study.overlay import LABEL_OFF_SCAN


def read_annotation(kind: Kind, segment: str | None, ref: ScanRef, scan: Volume) -> Findings:
    file = ref.read_label(scan.grid)
    with naming(ref.label):
        if segment or kind.structure:
            labels = structure_on(scan.grid, file, segment, kind.structure)
        else:
            labels = labels_on(scan.grid, file)
        if not labels.volume.array.any():
            raise ScanError("the label is empty. Fill it in, or leave the scan out.")
    flags = []
    try:
        check_label(prepare(scan), labels.mask())
    except ScanError as error:
        flags.append(Flag.review(LABEL_OFF_SCAN, str(error)))
    supplied: set[Part] = {"mask"}
    corrected: set[Part] = (
        set() if file.is_predicted or (ref.annotation and ref.annotation.is_predicted) else {"mask"}
    )
    structures = None
    if kind == PLACENTA and segment is None:
        structures = _further_structures(ref, scan)
    truth = ref.truth()
    pose = None
    if "pose" in kind.parts and ref.pose and truth.scan_to_brain is not None:
        pose = np.array(truth.scan_to_brain)
        with naming(ref.pose):
            check_pose(pose, labels.volume)
        supplied.add("pose")
        if not truth.pose_is_predicted:
            corrected.add("pose")
    return Findings(
        labels,
        pose,
        flags=tuple(flags),
        supplied=frozenset(supplied),
        corrected=frozenset(corrected),
        structures=structures,
    )


def _further_structures(ref: ScanRef, scan: Volume) -> LabelMap | None:
    if ref.structures == ref.label:
        return None
    with naming(ref.structures):
        return labels_on(scan.grid, ref.read_label(scan.grid, ref.structures))
