from pathlib import Path
from typing import Annotated

import typer

from sonofetal.cli.console import progress_bars, say
from sonofetal.cli.options import Output, Seed, Workers

app = typer.Typer(help="Write labelled synthetic scans.", no_args_is_help=True)
Voxels = Annotated[int, typer.Option(help="The grid's longest side.")]


@app.command()
def brain(
    output: Output,
    n: Annotated[int, typer.Option("-n", help="How many scans.")] = 10,
    seed: Seed = 0,
    anatomy: Annotated[
        list[Path] | None,
        typer.Option(help="A brain label map or a folder of them; repeatable. By default, drawn brains."),
    ] = None,
    weeks: Annotated[tuple[float, float], typer.Option(help="The range of gestational ages.")] = (16, 36),
    voxels: Voxels = 160,
    drawn: Annotated[float, typer.Option(help="The share of heads that are drawn, beside --anatomy.")] = 0,
    headless: Annotated[float, typer.Option(help="The share of scans with no head.")] = 0,
    faint: Annotated[float, typer.Option(help="A further share of skulls that hardly echo.")] = 0,
    protocol: Annotated[
        bool, typer.Option("--protocol", help="Image each head axially, with up to 15 degrees of tilt.")
    ] = False,
    workers: Workers = None,
) -> None:
    """Fetal heads in any pose, with the true mask, eyes and pose."""
    from sonofetal.commands.simulate_brain import simulate_brain

    with progress_bars() as progress:
        simulate_brain(
            output,
            n,
            seed=seed,
            anatomy=anatomy or (),
            weeks=weeks,
            voxels=voxels,
            drawn_share=drawn,
            headless_share=headless,
            faint_share=faint,
            protocol=protocol,
            workers=workers,
            progress=progress,
        )
    say(f"{n} simulated scans are in {output}")


@app.command()
def placenta(
    output: Output,
    n: Annotated[int, typer.Option("-n", help="How many women.")] = 10,
    seed: Seed = 0,
    repeats: Annotated[int, typer.Option(help="How many of the women are scanned a second time.")] = 0,
    voxels: Voxels = 160,
    workers: Workers = None,
) -> None:
    """First-trimester placentas at any site, with the true mask."""
    from sonofetal.commands.simulate_placenta import simulate_placenta

    with progress_bars() as progress:
        simulate_placenta(
            output, n, seed=seed, repeats=repeats, voxels=voxels, workers=workers, progress=progress
        )
    say(f"{n + repeats} simulated scans are in {output}")
