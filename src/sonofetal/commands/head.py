"""`sonofetal head` over many 2D images."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sonofetal.datasets.public_sets import OUTLINE_ENDING
from sonofetal.datasets.scan_list import Sources, find_scans, has_manifest, with_age
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.head.calipers import open_caliper_model
from sonofetal.head.predict import open_head_model
from sonofetal.io.image import check_pixel_size
from sonofetal.io.loadsave import FilePath
from sonofetal.keywords import checks_keywords
from sonofetal.pipelines import head
from sonofetal.progress import Progress, silent
from sonofetal.runner.job import Job
from sonofetal.runner.run import run
from sonofetal.sheets.cells import parse_number
from sonofetal.sheets.columns import SheetOptions
from sonofetal.sheets.pixel_sizes import pixel_sizes
from sonofetal.sheets.roles import FOR_HEADS
from sonofetal.study.listing import Study

_NUMBER_LIKE = re.compile(r"[-+\d.,e ]*(mm)?")


@checks_keywords
def run_head(
    images: Sources,
    output: FilePath,
    *,
    pixel_size: float | FilePath | None = None,
    age: str | float | None = None,
    columns: Mapping[str, str] | None = None,
    keep: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Study:
    """Measure heads in 2D images, and write the pictures, the table and the report.

    Parameters
    ----------
    images : path or paths
        Files, folders or manifests.
    pixel_size : float or path, optional
        Millimetres, or a table of file names and pixel sizes. An image's own row of a manifest comes first.
    output, age, columns, keep, workers, scheduler, progress
        As in `run_brain`.

    Examples
    --------
    >>> run_head("images", "out", pixel_size=0.2)[0].hc_mm  # doctest: +SKIP
    """
    sheets = SheetOptions.of(columns, keep)
    if isinstance(pixel_size, str | os.PathLike) and not _NUMBER_LIKE.fullmatch(str(pixel_size)):
        scans = _with_table(images, Path(pixel_size), sheets)
    else:
        size = None if pixel_size is None else parse_number(str(pixel_size), "`pixel_size=`", "mm")
        size = size if size is None else check_pixel_size(size, "`pixel_size=`")
        scans = [scan.with_default("pixel_mm", size) for scan in _images(images, sheets)]
    model = open_head_model(None)
    settings = {
        "model_sha256": model.sha256,
        "model_trained_on": model.description.trained_on,
        "caliper_model_sha256": open_caliper_model().sha256,
    }
    job = Job("head", head.PIPELINE, head.predict, settings)
    return run(job, with_age(scans, age), output, workers, scheduler, progress)


def _images(images: Sources, sheets: SheetOptions) -> list[ScanRef]:
    scans = find_scans(images, sheets=sheets, use=FOR_HEADS, volumes=False)
    return [scan for scan in scans if not scan.path.name.endswith(OUTLINE_ENDING)]


def _with_table(images: Sources, table: Path, sheets: SheetOptions) -> list[ScanRef]:
    """The images, each with its size from a table. A column that is named for the size is that table's."""
    others = {role: name for role, name in sheets.columns.items() if role != "pixel_size"}
    if not has_manifest(images):
        others.pop("file", None)
    scans = _images(images, SheetOptions(others, sheets.keep))
    sizes = pixel_sizes(table, [scan.path for scan in scans], sheets.only("file", "pixel_size"))
    return [
        replace(scan, has_own_line=size is not None).with_default("pixel_mm", size)
        for scan, size in zip(scans, sizes, strict=True)
    ]
