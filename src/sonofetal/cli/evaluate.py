from pathlib import Path
from typing import Annotated, Any

import typer

from sonofetal.cli.console import progress_bars, say, show_summaries
from sonofetal.cli.options import Segment, reads_scans, reads_sheets


@reads_sheets
@reads_scans
def evaluate(
    results: Annotated[Path, typer.Argument(metavar="RESULTS", help="A command's output folder.")],
    truth: Annotated[Path, typer.Option(metavar="DATASET", help="A labelled dataset, or a results folder.")],
    segment: Segment = None,
    **options: Any,
) -> None:
    """Score results against labels."""
    from sonofetal.commands.evaluate import evaluate

    with progress_bars() as progress:
        evaluation = evaluate(results, truth, segment=segment, progress=progress, **options)
    show_summaries(f"{evaluation.data} data", evaluation.groups)
    if evaluation.unmatched:
        say(f"{evaluation.unmatched} labelled scans have no result and are left out.")
    say(f"A row for each scan: {results / 'evaluation.csv'}")
