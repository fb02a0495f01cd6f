from typing import Annotated, Any

import typer

from sonofetal.cli.console import announce_compiling, finish, progress_bars
from sonofetal.cli.options import Output, Scans, Scheduler, Workers, keeps_columns, reads_scans, reads_sheets


@keeps_columns
@reads_sheets
@reads_scans
def placenta(
    scans: Scans,
    output: Output,
    model: Annotated[
        str | None, typer.Option(help="A folder from `sonofetal train placenta`, or 'starter'.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Segment and measure the placenta."""
    from sonofetal.commands.placenta import run_placenta

    if model:
        announce_compiling()
    with progress_bars() as progress:
        results = run_placenta(
            scans, output, model=model, workers=workers, scheduler=scheduler, progress=progress, **options
        )
    finish(results, output)
