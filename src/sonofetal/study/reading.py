"""Reading the results in a folder, without changing it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import cast

from sonofetal.errors import UsageError
from sonofetal.io.digests import DigestCache
from sonofetal.io.names import RESULT_FILE
from sonofetal.study import format_1
from sonofetal.study.kinds import KINDS
from sonofetal.study.result import FORMAT_VERSION, RECORD_FILE, Result

Reader = Callable[[Path], Result]
"""Gets a case's folder."""


def case_folders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        return []
    return sorted(
        path
        for path in folder.iterdir()
        if not path.name.startswith(".") and ((path / RECORD_FILE).exists() or (path / RESULT_FILE).exists())
    )


def read_results(folder: Path, read: Reader | None = None) -> dict[str, Result]:
    """Every result, by the name of its folder. Its `case` differs from that if the folder was just renamed.

    A copy that somebody made of a case's folder, beside the original, is left out.
    """
    results = {path.name: (read or read_result)(path) for path in case_folders(folder)}

    def is_copy(name: str, result: Result) -> bool:
        original = results.get(result.case)
        if name == result.case or original is None:
            return False
        return original.case == result.case and original.source == result.source

    return {name: result for name, result in results.items() if not is_copy(name, result)}


def remembering_reader() -> Reader:
    """For a command that opens one folder many times: it reads a result again only if that has changed."""
    cache = DigestCache(lambda path: read_result(path.parent))
    return lambda folder: cast(Result, cache(_record_of(folder)))


def _record_of(folder: Path) -> Path:
    path = folder / RECORD_FILE
    return path if path.exists() else folder / RESULT_FILE


def read_result(folder: Path) -> Result:
    path = _record_of(folder)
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
