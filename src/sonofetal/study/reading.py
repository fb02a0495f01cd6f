"""Reading the results in a folder, without changing it."""

import json
import os
from contextlib import suppress
from pathlib import Path

from sonofetal.errors import UsageError
from sonofetal.io.digests import file_stamp
from sonofetal.io.names import RESULT_FILE
from sonofetal.study import format_1
from sonofetal.study.kinds import KINDS
from sonofetal.study.result import FORMAT_VERSION, RECORD_FILE, Result

Remembered = dict[str, tuple[list[int], Result]]
"""For a command that opens one folder many times: by case, its record's stamp and what was read from it."""


def case_folders(folder: Path) -> list[Path]:
    return [folder / name for name in _stamps(folder)]


def _stamps(folder: Path) -> dict[str, list[int]]:
    """Of each case's record, by name. Plain strings take a fifth of the time of paths."""
    stamps = {}
    for name in sorted(os.listdir(folder)) if folder.is_dir() else ():  # noqa: PTH208
        for record in () if name.startswith(".") else (RECORD_FILE, RESULT_FILE):
            with suppress(FileNotFoundError, NotADirectoryError):
                stamps[name] = file_stamp(f"{folder}/{name}/{record}")
                break
    return stamps


def read_results(folder: Path, remembered: Remembered | None = None) -> dict[str, Result]:
    """Every result, by the name of its folder. Its `case` differs from that if the folder was just renamed.

    A copy that somebody made of a case's folder, beside the original, is left out.
    """
    known = {} if remembered is None else remembered
    results = {}
    for name, stamp in _stamps(folder).items():
        if name not in known or known[name][0] != stamp:
            known[name] = (stamp, read_result(folder / name))
        results[name] = known[name][1]

    def is_copy(name: str, result: Result) -> bool:
        original = results.get(result.case)
        if name == result.case or original is None:
            return False
        return original.case == result.case and original.source == result.source

    return {name: result for name, result in results.items() if not is_copy(name, result)}


def read_result(folder: Path) -> Result:
    path = folder / RECORD_FILE
    if not path.exists():
        path = folder / RESULT_FILE
    try:
        fields = {"case": folder.name} | json.loads(path.read_bytes())
        check_version(fields.get("format_version", 1), path)
        if fields.get("format_version", 1) == 1:
            return format_1.upgraded(fields, folder)
        result = Result.model_validate(fields)
        if result.provenance.kind not in KINDS or any(Path(name).name != name for name in result.files):
            raise ValueError
    except (ValueError, TypeError, LookupError):
        raise UsageError(
            f"{path}: not a sonofetal result, or damaged. Move that case's folder away."
        ) from None
    return result


def check_version(version: object, path: Path) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UsageError(f"{path}: made by a newer sonofetal. Upgrade sonofetal to read it.")
