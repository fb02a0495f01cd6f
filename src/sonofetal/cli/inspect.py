from pathlib import Path
from typing import Annotated, Any

import typer

from sonofetal.cli.console import progress_bars, show_table
from sonofetal.cli.options import Scans, reads_scans, reads_sheets
from sonofetal.errors import for_command_line


@reads_sheets
@reads_scans
def inspect(
    scans: Scans,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write the table to this CSV file.")
    ] = None,
    **options: Any,
) -> None:
    """Say what each file is, and whether it can be used."""
    from sonofetal.commands.inspect import inspect

    with progress_bars() as progress:
        rows = inspect(scans, output, progress=progress, **options)
    columns = (
        "file",
        "kind",
        "usable",
        "size",
        "spacing_mm",
        "spacing_source",
        *(["native_sampling"] if any(row.native_sampling for row in rows) else []),
        "frames",
        "duplicate_of",
        "reason",
    )
    cells = (
        {**vars(row), "usable": "yes" if row.usable else "no", "reason": for_command_line(row.reason)}
        for row in rows
    )
    show_table([columns, *([row[column] for column in columns] for row in cells)])
    raise typer.Exit(0 if all(row.usable for row in rows) else 1)
