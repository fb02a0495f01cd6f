"""A warning for a run that is about to undo a folder's decisions by using another model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sonofetal.progress import notice
from sonofetal.study.reading import case_folders, read_result

_USERS_MODELS = ("model_sha256", "structure_model_sha256")


def warn_of_new_model(folder: Path, command: str, settings: Mapping[str, Any]) -> None:
    """Said before the run, while stopping it still keeps the decisions. `--model` is easily forgotten."""
    cases = case_folders(folder)
    if not cases or not any(folder.glob("decisions.*")):
        return
    # Reading every result would slow a large study's run, and they nearly always share one model.
    first = read_result(cases[0])
    if first.command != command:
        return
    if any(first.value(name) not in (None, settings.get(name)) for name in _USERS_MODELS):
        notice(
            f"{folder}: its results are from another model, so they are predicted again. Your corrections "
            "stay, but a decision lapses if its result changes. To keep the decisions, stop now, and give "
            "the earlier model or another output folder."
        )
