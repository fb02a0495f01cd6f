from pathlib import Path
from typing import Annotated

import typer

from sonofetal.cli.console import say, showing_notices


def review(
    results: Annotated[Path, typer.Argument(metavar="RESULTS", help="A results folder.")],
    port: Annotated[int, typer.Option(help="The port on 127.0.0.1. By default, any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
) -> None:
    """Check, decide and correct in the browser. Ctrl-C stops it."""
    from sonofetal.commands.review import review

    def announce(address: str) -> None:
        say(address)  # Alone on standard output, where a script may read it.
        say("Open that address in your browser. Your work is saved as you go; Ctrl-C stops.", error=True)

    with showing_notices():
        review(results, port=port, browser=browser, announce=announce)
