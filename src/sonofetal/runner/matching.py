"""Which of a folder's results each scan belongs to."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError
from sonofetal.io.digests import voxel_digest
from sonofetal.io.names import stem
from sonofetal.report.drawing import SLICES_PICTURE
from sonofetal.runner.draft import Draft, draft_prediction
from sonofetal.runner.job import Pipeline
from sonofetal.study import format_1
from sonofetal.study.result import Result
from sonofetal.study.sources import Sources

_SAME_PICTURE = 0.99
"""The correlation of two drawings of one scan. Those of two heads reach about 0.9."""


@dataclass
class Match:
    scan: ScanRef
    sha256: str
    """Empty if the scan is missing or unreadable."""
    case: str | None = None
    """That of its result, if it has one."""


def identify_old(
    results: Mapping[str, Result], matches: Sequence[Match], sources: Sources
) -> dict[str, Result]:
    """The results of format 1, each with its scan's digest added where that can be told."""
    unknown = [
        result for result in results.values() if not (result.provenance.scan.sha256 or result.is_placeholder)
    ]
    if not unknown:
        return {}
    digest_at = {match.scan.path: match.sha256 for match in matches}
    made_from = format_1.made_from(unknown, [match.scan for match in matches])
    digests = {case: digest_at[scan.path] for case, scan in made_from.items()}
    claimed = set(digests.values())
    for result in unknown:
        if (
            result.case not in digests
            and (scan := sources.scan_of(result))
            and sources.digest(scan) not in claimed
        ):
            digests[result.case] = sources.digest(scan)
    return {
        case: results[case].with_provenance(
            scan=results[case].provenance.scan.model_copy(update={"sha256": digest})
        )
        for case, digest in digests.items()
    }


class Matcher:
    """Gives each result to one scan at most. The steps are called from the surest to the least sure."""

    def __init__(
        self, folder: Path, results: Mapping[str, Result], sources: Sources, matches: Sequence[Match]
    ) -> None:
        self._folder = folder
        self._free = dict(results)
        self._sources = sources
        self._matches = matches

    def by_content(self) -> None:
        """Where several results or scans have the same content, those at the same path go together first."""
        at_path = {
            (result.provenance.scan.sha256, result.source): case for case, result in self._free.items()
        }
        for match in self._open():
            self._give(match, at_path.get((match.sha256, self._sources.relative(match.scan.path))))
        with_content = defaultdict(list)
        for case, result in self._free.items():
            with_content[result.provenance.scan.sha256].append(case)
        for match in self._open():
            digest = match.sha256 or self._sources.last_seen_at(match.scan.path)
            if digest and with_content[digest]:
                self._give(match, with_content[digest].pop(0))

    def by_path(self) -> None:
        """A file that was saved over takes its result's place, unless the earlier scan is still somewhere."""
        at_path = {result.source: case for case, result in self._free.items()}
        for match in self._open():
            case = at_path.get(self._sources.relative(match.scan.path))
            if case in self._free and self._sources.scan_of(self._free[case]) is None:
                self._give(match, case)

    def by_name(self, pipeline: Pipeline) -> None:
        """A scan whose files were converted or anonymised, if it has the name and the voxels of a result."""
        namesakes: dict[str, dict[str, Result]] = defaultdict(dict)
        for case, result in self._free.items():
            namesakes[stem(Path(result.source)).casefold()][case] = result
        with_voxels: dict[str | None, str] = {
            result.provenance.scan.voxel_digest: case for case, result in self._free.items()
        }
        for match in self._open():
            candidates = namesakes.get(stem(match.scan.path).casefold(), {})
            if not candidates:
                continue
            likeliest = candidates.get(match.scan.case) or next(iter(candidates.values()))
            if match.sha256 and likeliest.provenance.scan.voxel_digest:
                self._give(match, with_voxels.get(_voxels(pipeline, match.scan)))
            elif self._sources.scan_of(likeliest) is None and self._may_be_of(likeliest, match, pipeline):
                self._give(match, likeliest.case)

    def by_voxels(self, pipeline: Pipeline) -> None:
        """The same whatever the name. It reads every scan that is left."""
        if not self._open():
            return
        with_voxels = {self._voxels_of(result, pipeline): case for case, result in self._free.items()}
        for match in self._open():
            if self._free and (voxels := _voxels(pipeline, match.scan)):
                self._give(match, with_voxels.get(voxels))

    def _voxels_of(self, result: Result, pipeline: Pipeline) -> str | None:
        if result.provenance.scan.voxel_digest:
            return result.provenance.scan.voxel_digest
        scan = self._sources.scan_of(result)
        return None if scan is None else _voxels(pipeline, scan)

    def _may_be_of(self, result: Result, match: Match, pipeline: Pipeline) -> bool:
        if not match.sha256:
            return result.case == match.scan.case
        if result.status == "refused":
            return not result.provenance.scan.sha256
        return _draws_the_same(
            self._folder / result.case, result, self._sources.recorded(result, match.scan.path), pipeline
        )

    def _open(self) -> Iterable[Match]:
        return [match for match in self._matches if match.case is None]

    def _give(self, match: Match, case: str | None) -> None:
        if case is not None and case in self._free:
            del self._free[case]
            match.case = case


def _voxels(pipeline: Pipeline, scan: ScanRef) -> str | None:
    try:
        return voxel_digest(pipeline.read(scan))
    except ScanError:
        return None


def _draws_the_same(folder: Path, result: Result, scan: ScanRef, pipeline: Pipeline) -> bool:
    """Whether a result of format 1 fits the scan: on the same grid, and giving its stored picture again."""
    with tempfile.TemporaryDirectory() as scratch:
        redone = draft_prediction(pipeline, folder, result, scan, Path(scratch))
        if not isinstance(redone, Draft):
            return False
        if not pipeline.page:
            return redone.result.checksums == result.checksums
        if not (folder / SLICES_PICTURE).exists():
            return bool(result.kind.mask_files)
        then, now = (_grey(place / SLICES_PICTURE) for place in (folder, redone.folder))
    return then.shape == now.shape and bool(np.corrcoef(then.ravel(), now.ravel())[0, 1] > _SAME_PICTURE)


def _grey(path: Path) -> np.ndarray:
    with Image.open(path) as picture:
        return np.asarray(picture.convert("L"))
