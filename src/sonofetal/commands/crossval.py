"""`sonofetal crossval`. PyTorch is imported only when one of these is called."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sonofetal.brain.predict import model_task
from sonofetal.errors import UsageError
from sonofetal.io.loadsave import FilePath
from sonofetal.io.reading import KRETZ_VOXEL_MM, ReadOptions, Spacing
from sonofetal.keywords import checks_keywords
from sonofetal.pipelines.stored import Dataset, open_dataset
from sonofetal.placenta.model import open_placenta_model
from sonofetal.placenta.settings import Preset
from sonofetal.progress import Progress, silent
from sonofetal.sheets.columns import SheetOptions


@checks_keywords
def crossval_brain(
    dataset: Dataset,
    output: FilePath,
    *,
    method: str | None = None,
    compare: bool = False,
    folds: int = 5,
    start_from: FilePath | None = None,
    minutes: float | None = None,
    seed: int = 0,
    segment: str | None = None,
    length: float | None = None,
    preset: str | None = None,
    variant: str | None = None,
    width: float | None = None,
    tasks: Sequence[str] | None = None,
    steps: int | None = None,
    hc18: FilePath | None = None,
    fetal_planes: FilePath | None = None,
    early_heads: int | None = None,
    spacing_mm: Spacing | None = None,
    frame: int | None = None,
    slice_step_mm: float | None = None,
    kretz_voxel_mm: float = KRETZ_VOXEL_MM,
    mirror: bool = False,
    columns: Mapping[str, str] | None = None,
    workers: int = 1,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Cross-validate in five folds split by woman. Calling it again the same way resumes.

    A label that is a model's untouched output is learned from and never scored. So is a scan of a woman that
    `start_from` has seen.

    Parameters
    ----------
    method : {"volume", "slices"}, optional
        By default it is "volume", unless `compare` or one of the slice network's options is given.
    compare : bool
        Runs the slice network's variants A to F, and each task alone.
    folds : int
        Runs only the first few of the five.
    dataset, start_from, minutes, segment, length
        As in `train_brain`, for each fold.
    preset, variant, width, tasks, steps, hc18, fetal_planes, early_heads
        As in `train_slices`, for each fold.
    spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror
        How the scans are read, as in `load`.
    columns
        How a manifest is read, as in `run_brain`.
    workers : int
        How many folds run side by side.

    Returns
    -------
    dict
        What it writes to `summary.json`.

    Examples
    --------
    >>> crossval_brain("labelled", "folds", start_from="shipped")["networks"]["volume"]  # doctest: +SKIP
    """
    from sonofetal.crossval.brain import Options, cross_validate
    from sonofetal.training.brain.train import VolumeOptions
    from sonofetal.training.slices.train import SliceOptions

    for_slices: dict[str, Any] = {
        "preset": preset,
        "variant": variant,
        "width": width,
        "tasks": None if tasks is None else tuple(tasks),
        "steps": steps,
        "hc18": hc18,
        "fetal_planes": fetal_planes,
        "early_heads": early_heads,
    }
    for_slices = {name: value for name, value in for_slices.items() if value is not None}
    if method is None:
        method = "slices" if compare or for_slices else "volume"
    model_task(method)
    options: Options
    if method == "slices":
        if length is not None:
            raise UsageError("`length=` is for the volume method. The slice network takes `steps=`.")
        options = SliceOptions(minutes=minutes, seed=seed, segment=segment, **for_slices)
    elif for_slices:
        raise UsageError(f'`{min(for_slices)}=` is for the slice network. Use `method="slices"`.')
    else:
        options = VolumeOptions(minutes, length, seed, segment)
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    scans = open_dataset(dataset, reading, SheetOptions.of(columns), progress, needs_pose=True)
    return cross_validate(scans, Path(output), options, start_from, compare, folds, workers, progress)


@checks_keywords
def crossval_placenta(
    dataset: Dataset,
    output: FilePath,
    *,
    start_from: FilePath | None = None,
    preset: Preset = "default",
    networks: Sequence[str] = (),
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    segment: str | Sequence[str] | None = None,
    spacing_mm: Spacing | None = None,
    frame: int | None = None,
    slice_step_mm: float | None = None,
    kretz_voxel_mm: float = KRETZ_VOXEL_MM,
    mirror: bool = False,
    columns: Mapping[str, str] | None = None,
    workers: int = 1,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Run the two-tier 4-fold scheme of Oguz 2018, split by woman. Calling it again the same way resumes.

    The same scans are scored as in `crossval_brain`.

    Parameters
    ----------
    dataset, start_from, preset, networks, minutes, steps, segment
        As in `train_placenta`, for each fold.
    spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror
        How the scans are read, as in `load`.
    columns
        How a manifest is read, as in `run_brain`.
    workers : int
        How many folds run side by side.

    Returns
    -------
    dict
        What it writes to `summary.json`.

    Examples
    --------
    >>> crossval_placenta("labelled", "folds", minutes=10)["dice"]["forest"]["all"]  # doctest: +SKIP
    """
    from sonofetal.crossval.placenta.run import cross_validate
    from sonofetal.training.placenta.first_tier import Options

    options = Options(preset, networks, minutes, steps, seed, segment)
    base = None if start_from is None else open_placenta_model(start_from)
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    return cross_validate(
        open_dataset(dataset, reading, SheetOptions.of(columns), progress),
        Path(output),
        options,
        base,
        workers,
        progress,
    )
