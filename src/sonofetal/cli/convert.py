from typing import Any

from sonofetal.cli.console import finish, progress_bars
from sonofetal.cli.options import Output, Scans, Scheduler, Workers, keeps_columns, reads_scans, reads_sheets


@keeps_columns
@reads_sheets
@reads_scans
def convert(
    scans: Scans, output: Output, workers: Workers = None, scheduler: Scheduler = None, **options: Any
) -> None:
    """Write each scan as NIfTI, with no patient details."""
    from sonofetal.commands.convert import convert

    with progress_bars() as progress:
        results = convert(scans, output, workers=workers, scheduler=scheduler, progress=progress, **options)
    finish(results, output)
