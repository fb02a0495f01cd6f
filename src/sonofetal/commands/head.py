"""`sonofetal head` over many 2D images."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sonofetal.datasets import pixel_sizes
from sonofetal.datasets.cells import parse_number, with_ages
from sonofetal.datasets.public_sets import OUTLINE_ENDING
from sonofetal.datasets.scan_list import Sources, find_scans
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.head.predict import open_head_model
from sonofetal.io.image import check_pixel_size
from sonofetal.io.loadsave import FilePath
from sonofetal.keywords import checks_keywords
from sonofetal.pipelines import head
from sonofetal.progress import Progress, silent
from sonofetal.runner.job import Job
from sonofetal.runner.run import run
from sonofetal.study.result import Result

_NUMBER_LIKE = re.compile(r"[-+\d.,e ]*(mm)?")


@checks_keywords
def run_head(
    images: Sources,
    output: FilePath,
    *,
    pixel_size: float | FilePath | None = None,
    age: str | float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> list[Result]:
    """Measure heads in 2D images, and write the pictures, the table and the report.

    Parameters
    ----------
    images : path or paths
        Files, folders or manifests.
    pixel_size : float or path, optional
        Millimetres, or a CSV of file names and pixel sizes. An image's own row of a manifest comes first.
    output, age, workers, scheduler, progress
        As in `run_brain`.

    Examples
    --------
    >>> run_head("images", "out", pixel_size=0.2)[0].hc_mm  # doctest: +SKIP
    """
    scans = [
        scan for scan in find_scans(images, volumes=False) if not scan.path.name.endswith(OUTLINE_ENDING)
    ]
    scans = _with_pixel_sizes(scans, pixel_size)
    model = open_head_model(None)
    settings = {"model_sha256": model.sha256, "model_trained_on": model.description.trained_on}
    job = Job("head", head.PIPELINE, head.predict, settings)
    return run(job, with_ages(scans, age), output, workers, scheduler, progress)


def _with_pixel_sizes(scans: Sequence[ScanRef], given: float | FilePath | None) -> list[ScanRef]:
    sizes: list[float | None]
    if given is None:
        sizes = [None] * len(scans)
    elif isinstance(given, str | os.PathLike) and not _NUMBER_LIKE.fullmatch(str(given)):
        sizes = pixel_sizes.pixel_sizes(Path(given), [scan.path for scan in scans])
        scans = [
            replace(scan, has_own_line=size is not None) for scan, size in zip(scans, sizes, strict=True)
        ]
    else:
        number = parse_number(str(given), "`pixel_size=`", "mm")
        sizes = [check_pixel_size(number, "`pixel_size=`")] * len(scans)
    return [
        scan.giving("pixel_mm", pixel_sizes.pixel_mm(scan.row) if scan.row else None, size)
        for scan, size in zip(scans, sizes, strict=True)
    ]
