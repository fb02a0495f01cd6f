"""How long jobs tell their caller where they are. The library itself never prints."""

from collections.abc import Callable

Progress = Callable[[str, float, str], None]
"""Gets the name of a stage, the share of it that is done (0 to 1), and a remark."""


def silent(stage: str, share: float, remark: str) -> None:
    """The default `Progress`."""
