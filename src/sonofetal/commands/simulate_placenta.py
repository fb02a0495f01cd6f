"""`sonofetal simulate placenta`."""

from functools import partial
from pathlib import Path

import numpy as np

from sonofetal.commands.simulated_dataset import case_name, fill_dataset, save_case
from sonofetal.datasets.labelled import DATASET_MANIFEST
from sonofetal.errors import UsageError
from sonofetal.io.atomic import encode
from sonofetal.io.digests import sha256
from sonofetal.io.loadsave import FilePath
from sonofetal.io.table import table_text
from sonofetal.io.work_folder import WorkFolder
from sonofetal.keywords import checks_keywords
from sonofetal.progress import Progress, silent
from sonofetal.simulate.placenta_scan import WEEKS, simulate_visit
from sonofetal.simulate.pregnancy import Pregnancy

_REPEAT = "-repeat"


@checks_keywords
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
    """Write scans of `n` women, with their placentas, fluid and fetuses labelled, and a manifest.

    Parameters
    ----------
    repeats : int
        How many of the women are scanned a second time.
    voxels : int
        The grid's longest side.

    Examples
    --------
    >>> dataset = simulate_placenta("simulated", 20, repeats=5)  # doctest: +SKIP
    """
    if not 0 <= repeats <= max(n, 0):
        raise UsageError(f"`repeats=` must be 0 to the number of women; got {repeats}")
    folder = Path(output).resolve()
    options = {"structure": "placenta", "seed": seed, "repeats": repeats, "voxels": voxels}
    fill_dataset(
        folder, options, {}, n, partial(_write_woman, folder, seed, repeats, voxels), workers, progress
    )
    rows = [row for index in range(n) for row in _rows(seed, index, is_repeated=index < repeats)]
    content = encode(table_text(list(rows[0]), rows))
    work = WorkFolder(folder)
    manifest = folder / DATASET_MANIFEST
    if manifest.is_file() and content.startswith(manifest.read_bytes()):  # Adding women loses nothing.
        work.vouch_for(DATASET_MANIFEST, [sha256(manifest)])
    work.write(DATASET_MANIFEST, content)
    return Path(output)


def _rows(seed: int, index: int, *, is_repeated: bool) -> list[dict[str, str]]:
    woman = case_name(seed, index)
    pregnancy = _pregnancy(seed, index)
    about = {
        "woman": woman,
        "site": "anterior" if pregnancy.site[2] < 0 else "posterior",
        "simulated": "true",
        "age_weeks": f"{pregnancy.age_weeks:.2f}",
        "placenta_ml": f"{pregnancy.placenta_ml:.2f}",
    }
    cases = [woman, woman + _REPEAT] if is_repeated else [woman]
    return [{"file": f"imagesTr/{case}.nii.gz", "label": f"labelsTr/{case}.nii.gz"} | about for case in cases]


def _pregnancy(seed: int, index: int) -> Pregnancy:
    rng = np.random.default_rng([seed, index])
    return Pregnancy.draw(rng.uniform(*WEEKS), rng)


def _write_woman(folder: Path, seed: int, repeats: int, voxels: int, index: int, case: str) -> None:
    # The first scan goes last, because its presence says that the woman is finished.
    for visit in (2, 1) if index < repeats else (1,):
        scan, labels = simulate_visit(
            _pregnancy(seed, index), voxels, np.random.default_rng([seed, index, visit])
        )
        save_case(folder, case + _REPEAT * (visit == 2), scan, labels.mask(labels.segments[:1]), labels)
