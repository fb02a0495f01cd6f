"""`sonofetal brain` over many scans."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal.brain.align import align_brain, open_brain_model
from sonofetal.brain.result import aligned_grid
from sonofetal.cohort.runner import Job, Outcome, run
from sonofetal.geometry import Volume
from sonofetal.io.atomic import write_bytes
from sonofetal.io.itk_transform import save_transform
from sonofetal.io.loadsave import FilePath, save
from sonofetal.io.reading import ReadOptions
from sonofetal.io.results import BRAIN_MASK, Result
from sonofetal.io.segmentation import save_segmentation
from sonofetal.models.runtime import Model
from sonofetal.progress import Progress, silent
from sonofetal.report.planes import BRAIN_PLANES, PLANES_PICTURE, draw_planes

_COLUMNS = {"icv_ml": "Intracranial volume, mL", "confidence": "Confidence in the pose"}
_NOTES = (
    "Planes pass through the brain's centre in the canonical frame; the outline is the inside of the skull. "
    "The fetus's left and right are unverified.",
)


def run_brain(
    scans: FilePath | Sequence[FilePath],
    output: FilePath,
    *,
    model: Model | FilePath | None = None,
    voxel_mm: float = 0.6,
    scale: bool = False,
    workers: int | None = None,
    progress: Progress = silent,
    **reading: Any,
) -> list[Result]:
    """Align files, folders or manifests, and write each scan's files, the table and the report.

    `reading` takes the options of `load`.
    """
    aligned_grid(voxel_mm)
    opened, output = open_brain_model(model), Path(output)
    settings = {
        "method": "volume",
        "model_sha256": opened.sha256,
        "aligned_voxel_mm": voxel_mm,
        "scaled": scale,
    }
    process = partial(_align_into, opened.folder.resolve(), voxel_mm, scale)
    job = Job("brain", _COLUMNS, process, settings, ReadOptions(**reading), "Fetal brain alignment", _NOTES)
    return run(job, scans, output, workers, progress)


def _align_into(model_folder: Path, voxel_mm: float, scale: bool, scan: Volume, folder: Path) -> Outcome:
    model = open_brain_model(model_folder)
    brain = align_brain(scan, model=model)
    save(brain.mask, folder / BRAIN_MASK)
    save_segmentation(brain.mask, folder / "brain_mask.seg.nrrd", "brain")
    save(brain.aligned(voxel_mm, scale=scale), folder / "aligned.nii.gz")
    save_transform(brain.scan_to_brain, folder / "scan_to_brain.tfm")
    moved, mask = scan.moved(brain.scan_to_brain), brain.mask.moved(brain.scan_to_brain)
    write_bytes(
        folder / PLANES_PICTURE, draw_planes(moved, mask, BRAIN_PLANES, np.zeros(3), 2.1 * brain.size_mm)
    )
    values = {
        "icv_ml": round(brain.icv_ml, 2),
        "confidence": round(brain.confidence, 3),
        "scan_to_brain": brain.scan_to_brain.tolist(),
        "scale": round(brain.scale, 6),
        "beam_in_brain": None if moved.beam_direction is None else moved.beam_direction.round(4).tolist(),
        "left_right": "unverified",
        "model_trained_on": model.description.trained_on,
    }
    return Outcome(values, brain.flags, brain.doubts)
