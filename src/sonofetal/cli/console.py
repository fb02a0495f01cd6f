"""What the commands print."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sonofetal.progress import Progress

if TYPE_CHECKING:
    from sonofetal.study.result import Result

_MOST_LINES = 20


def say(text: str, *, error: bool = False) -> None:
    """Control characters in a file's name are shown, not obeyed."""
    typer.echo("".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text), err=error)


def show_table(rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns, never cut to the terminal's width. The first row is the header."""
    cells = [["" if value is None else str(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def show_summaries(title: str, summaries: Mapping[str, Mapping[str, object]]) -> None:
    """A column for each summary, and a row for each measure that any of them has."""
    measures = dict.fromkeys(name for one in summaries.values() for name in one)
    show_table(
        [(title, *summaries), *((name, *(one.get(name) for one in summaries.values())) for name in measures)]
    )


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage on a terminal; in a log, a line for each tenth."""
    from rich import console, progress

    terminal, stages, tenths = console.Console(stderr=True), {}, dict[str, int]()
    columns = (*progress.Progress.get_default_columns(), progress.TextColumn("{task.fields[remark]}"))
    with progress.Progress(
        *columns, console=terminal, disable=not terminal.is_terminal, transient=True
    ) as bars:

        def update(stage: str, share: float, remark: str) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage, total=1, remark="")
            bars.update(stages[stage], completed=share, remark=remark)
            if not terminal.is_terminal and int(10 * share) != tenths.get(stage, 0):
                tenths[stage] = int(10 * share)
                say(f"{stage}: {share:.0%} {remark}".rstrip(), error=True)

        yield update


def announce_compiling() -> None:
    from sonofetal.fusion.multi_atlas import is_compiled

    if not is_compiled():
        say("The first run compiles registration and fusion, which takes some seconds.", error=True)


def finish(results: Sequence["Result"], output: Path, *, report: bool = True) -> None:
    """Say what happened, and exit with 1 if a scan was refused."""
    notable = [result for result in results if result.status != "ok"]
    for result in notable[:_MOST_LINES]:
        say(
            f"{result.status}: "
            f"{result.reason if result.status == 'refused' else f'{result.case}: {result.reason}'}"
        )
    if len(notable) > _MOST_LINES:
        say(f"... and {len(notable) - _MOST_LINES} more; see the table.")
    counts = Counter(result.status for result in results)
    say(f"{counts['ok']} ok, {counts['review']} to review, {counts['refused']} refused.")
    say(f"Table: {output / 'results.csv'}" + (f"\nReport: {output / 'report.html'}" if report else ""))
    raise typer.Exit(1 if counts["refused"] else 0)
