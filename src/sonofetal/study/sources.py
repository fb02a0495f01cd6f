"""Where a study's scans are. A scan is known by its content; a path is only where it was last seen."""

import json
import os
import secrets
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.io.atomic import write_bytes, write_text
from sonofetal.io.dicom_planes import series_of
from sonofetal.io.digests import DigestCache, digest_of, scan_files, sha256
from sonofetal.io.label_names import description_beside
from sonofetal.io.names import OWN_FOLDER, RESULT_FILE
from sonofetal.progress import Progress
from sonofetal.sheets.manifest import Row
from sonofetal.study.result import Result

_THREADS = 4
_SHOWN_FROM = 200
"""Fewer new scans are hashed too quickly to need a progress bar."""


class Sources:
    """Of one results folder. What it learns of the scans is written by `save`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self.file_digest = DigestCache(sha256, self._folder / OWN_FOLDER / "scan-files.json")
        self._store = self._folder / OWN_FOLDER / "scans.json"
        self._seen_at: dict[str, str] = json.loads(self._store.read_bytes()) if self._store.exists() else {}
        """The digest of the scan that was last seen at each absolute path."""
        self._saved = dict(self._seen_at)
        self._places = defaultdict(list)
        for place, digest in self._seen_at.items():
            self._places[digest].append(Path(place))

    def relative(self, place: Path) -> str:
        """A `place_of` path, from the folder."""
        if place.drive != self._folder.drive:
            return place.as_posix()
        return Path(os.path.relpath(place, self._folder)).as_posix()

    def absolute(self, result: Result) -> Path:
        return Path(os.path.normpath(self._folder / result.source))

    def digest(self, scan: ScanRef) -> str:
        """Empty for a scan that is missing, empty or unreadable."""
        try:
            files = scan.files()
            if not any(path.stat().st_size for path in files):
                return ""
            digests = [str(self.file_digest(path.absolute())) for path in files]
        except OSError:
            return ""
        digest = digests[0] if len(digests) == 1 else digest_of(sorted(digests))
        self._seen_at[str(scan.path.absolute())] = digest
        return digest

    def digests(self, scans: Sequence[ScanRef], progress: Progress) -> list[str]:
        """New scans are hashed side by side, since that mostly waits for the disk."""
        new = [scan for scan in scans if str(scan.path.absolute()) not in self._seen_at]
        if len(new) >= _SHOWN_FROM:
            with ThreadPoolExecutor(_THREADS) as pool:
                for done, _ in enumerate(pool.map(self.digest, new), 1):
                    progress("identifying scans", done / len(new), "")
        return [self.digest(scan) for scan in scans]

    def last_seen_at(self, place: Path) -> str:
        return self._seen_at.get(str(place), "")

    def scan_of(self, result: Result) -> ScanRef | None:
        """The result's scan, to be read as it was; None if it is at none of the places where it has been."""
        known = result.provenance.scan.sha256
        for place in (self.absolute(result), *reversed(self._places.get(known, ()))):
            scan = self.recorded(result, place)
            digest = self.digest(scan)
            if digest and known in ("", digest):
                return scan
        return None

    def recorded(self, result: Result, place: Path) -> ScanRef:
        """With all that was said of the scan when the result was made."""
        provenance = result.provenance
        scan = ScanRef(
            result.case,
            place,
            reading=provenance.scan.options,
            row=self.row_of(result),
            defaults=provenance.defaults,
        )
        if not provenance.scan.is_series or not place.is_file():
            return scan
        return replace(scan, parts=tuple(series_of(place)))

    def row_of(self, result: Result) -> Row | None:
        provenance = result.provenance
        if not (result.manifest or provenance.listed or provenance.study):
            return None
        row = Row.restored(self._folder / result.case / RESULT_FILE, result.manifest, provenance.study)
        return replace(row, given=provenance.listed)

    def coded(self, scan: ScanRef) -> ScanRef:
        """With codes for its row's private values. Their key is made when it is first needed."""
        if scan.row is None or not scan.row.private_roles:
            return scan
        key = self._folder / OWN_FOLDER / "codes.key"
        if not key.exists():
            write_bytes(key, secrets.token_bytes(32))
        return replace(scan, row=scan.row.coded(key.read_bytes()))

    def annotation_digest(self, scan: ScanRef) -> str:
        """Of a dataset's label and pose, and of the names that the label is given; empty for a bare scan."""
        if scan.annotation is None:
            return ""
        files = [*scan_files(scan.label), scan.pose, description_beside(scan.label)]
        return digest_of([self.file_digest(path.absolute()) for path in files if path and path.is_file()])

    def save(self) -> None:
        self.file_digest.save()
        if self._seen_at != self._saved:
            write_text(self._store, json.dumps(self._seen_at))
            self._saved = dict(self._seen_at)
