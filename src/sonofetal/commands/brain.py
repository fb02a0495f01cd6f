"""`sonofetal brain` over many scans."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from sonofetal.brain.predict import open_brain_model
from sonofetal.brain.result import aligned_grid
from sonofetal.brain.structures import open_structure_model
from sonofetal.datasets.scan_list import Sources, find_scans, with_age
from sonofetal.head.calipers import open_caliper_model
from sonofetal.head.predict import open_head_model
from sonofetal.io.loadsave import FilePath
from sonofetal.io.reading import KRETZ_VOXEL_MM, ReadOptions, Spacing
from sonofetal.keywords import checks_keywords
from sonofetal.models.runtime import Model
from sonofetal.pipelines import brain
from sonofetal.progress import Progress, silent
from sonofetal.runner.job import Job
from sonofetal.runner.run import run
from sonofetal.sheets.columns import SheetOptions
from sonofetal.sheets.roles import FOR_BRAINS
from sonofetal.study.listing import Study
from sonofetal.study.model_change import warn_of_new_model


@checks_keywords
def run_brain(
    scans: Sources,
    output: FilePath,
    *,
    method: str = "volume",
    model: Model | FilePath | None = None,
    structure_model: Model | FilePath | None = None,
    age: str | float | None = None,
    voxel_mm: float = brain.VOXEL_MM,
    scale: bool = False,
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
    """Align and measure fetal brains, and write each scan's files, the table and the report.

    Parameters
    ----------
    scans : path or paths
        Files, folders or manifests.
    output : path
        The results folder. Its finished results, corrections and decisions are kept.
    method, model, structure_model
        As in `align_brain`.
    age : str or float, optional
        The gestational age, as "24+3" or decimal weeks, where no manifest gives it.
    voxel_mm : float
        The aligned volume's voxel size.
    scale : bool
        Removes size from the aligned volume.
    spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror
        How the scans are read, as in `load`.
    columns : dict, optional
        By role, the manifest's column where its heading does not show it: `{"age": "Weeks"}`. "" is none.
    keep : list of str
        The manifest's private columns, such as names and dates, that are to go into the results all the same.
    workers : int, optional
        How many processes to use. By default every core, if there is work enough.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers are used instead.
    progress : callable
        Gets the name of a stage, the share of it that is done, and a remark.

    Examples
    --------
    >>> [result.icv_ml for result in run_brain("scans", "out")]  # doctest: +SKIP
    """
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    aligned_grid(voxel_mm)
    opened = open_brain_model(model, method)
    structures = open_structure_model(structure_model)
    settings = {
        "method": method,
        "model_sha256": opened.sha256,
        "model_trained_on": opened.description.trained_on,
        "head_model_sha256": open_head_model(None).sha256,
        "structure_model_sha256": structures.sha256,
        "caliper_model_sha256": open_caliper_model().sha256,
    }
    own_structures = None if structure_model is None else structures.folder.resolve()
    predict = partial(brain.predict, method, opened.folder.resolve(), own_structures)
    job = Job("brain", brain.PIPELINE, predict, settings, brain.file_options(voxel_mm, scale))
    found = find_scans(scans, reading, SheetOptions.of(columns, keep), FOR_BRAINS)
    warn_of_new_model(Path(output), job.command, job.settings)
    return run(job, with_age(found, age), output, workers, scheduler, progress)
