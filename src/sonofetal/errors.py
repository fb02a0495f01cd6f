"""The errors that sonofetal raises on purpose. Each message gives the cause and the remedy.

A message names an option as Python does, in backticks: `spacing_mm=`, or `method="slices"`.
"""

import os
import re
import shlex
import traceback
from pathlib import Path

_PACKAGE = Path(__file__).parent
_OPTION = re.compile(r'`(\w+)="?([^`"]*)"?`')
_COLUMN_OPTION = re.compile(r"`columns={'(\w+)': '([^`]*)'}`")
_COMMAND_LINE_NAMES = {
    "age_band_weeks": "--weeks",
    "columns": "--column",
    "drawn_share": "--drawn",
    "faint_share": "--faint",
    "headless_share": "--headless",
    "kretz_voxel_mm": "--kretz-voxel",
    "n": "-n",
    "networks": "--network",
    "output": "-o",
    "slice_step_mm": "--slice-step",
    "spacing_mm": "--spacing",
    "start_from": "--from",
    "tasks": "--task",
    "voxel_mm": "--voxel",
}
"""The options whose flag is not simply their Python name with hyphens."""


class SonofetalError(Exception):
    """Base of every error that a user can put right."""


class ScanError(SonofetalError):
    """One scan or label cannot be read or measured. A run records it as `refused` and goes on."""

    def __init__(self, message: str, kind: str | None = None, trace: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.kind = kind
        """What the file turned out to be, where that is the reason."""
        self.trace = trace
        """From `own_frames`, where the cause was an exception that we did not raise on purpose."""


class UsageError(SonofetalError):
    """The call itself is wrong: an option, a manifest, a dataset, a correction or an output folder."""


class ModelError(SonofetalError):
    """A model folder is missing, damaged or of the wrong kind."""


class GeometryError(SonofetalError, ValueError):
    """A shape, affine or transform breaks a rule of `Grid` or `Volume`."""


def for_command_line(message: str) -> str:
    """The message with its options spelled as flags, as the console, the table and the report show it."""

    def as_flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        flag = _COMMAND_LINE_NAMES.get(name, "--" + name.replace("_", "-"))
        return flag if value in ("", "True") else f"{flag} {value}"

    def as_column_flag(match: re.Match[str]) -> str:
        return "--column " + shlex.quote("=".join(match.groups()))

    return _OPTION.sub(as_flag, _COLUMN_OPTION.sub(as_column_flag, message))


def own_frames(error: BaseException) -> tuple[str, ...]:
    """The places in sonofetal that an exception passed through, and then its type.

    Its message is left out, because a library's may quote a header and so the patient.
    """
    frames = [
        f"{Path(frame.filename).relative_to(_PACKAGE.parent).as_posix()}:{frame.lineno} in {frame.name}"
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_relative_to(_PACKAGE)
    ]
    return (*frames, type(error).__name__)


def bug(error: BaseException, scan: Path | None = None) -> ScanError:
    """What to tell the user when our own code fails on a scan."""
    *frames, kind = own_frames(error)
    message = f"sonofetal failed on it ({kind}, at {frames[-1]}). Please report this as a bug."
    return ScanError(message if scan is None else f"{scan.name}: {message}", trace=(*frames, kind))


def explained(error: OSError) -> str:
    path = error.filename2 or error.filename
    remedy = "Check the folder's permissions and free space"
    # That is all that Windows says of a file that another program has open.
    if isinstance(error, PermissionError) and path and os.path.exists(path):  # noqa: PTH110
        remedy = "If it is open in Excel or another program, close it. Otherwise check its permissions"
    return f"{path or 'the output'}: {error.strerror or error}. {remedy}, then run again."
