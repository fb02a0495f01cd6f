"""`sonofetal placenta` over many scans."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sonofetal.commands.growth_columns import with_ages
from sonofetal.commands.mask_files import write_mask_files
from sonofetal.datasets.cells import crl_mm
from sonofetal.datasets.scan_list import find_scans
from sonofetal.geometry import Volume
from sonofetal.io.loadsave import FilePath
from sonofetal.io.reading import ReadOptions
from sonofetal.models.runtime import Model
from sonofetal.placenta.model import open_placenta_model, parts_of
from sonofetal.placenta.predict import segment_placenta
from sonofetal.progress import Progress, silent
from sonofetal.report.page import Page
from sonofetal.runner.job import Job, Outcome, Scans
from sonofetal.runner.run import run
from sonofetal.study.result import Result

_COLUMNS = {
    "placenta_ml": "Placenta, mL",
    "placenta_low_ml": "All stages, mL",
    "placenta_high_ml": "Any stage, mL",
    "site": "Site",
    "agreement": "Agreement",
    "age_weeks": "Age, weeks",
    "placental_quotient": "Quotient, mL/mm",
}
_PAGE = Page("Placenta segmentation", "Slices lie along the scan's own axes, around the middle of the mask.")


def run_placenta(
    scans: FilePath | Sequence[FilePath],
    output: FilePath,
    *,
    model: Model | FilePath | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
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
    job = Job("placenta", _COLUMNS, Scans(ReadOptions(**reading)), process, settings, _PAGE)
    cases = [
        case.giving(crl_mm=crl_mm(case.row) if case.row else None) for case in with_ages(find_scans(scans))
    ]
    return run(job, cases, output, workers, scheduler, progress)


def _segment_into(model: Path, scan: Volume, given: Mapping[str, float], folder: Path) -> Outcome:
    found = segment_placenta(scan, model)
    write_mask_files(folder, scan, found.mask, found.probability, "placenta")
    volumes = dict(zip(_COLUMNS, (round(ml, 2) for ml in (found.placenta_ml, *found.range_ml)), strict=False))
    values = volumes | {"site": found.site, "agreement": round(found.agreement, 3)}
    age_weeks, length_mm = given.get("age_weeks"), given.get("crl_mm")
    values["age_weeks"] = age_weeks and round(age_weeks, 2)
    values["placental_quotient"] = length_mm and round(found.placenta_ml / length_mm, 3)
    return Outcome(values, found.flags, found.doubts)
