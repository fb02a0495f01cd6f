from pathlib import Path
from typing import Annotated

import typer

from sonofetal.cli.console import progress_bars, say
from sonofetal.cli.options import Dataset, Seed, Segment

app = typer.Typer(help="Train or fine-tune a model. Repeat a command to resume it.", no_args_is_help=True)
ModelOutput = Annotated[
    Path, typer.Option("--output", "-o", metavar="MODEL", help="The model folder to write.")
]
Minutes = Annotated[float | None, typer.Option(help="Train for this long, in place of the recipe's steps.")]


@app.command()
def brain(
    dataset: Dataset,
    output: ModelOutput,
    minutes: Minutes = None,
    start_from: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="A model folder to fine-tune, or 'shipped'.")
    ] = None,
    seed: Seed = 0,
    only: Annotated[
        list[str] | None, typer.Option(help="Train only locator, scorer or refiner; repeatable.")
    ] = None,
    segment: Segment = None,
) -> None:
    """Train the volume method on scans with masks and poses."""
    from sonofetal.training.brain import train_brain

    with progress_bars() as progress:
        model = train_brain(
            dataset,
            output,
            start_from=start_from,
            minutes=minutes,
            seed=seed,
            only=only or (),
            segment=segment,
            progress=progress,
        )
    say(
        f"Model written. Use it with: sonofetal brain --model {output}"
        if model
        else "Done; the other networks remain."
    )
