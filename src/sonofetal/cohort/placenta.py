"""`sonofetal placenta` over many scans."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sonofetal.cohort.mask_files import write_mask_files
from sonofetal.cohort.runner import Job, Outcome, run
from sonofetal.geometry import Volume
from sonofetal.io.loadsave import FilePath
from sonofetal.io.reading import ReadOptions
from sonofetal.io.results import Result
from sonofetal.models.runtime import Model
from sonofetal.placenta.model import open_placenta_model, parts_of
from sonofetal.placenta.segment import segment_placenta
from sonofetal.progress import Progress, silent

_COLUMNS = {
    "placenta_ml": "Placental volume, mL",
    "placenta_low_ml": "Claimed by all stages, mL",
    "placenta_high_ml": "Claimed by any stage, mL",
    "site": "Site",
    "agreement": "Dice between stages",
}
_NOTES = ("Planes lie along the scan's own axes, through the middle of the mask.",)


def run_placenta(
    scans: FilePath | Sequence[FilePath],
    output: FilePath,
    *,
    model: Model | FilePath | None = None,
    workers: int | None = None,
    progress: Progress = silent,
    **reading: Any,
) -> list[Result]:
    """Segment files, folders or manifests, and write each scan's files, the table and the report.

    `model` is required. `reading` takes the options of `load`.
    """
    opened = open_placenta_model(model)
    parts_of(opened)
    settings = {"model_sha256": opened.sha256, "model_trained_on": opened.description.trained_on}
    process = partial(_segment_into, opened.folder.resolve())
    job = Job(
        "placenta", _COLUMNS, process, settings, ReadOptions(**reading), "Placenta segmentation", _NOTES
    )
    return run(job, scans, Path(output), workers, progress)


def _segment_into(model: Path, scan: Volume, folder: Path) -> Outcome:
    found = segment_placenta(scan, model)
    write_mask_files(folder, scan, found.mask, found.probability, "placenta")
    volumes = dict(zip(_COLUMNS, (round(ml, 2) for ml in (found.placenta_ml, *found.range_ml)), strict=False))
    return Outcome(
        volumes | {"site": found.site, "agreement": round(found.agreement, 3)}, found.flags, found.doubts
    )
