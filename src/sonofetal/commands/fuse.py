"""`sonofetal fuse` over many scans."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal.commands.mask_files import write_mask_files
from sonofetal.datasets.label_check import check_all
from sonofetal.datasets.labelled import LabelledScan, dataset_stamp, find_dataset
from sonofetal.datasets.scan_list import find_scans
from sonofetal.errors import ScanError
from sonofetal.fusion.atlas import Atlas
from sonofetal.fusion.multi_atlas import fuse
from sonofetal.fusion.settings import DEFAULT_SETTINGS, FusionSettings
from sonofetal.geometry import Volume
from sonofetal.io.labels import load_labels
from sonofetal.io.loadsave import FilePath, load
from sonofetal.io.reading import ReadOptions
from sonofetal.progress import Progress, silent
from sonofetal.report.page import Page
from sonofetal.runner.job import Job, Outcome, Scans
from sonofetal.runner.run import run
from sonofetal.study.result import Result

MIN_SIMILARITY = 0.3
MIN_CERTAINTY = 0.75
_COLUMNS = {
    "volume_ml": "Volume, mL",
    "similarity": "Best atlas's likeness",
    "certainty": "Atlases' agreement",
}
_PAGE = Page("Label fusion", "Slices lie along the scan's own axes, around the middle of the labels.")


def run_fuse(
    scans: FilePath | Sequence[FilePath],
    atlases: FilePath,
    output: FilePath,
    *,
    settings: FusionSettings = DEFAULT_SETTINGS,
    segment: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    **reading: Any,
) -> list[Result]:
    """Segment scans from a dataset of atlases, and write each scan's files, the table and the report.

    All label values are kept unless `segment` picks one structure. `reading` takes the options of `load`.
    """
    source = (Path(atlases).resolve(), dataset_stamp(find_dataset(atlases)), segment)
    _atlases(*source)
    record = {"atlases_stamp": source[1], "segment": segment, "fusion": asdict(settings)}
    job = Job(
        "fuse", _COLUMNS, Scans(ReadOptions(**reading)), partial(_fuse_into, source, settings), record, _PAGE
    )
    return run(job, find_scans(scans), output, workers, scheduler, progress)


def load_atlases(dataset: FilePath, segment: str | None = None) -> list[Atlas]:
    """A dataset's scans as atlases for `fuse`.

    Raises one error that lists every label that cannot be used.
    """

    def one(scan: LabelledScan) -> Atlas:
        image = load(scan.image)
        return Atlas(scan.case, image, load_labels(scan.label, image.grid, segment))

    return check_all(find_dataset(dataset), one, silent)


@lru_cache(maxsize=1)
def _atlases(dataset: Path, stamp: str, segment: str | None) -> list[Atlas]:
    """Once a process, for as long as the files do not change."""
    return load_atlases(dataset, segment)


def _fuse_into(
    source: tuple[Path, str, str | None],
    settings: FusionSettings,
    scan: Volume,
    given: Mapping[str, float],
    folder: Path,
) -> Outcome:
    # A scan that is also an atlas would get its own label back, and a score that means nothing.
    others = [atlas for atlas in _atlases(*source) if not np.array_equal(atlas.image.array, scan.array)]
    if not others:
        raise ScanError("it is the only atlas. Give other labelled scans as atlases.")
    fusion = fuse(scan, others, settings=settings)
    labels, probability = fusion.labels.array[fusion.box], fusion.probability()
    if not labels.any():
        raise ScanError(
            "the atlases agree on no labelled voxel. Check that they show the same structure and view."
        )
    write_mask_files(folder, scan, fusion.labels, probability, "label")
    similarity = max(fusion.similarities)
    certainty = float(probability.array[fusion.box].mean(where=labels != 0, dtype=float))
    doubts = {}
    if similarity < MIN_SIMILARITY:
        doubts["unlike_atlases"] = f"no atlas resembles the scan (best correlation {similarity:.2f})"
    if certainty < MIN_CERTAINTY:
        doubts["atlases_disagree"] = f"the atlases disagree (mean probability in the mask {certainty:.2f})"
    values = {
        "volume_ml": round(fusion.labels.occupied_ml(), 3),
        "similarity": round(similarity, 3),
        "certainty": round(certainty, 3),
        "label_ml": {
            str(v): round(int(np.count_nonzero(labels == v)) * scan.grid.voxel_ml, 3) for v in fusion.values
        },
        "atlases": list(fusion.atlas_names),
    }
    return Outcome(values, (*scan.flags, *doubts), (*scan.doubts, *doubts.values()))
