from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from sonofetal.cli.console import announce_compiling, finish, progress_bars
from sonofetal.cli.options import (
    Output,
    Preset,
    Scans,
    Scheduler,
    Segment,
    Workers,
    keeps_columns,
    reads_scans,
    reads_sheets,
)


class Method(StrEnum):
    JLF = "jlf"
    VOTE = "vote"


@keeps_columns
@reads_sheets
@reads_scans
def fuse(
    scans: Scans,
    atlases: Annotated[Path, typer.Option(metavar="DATASET", help="Labelled scans to segment from.")],
    output: Output,
    method: Annotated[Method, typer.Option(help="Joint label fusion, or majority vote.")] = Method.JLF,
    preset: Annotated[Preset, typer.Option(help="Our settings, or the paper's.")] = Preset.DEFAULT,
    atlas_count: Annotated[
        int | None, typer.Option(min=1, help="How many of the most similar atlases to fuse.")
    ] = None,
    segment: Segment = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Segment any structure by multi-atlas registration and label fusion."""
    from sonofetal.commands.fuse import run_fuse
    from sonofetal.fusion.settings import DEFAULT_SETTINGS, PAPER_SETTINGS

    settings = PAPER_SETTINGS if preset == Preset.PAPER else DEFAULT_SETTINGS
    settings = replace(settings, method=method.value, atlas_count=atlas_count or settings.atlas_count)
    announce_compiling()
    with progress_bars() as progress:
        results = run_fuse(
            scans,
            atlases,
            output,
            settings=settings,
            segment=segment,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            **options,
        )
    finish(results, output)
