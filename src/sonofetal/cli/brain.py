from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from sonofetal.cli.console import finish, progress_bars
from sonofetal.cli.options import Output, Scans, Workers, reads_scans


class Method(StrEnum):
    VOLUME = "volume"


@reads_scans
def brain(
    scans: Scans,
    output: Output,
    method: Annotated[Method, typer.Option(help="How to find the pose.")] = Method.VOLUME,
    model: Annotated[Path | None, typer.Option(help="A model folder, in place of the shipped one.")] = None,
    voxel: Annotated[float, typer.Option(metavar="MM", help="The aligned volume's voxel size.")] = 0.6,
    scale: Annotated[bool, typer.Option("--scale", help="Remove size from the aligned volume.")] = False,
    workers: Workers = None,
    **reading: Any,
) -> None:
    """Extract, align and measure the fetal brain."""
    from sonofetal.cohort.brain import run_brain

    with progress_bars() as progress:
        results = run_brain(
            scans,
            output,
            model=model,
            voxel_mm=voxel,
            scale=scale,
            workers=workers,
            progress=progress,
            **reading,
        )
    finish(results, output)
