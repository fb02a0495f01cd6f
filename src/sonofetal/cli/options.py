"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from sonofetal.errors import UsageError

Scans = Annotated[list[Path], typer.Argument(metavar="SCAN...", help="Files, folders or CSV manifests.")]
Dataset = Annotated[
    Path, typer.Argument(metavar="DATASET", help="A folder with imagesTr/ and labelsTr/, or a CSV.")
]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write into.")]
Workers = Annotated[
    int | None, typer.Option(help="Processes to use. By default, every core if there is work enough.")
]
Segment = Annotated[
    str | None, typer.Option(help="The structure in each label file: a name, a value, or 'all'.")
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]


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


def reads_scans(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading scans, which it gets as keywords named as in `load`."""
    shared, own = inspect.signature(_reading_options).parameters, inspect.signature(command)

    @wraps(command)
    def with_options(**values: Any) -> None:
        reading = _reading_options(**{name: values.pop(name) for name in shared})
        command(**values, **reading)

    parameters = [p for p in own.parameters.values() if p.kind != p.VAR_KEYWORD] + list(shared.values())
    with_options.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_options
