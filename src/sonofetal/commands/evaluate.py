"""`sonofetal evaluate`: score a results folder against a labelled dataset."""

import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sonofetal.datasets.labelled import data_kind
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError, UsageError
from sonofetal.evaluation import summary
from sonofetal.evaluation.scores import Row
from sonofetal.evaluation.stored import score_result
from sonofetal.io.atomic import encode, json_bytes
from sonofetal.io.loadsave import FilePath
from sonofetal.io.names import EVALUATION_FILE, EVALUATION_TABLE
from sonofetal.io.reading import KRETZ_VOXEL_MM, ReadOptions, Spacing
from sonofetal.io.table import table_text
from sonofetal.io.work_folder import WorkFolder
from sonofetal.keywords import checks_keywords
from sonofetal.pipelines.stored import current_results, open_dataset, pipeline_of
from sonofetal.progress import Progress, notice, silent
from sonofetal.runner.draft import Setback, draft_prediction
from sonofetal.runner.matching import Match, Matcher, identify_old
from sonofetal.sheets.columns import SheetOptions
from sonofetal.study import format_1
from sonofetal.study.result import Result
from sonofetal.study.sources import Sources

Pair = tuple[Result, ScanRef]


@dataclass(frozen=True)
class Evaluation:
    rows: list[Row]
    """One for each scan that has both a result and a label, and is not rejected."""
    groups: dict[str, Row]
    """Summaries of the fair tests: "all", then by age and by kind of anatomy. Any other scans follow."""
    data: str
    """"simulated", "real" or "mixed"."""
    unmatched: int
    """Labelled scans with no result."""

    def __repr__(self) -> str:
        return f"<Evaluation of {len(self.rows)} scans ({self.data} data), in the groups {list(self.groups)}>"


