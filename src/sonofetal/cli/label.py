from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from sonofetal.cli.console import finish, progress_bars
from sonofetal.cli.options import Output, Scans, Scheduler, Workers, keeps_columns, reads_scans, reads_sheets


class Structure(StrEnum):
    PLACENTA = "placenta"
    OTHER = "other"


@keeps_columns
@reads_sheets
@reads_scans
def label(
    scans: Scans,
    output: Output,
    strokes: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Label files named as the scans: 1 or inside, 2 or outside."),
    ] = None,
    structure: Annotated[
        Structure, typer.Option(help="What is labelled; it sets the columns.")
    ] = Structure.OTHER,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Turn a few strokes into a 3D mask, with no training."""
    from sonofetal.commands.label import label

    with progress_bars() as progress:
        results = label(
            scans,
            output,
            strokes=strokes,
            structure=structure.value,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            **options,
        )
    finish(results, output, "draw strokes in your browser")
