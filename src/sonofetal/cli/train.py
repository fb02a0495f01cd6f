from pathlib import Path
from typing import Annotated, Any

import typer

from sonofetal.cli.console import announce_compiling, progress_bars, say, show_table
from sonofetal.cli.options import Dataset, Minutes, Seed, Segment, trains_placenta

app = typer.Typer(help="Train or fine-tune a model. Repeat a command to resume it.", no_args_is_help=True)
ModelOutput = Annotated[
    Path, typer.Option("--output", "-o", metavar="MODEL", help="The model folder to write.")
]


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


@app.command()
@trains_placenta
def placenta(
    dataset: Dataset,
    output: ModelOutput,
    atlases: Annotated[int, typer.Option(help="The most scans to keep in the model as atlases.")] = 40,
    **choices: Any,
) -> None:
    """Train the network, atlases and forest on scans with masks."""
    from sonofetal.training.placenta import train_placenta

    announce_compiling()
    with progress_bars() as progress:
        model = train_placenta(dataset, output, atlases=atlases, progress=progress, **choices)
    show_table([(name.replace("_", " "), f"{score:g}") for name, score in model.description.scores.items()])
    say(f"Model written. Use it with: sonofetal placenta --model {output}")
    say(
        "The model folder holds your scans as atlases, without names or header text. "
        "Share it only as you would them."
    )
