"""Any labelled structures in a 3D scan, whether fused from atlases or the user's own."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sonofetal.flags import Flag, without
from sonofetal.geometry import Volume
from sonofetal.io.atomic import write_files
from sonofetal.io.ply import save_mesh
from sonofetal.placenta import checks
from sonofetal.placenta.shape import measure_shape
from sonofetal.placenta.vascularity import vascular_indices
from sonofetal.report.page import Page
from sonofetal.report.planes import draw_around
from sonofetal.runner.job import Pipeline
from sonofetal.study.findings import Findings, Measured
from sonofetal.study.kinds import LABELS, MESH

PROBABILITY = "probability.nii.gz"
UNLIKE_ATLASES = "unlike_atlases"
ATLASES_DISAGREE = "atlases_disagree"
SINGLE_ATLAS = "single_atlas"


def measure(scan: Volume, findings: Findings, given: Mapping[str, float]) -> Measured:
    if "mask" not in findings.supplied:
        return with_shape(Measured(scan, given, findings.flags, findings.reported, findings.labels))
    flags = without(findings.flags, UNLIKE_ATLASES, ATLASES_DISAGREE, SINGLE_ATLAS, *checks.VIEW_FLAGS)
    return with_shape(Measured(scan, given, flags, {}, findings.labels))


def with_shape(measured: Measured) -> Measured:
    """And with the indices of any power Doppler. All the segments of the mask count as one."""
    assert measured.labels is not None
    scan = measured.scan
    mask = measured.labels.volume
    indices = vascular_indices(scan, mask)
    flags = measured.raised_flags
    if scan.power_doppler and indices is None:
        flags = (*flags, Flag("doppler_incomplete"))
    reported = {**measured.reported, **(indices or {})}
    return replace(measured, raised_flags=flags, reported=reported, shape=measure_shape(mask, scan))


def write(measured: Measured, findings: Findings, options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    assert measured.labels is not None and measured.shape is not None
    structures = measured.structures.volume if measured.structures else None
    write_files(folder, draw_around(measured.scan, measured.labels.volume, structures))
    save_mesh(measured.shape.mesh, folder / MESH)
    return {}


PIPELINE = Pipeline(
    LABELS,
    measure,
    write,
    Page("Labelled structures", "Slices lie along the scan's own axes, around the middle of the labels."),
)
