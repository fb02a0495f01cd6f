"""From files, folders and manifests to a list of scans with unique case names."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sonofetal.datasets.manifest import MANIFEST_SUFFIXES, Row, read_manifest
from sonofetal.errors import UsageError
from sonofetal.io.dicom_planes import find_series
from sonofetal.io.loadsave import FilePath
from sonofetal.study.result import REPORT_FILE, RESULT_FILE, RESULTS_TABLE

_EXTENSIONS = re.compile(r"(\.seg)?\.[a-z][a-z0-9]{0,4}(\.gz)?$", re.IGNORECASE)
_NOT_SCANS = (
    ".csv",
    ".tsv",
    ".json",
    ".txt",
    ".md",
    ".html",
    ".pdf",
    ".xlsx",
    ".tfm",
    ".log",
    ".db",
    ".ini",
    ".label",
    "dicomdir",
)
_HEADERS, _DETACHED_VOXELS = (".mhd", ".nhdr"), (".raw", ".zraw", ".raw.gz")


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    parts: tuple[Path, ...] = ()
    """All the files of a series of DICOM slices; `path` is the first."""
    row: Row | None = None
    given: Mapping[str, float] = field(default_factory=dict)
    """What the user says of this scan that its result depends on, such as `age_weeks`."""

    def giving(self, **values: float | None) -> "Case":
        known = {name: value for name, value in values.items() if value is not None}
        return replace(self, given={**self.given, **known})

    def files(self) -> list[Path]:
        """Those that exist, of all that the scan is read from."""
        detached = (
            self.path.with_suffix(end) for end in _DETACHED_VOXELS * self.path.name.lower().endswith(_HEADERS)
        )
        paths = self.parts or (sorted(self.path.iterdir()) if self.path.is_dir() else (self.path, *detached))
        return [path for path in paths if os.access(path, os.F_OK)]

    @property
    def folder(self) -> Path:
        """Where the file, or the folder of slices, is."""
        parent = self.path.absolute().parent
        return parent.parent if self.parts else parent


def stem(path: Path) -> str:
    """A file's name without its extensions. Dots that are part of the name, as in a date, stay."""
    return _EXTENSIONS.sub("", path.name).strip(". ") or "scan"


def find_scans(sources: FilePath | Sequence[FilePath], *, volumes: bool = True) -> list[Case]:
    """Each scan once, in the order given, and by name within a folder. Only `volumes` have several files."""
    paths: list[Path] = []
    rows: dict[Path, Row] = {}
    for source in map(Path, [sources] if isinstance(sources, str | os.PathLike) else sources):
        if source.is_dir():
            found = list(files_under(source / "imagesTr" if (source / "imagesTr").is_dir() else source))
            if not found:
                raise UsageError(f"{source}: there are no scans in this folder. Check the path.")
            paths += found
        elif source.suffix.lower() in MANIFEST_SUFFIXES:
            for row in read_manifest(source):
                paths.append(row.file)
                if (first := rows.setdefault(identity(row.file), row)).passed_on != row.passed_on:
                    raise UsageError(
                        f"{row.place}: its file is on line {first.line} too, with other cells. Delete one."
                    )
        elif source.exists():
            paths.append(source)
        else:
            raise UsageError(f"{source}: no such file or folder. Check the path.")
    paths = list({identity(path): path for path in paths}.values())
    cases = gather_cases(paths) if volumes else unique_names([Case(stem(path), path) for path in paths])
    return [replace(case, row=rows.get(identity(case.path))) for case in cases]


def identity(path: Path) -> Path:
    """Two links to one file are two scans, but two ways to one folder are not."""
    return path.parent.resolve() / path.name


def files_under(folder: Path) -> Iterator[Path]:
    """The files that may be scans, at any depth: not hidden files, notes, tables or our own results."""
    for parent, folders, names in os.walk(folder):
        results = {name for name in folders if Path(parent, name, RESULT_FILE).exists()}
        folders[:] = sorted(
            name for name in folders if name not in results and not name.startswith((".", "__MACOSX"))
        )
        has_header = any(name.lower().endswith(_HEADERS) for name in names)
        skipped = _NOT_SCANS + _DETACHED_VOXELS * has_header
        yield from (
            Path(parent, n)
            for n in sorted(names)
            if not n.startswith(".") and not n.lower().endswith(skipped)
        )


def gather_cases(paths: list[Path]) -> list[Case]:
    """A case for each file, but one for each series of DICOM slices, named after its folder."""
    series = {members[0]: tuple(members) for members in find_series(paths) if len(members) > 1}
    later = {path for members in series.values() for path in members[1:]}
    named = (
        Case(stem(path.absolute().parent if path in series else path), path, series.get(path, ()))
        for path in paths
    )
    return unique_names([case for case in named if case.path not in later])


def unique_names(wanted: list[Case]) -> list[Case]:
    """Where names collide, in any letter case, the folder's name goes in front, then a number behind."""
    counts = Counter(case.name.casefold() for case in wanted)
    taken = Counter([RESULTS_TABLE, REPORT_FILE, *(name for name, count in counts.items() if count == 1)])
    folders = Counter((case.folder, case.name.casefold()) for case in wanted)
    cases, repeats = [], Counter[str]()
    for case in wanted:
        name, key = case.name, case.name.casefold()
        if taken[key] != 1 or counts[key] > 1:
            base = name = (
                name if folders[case.folder, key] == counts[key] else f"{case.folder.name.lstrip('.')}_{name}"
            )
            while taken[name.casefold()]:
                repeats[base.casefold()] += 1
                name = f"{base}_{repeats[base.casefold()] + 1}"
            taken[name.casefold()] += 1
        cases.append(replace(case, name=name))
    return cases
