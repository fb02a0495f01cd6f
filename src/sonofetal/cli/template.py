from pathlib import Path
from typing import Annotated

import typer

from sonofetal.cli.console import progress_bars, say
from sonofetal.cli.options import Output


def template(
    results: Annotated[Path, typer.Argument(metavar="RESULTS", help="The output folder of `brain`.")],
    output: Output,
    by_age: Annotated[bool, typer.Option("--by-age", help="One template for each band of ages.")] = False,
    weeks: Annotated[int, typer.Option(min=1, help="The width of those bands.")] = 2,
    age_from_hc: Annotated[
        bool, typer.Option("--age-from-hc", help="Take the age that the HC suggests where none was given.")
    ] = False,
    scale: Annotated[bool, typer.Option("--scale", help="Remove size.")] = False,
    mirror: Annotated[bool, typer.Option("--mirror", help="Put the clearer hemisphere at +x.")] = False,
    normalise: Annotated[bool, typer.Option("--normalise", help="Standardise each brain's grey.")] = False,
    include_review: Annotated[
        bool, typer.Option("--include-review", help="Also take results marked review.")
    ] = False,
) -> None:
    """Mean and variance volumes of aligned brains."""
    from sonofetal.commands.template import template

    with progress_bars() as progress:
        groups = template(
            results,
            output,
            age_band_weeks=weeks if by_age else None,
            age_from_hc=age_from_hc,
            scale=scale,
            mirror=mirror,
            normalise=normalise,
            include_review=include_review,
            progress=progress,
        )
    for name, cases in groups.items():
        say(f"{output / name / 'mean.nii.gz'}: {len(cases)} of the scans")
