"""What the model had predicted for the scans that the user corrected."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from sonofetal import __version__
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError
from sonofetal.io.atomic import write_json
from sonofetal.io.digests import digest_of
from sonofetal.pipelines.stored import pipeline_of
from sonofetal.progress import Progress
from sonofetal.runner.workers import in_parallel
from sonofetal.study.findings import stored_prediction
from sonofetal.study.measures import Measure, measured_values
from sonofetal.study.result import PREDICTED_MASK, PREDICTED_STRUCTURES, Result
from sonofetal.study.sources import Sources
from sonofetal.summary.cohort import Cohort, Scan
from sonofetal.summary.columns import Pair
from sonofetal.summary.words import counted

_WITH_A_MODEL = ("brain", "head", "placenta", "fuse")
Sizes = dict[str, Any]


def corrected_pairs(
    cohort: Cohort, store: Path, workers: int | None, progress: Progress
) -> tuple[dict[Measure, list[Pair]], list[str]]:
    """For each size, the values that a correction changed; and notes on the scans that are left out.

    `store` is a file that spares the next summary from measuring the predictions again.
    """
    corrected = [scan for scan in cohort.used if _has_both(scan.result)]
    trained = {scan.woman for scan in cohort.scans if scan.result.seen_in_training}
    fair = [scan for scan in corrected if scan.woman not in trained]
    predicted = _predicted_sizes(cohort, fair, store, workers, progress)
    pairs = defaultdict(list)
    for measure in cohort.sizes:
        for scan, sizes in predicted.items():
            ours = sizes.get(measure.name)
            theirs = scan.result.value(measure.name)
            if ours and theirs and ours != theirs:
                pairs[measure].append(Pair(scan, ours, theirs))
    notes = []
    if seen := len(corrected) - len(fair):
        notes.append(f"Left out, as the model was trained on the woman: {counted(seen, 'corrected scan')}.")
    if lost := [scan.case for scan in fair if scan not in predicted]:
        notes.append(
            f"Left out, as the scan or its prediction is missing: {counted(len(lost), 'corrected scan')}, "
            f"such as {lost[0]}. Run `sonofetal {cohort.command}` on the scans again."
        )
    return pairs, notes


def _has_both(result: Result) -> bool:
    prediction = result.provenance.prediction
    if prediction is None or prediction.refusal:
        return False
    return result.origin == "corrected" and result.command in _WITH_A_MODEL


def _predicted_sizes(
    cohort: Cohort, scans: list[Scan], store: Path, workers: int | None, progress: Progress
) -> dict[Scan, Sizes]:
    known = json.loads(store.read_bytes()) if store.exists() else {}
    keys = {scan: _key(scan.result) for scan in scans}
    sources = Sources(cohort.folder)
    calls = []
    for scan, key in keys.items():
        if key not in known and (ref := sources.scan_of(scan.result)):
            calls.append((key, cohort.folder.absolute() / scan.case, scan.result, ref))
    for done, (key, values) in enumerate(in_parallel(_measure_prediction, calls, workers), 1):
        if values is not None:
            known[key] = {measure.name: values.get(measure.name) for measure in cohort.sizes}
        progress("measuring predictions", done / len(calls), "")
    if calls:
        write_json(store, known)
    return {scan: known[key] for scan, key in keys.items() if key in known}


def _key(result: Result) -> str:
    record = result.provenance.model_dump(mode="json", include={"scan", "prediction"})
    return digest_of(__version__, record, *map(result.checksums.get, (PREDICTED_MASK, PREDICTED_STRUCTURES)))


def _measure_prediction(key: str, folder: Path, result: Result, ref: ScanRef) -> tuple[str, Sizes | None]:
    pipeline = pipeline_of(result.kind)
    try:
        scan = pipeline.read(ref)
        findings = stored_prediction(folder, result, scan.grid)
        if findings.is_empty:
            return key, None
        return key, measured_values(pipeline.measure(scan, findings, ref.given), result.kind)
    except ScanError:
        return key, None
