"""How jobs tell their caller where they are and what they noticed. The library itself never prints."""

import logging
from collections.abc import Callable

LOGGER = logging.getLogger("sonofetal")
LOGGER.addHandler(logging.NullHandler())

Progress = Callable[[str, float, str], None]
"""Gets the name of a stage, the share of it that is done (0 to 1), and a remark."""


def silent(stage: str, share: float, remark: str) -> None:
    """The default `Progress`."""


def notice(message: str) -> None:
    """Tell the user something that is no error, through the `sonofetal` logger. The commands print it."""
    LOGGER.warning("%s", message)
