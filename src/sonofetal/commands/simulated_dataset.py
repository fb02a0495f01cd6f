"""Fill a folder with simulated cases, each of which depends on the options and its own number alone."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sonofetal.datasets.labelled import STRUCTURES_FOLDER
from sonofetal.datasets.scan_list import files_under
from sonofetal.datasets.scan_ref import SIMULATION_FILE
from sonofetal.errors import UsageError
from sonofetal.geometry import Volume
from sonofetal.io.loadsave import save
from sonofetal.io.segmentation import write_slicer
from sonofetal.io.work_folder import WorkFolder
from sonofetal.labels import LabelMap
from sonofetal.progress import Progress
from sonofetal.runner.workers import in_parallel

VOXELS = (32, 320)
MAX_CASES = 100_000


def fill_dataset(
    folder: Path,
    options: Mapping[str, Any],
    defaults: Mapping[str, Any],
    n: int,
    write_case: Callable[[int, str], None],
    workers: int | None,
    progress: Progress,
) -> None:
    """Call `write_case` with each number and name that an earlier call with these options did not finish."""
    if not 1 <= n <= MAX_CASES:
        raise UsageError(f"`n=` must be 1 to {MAX_CASES:,}")
    if options["seed"] < 0:
        raise UsageError("`seed=` must not be negative")
    if not VOXELS[0] <= options["voxels"] <= VOXELS[1]:
        raise UsageError(f"`voxels=` must be {VOXELS[0]} to {VOXELS[1]}")
    work = WorkFolder(folder)
    resumes = work.resumes(SIMULATION_FILE, options, defaults)
    if not resumes and (any(files_under(folder)) or any(folder.glob("*.csv"))):
        raise UsageError(f"{folder}: already holds other scans or tables. Choose an empty folder.")
    with work.locked():
        if not resumes:
            work.begin(SIMULATION_FILE, options)
        cases = [(index, case_name(options["seed"], index)) for index in range(n)]
        missing = [
            (index, case) for index, case in cases if not (folder / "imagesTr" / f"{case}.nii.gz").exists()
        ]
        for done, _ in enumerate(in_parallel(write_case, missing, workers), 1):
            progress("simulate", done / len(missing), f"{done} of {len(missing)}")


def case_name(seed: int, index: int) -> str:
    return f"sim{seed}-{index:05d}"


def save_case(folder: Path, case: str, scan: Volume, mask: Volume, structures: LabelMap | None) -> None:
    """The image goes last, so that an interrupted run leaves no scan without its truth."""
    if structures:
        write_slicer(structures, folder / STRUCTURES_FOLDER / f"{case}.seg.nrrd", {})
    save(mask, folder / "labelsTr" / f"{case}.nii.gz")
    save(scan, folder / "imagesTr" / f"{case}.nii.gz")
