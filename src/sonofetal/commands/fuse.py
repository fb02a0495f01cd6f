"""`sonofetal fuse` over many scans."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial

from sonofetal.datasets.labelled import dataset_stamp
from sonofetal.datasets.scan_list import Sources, find_scans, has_manifest
from sonofetal.fusion.atlas import Atlas
from sonofetal.fusion.settings import DEFAULT_SETTINGS, FusionSettings
from sonofetal.io.loadsave import FilePath
from sonofetal.io.reading import KRETZ_VOXEL_MM, ReadOptions, Spacing
from sonofetal.keywords import checks_keywords
from sonofetal.pipelines import fuse, labels
from sonofetal.pipelines.stored import is_manifest_dataset, open_dataset
from sonofetal.progress import Progress, silent
from sonofetal.runner.job import Job
from sonofetal.runner.run import run
from sonofetal.sheets.columns import NO_OPTIONS, SheetOptions
from sonofetal.study.listing import Study


@checks_keywords
def run_fuse(
    scans: Sources,
    atlases: FilePath,
    output: FilePath,
    *,
    settings: FusionSettings = DEFAULT_SETTINGS,
    segment: str | None = None,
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
    """Segment scans from a dataset of atlases, and write each scan's files, the table and the report.

    Parameters
    ----------
    atlases : path
        A labelled dataset, or a results folder.
    settings : FusionSettings
    segment : str, optional
        The one structure to find: a name, a value, or "all". By default every label is kept.
    spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror
        How the scans are read, as in `load`.
    columns, keep
        How a manifest is read, as in `run_brain`.
    scans, output, workers, scheduler, progress
        As in `run_brain`.

    Examples
    --------
    >>> run_fuse("scans", "labelled", "out")[0].volume_ml  # doctest: +SKIP
    """
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    sheets = SheetOptions.of(columns, keep)
    # Only the atlases' table has labels, and only the scans' has columns to pass on.
    for_scans = sheets if has_manifest(scans) or not is_manifest_dataset(atlases) else NO_OPTIONS
    for_atlases = sheets.only("file", "label") if has_manifest(scans) else sheets
    found = find_scans(scans, reading, for_scans)
    labelled = open_dataset(
        atlases, reading, for_atlases if is_manifest_dataset(atlases) else NO_OPTIONS, progress
    )
    source = fuse.AtlasSet(labelled, dataset_stamp(labelled), segment)
    fuse.atlases_of(source)
    source = replace(source, is_checked=True)
    record = {"atlases_stamp": source.stamp, "segment": segment, "fusion": asdict(settings)}
    job = Job("fuse", labels.PIPELINE, partial(fuse.predict, source, settings), record)
    return run(job, found, output, workers, scheduler, progress)


@checks_keywords
def load_atlases(
    dataset: FilePath,
    segment: str | None = None,
    *,
    spacing_mm: Spacing | None = None,
    frame: int | None = None,
    slice_step_mm: float | None = None,
    kretz_voxel_mm: float = KRETZ_VOXEL_MM,
    mirror: bool = False,
    columns: Mapping[str, str] | None = None,
) -> list[Atlas]:
    """Read a dataset's scans as atlases for `fuse`. A name has the same label value in all of them.

    Parameters
    ----------
    dataset : path
        A labelled dataset, or a results folder.
    segment : str, optional
        As in `run_fuse`.
    spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror
        How the scans are read, as in `load`.
    columns
        How a manifest is read, as in `run_brain`.

    Raises
    ------
    UsageError
        It lists every label that cannot be used.

    Examples
    --------
    >>> labels = fuse("scan.nii.gz", load_atlases("labelled")).labels  # doctest: +SKIP
    """
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    return fuse.read_atlases(open_dataset(dataset, reading, SheetOptions.of(columns), silent), segment)
