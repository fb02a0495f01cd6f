"""`sonofetal brain` over many scans."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal.brain.measure import measure_brain, standard_plane
from sonofetal.brain.predict import align_brain, open_brain_model
from sonofetal.brain.result import BrainAlignment, aligned_grid
from sonofetal.brain.slices.search import SliceFinding
from sonofetal.commands import growth_columns
from sonofetal.datasets.scan_list import find_scans
from sonofetal.errors import ScanError
from sonofetal.geometry import Volume, transforms
from sonofetal.head.measure import open_head_model
from sonofetal.io.atomic import write_files
from sonofetal.io.itk_transform import save_transform
from sonofetal.io.loadsave import FilePath, save
from sonofetal.io.reading import ReadOptions
from sonofetal.io.segmentation import save_segmentation
from sonofetal.models.runtime import Model
from sonofetal.progress import Progress, silent
from sonofetal.report.head import draw_standard_plane
from sonofetal.report.page import Page
from sonofetal.report.planes import BRAIN_PLANES, draw_planes
from sonofetal.report.slice_votes import draw_slice_votes
from sonofetal.runner.job import Job, Outcome, Scans
from sonofetal.runner.run import run
from sonofetal.study.result import ALIGNED, BRAIN_MASK, STACK_FILE, Result

_COLUMNS = {"icv_ml": "ICV, mL", **growth_columns.COLUMNS, "confidence": "Confidence"}
_PAGE = Page(
    "Fetal brain alignment",
    "The outline is the inside of the skull. The standard planes are estimates, placed by head size. "
    "The fetus's left and right are unverified.",
)


def run_brain(
    scans: FilePath | Sequence[FilePath],
    output: FilePath,
    *,
    method: str = "volume",
    model: Model | FilePath | None = None,
    age: str | float | None = None,
    voxel_mm: float = 0.6,
    scale: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    **reading: Any,
) -> list[Result]:
    """Align and measure files, folders or manifests, and write each scan's files, the table and the report.

    `reading` takes the options of `load`.
    """
    aligned_grid(voxel_mm)
    opened = open_brain_model(model, method)
    settings = {
        "method": method,
        "model_sha256": opened.sha256,
        "model_trained_on": opened.description.trained_on,
        "head_model_sha256": open_head_model(None).sha256,
        "aligned_voxel_mm": voxel_mm,
        "scaled": scale,
    }
    process = partial(_align_into, method, opened.folder.resolve(), voxel_mm, scale)
    job = Job("brain", _COLUMNS, Scans(ReadOptions(**reading)), process, settings, _PAGE)
    return run(job, growth_columns.with_ages(find_scans(scans), age), output, workers, scheduler, progress)


def _align_into(
    method: str,
    model: Path,
    voxel_mm: float,
    scale: bool,
    scan: Volume,
    given: Mapping[str, float],
    folder: Path,
) -> Outcome:
    brain = align_brain(scan, method=method, model=model)
    save(brain.mask, folder / BRAIN_MASK)
    save_segmentation(brain.mask, folder / "brain_mask.seg.nrrd", "brain")
    save(brain.aligned(voxel_mm, scale=scale), folder / ALIGNED)
    save_transform(brain.scan_to_brain, folder / "scan_to_brain.tfm")
    moved, mask = scan.moved(brain.scan_to_brain), brain.mask.moved(brain.scan_to_brain)
    write_files(folder, draw_planes(moved, mask, BRAIN_PLANES, np.zeros(3), 2.1 * brain.size_mm))
    values = {
        "icv_ml": round(brain.icv_ml, 2),
        "confidence": round(brain.confidence, 3),
        "scan_to_brain": brain.scan_to_brain.tolist(),
        "scale": round(brain.scale, 6),
        "beam_in_brain": None if moved.beam_direction is None else moved.beam_direction.round(4).tolist(),
        "left_right": "unverified",
    }
    if brain.slices:
        values |= _slices_into(brain.slices, folder)
    return Outcome(values, brain.flags, brain.doubts) + _planes_into(brain, given.get("age_weeks"), folder)


def _planes_into(brain: BrainAlignment, age_weeks: float | None, folder: Path) -> Outcome:
    equations = {
        name: transforms.plane_equation(frame).round(6).tolist() for name, frame in brain.planes.items()
    }
    try:
        head = measure_brain(brain)
        outcome = Outcome({"planes": equations}, head.flags, head.doubts)
    except ScanError:
        head, outcome = None, Outcome({"planes": equations}, ["no_skull_to_measure"])
    for name in equations:
        measured = head if name == "transthalamic" else None
        write_files(
            folder,
            draw_standard_plane(name, measured.image if measured else standard_plane(brain, name), measured),
        )
    return outcome + growth_columns.biometry(head, age_weeks)


def _slices_into(found: SliceFinding, folder: Path) -> dict[str, Any]:
    write_files(folder, {STACK_FILE: found.stack.to_bytes()} | draw_slice_votes(found))
    factors = found.factors
    return {
        "factors": {name: getattr(factors, name.lower()).tolist() for name in ("M_e", "M_o", "M_s", "M_a")},
        "eye_mm": None if factors.eye_mm is None else factors.eye_mm.round(2).tolist(),
        "ellipsoid_radii_mm": found.ellipsoid.radii_mm.round(2).tolist(),
    }
