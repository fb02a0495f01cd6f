"""`sonofetal fuse` over many scans."""

from dataclasses import asdict
from functools import partial

from sonofetal.datasets.labelled import dataset_stamp
from sonofetal.datasets.scan_list import Sources, find_scans
from sonofetal.fusion.atlas import Atlas
from sonofetal.fusion.settings import DEFAULT_SETTINGS, FusionSettings
from sonofetal.io.loadsave import FilePath
from sonofetal.io.reading import KRETZ_VOXEL_MM, ReadOptions, Spacing
from sonofetal.keywords import checks_keywords
from sonofetal.pipelines import fuse, labels
from sonofetal.pipelines.stored import open_dataset
from sonofetal.progress import Progress, silent
from sonofetal.runner.job import Job
from sonofetal.runner.run import run
from sonofetal.study.result import Result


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
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> list[Result]:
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
    scans, output, workers, scheduler, progress
        As in `run_brain`.

    Examples
    --------
    >>> run_fuse("scans", "labelled", "out")[0].volume_ml  # doctest: +SKIP
    """
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    labelled = open_dataset(atlases, reading, progress)
    source = fuse.AtlasSet(labelled, dataset_stamp(labelled), segment)
    fuse.atlases_of(source)
    record = {"atlases_stamp": source.stamp, "segment": segment, "fusion": asdict(settings)}
    job = Job("fuse", labels.PIPELINE, partial(fuse.predict, source, settings), record)
    return run(job, find_scans(scans, reading), output, workers, scheduler, progress)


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

    Raises
    ------
    UsageError
        It lists every label that cannot be used.

    Examples
    --------
    >>> labels = fuse("scan.nii.gz", load_atlases("labelled")).labels  # doctest: +SKIP
    """
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    return fuse.read_atlases(open_dataset(dataset, reading, silent), segment)
