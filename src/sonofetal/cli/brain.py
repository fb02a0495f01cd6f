from pathlib import Path
from typing import Annotated, Any

import typer

from sonofetal.cli.console import finish, progress_bars
from sonofetal.cli.options import (
    Age,
    BrainMethod,
    Output,
    Scans,
    Scheduler,
    Workers,
    keeps_columns,
    reads_scans,
    reads_sheets,
)


@keeps_columns
@reads_sheets
@reads_scans
def brain(
    scans: Scans,
    output: Output,
    method: Annotated[
        BrainMethod, typer.Option(help="volume takes any pose; slices needs an axial scan.")
    ] = BrainMethod.VOLUME,
    age: Age = None,
    model: Annotated[Path | None, typer.Option(help="A model folder, in place of the shipped one.")] = None,
    structure_model: Annotated[
        Path | None, typer.Option(help="A model folder from `train structures`.")
    ] = None,
    voxel: Annotated[float, typer.Option(metavar="MM", help="The aligned volume's voxel size.")] = 0.6,
    scale: Annotated[bool, typer.Option("--scale", help="Remove size from the aligned volume.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Extract, align and measure the fetal brain and its structures."""
    from sonofetal.commands.brain import run_brain

    with progress_bars() as progress:
        results = run_brain(
            scans,
            output,
            method=method.value,
            model=model,
            structure_model=structure_model,
            age=age,
            voxel_mm=voxel,
            scale=scale,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            **options,
        )
    finish(results, output)
