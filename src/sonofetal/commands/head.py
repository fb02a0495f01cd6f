"""`sonofetal head` over many 2D images."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from sonofetal.commands import growth_columns
from sonofetal.datasets import pixel_sizes
from sonofetal.datasets.cells import parse_number
from sonofetal.datasets.public_sets import OUTLINE_ENDING
from sonofetal.datasets.scan_list import Case, find_scans
from sonofetal.geometry import Volume
from sonofetal.head.measure import measure_head, open_head_model
from sonofetal.io.atomic import write_files
from sonofetal.io.image import check_pixel_size, load_image
from sonofetal.io.loadsave import FilePath
from sonofetal.progress import Progress, silent
from sonofetal.report.head import draw_head
from sonofetal.report.page import Page
from sonofetal.runner.job import Job, Outcome
from sonofetal.runner.run import run
from sonofetal.study.result import Result

_PAGE = Page(
    "Fetal head biometry",
    "Outer to outer. Pictures show only the head, with thin screen text wiped. Look before you share.",
    views=1,
    slices=1,
)


def run_head(
    images: FilePath | Sequence[FilePath],
    output: FilePath,
    *,
    pixel_size: float | FilePath | None = None,
    age: str | float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> list[Result]:
    """Measure files, folders or manifests of 2D images, and write the table and the report.

    `pixel_size` is a number of millimetres, or a CSV of file names and pixel sizes.
    """
    cases = [
        case for case in find_scans(images, volumes=False) if not case.path.name.endswith(OUTLINE_ENDING)
    ]
    sizes = _pixel_sizes(cases, pixel_size)
    cases = [case.giving(pixel_mm=size) for case, size in zip(cases, sizes, strict=True)]
    model, columns = open_head_model(None), growth_columns.COLUMNS | {"confidence": "Confidence"}
    settings = {"model_sha256": model.sha256, "model_trained_on": model.description.trained_on}
    job = Job("head", columns, _read, _measure_into, settings, _PAGE)
    return run(job, growth_columns.with_ages(cases, age), output, workers, scheduler, progress)


def _pixel_sizes(cases: Sequence[Case], given: float | FilePath | None) -> Sequence[float | None]:
    """An image's own row of a manifest comes first."""
    if given is None:
        others: Sequence[float | None] = [None] * len(cases)
    elif isinstance(given, str | os.PathLike) and not re.fullmatch(r"[-+\d.,e ]*(mm)?", str(given)):
        others = pixel_sizes.pixel_sizes(Path(given), [case.path for case in cases])
    else:
        others = [check_pixel_size(parse_number(str(given), "--pixel-size", "mm"), "--pixel-size")] * len(
            cases
        )
    return [
        (case.row and pixel_sizes.pixel_mm(case.row)) or other
        for case, other in zip(cases, others, strict=True)
    ]


def _read(case: Case) -> Volume:
    return load_image(case.path, pixel_mm=case.given.get("pixel_mm"))


def _measure_into(image: Volume, given: Mapping[str, float], folder: Path) -> Outcome:
    head = measure_head(image)
    write_files(folder, draw_head(head))
    in_pixels = partial(np.multiply, 1 / image.grid.spacing_mm[:2])
    values = {
        "confidence": round(head.confidence, 3),
        "centre_px": in_pixels(head.skull.centre_mm).round(2).tolist(),
        "bpd_ends_px": in_pixels(head.calipers_mm[0]).round(2).tolist(),
        "ofd_ends_px": in_pixels(head.calipers_mm[1]).round(2).tolist(),
    }
    return Outcome(values, head.flags, head.doubts) + growth_columns.biometry(head, given.get("age_weeks"))
