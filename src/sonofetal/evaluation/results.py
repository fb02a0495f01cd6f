"""Score a results folder against a labelled dataset."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal.errors import ScanError, UsageError
from sonofetal.geometry import transforms
from sonofetal.io.atomic import write_json
from sonofetal.io.dataset import LabelledScan, data_kind, find_dataset
from sonofetal.io.labels import load_mask
from sonofetal.io.loadsave import FilePath, load
from sonofetal.io.results import BRAIN_MASK, MASK, Result, read_results
from sonofetal.io.table import write_table
from sonofetal.metrics.overlap import overlap, surface_distances
from sonofetal.metrics.skull import skull_error
from sonofetal.progress import Progress, silent

WRONG_DEG = 30.0
"""A pose further than this from the truth is the wrong way round."""
Row = dict[str, Any]
_MEANS = ("dice", "jaccard", "precision", "recall", "surface_mm", "skull_error_mm", "skull_hausdorff_mm")
_COLUMNS = (
    "case",
    "status",
    "data",
    "present",
    "age_weeks",
    "group",
    *_MEANS,
    "surface95_mm",
    "rotation_deg",
    "true_ml",
)


@dataclass(frozen=True)
class Evaluation:
    rows: list[Row]
    """One for each scan that has both a result and a label."""
    groups: dict[str, Row]
    """Summaries: "all", then by age and by kind of anatomy where the truth gives them."""
    data: str
    """"simulated", "real" or "mixed"."""
    unmatched: int
    """Labelled scans with no result."""


def evaluate(
    results: FilePath, truth: FilePath, *, segment: str | None = None, progress: Progress = silent
) -> Evaluation:
    """Compare, and write `evaluation.csv` (a row a scan) and `evaluation.json` into the results folder."""
    folder, scans = Path(results), find_dataset(truth)
    found = [result for result in read_results(folder) if result.command != "convert"]
    if not found:
        raise UsageError(
            f"{folder}: holds no results to score. Give the output folder of brain, placenta or fuse."
        )
    by_path = {(folder / result.source).resolve(): result for result in found}
    by_name = {result.case: result for result in found}
    pairs = [
        (result, scan)
        for scan in scans
        if (result := by_path.get(scan.image.resolve()) or by_name.get(scan.case))
    ]
    if not pairs:
        raise UsageError(
            f"{folder}: none of its cases is in {truth}. Give the dataset that these scans belong to."
        )
    rows = []
    for result, scan in pairs:
        try:
            rows.append(_score(folder / result.case, result, scan, segment))
        except ScanError as error:
            raise UsageError(str(error)) from None
        progress("evaluate", len(rows) / len(pairs), "")
    groups = {name: _summarise(members) for name, members in _groups(rows)}
    evaluation = Evaluation(rows, groups, data_kind(scan for _, scan in pairs), len(scans) - len(pairs))
    write_table(folder / "evaluation.csv", _COLUMNS, rows)
    write_json(
        folder / "evaluation.json",
        {"data": evaluation.data, "unmatched": evaluation.unmatched, "groups": groups},
    )
    return evaluation


def _score(folder: Path, result: Result, scan: LabelledScan, segment: str | None) -> Row:
    """A refused scan is scored by its status alone."""
    truth, is_brain = scan.truth(), result.command == "brain"
    row: Row = {
        "case": result.case,
        "status": result.status,
        "data": "simulated" if truth.simulated else "real",
    }
    row |= {"present": not truth.headless, "age_weeks": truth.age_weeks, "group": truth.group}
    row["posed"] = is_brain and truth.scan_to_brain is not None
    if result.status == "refused" or truth.headless:
        return row
    mask = load(folder / (BRAIN_MASK if is_brain else MASK))
    label = load_mask(
        scan.label, mask.grid, segment or ("all" if result.command == "fuse" else None), usual=result.command
    )
    if not label.array.any():
        raise ScanError(f"{scan.label.name}: the label is empty. Fill it in, or leave the scan out.")
    scores = (
        overlap(mask.array, label.array) | surface_distances(mask, label) | {"true_ml": label.occupied_ml()}
    )
    if row["posed"]:
        ours, theirs = np.array(result.model_dump()["scan_to_brain"]), np.array(truth.scan_to_brain)
        scores |= {"rotation_deg": transforms.angle_deg(ours, theirs)} | skull_error(label, ours, theirs)
    return row | {name: round(value, 4) for name, value in scores.items()}


def _groups(rows: list[Row]) -> Iterator[tuple[str, list[Row]]]:
    yield "all", rows
    bands: dict[int, list[Row]] = {}
    for row in rows:
        if row["age_weeks"] is not None and row["present"]:
            bands.setdefault(int(row["age_weeks"] // 4 * 4), []).append(row)
    yield from ((f"weeks {start}-{start + 3}", bands[start]) for start in sorted(bands))
    for group in sorted({row["group"] for row in rows} - {None}):
        yield group, [row for row in rows if row["group"] == group]


def _summarise(rows: list[Row]) -> Row:
    """Means are over scans with a result. Shares count a refused head as a failure."""
    present, absent = [row for row in rows if row["present"]], [row for row in rows if not row["present"]]
    summary: Row = {"scans": len(present)}
    summary |= {
        status: sum(row["status"] == status for row in present) for status in ("ok", "review", "refused")
    }
    for name in _MEANS:
        if values := [row[name] for row in present if name in row]:
            summary[name] = round(float(np.mean(values)), 4)
    if angles := [row["rotation_deg"] for row in present if "rotation_deg" in row]:
        posed = sum(row["posed"] for row in present)
        wrong = [row for row in present if row.get("rotation_deg", 0) > WRONG_DEG]
        summary["median_rotation_deg"] = round(float(np.median(angles)), 2)
        summary["right_way_round"] = round((len(angles) - len(wrong)) / posed, 4)
        summary["wrong_yet_ok"] = round(sum(row["status"] == "ok" for row in wrong) / posed, 4)
    if absent:
        summary["headless"] = len(absent)
        summary |= {
            f"headless_{status}": sum(row["status"] == status for row in absent)
            for status in ("ok", "refused")
        }
    return summary
