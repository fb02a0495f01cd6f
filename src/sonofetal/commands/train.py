"""`sonofetal train`. PyTorch is imported only when one of these is called."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sonofetal.brain.predict import open_brain_model
from sonofetal.brain.slices.tasks import TASKS
from sonofetal.brain.structures import open_structure_model
from sonofetal.io.loadsave import FilePath
from sonofetal.io.reading import KRETZ_VOXEL_MM, ReadOptions, Spacing
from sonofetal.keywords import checks_keywords
from sonofetal.models.runtime import Model
from sonofetal.pipelines.stored import Dataset, open_dataset
from sonofetal.placenta.model import open_placenta_model
from sonofetal.placenta.settings import MOST_ATLASES, Preset
from sonofetal.progress import Progress, silent
from sonofetal.sheets.columns import SheetOptions


@checks_keywords
def train_brain(
    dataset: Dataset,
    output: FilePath,
    *,
    start_from: Model | FilePath | None = None,
    minutes: float | None = None,
    length: float | None = None,
    seed: int = 0,
    only: Sequence[str] = (),
    segment: str | None = None,
    spacing_mm: Spacing | None = None,
    frame: int | None = None,
    slice_step_mm: float | None = None,
    kretz_voxel_mm: float = KRETZ_VOXEL_MM,
    mirror: bool = False,
    columns: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> Model | None:
    """Train the volume method on scans, masks and poses. Calling it again the same way resumes.

    Parameters
    ----------
    dataset : path
        A labelled dataset, or a results folder for its accepted and corrected cases.
    output : path
        The model folder to write.
    start_from : Model, path or "shipped", optional
        A model to fine-tune.
    minutes : float, optional
        Train for this long, in place of the recipe's steps.
    length : float, optional
        Multiplies the recipe's steps. By default it is 1, or 0.2 when fine-tuning.
    only : sequence of str
        Some of "locator", "scorer" and "refiner", so that several processes can share the work.
    segment : str, optional
        The structure in each label: a name, a value, or "all".
    spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror
        How the scans are read, as in `load`.
    columns
        How a manifest is read, as in `run_brain`.

    Returns
    -------
    Model or None
        None while a network that `only` left out is unfinished.

    Examples
    --------
    >>> model = train_brain("out", "my-model", start_from="shipped", minutes=30)  # doctest: +SKIP
    """
    from sonofetal.training.brain.train import VolumeOptions, train_volume

    options = VolumeOptions(minutes, length, seed, segment)
    base = None if start_from is None else open_brain_model(start_from)
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    scans = open_dataset(dataset, reading, SheetOptions.of(columns), progress, needs_pose=True)
    return train_volume(scans, Path(output), options, base, progress, only)


@checks_keywords
def train_structures(
    dataset: Dataset,
    output: FilePath,
    *,
    start_from: Model | FilePath | None = None,
    minutes: float | None = None,
    steps: int = 600,
    seed: int = 0,
    spacing_mm: Spacing | None = None,
    frame: int | None = None,
    slice_step_mm: float | None = None,
    kretz_voxel_mm: float = KRETZ_VOXEL_MM,
    mirror: bool = False,
    columns: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> Model:
    """Fine-tune the structure network on named labels of the brain. Calling it again the same way resumes.

    Parameters
    ----------
    start_from : Model or path, optional
        In place of the shipped structure model.
    minutes : float, optional
        Train for this long, in place of `steps`.
    dataset, output, spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror, columns
        As in `train_brain`.

    Examples
    --------
    >>> model = train_structures("out", "my-structures", minutes=15)  # doctest: +SKIP
    """
    from sonofetal.training.structures.train import fine_tuning, train_on_structures

    schedule = fine_tuning(steps, minutes, seed)
    base = open_structure_model(start_from)
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    scans = open_dataset(dataset, reading, SheetOptions.of(columns), progress)
    return train_on_structures(scans, Path(output), schedule, base, progress)


@checks_keywords
def train_slices(
    dataset: Dataset,
    output: FilePath,
    *,
    start_from: Model | FilePath | None = None,
    preset: str = "default",
    variant: str | None = None,
    width: float | None = None,
    tasks: Sequence[str] = TASKS,
    steps: int | None = None,
    minutes: float | None = None,
    hc18: FilePath | None = None,
    fetal_planes: FilePath | None = None,
    early_heads: int = 0,
    seed: int = 0,
    segment: str | None = None,
    spacing_mm: Spacing | None = None,
    frame: int | None = None,
    slice_step_mm: float | None = None,
    kretz_voxel_mm: float = KRETZ_VOXEL_MM,
    mirror: bool = False,
    columns: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> Model:
    """Train the slice method on scans, masks, eyes and poses. Calling it again the same way resumes.

    Parameters
    ----------
    preset : {"default", "paper"}
        Our recipe, or that of Namburete 2018.
    variant : str, optional
        The paper's architecture, "A" to "F". By default it is D, or E with the paper's preset.
    width : float, optional
        The share of the paper's channels. By default it is 0.25, or 1 with the paper's preset.
    tasks : sequence of str
        Some of "level", "facing", "eye_present", "eye" and "skull".
    steps : int, optional
        In place of the recipe's.
    hc18, fetal_planes : path, optional
        The folders of these public 2D sets, to learn from as well.
    early_heads : int
        How many first-trimester HC18 images to add to each batch.
    dataset, output, start_from, minutes, segment
        As in `train_brain`.
    spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror
        How the scans are read, as in `load`.
    columns
        How a manifest is read, as in `run_brain`.

    Examples
    --------
    >>> model = train_slices("labelled", "my-model", start_from="shipped")  # doctest: +SKIP
    """
    from sonofetal.training.slices.train import SliceOptions, train_slice_network

    options = SliceOptions(
        preset, variant, width, tuple(tasks), steps, minutes, hc18, fetal_planes, early_heads, seed, segment
    )
    base = None if start_from is None else open_brain_model(start_from, "slices")
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    scans = open_dataset(dataset, reading, SheetOptions.of(columns), progress, needs_pose=True)
    return train_slice_network(scans, Path(output), options, base, progress)


@checks_keywords
def train_placenta(
    dataset: Dataset,
    output: FilePath,
    *,
    start_from: Model | FilePath | None = None,
    preset: Preset = "default",
    networks: Sequence[str] = (),
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    segment: str | Sequence[str] | None = None,
    atlases: int = MOST_ATLASES,
    spacing_mm: Spacing | None = None,
    frame: int | None = None,
    slice_step_mm: float | None = None,
    kretz_voxel_mm: float = KRETZ_VOXEL_MM,
    mirror: bool = False,
    columns: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> Model:
    """Train the networks, atlases and forest on scans and masks. Calling it again the same way resumes.

    Parameters
    ----------
    start_from : Model, path or "starter", optional
        A model to fine-tune.
    preset : {"default", "paper"}
        Our pipeline, or exactly that of Oguz 2018.
    networks : sequence of str
        Some of "volume", "slices" and "slices-skip", in place of the preset's.
    steps : int, optional
        Train each network for this many steps, repeatably.
    atlases : int
        The most scans to store in the model.
    segment : str or sequence of str, optional
        The structure in each label, as in `train_brain`; or several, which are numbered from 1 in that order.
    dataset, output, minutes
        As in `train_brain`.
    spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror
        How the scans are read, as in `load`.
    columns
        How a manifest is read, as in `run_brain`.

    Examples
    --------
    >>> model = train_placenta("out", "my-model", minutes=20)  # doctest: +SKIP
    """
    from sonofetal.training.placenta.first_tier import Options
    from sonofetal.training.placenta.train import train_all_stages

    options = Options(preset, networks, minutes, steps, seed, segment)
    base = None if start_from is None else open_placenta_model(start_from)
    reading = ReadOptions(spacing_mm, frame, slice_step_mm, kretz_voxel_mm, mirror)
    return train_all_stages(
        open_dataset(dataset, reading, SheetOptions.of(columns), progress),
        Path(output),
        options,
        base,
        atlases,
        progress,
    )
