"""Score a results folder against a labelled dataset."""

from dataclasses import dataclass
from pathlib import Path

from sonofetal.brain.slices.tasks import Stack
from sonofetal.datasets.labelled import LabelledScan, data_kind, find_dataset
from sonofetal.errors import ScanError, UsageError
from sonofetal.evaluation import scores, summary
from sonofetal.evaluation.scores import Row
from sonofetal.io.atomic import write_json
from sonofetal.io.loadsave import FilePath, load, reading_from
from sonofetal.io.table import write_table
from sonofetal.progress import Progress, silent
from sonofetal.study.result import BRAIN_MASK, MASK, STACK_FILE, Result, read_results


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
    found = [result for result in read_results(folder) if result.command not in ("convert", "head")]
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
    groups = {name: summary.summarise(members) for name, members in summary.groups(rows)}
    evaluation = Evaluation(rows, groups, data_kind(scan for _, scan in pairs), len(scans) - len(pairs))
    write_table(folder / "evaluation.csv", summary.columns_of(rows), rows)
    write_json(
        folder / "evaluation.json",
        {"data": evaluation.data, "unmatched": evaluation.unmatched, "groups": groups},
    )
    return evaluation


def _score(folder: Path, result: Result, scan: LabelledScan, segment: str | None) -> Row:
    truth, is_brain = scan.truth(), result.command == "brain"
    row = scores.about(result.case, result.status, truth, is_brain)
    if result.status == "refused" or truth.headless:
        return row
    mask = load(folder / (BRAIN_MASK if is_brain else MASK))
    label = scores.true_mask(
        scan, mask, segment or ("all" if result.command == "fuse" else None), result.command
    )
    row |= scores.mask_scores(mask, label)
    if row["posed"]:
        row |= scores.brain_scores(result.model_dump(), label, scan)
    if row["posed"] and STACK_FILE in result.files:
        with reading_from(folder / STACK_FILE):
            stack = Stack.read(folder / STACK_FILE)
        row["slices"] = scores.slice_tallies(stack, label, truth)
    return summary.rounded(row)
