"""The command line: one thin module a command. Each imports its work only when run, so `--help` is quick."""

import atexit
import gc
import io
import logging
import sys
from typing import Annotated

import typer

from sonofetal import __version__
from sonofetal.cli import (
    brain,
    convert,
    crossval,
    demo,
    evaluate,
    fuse,
    head,
    inspect,
    label,
    measure,
    placenta,
    review,
    simulate,
    summarise,
    template,
    train,
)
from sonofetal.cli.console import say
from sonofetal.errors import SonofetalError, explained, for_command_line

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    demo.demo,
    brain.brain,
    placenta.placenta,
    label.label,
    head.head,
    fuse.fuse,
    review.review,
    measure.measure,
    summarise.summarise,
    template.template,
    evaluate.evaluate,
    inspect.inspect,
    convert.convert,
):
    app.command()(command)
app.add_typer(train.app, name="train")
app.add_typer(crossval.app, name="crossval")
app.add_typer(simulate.app, name="simulate")


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"sonofetal {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """3D obstetric ultrasound, from the scanner's files to a checked table.

    Research software, not a medical device.

    Exit code: 0 if nothing was refused, 1 if a scan was, 2 for a wrong call.
    """


def main() -> None:
    # Imports make many lasting objects. Searching them for cycles, as they load and again at exit,
    # would take a third of the start-up. Arrays are freed by their reference counts all the same.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A Windows code page lacks most letters.
            stream.reconfigure(errors="backslashreplace")
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # It copes with a read-only home, at length.
    try:
        app(prog_name="sonofetal")
    except SonofetalError as error:
        say(f"Error: {for_command_line(str(error))}", error=True)
        sys.exit(2)
    except OSError as error:
        say(f"Error: {explained(error)}", error=True)
        sys.exit(2)
