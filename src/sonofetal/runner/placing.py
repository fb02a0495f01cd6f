"""Giving each scan of a run its case in the results folder: one row a scan, under its present name."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sonofetal.datasets.case_names import (
    FreeNames,
    could_be_named,
    own_name,
    telling_prefixes,
    with_unique_names,
)
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import UsageError
from sonofetal.progress import Progress, notice
from sonofetal.runner.job import Pipeline
from sonofetal.runner.matching import Match, Matcher, identify_old
from sonofetal.study.folder import ResultsFolder


def place(
    folder: ResultsFolder, scans: Sequence[ScanRef], pipeline: Pipeline, progress: Progress
) -> list[Match]:
    """Each distinct scan, named as its case. The results of scans that have moved follow them."""
    scans = [scan.absolute() for scan in scans]
    digests = folder.sources.digests(scans, progress)
    matches = [Match(scan, digest) for scan, digest in zip(scans, digests, strict=True)]
    for result in identify_old(folder.results, matches, folder.sources).values():
        folder.amend(result)
    folder.sources.save()
    matches = _without_copies(folder, matches)
    matcher = Matcher(folder.path, folder.results, folder.sources, matches)
    matcher.by_content()
    matcher.by_path()
    matcher.by_name(pipeline)
    _drop_placeholders(folder, matches)
    for match in matches:
        if _has_moved(folder, match):
            follow(folder, str(match.case), match.scan)
    _rename(folder, matches)
    free = folder.free_names()
    for match in matches:
        if match.case is None:
            match.scan = replace(match.scan, case=_new_name(folder, match.scan, free))
        else:
            match.scan = _with_earlier_row(folder, replace(match.scan, case=match.case))
        match.scan = folder.sources.coded(match.scan)
    return matches


def _without_copies(folder: ResultsFolder, matches: list[Match]) -> list[Match]:
    """One of each set of identical files; but each that the user's tables or labels tell apart."""
    copies = defaultdict(list)
    for match in matches:
        copies[match.sha256 or match.scan.path].append(match)
    if len(copies) == len(matches):
        return matches
    known = {result.source for result in folder.results.values()}
    kept = set()
    for group in copies.values():
        listed = [match for match in group if match.scan.row] or group
        _check_one_woman(listed)
        firsts: dict[tuple, Match] = {}
        for match in sorted(listed, key=lambda match: folder.sources.relative(match.scan.path) not in known):
            firsts.setdefault(_said_of(folder, match.scan), match)
        kept |= set(map(id, firsts.values()))
        first = next(iter(firsts.values()))
        for match in group:
            if match is not first:
                outcome = (
                    "but is listed apart, so each has a row" if id(match) in kept else "so they share a row"
                )
                notice(f"{match.scan.path} is a copy of {first.scan.path}, {outcome}.")
    distinct = [match for match in matches if id(match) in kept]
    scans = with_unique_names([replace(match.scan, case=own_name(match.scan)) for match in distinct])
    return [Match(scan, match.sha256) for scan, match in zip(scans, distinct, strict=True)]


def _said_of(folder: ResultsFolder, scan: ScanRef) -> tuple:
    shown = {name: text for name, text in scan.passed_on.items() if name not in ("label", "pose")}
    cells = [*shown.items(), *scan.study.items(), *scan.listed.items()]
    return folder.sources.annotation_digest(scan), scan.path if scan.has_own_line else None, *cells


def _check_one_woman(copies: Sequence[Match]) -> None:
    rows = [match.scan.row for match in copies if match.scan.row and match.scan.study.get("woman")]
    for row in rows[1:]:
        if row.study["woman"] != rows[0].study["woman"]:
            raise UsageError(
                f"{row.place}: its file is a copy of the one in {rows[0].place}, "
                "which is another woman's. "
                "Check both files, and delete the wrong row."
            )


def _has_moved(folder: ResultsFolder, match: Match) -> bool:
    """Whether its result's path no longer leads to it. A copy leaves the result with the original."""
    if match.case is None or not match.sha256:
        return False
    result = folder.results[match.case]
    if result.source == folder.sources.relative(match.scan.path):
        return False
    there = folder.sources.recorded(result, folder.sources.absolute(result))
    return folder.sources.digest(there) != match.sha256


def _drop_placeholders(folder: ResultsFolder, matches: Sequence[Match]) -> None:
    """The row of a missing file goes once its manifest no longer lists it, or it is found to have another."""
    manifests = {match.scan.row.manifest.name for match in matches if match.scan.row}
    matched = {match.case for match in matches}
    paths = None
    for case, result in list(folder.results.items()):
        if result.is_placeholder and case not in matched:
            paths = paths or {folder.sources.relative(match.scan.path) for match in matches}
            if result.source in paths or result.provenance.listed_in in manifests:
                folder.drop_if_untouched(case)


def _rename(folder: ResultsFolder, matches: Sequence[Match]) -> None:
    outdated = [
        match
        for match in matches
        if match.case and match.sha256 and folder.results[match.case].provenance.is_misnamed
    ]
    leaving = {match.case for match in outdated}
    free = FreeNames([path.name for path in folder.path.iterdir() if path.name not in leaving])
    names = {}
    for match in outdated:
        name = _new_name(folder, match.scan, free)
        if name != match.case:
            notice(f"{match.case}: its scan was renamed, so the case is now {name}.")
            names[str(match.case)] = name
            match.case = name
    folder.rename(names)
    for match in outdated:
        folder.amend(folder.results[str(match.case)].with_provenance(is_misnamed=False))


def _new_name(folder: ResultsFolder, scan: ScanRef, free: FreeNames) -> str:
    """Where an earlier scan has the name, the folder that tells the two apart goes in front."""
    holder = folder.results.get(scan.case)
    if scan.case in free or holder is None:
        return free.take(scan.case)
    other = folder.sources.absolute(holder).parent
    prefix, _ = telling_prefixes([scan.folder, other.parent if holder.provenance.scan.is_series else other])
    return free.take(prefix + scan.case)


def follow(folder: ResultsFolder, case: str, scan: ScanRef) -> None:
    """Record the path that a case's scan now has. A run then gives the case its name."""
    result = folder.results[case]
    source = folder.sources.relative(scan.path)
    if source == result.source:
        return
    reason = result.reason
    if result.status == "refused":  # A refusal begins with its file's name.
        reason = reason.replace(Path(result.source).name, scan.path.name, 1)
    is_misnamed = result.provenance.is_misnamed or not could_be_named(scan, case)
    folder.amend(result.with_fields(source=source, reason=reason).with_provenance(is_misnamed=is_misnamed))


def _with_earlier_row(folder: ResultsFolder, scan: ScanRef) -> ScanRef:
    """A scan given by its path keeps what a manifest said of it, unless an option now says otherwise."""
    row = None if scan.row else folder.sources.row_of(folder.results[scan.case])
    if row is None:
        return scan
    given = {name: scan.defaults.get(name, value) for name, value in row.given.items()}
    return replace(scan, row=replace(row, given=given))
