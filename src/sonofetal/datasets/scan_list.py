"""From files, folders and manifests to a list of scans with unique case names."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sonofetal.datasets.case_names import own_name, with_unique_names
from sonofetal.datasets.scan_ref import ScanRef, place_of
from sonofetal.errors import UsageError
from sonofetal.io.dicom_planes import find_series
from sonofetal.io.loadsave import FilePath
from sonofetal.io.names import OWN_FOLDER, RESULT_FILE, SHEET_SUFFIXES, SUMMARY_PAGE, stem
from sonofetal.io.reading import DEFAULT_READING, ReadOptions
from sonofetal.io.text_header import DETACHED_HEADERS, files_named_by
from sonofetal.sheets.cells import parse_age
from sonofetal.sheets.columns import NO_OPTIONS, SheetOptions
from sonofetal.sheets.manifest import Row, read_manifest
from sonofetal.sheets.roles import FOR_SCANS, Use

Sources = FilePath | Sequence[FilePath]
_TABLES_AND_NOTES = (*SHEET_SUFFIXES, ".json", ".txt", ".md", ".html", ".pdf", ".log")
_NOT_SCANS = (*_TABLES_AND_NOTES, ".tfm", ".db", ".ini", ".label", "dicomdir")
_DETACHED_VOXELS = (".raw", ".zraw", ".raw.gz")
_LATER_CHANNEL = re.compile(r"(.+)_(?!0000)\d{4}")


def find_scans(
    sources: Sources,
    reading: ReadOptions = DEFAULT_READING,
    sheets: SheetOptions = NO_OPTIONS,
    use: Use = FOR_SCANS,
    *,
    volumes: bool = True,
) -> list[ScanRef]:
    """Each path once, in the order given, and by name within a folder. Only `volumes` have several files."""
    paths: list[Path] = []
    rows: dict[Path, Row] = {}
    if not has_manifest(sources):
        sheets.check_unused()
    for source in _as_paths(sources):
        if source.is_dir():
            found = dataset_images(source) if (source / "imagesTr").is_dir() else list(files_under(source))
            if not found:
                raise UsageError(f"{source}: there are no scans in this folder. Check the path.")
            paths += found
        elif has_manifest(source):
            for row in read_manifest(source, sheets, use):
                paths.append(row.file)
                first = rows.setdefault(place_of(row.file), row)
                if (first.passed_on, first.study, first.given) != (row.passed_on, row.study, row.given):
                    raise UsageError(
                        f"{row.place}: its file is listed in {first.place} too, with other cells. Delete one."
                    )
        elif source.exists():
            paths.append(source)
        else:
            raise UsageError(f"{source}: no such file or folder. Check the path.")
    paths = list({place_of(path): path for path in paths}.values())
    scans = (
        gather_scans(paths) if volumes else with_unique_names([ScanRef(stem(path), path) for path in paths])
    )
    return [
        replace(scan, reading=reading, row=rows.get(place_of(scan.path)) if rows else None) for scan in scans
    ]


def has_manifest(sources: Sources) -> bool:
    return any(path.suffix.lower() in SHEET_SUFFIXES and not path.is_dir() for path in _as_paths(sources))


def with_age(scans: Sequence[ScanRef], age: str | float | None) -> list[ScanRef]:
    """Each scan with that age, unless its row gives one."""
    weeks = None if age is None else parse_age(age)
    return [scan.with_default("age_weeks", weeks) for scan in scans]


def _as_paths(sources: Sources) -> list[Path]:
    return [Path(sources)] if isinstance(sources, str | os.PathLike) else [Path(source) for source in sources]


def files_under(folder: Path) -> Iterator[Path]:
    """The files that may be scans, at any depth: not hidden files, notes, tables or our own results."""
    seen = set()
    data_files: set[Path] = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if Path(parent).resolve() in seen:  # A link leads back, or to a folder that was searched already.
            folders.clear()
            continue
        seen.add(Path(parent).resolve())
        results = {name for name in folders if _is_output(Path(parent, name))}
        folders[:] = sorted(
            name for name in folders if name not in results and not name.startswith((".", "__MACOSX"))
        )
        headers = [Path(parent, name) for name in names if name.lower().endswith(DETACHED_HEADERS)]
        data_files.update(path for header in headers for path in files_named_by(header))
        skipped = _NOT_SCANS + _DETACHED_VOXELS if headers else _NOT_SCANS
        for name in sorted(names):
            path = Path(parent, name)
            if not name.startswith(".") and not name.lower().endswith(skipped) and path not in data_files:
                yield path


def dataset_images(folder: Path) -> list[Path]:
    """The files in imagesTr/, less nnU-Net's later channels: `case_0001` where the label is `case`."""
    labels = {stem(path) for path in files_under(folder / "labelsTr")}

    def is_later_channel(path: Path) -> bool:
        match = _LATER_CHANNEL.fullmatch(stem(path))
        return bool(match and match[1] in labels and match[0] not in labels)

    return [path for path in files_under(folder / "imagesTr") if not is_later_channel(path)]


def gather_scans(paths: list[Path]) -> list[ScanRef]:
    """A scan for each file, but one for each series of DICOM slices."""
    series = {members[0]: tuple(members) for members in find_series(paths) if len(members) > 1}
    later = {path for members in series.values() for path in members[1:]}
    scans = [ScanRef("", path, series.get(path, ())) for path in paths if path not in later]
    return with_unique_names([replace(scan, case=own_name(scan)) for scan in scans])


def _is_output(folder: Path) -> bool:
    """A case's folder or a summary's, whose pictures are no scans."""
    is_summary = (folder / SUMMARY_PAGE).exists() and (folder / OWN_FOLDER).exists()
    return is_summary or (folder / RESULT_FILE).exists()
