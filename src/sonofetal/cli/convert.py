from typing import Any

from sonofetal.cli.console import finish, progress_bars
from sonofetal.cli.options import Output, Scans, Scheduler, Workers, reads_scans


@reads_scans
def convert(
    scans: Scans, output: Output, workers: Workers = None, scheduler: Scheduler = None, **reading: Any
) -> None:
    """Write each scan as NIfTI, with no patient details."""
    from sonofetal.commands.convert import convert

    with progress_bars() as progress:
        results = convert(scans, output, workers=workers, scheduler=scheduler, progress=progress, **reading)
    finish(results, output)
