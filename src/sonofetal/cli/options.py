"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from sonofetal.errors import UsageError

Scans = Annotated[
    list[Path], typer.Argument(metavar="SCAN...", help="Files, folders or manifests: CSV or workbooks.")
]
Dataset = Annotated[
    Path,
    typer.Argument(
        metavar="DATASET", help="A folder with imagesTr/ and labelsTr/, a manifest, or a results folder."
    ),
]
Datasets = Annotated[
    list[Path],
    typer.Argument(
        metavar="DATASET...", help="Folders with imagesTr/ and labelsTr/, manifests, or results folders."
    ),
]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write into.")]
Workers = Annotated[
    int | None, typer.Option(help="Processes to use. By default, every core if there is work enough.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers instead.")
]
Age = Annotated[
    str | None, typer.Option(help="Gestational age, as 24+3 or decimal weeks, where no manifest gives it.")
]
Segment = Annotated[
    str | None, typer.Option(help="The structure in each label file: a name, a value, or 'all'.")
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Minutes = Annotated[float | None, typer.Option(help="Train for this long, in place of the recipe's steps.")]


class BrainMethod(StrEnum):
    VOLUME = "volume"
    SLICES = "slices"


class Preset(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


def _reading_options(
    spacing: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,Z", help="Voxel size in mm, one number or three, in place of the header's."
        ),
    ] = None,
    frame: Annotated[int | None, typer.Option(min=0, help="The time point of a 4D file, from 0.")] = None,
    slice_step: Annotated[
        float | None,
        typer.Option(metavar="MM", help="Take a DICOM's frames for parallel slices this far apart."),
    ] = None,
    kretz_voxel: Annotated[
        float | None,
        typer.Option(metavar="MM", help="The voxel size for native Kretz files.  [default: 0.5]"),
    ] = None,
    mirror: Annotated[bool, typer.Option("--mirror", help="Give Kretz files the other handedness.")] = False,
) -> dict[str, Any]:
    try:
        steps = (
            None
            if spacing is None
            else [float(part) for part in spacing.lower().replace("x", ",").replace(",", " ").split()]
        )
    except ValueError:
        raise UsageError(f"--spacing must be like 0.5 or 0.3,0.4,0.5; got '{spacing}'") from None
    given = {"spacing_mm": steps, "frame": frame, "slice_step_mm": slice_step, "kretz_voxel_mm": kretz_voxel}
    return {name: value for name, value in given.items() if value is not None} | {"mirror": mirror}


def _column_options(
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=NAME", help="Take this column for a role, such as age=GA; repeatable."),
    ] = None,
) -> dict[str, Any]:
    columns = {}
    for pair in column or ():
        role, separator, heading = pair.partition("=")
        if not separator:
            raise UsageError(f"--column must be like age=GA, or age= for no column; got '{pair}'")
        columns[role] = heading
    return {"columns": columns}


def _keep_options(
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Pass on a column that is dropped for privacy; repeatable."),
    ] = None,
) -> dict[str, Any]:
    return {"keep": keep or ()}


def _placenta_options(
    minutes: Minutes = None,
    steps: Annotated[
        int | None, typer.Option(help="Train each network for this many steps, repeatably.")
    ] = None,
    start_from: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="A model folder to fine-tune, or 'starter'.")
    ] = None,
    preset: Annotated[Preset, typer.Option(help="Our pipeline, or exactly the paper's.")] = Preset.DEFAULT,
    network: Annotated[
        list[str] | None,
        typer.Option(help="volume, slices or slices-skip, in place of the preset's; repeatable."),
    ] = None,
    seed: Seed = 0,
    segment: Annotated[
        list[str] | None,
        typer.Option(help="The structure in each label: a name, a value, or 'all'. Repeat it for several."),
    ] = None,
) -> dict[str, Any]:
    named = {"minutes": minutes, "steps": steps, "start_from": start_from, "seed": seed, "segment": segment}
    return named | {"preset": preset.value, "networks": network or ()}


def _brain_options(
    minutes: Minutes = None,
    start_from: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="A model folder to fine-tune, or 'shipped'.")
    ] = None,
    seed: Seed = 0,
    segment: Segment = None,
    length: Annotated[
        float | None, typer.Option(help="Volume: this multiple of the recipe's steps; 0.2 with --from.")
    ] = None,
    preset: Annotated[Preset | None, typer.Option(help="Slices: our recipe, or the paper's.")] = None,
    variant: Annotated[
        str | None, typer.Option(metavar="A-F", help="Slices: the paper's architecture.")
    ] = None,
    width: Annotated[float | None, typer.Option(help="Slices: the share of the paper's channels.")] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(help="Slices: train only level, facing, eye_present, eye or skull; repeatable."),
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Slices: train for this many steps.")] = None,
    hc18: Annotated[Path | None, typer.Option(metavar="DIR", help="Slices: also learn from HC18.")] = None,
    fetal_planes: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Slices: also learn from FETAL_PLANES_DB.")
    ] = None,
) -> dict[str, Any]:
    given: dict[str, Any] = {"minutes": minutes, "start_from": start_from, "seed": seed, "segment": segment}
    given |= {"variant": variant, "width": width, "steps": steps, "hc18": hc18, "fetal_planes": fetal_planes}
    chosen = {"length": length, "preset": preset and preset.value, "tasks": tuple(task) if task else None}
    return {name: value for name, value in (given | chosen).items() if value is not None}


def check_choices(method: BrainMethod, choices: dict[str, Any]) -> None:
    if method == BrainMethod.SLICES:
        if "length" in choices:
            raise UsageError("--length is for the volume method. The slice network takes --steps.")
    elif others := choices.keys() & {"preset", "variant", "width", "tasks", "steps", "hc18", "fetal_planes"}:
        remedy = "Use --minutes or --length, or add" if others == {"steps"} else "Add"
        raise UsageError(f"`{min(others)}=` is for the slice network. {remedy} --method slices.")


def _sharing(options: Callable[..., dict[str, Any]]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """A decorator that adds a function's parameters to a command, and passes what it returns as keywords."""
    shared = inspect.signature(options).parameters

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_options(**values: Any) -> None:
            keywords = options(**{name: values.pop(name) for name in shared})
            command(**values, **keywords)

        own = inspect.signature(command)
        parameters = [p for p in own.parameters.values() if p.kind != p.VAR_KEYWORD] + list(shared.values())
        with_options.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_options

    return decorate


reads_scans = _sharing(_reading_options)
reads_sheets = _sharing(_column_options)
keeps_columns = _sharing(_keep_options)
trains_brain = _sharing(_brain_options)
trains_placenta = _sharing(_placenta_options)
