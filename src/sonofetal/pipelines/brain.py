"""The fetal brain in a 3D scan."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal.brain import checks
from sonofetal.brain.lengths import MEASURED_PLANES, find_structures, measure_lengths
from sonofetal.brain.measure import calipers_in_scan, measure_brain, measure_given_calipers, standard_plane
from sonofetal.brain.predict import align_brain, open_brain_model
from sonofetal.brain.result import BrainAlignment
from sonofetal.brain.slices.search import SliceFinding
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError
from sonofetal.flags import Flag, without
from sonofetal.geometry import Volume, transforms
from sonofetal.head.lengths import LENGTHS_OF, Lengths
from sonofetal.head.measure import HeadMeasurement
from sonofetal.io.atomic import write_files
from sonofetal.io.itk_transform import save_transform
from sonofetal.io.loadsave import save
from sonofetal.labels import LabelMap
from sonofetal.report.head import draw_standard_plane
from sonofetal.report.page import Page
from sonofetal.report.planes import draw_around, draw_brain
from sonofetal.report.slice_votes import draw_slice_votes
from sonofetal.runner.job import Pipeline
from sonofetal.study.findings import Findings, Measured, ends_details
from sonofetal.study.kinds import ALIGNED, BRAIN, STACK_FILE, TRANSFORM
from sonofetal.study.measures import chart_flags

VOXEL_MM = 0.6


def file_options(voxel_mm: float = VOXEL_MM, scale: bool = False) -> dict[str, Any]:
    return {"aligned_voxel_mm": voxel_mm, "scaled": scale}


def predict(method: str, model: Path, structure_model: Path | None, ref: ScanRef, scan: Volume) -> Findings:
    opened = open_brain_model(model, method)
    brain = align_brain(scan, method=method, model=opened, structure_model=structure_model)
    reported: dict[str, Any] = {"confidence": brain.confidence}
    files = {}
    if brain.slices:
        reported |= _slice_details(brain.slices)
        files = {STACK_FILE: brain.slices.stack.to_bytes()} | draw_slice_votes(brain.slices)
    return Findings(
        LabelMap.of_mask(brain.mask, "brain"),
        brain.scan_to_brain,
        reported=reported,
        flags=brain.raised_flags,
        files=files,
        seen_in_training=opened.has_seen(ref.voxel_digest),
        structures=brain.supplied_structures,
    )


def _slice_details(found: SliceFinding) -> dict[str, Any]:
    factors = found.factors
    return {
        "factors": {name: getattr(factors, name.lower()).tolist() for name in ("M_e", "M_o", "M_s", "M_a")},
        "eye_mm": None if factors.eye_mm is None else factors.eye_mm.round(2).tolist(),
        "ellipsoid_radii_mm": found.ellipsoid.radii_mm.round(2).tolist(),
    }


def measure(scan: Volume, findings: Findings, given: Mapping[str, float]) -> Measured:
    """The skull is traced on the plane that the mask and the pose give, unless the user placed calipers."""
    assert findings.labels is not None
    mask = findings.labels.volume
    flags = findings.flags
    reported = findings.reported
    if "mask" in findings.supplied:
        flags = (*without(flags, *checks.MASK_FLAGS), *checks.drawn_mask_flags(scan, mask))
    if "pose" in findings.supplied:
        flags = without(flags, *checks.POSE_FLAGS)
        reported = {}
    if findings.scan_to_brain is None:
        return Measured(scan, given, (*flags, Flag("no_pose")), reported, findings.labels)
    brain = BrainAlignment.of(scan, mask, findings.scan_to_brain, reported.get("confidence", 1.0), (), "")
    brain = replace(brain, supplied_structures=findings.structures, supplied_planes=findings.planes)
    lengths = Lengths({**measure_lengths(brain).ends_mm, **findings.lengths.ends})
    structures = find_structures(brain, lengths)
    flags = (*flags, *structures.raised_flags, *lengths.raised_flags)
    head = _skull_of(brain, findings.calipers)
    if head is None:
        flags = (*flags, Flag("no_skull_to_measure"))
    else:
        flags = (*flags, *head.raised_flags, *chart_flags(head.hc_mm, given))
    return Measured(scan, given, flags, reported, findings.labels, brain, head, lengths, structures.labels)


def _skull_of(brain: BrainAlignment, calipers_mm: np.ndarray | None) -> HeadMeasurement | None:
    try:
        return measure_brain(brain) if calipers_mm is None else measure_given_calipers(brain, calipers_mm)
    except ScanError:
        return None


def write(measured: Measured, findings: Findings, options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    brain = measured.brain
    head = measured.head
    if brain is None:
        assert measured.labels is not None
        write_files(folder, draw_around(measured.scan, measured.labels.volume))
        return {}
    save(brain.aligned(options["aligned_voxel_mm"], options["scaled"]), folder / ALIGNED)
    save_transform(brain.scan_to_brain, folder / TRANSFORM)
    assert measured.structures is not None
    write_files(folder, draw_brain(brain, measured.structures.volume))
    for name in brain.planes:
        write_files(folder, _draw_plane(name, brain, head, measured.lengths))
    beam = brain.scan.moved(brain.scan_to_brain).beam_direction
    details = {
        "scan_to_brain": brain.scan_to_brain.tolist(),
        "scale": round(brain.scale, 6),
        "beam_in_brain": None if beam is None else beam.round(4).tolist(),
        "left_right": "unverified",
        "planes": {
            name: transforms.plane_equation(frame).round(6).tolist() for name, frame in brain.planes.items()
        },
    }
    if head is not None:
        calipers = calipers_in_scan(brain, head) if findings.calipers is None else findings.calipers
        details |= dict(zip(BRAIN.caliper_fields, calipers.round(3).tolist(), strict=True))
    return details | ends_details(BRAIN, measured.lengths.ends_mm, digits=3)


def _draw_plane(
    name: str, brain: BrainAlignment, head: HeadMeasurement | None, lengths: Lengths
) -> dict[str, bytes]:
    head = head if name == "transthalamic" else None
    to_plane = np.linalg.inv(brain.planes[name])
    in_plane = {
        length: transforms.apply(to_plane, ends)
        for length, ends in lengths.ends_mm.items()
        if ends is not None and name in MEASURED_PLANES and length in LENGTHS_OF[name]
    }
    image = head.image if head else standard_plane(brain, name)
    is_estimate = name in brain.interior.estimated_planes
    return draw_standard_plane(name, image, head, Lengths(in_plane), is_estimate)


PIPELINE = Pipeline(
    BRAIN,
    measure,
    write,
    Page(
        "Fetal brain alignment",
        "The yellow outline is the inside of the skull. Within it are the cerebellum (blue), lateral "
        "ventricles (pink), cavum (green), deep grey matter (violet) and brainstem (orange). "
        "The fetus's left and right are unverified.",
    ),
)
