"""`sonofetal review`: decide and correct in the browser."""

import os
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sonofetal.errors import UsageError
from sonofetal.io.loadsave import FilePath
from sonofetal.keywords import checks_keywords
from sonofetal.progress import notice
from sonofetal.study.reading import case_folders, read_result

_HOST = "127.0.0.1"


@checks_keywords
def review(
    results: FilePath, *, port: int = 0, browser: bool = True, announce: Callable[[str], None] = notice
) -> None:
    """Serve a results folder to this machine's browser, until Ctrl-C. Each action is saved as it is made.

    Parameters
    ----------
    results : path
    port : int
        On 127.0.0.1. By default, any free one.
    browser : bool
        Whether to open the page.
    announce : callable
        Gets the page's address, with its secret token. By default that goes to the `sonofetal` logger.

    Examples
    --------
    >>> review("out", announce=print)  # doctest: +SKIP
    """
    folder = Path(results).resolve()
    cases = case_folders(folder)
    if not cases:
        raise UsageError(f"{results}: holds no results. Give the output folder of a run.")
    first = read_result(cases[0])
    if not first.kind.parts:
        raise UsageError(
            f"{results}: `sonofetal {first.command}` gives nothing to review. Give other results."
        )
    token = secrets.token_urlsafe(24)
    with _listening(port) as listener, suppress(KeyboardInterrupt):
        address = f"http://{_HOST}:{listener.getsockname()[1]}/?token={token}"
        announce(address)
        if browser and _has_screen():
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        from sonofetal.editor.server import serve  # The address need not wait for the pipelines to load.

        serve(folder, first, listener, token)


def _listening(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_HOST, port))
    except (OSError, OverflowError):
        raise UsageError(f"port {port} is taken or not allowed. Choose another `port=`, or none.") from None
    listener.setsockopt(
        socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
    )  # A slice is sent without waiting for more.
    return listener


def _has_screen() -> bool:
    """Without one, a text browser would take over the terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
