from pathlib import Path
from typing import Annotated, Any

import typer

from sonofetal.cli.console import finish, progress_bars
from sonofetal.cli.options import Age, Output, Scheduler, Workers, keeps_columns, reads_sheets


@keeps_columns
@reads_sheets
def head(
    images: Annotated[
        list[Path],
        typer.Argument(metavar="IMAGE...", help="PNG, JPEG or 2D DICOM files, folders or manifests."),
    ],
    output: Output,
    pixel_size: Annotated[
        str | None,
        typer.Option(
            metavar="MM|TABLE", help="A number, or a table of file names and sizes. DICOM states its own."
        ),
    ] = None,
    age: Age = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Name the plane of 2D images, and take its measurements."""
    from sonofetal.commands.head import run_head

    with progress_bars() as progress:
        results = run_head(
            images,
            output,
            pixel_size=pixel_size,
            age=age,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            **options,
        )
    finish(results, output)
