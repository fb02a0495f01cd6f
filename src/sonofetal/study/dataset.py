"""A results folder as a labelled dataset: its accepted and corrected cases."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sonofetal.datasets.scan_ref import Annotation, ScanRef
from sonofetal.errors import UsageError
from sonofetal.io.names import DECISIONS_FILE, RESULT_FILE
from sonofetal.progress import notice
from sonofetal.study.kinds import STRUCTURE_FILES
from sonofetal.study.result import RECORD_FILE, Result
from sonofetal.study.sources import Sources


def as_dataset(folder: Path, results: Sequence[Result], needs_pose: bool) -> list[ScanRef]:
    """`results` are all of the folder's, up to date with its corrections and decisions."""
    if not results[0].kind.mask_files:
        raise UsageError(
            f"{folder}: the results of `sonofetal {results[0].command}` have no masks. Give a dataset."
        )
    chosen = [result for result in results if result.is_vouched_for]
    if not chosen:
        raise UsageError(
            f"{folder}: none of its cases is accepted or corrected. "
            f"Correct or accept some in `sonofetal review`, or in {DECISIONS_FILE}."
        )
    unposed = [result.case for result in chosen if needs_pose and result.value("scan_to_brain") is None]
    if unposed and len(unposed) < len(chosen):
        notice(f"{folder}: left out for lack of a pose: {', '.join(unposed)}.")
        chosen = [result for result in chosen if result.case not in unposed]
    sources = Sources(folder)
    scans = []
    missing = []
    for result in chosen:
        scan = sources.scan_of(result)
        if scan is None:
            missing.append(f"{result.case}: {result.source}")
        else:
            scans.append(replace(scan, annotation=_annotation(folder / result.case, result)))
    if missing:
        heading = (
            f"{folder}: {len(missing)} of its scans are missing or changed. "
            f"Put them back, or run `sonofetal {chosen[0].command}` on their new place into this folder."
        )
        raise UsageError("\n".join([heading, *missing]))
    notice(f"{folder}: {len(scans)} of its {len(results)} cases are accepted or corrected, and are used.")
    return scans


def _annotation(folder: Path, result: Result) -> Annotation:
    pose = None
    if result.value("scan_to_brain") is not None:
        pose = folder / RECORD_FILE if (folder / RECORD_FILE).exists() else folder / RESULT_FILE
    # The segmentation is taken because it has the segments' names.
    structures = folder / STRUCTURE_FILES[1] if STRUCTURE_FILES[1] in result.files else None
    return Annotation(folder / result.kind.mask_files[1], pose, "mask" not in result.corrected, structures)
