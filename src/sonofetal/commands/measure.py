"""`sonofetal measure`: a results folder again after corrections, or a dataset's own labels."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError, UsageError
from sonofetal.io.loadsave import FilePath
from sonofetal.io.reading import DEFAULT_READING, KRETZ_VOXEL_MM, ReadOptions, Spacing
from sonofetal.io.segmentation import read_segmentation
from sonofetal.keywords import checks_keywords
from sonofetal.labels import choose, structure_of
from sonofetal.pipelines.brain import file_options
from sonofetal.pipelines.own_labels import read_annotation
from sonofetal.pipelines.stored import measure_folder, open_dataset, pipeline_of
from sonofetal.progress import Progress, silent
from sonofetal.runner.job import Job
from sonofetal.runner.run import run
from sonofetal.sheets.columns import SheetOptions
from sonofetal.sheets.roles import FOR_MEASURING
from sonofetal.study.kinds import BRAIN, LABELS, PLACENTA, Kind
from sonofetal.study.listing import Study
from sonofetal.study.reading import case_folders

_STRUCTURES = {"brain": BRAIN, "placenta": PLACENTA, "other": LABELS}


@checks_keywords
def measure(
    source: FilePath,
    output: FilePath | None = None,
    *,
    segment: str | None = None,
    structure: str | None = None,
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
    """Measure corrections or your own labels. No mask or pose is predicted.

    Parameters
    ----------
    source : path
        A results folder, to bring up to date with its corrections and decisions; or a labelled dataset.
    output : path, optional
        The results folder for a dataset. The options for labels and reading apply only with it.
    segment : str, optional
        The one structure to measure in each label: a name, a value, or "all".
    structure : {"brain", "placenta", "other"}, optional
        What the labels are of, which sets the columns. By default it is a brain if the dataset has poses,
        and otherwise what the segment's name says.
    spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror
        How the scans are read, as in `load`.
    columns, keep
        How a manifest is read, as in `run_brain`.
    workers, scheduler, progress
        As in `run_brain`.

    Examples
    --------
    >>> corrected = [result for result in measure("out") if result.origin == "corrected"]  # doctest: +SKIP
    >>> measure("labelled", "volumes", structure="placenta")  # doctest: +SKIP
    """
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    sheets = SheetOptions.of(columns, keep)
    folder = Path(source)
    is_results = bool(case_folders(folder))
    if is_results and (output is None or Path(output).resolve() == folder.resolve()):
        if segment or structure or reading != DEFAULT_READING:
            raise UsageError(
                f"{folder}: results are measured again as they were made, so the options for labels and "
                "reading do not apply. Leave them out."
            )
        sheets.check_unused()
        return measure_folder(folder, workers, scheduler, progress)
    if output is None:
        raise UsageError(
            f"{folder}: holds no results. To measure a dataset's labels, "
            "give a folder for them with `output=`."
        )
    if structure is not None and structure not in _STRUCTURES:
        raise UsageError(f"there is no structure '{structure}'. Choose from {', '.join(_STRUCTURES)}.")
    scans = open_dataset(folder, reading, sheets, progress, use=FOR_MEASURING)
    kind = _STRUCTURES[structure] if structure else _kind_shown(scans, segment)
    options = file_options() if kind == BRAIN else {}
    job = Job(
        "measure", pipeline_of(kind), partial(read_annotation, kind, segment), {"segment": segment}, options
    )
    return run(job, scans, output, workers, scheduler, progress)


def _kind_shown(scans: Sequence[ScanRef], segment: str | None) -> Kind:
    """By the first label that can be read. The others get their refusals when they are measured."""
    if any(scan.pose for scan in scans) and segment is None:
        return BRAIN
    for scan in scans:
        try:
            segments = read_segmentation(scan.label, options=scan.reading).segments
            chosen = choose(segments, segment) if segment else segments
        except ScanError:
            continue
        if scan.pose and not any(one.is_named for one in chosen):
            return BRAIN
        if chosen:
            structures = {structure_of(one) or "other" for one in chosen}
            return _STRUCTURES[structures.pop()] if len(structures) == 1 else LABELS
    return LABELS
