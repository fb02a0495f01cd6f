from typing import Annotated, Any

import typer

from sonofetal.cli.console import announce_compiling, progress_bars, say, show_summaries, show_table
from sonofetal.cli.options import (
    BrainMethod,
    Dataset,
    Datasets,
    Output,
    reads_scans,
    reads_sheets,
    trains_brain,
    trains_placenta,
)

app = typer.Typer(help="Cross-validate, split by woman. Repeat a command to resume it.", no_args_is_help=True)


@app.command()
@reads_sheets
@reads_scans
@trains_brain
def brain(
    dataset: Dataset,
    output: Output,
    method: Annotated[
        BrainMethod | None, typer.Option(help="By default volume, unless a slice option is given.")
    ] = None,
    compare: Annotated[
        bool, typer.Option("--compare", help="Run variants A-F, and each task alone.")
    ] = False,
    folds: Annotated[int, typer.Option(min=1, max=5, help="Run only the first few of the five folds.")] = 5,
    workers: Annotated[int, typer.Option(min=1, help="Folds to run side by side.")] = 1,
    **choices: Any,
) -> None:
    """The five folds of Namburete 2018. --minutes and --steps are for each fold."""
    from sonofetal.commands.crossval import crossval_brain

    with progress_bars() as progress:
        summary = crossval_brain(
            dataset,
            output,
            method=method.value if method else None,
            compare=compare,
            folds=folds,
            workers=workers,
            progress=progress,
            **choices,
        )
    show_summaries(f"{summary['data']} data", summary["networks"])
    say(f"Report: {output / 'report.html'}")


@app.command()
@reads_sheets
@reads_scans
@trains_placenta
def placenta(
    dataset: Datasets,
    output: Output,
    workers: Annotated[int, typer.Option(min=1, max=4, help="Folds to run side by side.")] = 1,
    **choices: Any,
) -> None:
    """The paper's two-tier 4-fold scheme. --minutes and --steps are for each fold."""
    from sonofetal.commands.crossval import crossval_placenta

    announce_compiling()
    with progress_bars() as progress:
        summary = crossval_placenta(dataset, output, workers=workers, progress=progress, **choices)
    rows = (
        (stage, *(f"{one['mean']:.3f}" for one in groups.values()))
        for stage, groups in summary["dice"].items()
    )
    show_table([(f"Dice, {summary['data']} data", *summary["group_sizes"]), *rows])
    if "structures" in summary:
        show_table([(name, f"{one['mean']:.3f}") for name, one in summary["structures"].items()])
    say(f"Report: {output / 'report.html'}")
