"""What a command does to each scan."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.geometry import Volume
from sonofetal.report.page import Page
from sonofetal.study.edits import Edits
from sonofetal.study.findings import Findings, Measured
from sonofetal.study.kinds import Kind
from sonofetal.study.result import Result


@dataclass(frozen=True)
class Pipeline:
    """All that follows a prediction. It depends on no model folder, so a result can always take it again."""

    kind: Kind
    measure: Callable[[Volume, Findings, Mapping[str, float]], Measured]
    """Gets the scan, the findings and the values given for it, and touches no file."""
    write: Callable[[Measured, Findings, Mapping[str, Any], Path], dict[str, Any]]
    """Writes all but the mask into an empty folder, and returns the details for `result.json`."""
    page: Page | None = None
    read: Callable[[ScanRef], Volume] = ScanRef.load


@dataclass(frozen=True)
class Job:
    command: str
    pipeline: Pipeline
    predict: Callable[[ScanRef, Volume], Findings] | None = None
    """Raises `ScanError` to refuse. Without it, the stored prediction is measured again as it was set up."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """All that the prediction depends on, besides the scan and how it is read."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """All that only the files depend on."""


@dataclass(frozen=True)
class Task:
    """One scan for a job."""

    scan: ScanRef
    source: str
    sha256: str
    fingerprint: str
    folder: Path
    """Its case's folder, which a worker only reads."""
    earlier: Result | None = None
    edits: Edits = field(default_factory=Edits)
