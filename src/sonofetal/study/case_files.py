"""Moving a new result into its case's folder, among the user's own files.

The steps can be repeated, so a move that was stopped is finished by the next command.
"""

import shutil
from itertools import count
from pathlib import Path

from pydantic import BaseModel, Field

from sonofetal.io.atomic import json_bytes, write_bytes, write_json
from sonofetal.io.digests import crc32
from sonofetal.io.names import RESULT_FILE
from sonofetal.progress import notice
from sonofetal.study.edits import CORRECTIONS, changed_fields
from sonofetal.study.result import RECORD_FILE, Result

_PLAN_FILE = ".plan.json"
_EARLIER = "earlier"


class Plan(BaseModel):
    """What a draft may replace. Files are given by name, each with the checksum that it must still have."""

    replaceable: dict[str, int] = Field(default_factory=dict)
    """Our own earlier files, and the edits that are adopted. Those that the draft lacks are deleted."""
    seen: dict[str, int] = Field(default_factory=dict)
    """The edits that the draft knows of. Any other came too late for it, and is left to the next command."""
    superseded: dict[str, int] = Field(default_factory=dict)
    """In `corrections/`."""


def finish_draft(draft: Path, result: Result, plan: Plan | None) -> None:
    """Add the result itself to a folder that holds its files. A new case needs no plan."""
    content = json_bytes(result.as_json())
    (draft / RESULT_FILE).write_bytes(content)
    (draft / RECORD_FILE).write_bytes(content)
    if plan is not None:
        (draft / _PLAN_FILE).write_text(plan.model_dump_json())


def move_in(draft: Path, folder: Path) -> None:
    """Corrections go first and our record last, so that at each moment every edit is held somewhere."""
    if (draft / RECORD_FILE).exists():
        result = Result.model_validate_json((draft / RECORD_FILE).read_bytes())
        plan = Plan.model_validate_json((draft / _PLAN_FILE).read_bytes())
        folder.mkdir(exist_ok=True)
        _move_corrections(draft / CORRECTIONS, folder / CORRECTIONS, plan)
        for name in plan.replaceable.keys() - {*result.files, RESULT_FILE}:
            if _has_checksum(folder / name, plan.replaceable[name]):
                (folder / name).unlink()
        for name in result.files:
            if (draft / name).exists():
                _move_output(draft / name, folder / name, plan, name in result.kind.editable_files)
        if (draft / RESULT_FILE).exists():
            _move_result(draft, folder, result, plan)
        (draft / RECORD_FILE).replace(folder / RECORD_FILE)
    shutil.rmtree(draft)


def _move_corrections(incoming: Path, corrections: Path, plan: Plan) -> None:
    for name, checksum in plan.superseded.items():
        if _has_checksum(corrections / name, checksum):
            _move_to_free_name(corrections / name, corrections / _EARLIER)
    for path in sorted(incoming.glob("*")):
        corrections.mkdir(exist_ok=True)
        if (corrections / path.name).exists():  # The user has saved a newer one since.
            _move_to_free_name(path, corrections / _EARLIER)
        else:
            path.replace(corrections / path.name)


def _move_output(new: Path, target: Path, plan: Plan, is_editable: bool) -> None:
    if target.exists() and not _has_checksum(target, plan.replaceable.get(target.name)):
        if is_editable and not _has_checksum(target, plan.seen.get(target.name)):
            return
        _keep_aside(target)
    new.replace(target)


def _move_result(draft: Path, folder: Path, result: Result, plan: Plan) -> None:
    target = folder / RESULT_FILE
    changed = changed_fields(folder)
    if changed != {} and not _has_checksum(target, plan.replaceable.get(RESULT_FILE)):
        late = {}
        if not _has_checksum(target, plan.seen.get(RESULT_FILE)):
            if changed is None:
                return
            late = {name: changed[name] for name in result.kind.editable_fields if name in changed}
        if late:
            write_json(draft / RESULT_FILE, result.as_json() | late)
        if late != changed:
            _keep_aside(target)
    (draft / RESULT_FILE).replace(target)


def _keep_aside(path: Path) -> None:
    """A copy, so that the case is never without the file."""
    kept = _free_name(path.parent, "edited", path.name)
    write_bytes(kept, path.read_bytes())
    notice(f"{path}: is not as sonofetal wrote it, so it is kept as {kept.name}.")


def _move_to_free_name(path: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    path.replace(_free_name(folder, "", path.name))


def _free_name(folder: Path, prefix: str, name: str) -> Path:
    paths = (folder / f"{prefix}{number}-{name}" for number in count(1))
    return next(path for path in paths if not path.exists())


def _has_checksum(path: Path, checksum: int | None) -> bool:
    return checksum is not None and path.is_file() and crc32(path) == checksum
