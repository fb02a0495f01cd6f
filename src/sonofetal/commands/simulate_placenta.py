"""`sonofetal simulate placenta`."""

from functools import partial
from pathlib import Path

import numpy as np

from sonofetal.commands.simulated_dataset import case_name, fill_dataset, save_case
from sonofetal.datasets.labelled import DATASET_MANIFEST
from sonofetal.errors import UsageError
from sonofetal.io.loadsave import FilePath
from sonofetal.io.table import write_table
from sonofetal.progress import Progress, silent
from sonofetal.simulate.placenta_scan import WEEKS, simulate_visit
from sonofetal.simulate.pregnancy import Pregnancy

_REPEAT = "-repeat"


def simulate_placenta(
    output: FilePath,
    n: int,
    *,
    seed: int = 0,
    repeats: int = 0,
    voxels: int = 160,
    workers: int | None = None,
    progress: Progress = silent,
) -> Path:
    """Scan `n` women, the first `repeats` of them twice. A manifest in the folder pairs the scans."""
    if not 0 <= repeats <= max(n, 0):
        raise UsageError(f"--repeats must be 0 to the number of women; got {repeats}")
    folder, options = (
        Path(output).resolve(),
        {"structure": "placenta", "seed": seed, "repeats": repeats, "voxels": voxels},
    )
    fill_dataset(folder, options, n, partial(_write_woman, folder, seed, repeats, voxels), workers, progress)
    rows = []
    for index in range(n):
        woman, pregnancy = case_name(seed, index), _pregnancy(seed, index)
        about = {
            "woman": woman,
            "site": "anterior" if pregnancy.site[2] < 0 else "posterior",
            "simulated": "true",
        }
        about |= {"age_weeks": f"{pregnancy.age_weeks:.2f}", "placenta_ml": f"{pregnancy.placenta_ml:.2f}"}
        for case in (woman, woman + _REPEAT)[: 1 + (index < repeats)]:
            rows.append({"file": f"imagesTr/{case}.nii.gz", "label": f"labelsTr/{case}.nii.gz"} | about)
    write_table(folder / DATASET_MANIFEST, list(rows[0]), rows)
    return Path(output)


def _pregnancy(seed: int, index: int) -> Pregnancy:
    rng = np.random.default_rng([seed, index])
    return Pregnancy.draw(rng.uniform(*WEEKS), rng)


def _write_woman(folder: Path, seed: int, repeats: int, voxels: int, index: int, case: str) -> None:
    # The first scan goes last, because its presence says that the woman is finished.
    for visit in (2, 1) if index < repeats else (1,):
        scan, mask = simulate_visit(
            _pregnancy(seed, index), voxels, np.random.default_rng([seed, index, visit])
        )
        save_case(folder, case + _REPEAT * (visit == 2), scan, mask)
