"""What the commands print."""

import logging
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sonofetal.errors import for_command_line
from sonofetal.io.names import REPORT_FILE, RESULTS_TABLE
from sonofetal.progress import LOGGER, Progress

if TYPE_CHECKING:
    from sonofetal.study.result import Result

_MOST_LINES = 20
_MOST_NOTICES = 200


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


class _Notices(logging.Handler):
    """Prints the library's notices. A large study can have one for every scan, so it stops after some."""

    def __init__(self) -> None:
        super().__init__()
        self.count = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.count += 1
        if self.count <= _MOST_NOTICES:
            say(for_command_line(record.getMessage()), error=True)


@contextmanager
def showing_notices() -> Iterator[None]:
    notices = _Notices()
    LOGGER.addHandler(notices)
    try:
        yield
    finally:
        LOGGER.removeHandler(notices)
        if notices.count > _MOST_NOTICES:
            say(f"... and {notices.count - _MOST_NOTICES} more notices.", error=True)


@contextmanager
def _bars() -> Iterator[Progress]:
    from rich import console, progress

    stages = {}
    columns = (*progress.Progress.get_default_columns(), progress.TextColumn("{task.fields[remark]}"))
    bars = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)

    def update(stage: str, share: float, remark: str) -> None:
        if stage not in stages:
            stages[stage] = bars.add_task(stage, total=1, remark="")
        bars.update(stages[stage], completed=share, remark=remark)

    with bars:
        yield update


@contextmanager
def _lines() -> Iterator[Progress]:
    tenths: dict[str, int] = {}

    def update(stage: str, share: float, remark: str) -> None:
        if int(10 * share) != tenths.get(stage, 0):
            tenths[stage] = int(10 * share)
            say(f"{stage}: {share:.0%} {remark}".rstrip(), error=True)

    yield update


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage on a terminal; in a log, a line for each tenth. Notices are shown meanwhile."""
    from sonofetal.runner.workers import outliving_scans

    display = _bars() if sys.stderr.isatty() else _lines()
    try:
        with showing_notices(), display as update, outliving_scans():
            yield update
    except KeyboardInterrupt:
        say("Stopped. Finished work is kept; repeat the command to go on.", error=True)
        raise typer.Exit(130) from None


def announce_compiling() -> None:
    from sonofetal.fusion.multi_atlas import is_compiled

    if not is_compiled():
        say("The first run compiles registration and fusion, which takes some seconds.", error=True)


def quoted(path: Path) -> str:
    """As it is typed in a command. Double quotes work in the shells of Windows too."""
    return f'"{path}"' if " " in str(path) else str(path)


def finish(results: Sequence["Result"], output: Path, next_step: str = "check and correct them") -> None:
    """Say what happened and what `review` is now for, and exit with 1 if a scan was refused."""
    notable = [result for result in results if result.status != "ok" and not result.decision]
    for result in notable[:_MOST_LINES]:
        about = "" if result.status == "refused" else f"{result.case}: "  # A refusal names its file itself.
        say(f"{result.status}: {about}{for_command_line(result.reason)}")
    if len(notable) > _MOST_LINES:
        say(f"... and {len(notable) - _MOST_LINES} more; see the table.")
    counts = Counter(result.status for result in results)
    say(f"{counts['ok']} ok, {counts['review']} to review, {counts['refused']} refused.")
    decisions = Counter(result.decision for result in results)
    corrected = sum(result.origin == "corrected" for result in results)
    if corrected or decisions["accept"] or decisions["reject"]:
        say(f"{corrected} corrected, {decisions['accept']} accepted, {decisions['reject']} rejected.")
    say(f"Table: {output / RESULTS_TABLE}")
    if (output / REPORT_FILE).exists():
        say(f"Report: {output / REPORT_FILE}")
        say(f"To {next_step}: sonofetal review {quoted(output)}")
    raise typer.Exit(1 if counts["refused"] else 0)
