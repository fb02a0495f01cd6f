from pathlib import Path
from typing import Annotated, Any

import typer

from sonofetal.cli.console import announce_compiling, progress_bars, quoted, say, show_table
from sonofetal.cli.options import (
    BrainMethod,
    Dataset,
    Datasets,
    Minutes,
    Seed,
    check_choices,
    reads_scans,
    reads_sheets,
    trains_brain,
    trains_placenta,
)
from sonofetal.errors import UsageError

app = typer.Typer(help="Train or fine-tune a model. Repeat a command to resume it.", no_args_is_help=True)
ModelOutput = Annotated[
    Path, typer.Option("--output", "-o", metavar="MODEL", help="The model folder to write.")
]


def _show_use(command: str, option: str, model: Path) -> None:
    say(f"Model written. Use it with: sonofetal {command} SCANS -o DIR {option} {quoted(model)}")


@app.command()
@reads_sheets
@reads_scans
@trains_brain
def brain(
    dataset: Dataset,
    output: ModelOutput,
    method: Annotated[BrainMethod, typer.Option(help="Which method's model.")] = BrainMethod.VOLUME,
    only: Annotated[
        list[str] | None, typer.Option(help="Volume: train only locator, scorer or refiner; repeatable.")
    ] = None,
    **choices: Any,
) -> None:
    """Train on scans with masks and poses."""
    from sonofetal.commands.train import train_brain, train_slices

    check_choices(method, choices)
    with progress_bars() as progress:
        if method == BrainMethod.VOLUME:
            if not train_brain(dataset, output, only=only or (), progress=progress, **choices):
                return say("Done; the other networks remain.")
        elif only:
            raise UsageError("--only is for the volume method. The slice network takes --task.")
        else:
            train_slices(dataset, output, progress=progress, **choices)
    _show_use("brain" if method == BrainMethod.VOLUME else "brain --method slices", "--model", output)


@app.command()
@reads_sheets
@reads_scans
def structures(
    dataset: Dataset,
    output: ModelOutput,
    start_from: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="In place of the shipped model.")
    ] = None,
    minutes: Minutes = None,
    steps: Annotated[int, typer.Option(min=1, help="Of four samples each.")] = 600,
    seed: Seed = 0,
    **options: Any,
) -> None:
    """Fine-tune the brain's structure network on named labels."""
    from sonofetal.commands.train import train_structures

    with progress_bars() as progress:
        train_structures(
            dataset,
            output,
            start_from=start_from,
            minutes=minutes,
            steps=steps,
            seed=seed,
            progress=progress,
            **options,
        )
    _show_use("brain", "--structure-model", output)


@app.command()
@reads_sheets
@reads_scans
@trains_placenta
def placenta(
    dataset: Datasets,
    output: ModelOutput,
    atlases: Annotated[int, typer.Option(help="The most scans to keep in the model as atlases.")] = 40,
    **choices: Any,
) -> None:
    """Train the network, atlases and forest on scans with masks."""
    from sonofetal.commands.train import train_placenta

    announce_compiling()
    with progress_bars() as progress:
        model = train_placenta(dataset, output, atlases=atlases, progress=progress, **choices)
    show_table([(name.replace("_", " "), f"{score:g}") for name, score in model.description.scores.items()])
    _show_use("placenta", "--model", output)
    say(
        "The model folder holds your scans as atlases, without names or header text. "
        "Share it only as you would them."
    )
