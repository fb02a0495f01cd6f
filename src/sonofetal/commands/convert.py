"""`sonofetal convert`: any readable scan as NIfTI, with no header text."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sonofetal.datasets.scan_list import find_scans
from sonofetal.geometry import Volume
from sonofetal.io.loadsave import FilePath, save
from sonofetal.io.reading import ReadOptions
from sonofetal.progress import Progress, silent
from sonofetal.runner.job import Job, Outcome, Scans
from sonofetal.runner.run import run
from sonofetal.study.result import Result

_COLUMNS = {name: name for name in ("size", "spacing_x_mm", "spacing_y_mm", "spacing_z_mm", "spacing_source")}


def convert(
    scans: FilePath | Sequence[FilePath],
    output: FilePath,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    **reading: Any,
) -> list[Result]:
    """Write `output/<case>/volume.nii.gz` for each scan, and the table.

    `reading` takes the options of `load`.
    """
    job = Job("convert", _COLUMNS, Scans(ReadOptions(**reading)), _convert_into, {})
    return run(job, find_scans(scans), output, workers, scheduler, progress)


def _convert_into(scan: Volume, given: Mapping[str, float], folder: Path) -> Outcome:
    for name, volume in {
        "volume": scan,
        "field_of_view": scan.field_of_view,
        "power_doppler": scan.power_doppler,
    }.items():
        if volume:
            save(volume, folder / f"{name}.nii.gz")
    values = {
        f"spacing_{axis}_mm": round(step, 6)
        for axis, step in zip("xyz", scan.grid.spacing_mm.tolist(), strict=True)
    }
    beam = None if scan.beam_direction is None else scan.beam_direction.tolist()
    return Outcome(
        values | {"size": "x".join(map(str, scan.grid.shape)), "beam_direction": beam},
        scan.flags,
        scan.doubts,
    )
