from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sonofetal.cli.console import progress_bars, say, show_table
from sonofetal.cli.options import Workers
from sonofetal.errors import UsageError
from sonofetal.io.names import SUMMARY_PAGE

_PRINTED = {
    "agreement": ("n", "bias", "low", "high", "icc"),
    "corrections": ("n", "bias", "low", "high", "icc"),
    "repeatability": ("n", "within_sd", "cv_pct", "icc"),
    "z_scores": ("n", "mean_z", "sd_z"),
}


class PerVisit(StrEnum):
    MEDIAN = "median"
    BEST = "best"


def summarise(
    results: Annotated[Path, typer.Argument(metavar="RESULTS", help="A command's output folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The summary's own folder.")],
    reference: Annotated[
        list[str] | None,
        typer.Option(metavar="MEASURE=COLUMN", help="Compare with your sheet, as in hc_mm=HC; repeatable."),
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Break agreement down by it; repeatable.")
    ] = None,
    per_visit: Annotated[
        PerVisit, typer.Option(help="What stands for a visit's scans, in growth.")
    ] = PerVisit.MEDIAN,
    workers: Workers = None,
) -> None:
    """Agreement, repeatability, growth, figures and methods."""
    from sonofetal.commands.summarise import summarise
    from sonofetal.summary.files import shown

    named: dict[str, str] = {}
    for pair in reference or ():
        measure, _, column = pair.partition("=")
        if not column or measure in named:
            raise UsageError(f"--reference must be like hc_mm=COLUMN, once for each measure; got '{pair}'")
        named[measure] = column
    with progress_bars() as progress:
        summary = summarise(
            results,
            output,
            reference=named,
            by=by or (),
            per_visit=per_visit.value,
            workers=workers,
            progress=progress,
        )
    counts = summary["counts"]
    say(f"{counts['used']} of {counts['scans']} scans are used ({summary['data']} data).")
    for part, columns in _PRINTED.items():
        rows = [
            (name, *(shown(row, column)[0].replace("\N{MINUS SIGN}", "-") for column in columns))
            for name, row in summary[part].items()
        ]
        if rows:
            show_table([(part, *columns), *rows])
    say(f"Summary: {output / SUMMARY_PAGE}")
