"""A results folder: one `result.json` in a folder for each case."""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from sonofetal.errors import UsageError

FORMAT_VERSION = 1
RESULTS_TABLE, RESULT_FILE, REPORT_FILE = "results.csv", "result.json", "report.html"
BRAIN_MASK, MASK, ALIGNED, STACK_FILE = "brain_mask.nii.gz", "mask.nii.gz", "aligned.nii.gz", "slices.npz"


class Result(BaseModel):
    """One scan's outcome. A command's measurements, such as `icv_ml`, are further attributes."""

    model_config = ConfigDict(extra="allow", frozen=True)

    case: str
    status: Literal["ok", "review", "refused"]
    reason: str
    flags: list[str] = []
    command: str
    source: str
    """The scan's path, from the results folder."""
    manifest: dict[str, str] = {}
    """The other cells of the scan's row."""
    files: list[str] = []
    checksums: dict[str, int] = {}
    """Each file's CRC-32, which tells whether the user has edited it."""
    fingerprint: str
    """Of the scan's size and date, the options, the model and the version: what a result depends on.
    It is empty where the next run should try again."""
    format_version: int = FORMAT_VERSION
    versions: dict[str, str]


def read_results(folder: Path) -> list[Result]:
    """Every result in a folder, by case name."""
    results = []
    for path in sorted(folder.glob(f"*/{RESULT_FILE}")):
        if path.parent.name.startswith("."):
            continue
        try:
            result = Result.model_validate(json.loads(path.read_bytes()) | {"case": path.parent.name})
        except (ValueError, TypeError):
            raise UsageError(
                f"{path}: not a sonofetal result, or damaged. Move that case's folder away."
            ) from None
        if result.format_version > FORMAT_VERSION:
            raise UsageError(f"{path}: made by a newer sonofetal. Upgrade sonofetal to read it.")
        results.append(result)
    return results
