"""`sonofetal label`: masks from strokes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from sonofetal.datasets.scan_list import Sources, files_under, find_scans
from sonofetal.datasets.scan_ref import Annotation, ScanRef
from sonofetal.errors import UsageError
from sonofetal.io.loadsave import FilePath
from sonofetal.io.names import stem
from sonofetal.io.reading import KRETZ_VOXEL_MM, ReadOptions, Spacing
from sonofetal.keywords import checks_keywords
from sonofetal.pipelines import strokes as from_strokes
from sonofetal.pipelines.stored import pipeline_of
from sonofetal.progress import Progress, notice, silent
from sonofetal.runner.job import Job
from sonofetal.runner.run import run
from sonofetal.sheets.columns import SheetOptions
from sonofetal.sheets.roles import FOR_PLACENTAS, FOR_SCANS
from sonofetal.strokes.predict import open_stroke_model
from sonofetal.study.kinds import LABELS, PLACENTA
from sonofetal.study.listing import Study

_STRUCTURES = {"placenta": PLACENTA, "other": LABELS}


@checks_keywords
def label(
    scans: Sources,
    output: FilePath,
    *,
    strokes: FilePath | None = None,
    structure: str = "other",
    spacing_mm: Spacing | None = None,
    frame: int | None = None,
    slice_step_mm: float | None = None,
    kretz_voxel_mm: float = KRETZ_VOXEL_MM,
    mirror: bool = False,
    columns: Mapping[str, str] | None = None,
    keep: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Study:
    """Turn strokes into masks, and write each scan's files, the table and the report.

    Call it again after adding strokes, and each mask is mended around the new ones.

    Parameters
    ----------
    strokes : path, optional
        A folder of label files, each named as its scan: 1 or `inside`, 2 or `outside`, and 0 for unknown.
        For a single scan it may be the file itself.
    structure : {"other", "placenta"}
        What is being labelled, which sets the columns.
    spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror
        How the scans are read, as in `load`.
    scans, output, columns, keep, workers, scheduler, progress
        As in `run_brain`.

    Examples
    --------
    >>> label("scans", "labelled", strokes="strokes", structure="placenta")  # doctest: +SKIP
    """
    if structure not in _STRUCTURES:
        raise UsageError(f"there is no structure '{structure}'. Choose from {', '.join(_STRUCTURES)}.")
    kind = _STRUCTURES[structure]
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    use = FOR_PLACENTAS if kind == PLACENTA else FOR_SCANS
    found = find_scans(scans, reading, SheetOptions.of(columns, keep), use)
    if strokes is not None:
        found = _with_strokes(found, Path(strokes))
    predict = partial(from_strokes.predict, kind, Path(output).resolve())
    job = Job("label", pipeline_of(kind), predict, {"model_sha256": open_stroke_model().sha256})
    return run(job, found, output, workers, scheduler, progress)


def _with_strokes(scans: Sequence[ScanRef], source: Path) -> list[ScanRef]:
    """A file is named as its scan's case, or lies in subfolders that spell that name."""
    if source.is_file() and len(scans) == 1:
        return [replace(scans[0], annotation=Annotation(source))]
    if not source.is_dir():
        raise UsageError(f"{source}: no such folder. Give the folder of strokes, with a file for each scan.")
    by_name: dict[str, list[Path]] = {}
    for path in files_under(source):
        by_name.setdefault(
            "_".join(path.relative_to(source).with_name(stem(path)).parts).casefold(), []
        ).append(path)
    matched = []
    for scan in scans:
        name = scan.case.casefold()
        paths = by_name.pop(name, None) or by_name.pop(name.removesuffix("_0000"), [])
        if len(paths) > 1:
            raise UsageError(f"{paths[0]} and {paths[1]}: both are strokes for {scan.case}. Move one away.")
        matched.append(replace(scan, annotation=Annotation(paths[0])) if paths else scan)
    if not any(scan.annotation for scan in matched):
        raise UsageError(f"{source}: none of its files is named as a scan, such as {scans[0].case}.seg.nrrd.")
    if by_name:
        notice(
            f"{source}: no scan here is named as {', '.join(paths[0].name for paths in by_name.values())}."
        )
    return matched
