"""Reading the results in a folder, without changing it."""

import json
from pathlib import Path

from sonofetal.errors import UsageError
from sonofetal.io.names import RESULT_FILE
from sonofetal.study import format_1
from sonofetal.study.kinds import KINDS
from sonofetal.study.result import FORMAT_VERSION, RECORD_FILE, Result


def case_folders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        return []
    return sorted(
        path
        for path in folder.iterdir()
        if not path.name.startswith(".") and ((path / RECORD_FILE).exists() or (path / RESULT_FILE).exists())
    )


def read_results(folder: Path) -> dict[str, Result]:
    """Every result, by the name of its folder. Its `case` differs from that if the folder was just renamed.

    A copy that somebody made of a case's folder, beside the original, is left out.
    """
    results = {path.name: read_result(path) for path in case_folders(folder)}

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
