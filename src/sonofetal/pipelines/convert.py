"""Any readable scan as NIfTI, with no header text."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.geometry import Volume
from sonofetal.io.loadsave import save
from sonofetal.runner.job import Pipeline
from sonofetal.study.findings import Findings, Measured
from sonofetal.study.kinds import CONVERTED


def predict(ref: ScanRef, scan: Volume) -> Findings:
    """Nothing is looked for."""
    return Findings()


def measure(scan: Volume, findings: Findings, given: Mapping[str, float]) -> Measured:
    steps = {f"spacing_{axis}_mm": step for axis, step in zip("xyz", scan.grid.spacing_mm, strict=True)}
    size = "x".join(map(str, scan.grid.shape))
    return Measured(scan, given, (), steps | {"size": size, "spacing_source": scan.spacing_source})


def write(measured: Measured, findings: Findings, options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    scan = measured.scan
    volumes = {"volume": scan, "field_of_view": scan.field_of_view, "power_doppler": scan.power_doppler}
    for name, volume in volumes.items():
        if volume is not None:
            save(volume, folder / f"{name}.nii.gz")
    return {"beam_direction": None if scan.beam_direction is None else scan.beam_direction.tolist()}


PIPELINE = Pipeline(CONVERTED, measure, write)
