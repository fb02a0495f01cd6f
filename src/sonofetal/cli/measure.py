from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from sonofetal.cli.console import finish, progress_bars
from sonofetal.cli.options import Scheduler, Segment, Workers, keeps_columns, reads_scans, reads_sheets


class Structure(StrEnum):
    BRAIN = "brain"
    PLACENTA = "placenta"
    OTHER = "other"


@keeps_columns
@reads_sheets
@reads_scans
def measure(
    source: Annotated[
        Path, typer.Argument(metavar="RESULTS|DATASET", help="A results folder, or a labelled dataset.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="The results folder for a dataset.")
    ] = None,
    segment: Segment = None,
    structure: Annotated[
        Structure | None, typer.Option(help="What a dataset's labels are of. By default, what they say.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Measure again after corrections, or measure your own labels."""
    from sonofetal.commands.measure import measure

    with progress_bars() as progress:
        results = measure(
            source,
            output,
            segment=segment,
            structure=structure.value if structure else None,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            **options,
        )
    finish(results, output or source)