@checks_keywords
def evaluate(
    results: FilePath,
    truth: FilePath,
    *,
    segment: str | None = None,
    spacing_mm: Spacing | None = None,
    frame: int | None = None,
    slice_step_mm: float | None = None,
    kretz_voxel_mm: float = KRETZ_VOXEL_MM,
    mirror: bool = False,
    columns: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Score the model's own masks and poses, and write `evaluation.csv` and `evaluation.json` beside them.

    Training scans, and labels that are a model's untouched output, test nothing. Their rows say so under
    `not_a_test`, and they are kept out of the group "all".

    Parameters
    ----------
    results : path
        A results folder. Its rejected cases are left out.
    truth : path
        A labelled dataset, or a results folder. Scans are matched by their content.
    segment : str, optional
        The one structure to score: a name, a value, or "all".
    spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror
        As in `load`, for a dataset whose scans are other files than those of the results.
    columns
        How a manifest is read, as in `run_brain`.

    Examples
    --------
    >>> evaluate("out", "labelled").groups["all"]["dice"]  # doctest: +SKIP
    """
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    folder = Path(results)
    found = {result.case: result for result in current_results(folder, progress) if result.kind.mask_files}
    if not found:
        raise UsageError(
            f"{folder}: holds no results to score. Give the output folder of brain, placenta or fuse."
        )
    scans = open_dataset(truth, reading, SheetOptions.of(columns), progress)
    pairs = _paired(folder, found, scans, progress)
    if not pairs:
        raise UsageError(
            f"{folder}: none of its scans is in {truth}, whatever their names. "
            "Give the dataset that these scans belong to."
        )
    with WorkFolder(folder).locked() as work:
        format_1.migrate_folder(work)
        work.check_free([EVALUATION_TABLE, EVALUATION_FILE])
        rows = _scored(folder, pairs, segment, progress)
        groups = {name: summary.summarise(members) for name, members in summary.groups(rows)}
        evaluation = Evaluation(rows, groups, data_kind(scan for _, scan in pairs), len(scans) - len(pairs))
        work.write(EVALUATION_TABLE, encode(table_text(summary.columns_of(rows), rows)))
        about = {"data": evaluation.data, "unmatched": evaluation.unmatched, "groups": groups}
        work.write(EVALUATION_FILE, json_bytes(about))
    _explain([result for result, _ in pairs], rows)
    return evaluation


def _paired(
    folder: Path, results: Mapping[str, Result], scans: Sequence[ScanRef], progress: Progress
) -> list[Pair]:
    """A name alone pairs nothing: two studies often number their scans alike."""
    sources = Sources(folder)
    matches = [
        Match(scan, digest) for scan, digest in zip(scans, sources.digests(scans, progress), strict=True)
    ]
    results = {**results, **identify_old(results, matches, sources)}
    pipeline = pipeline_of(next(iter(results.values())).kind)
    matcher = Matcher(folder, results, sources, matches)
    matcher.by_content()
    matcher.by_name(pipeline)
    matcher.by_voxels(pipeline)
    pairs = []
    for match in matches:
        if match.case is None:
            continue
        result = results[match.case]
        scan = match.scan
        is_same_file = result.source == sources.relative(scan.path)
        if (
            is_same_file
            or (match.sha256 or sources.last_seen_at(scan.path)) == result.provenance.scan.sha256 != ""
        ):
            pairs.append((result, _read_as(result, scan)))
        elif match.sha256:
            pairs.append((result, scan))
    return pairs


def _read_as(result: Result, scan: ScanRef) -> ScanRef:
    options = result.provenance.scan.options
    if scan.reading.frame not in (None, options.frame or 0):
        raise UsageError(
            f"{scan.path}: its result is of frame {options.frame or 0}, "
            f"and its label of frame {scan.reading.frame}. "
            "Run it again with that `frame=`."
        )
    return replace(scan, reading=options)


def _scored(folder: Path, pairs: Sequence[Pair], segment: str | None, progress: Progress) -> list[Row]:
    trained_women = {scan.woman for result, scan in pairs if result.seen_in_training}
    rows = []
    for done, (result, scan) in enumerate(pairs, 1):
        predicted = None if result.decision == "reject" else _as_predicted(folder, result, scan)
        if predicted is not None:
            try:
                row = score_result(folder / result.case, result, predicted, scan, segment)
            except ScanError as error:
                raise UsageError(f"{result.case}: {error}") from None
            if scan.woman in trained_women:
                row[summary.NOT_A_TEST] = "training scan" if result.seen_in_training else "woman in training"
            rows.append(row)
        progress("evaluate", done / len(pairs), "")
    if not rows:
        raise UsageError(f"{folder}: all of its labelled cases are rejected or have lost their prediction.")
    return rows


def _as_predicted(folder: Path, result: Result, scan: ScanRef) -> Result | None:
    """The result as it was before any correction, which would flatter the model."""
    if not result.provenance.corrections:
        return result
    with tempfile.TemporaryDirectory() as scratch:
        redone = draft_prediction(pipeline_of(result.kind), folder / result.case, result, scan, Path(scratch))
    if isinstance(redone, Setback):
        notice(f"{result.case}: is left out. {redone.message}")
        return None
    return redone.result


def _explain(results: Sequence[Result], rows: Sequence[Row]) -> None:
    kept = [result for result in results if result.decision != "reject"]
    if len(kept) < len(results):
        notice(
            f"{len(results) - len(kept)} of the scans are rejected, and are left out. "
            "That flatters the model."
        )
    if corrected := sum(bool(result.provenance.corrections) for result in kept):
        notice(f"{corrected} of the results are corrected. Their scores are of what the model predicted.")
    for reason, count in Counter(
        row[summary.NOT_A_TEST] for row in rows if row.get(summary.NOT_A_TEST)
    ).items():
        notice(f"{count} of the scans are not a test ({reason}), and are kept out of 'all'.")
    if any(result.seen_in_training is None for result in kept):
        notice(
            "The model or the results are too old to record the training scans. "
            "Check that none is among these."
        )
