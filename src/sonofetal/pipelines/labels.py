"""Any labelled structures in a 3D scan, whether fused from atlases or the user's own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sonofetal.flags import without
from sonofetal.geometry import Volume
from sonofetal.io.atomic import write_files
from sonofetal.placenta import checks
from sonofetal.report.page import Page
from sonofetal.report.planes import draw_around
from sonofetal.runner.job import Pipeline
from sonofetal.study.findings import Findings, Measured
from sonofetal.study.kinds import LABELS

PROBABILITY = "probability.nii.gz"
UNLIKE_ATLASES = "unlike_atlases"
ATLASES_DISAGREE = "atlases_disagree"


def measure(scan: Volume, findings: Findings, given: Mapping[str, float]) -> Measured:
    if "mask" not in findings.supplied:
        return Measured(scan, given, findings.flags, findings.reported, findings.labels)
    flags = without(findings.flags, UNLIKE_ATLASES, ATLASES_DISAGREE, *checks.VIEW_FLAGS)
    return Measured(scan, given, flags, {}, findings.labels)


def write(measured: Measured, findings: Findings, options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    assert measured.labels is not None
    write_files(folder, draw_around(measured.scan, measured.labels.volume))
    return {}


PIPELINE = Pipeline(
    LABELS,
    measure,
    write,
    Page("Labelled structures", "Slices lie along the scan's own axes, around the middle of the labels."),
)
