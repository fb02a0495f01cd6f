"""`sonofetal placenta` over many scans."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from sonofetal.datasets.scan_list import Sources, find_scans
from sonofetal.io.loadsave import FilePath
from sonofetal.io.reading import KRETZ_VOXEL_MM, ReadOptions, Spacing
from sonofetal.keywords import checks_keywords
from sonofetal.models.runtime import Model
from sonofetal.pipelines import placenta
from sonofetal.placenta.model import open_placenta_model, parts_of
from sonofetal.progress import Progress, silent
from sonofetal.runner.job import Job
from sonofetal.runner.run import run
from sonofetal.sheets.columns import SheetOptions
from sonofetal.sheets.roles import FOR_PLACENTAS
from sonofetal.study.listing import Study
from sonofetal.study.model_change import warn_of_new_model


@checks_keywords
def run_placenta(
    scans: Sources,
    output: FilePath,
    *,
    model: Model | FilePath | None = None,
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
    """Segment and measure placentas, and write each scan's files, the table and the report.

    Parameters
    ----------
    model : Model, path or "starter"
        It is required.
    spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror
        How the scans are read, as in `load`.
    columns, keep
        How a manifest is read, as in `run_brain`.
    scans, output, workers, scheduler, progress
        As in `run_brain`.

    Examples
    --------
    >>> run_placenta("scans", "out", model="my-model")[0].placenta_ml  # doctest: +SKIP
    """
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    opened = open_placenta_model(model)
    parts_of(opened)
    settings = {"model_sha256": opened.sha256, "model_trained_on": opened.description.trained_on}
    job = Job("placenta", placenta.PIPELINE, partial(placenta.predict, opened.folder.resolve()), settings)
    found = find_scans(scans, reading, SheetOptions.of(columns, keep), FOR_PLACENTAS)
    warn_of_new_model(Path(output), job.command, job.settings)
    return run(job, found, output, workers, scheduler, progress)
