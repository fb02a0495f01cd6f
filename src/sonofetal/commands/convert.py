"""`sonofetal convert` over many scans."""

from collections.abc import Mapping, Sequence

from sonofetal.datasets.scan_list import Sources, find_scans
from sonofetal.io.loadsave import FilePath
from sonofetal.io.reading import KRETZ_VOXEL_MM, ReadOptions, Spacing
from sonofetal.keywords import checks_keywords
from sonofetal.pipelines.convert import PIPELINE, predict
from sonofetal.progress import Progress, silent
from sonofetal.runner.job import Job
from sonofetal.runner.run import run
from sonofetal.sheets.columns import SheetOptions
from sonofetal.sheets.roles import FOR_CONVERSION
from sonofetal.study.listing import Study


@checks_keywords
def convert(
    scans: Sources,
    output: FilePath,
    *,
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
    """Write `output/<case>/volume.nii.gz` for each scan, with no header text, and the table.

    No column of a manifest is passed on, unless it is in `keep`.

    Parameters
    ----------
    spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror
        How the scans are read, as in `load`.
    columns, keep
        How a manifest is read, as in `run_brain`.
    scans, output, workers, scheduler, progress
        As in `run_brain`.

    Examples
    --------
    >>> convert("scans", "nifti")  # doctest: +SKIP
    """
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    job = Job("convert", PIPELINE, predict)
    found = find_scans(scans, reading, SheetOptions.of(columns, keep), FOR_CONVERSION)
    return run(job, found, output, workers, scheduler, progress)
