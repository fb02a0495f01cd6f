"""Showing and correcting the cases of a live study."""

import json
from dataclasses import replace
from typing import Any
from uuid import uuid4

import numpy as np

from sonofetal.editor.edits import Editing
from sonofetal.editor.live_study import LiveStudy, check_as_shown
from sonofetal.editor.marks import drawn
from sonofetal.editor.messages import About, Change, Cut, Keep, Preview, Restore
from sonofetal.editor.open_case import Layer, OpenCase, Scan
from sonofetal.editor.recent import Recent
from sonofetal.editor.scene import scene_of
from sonofetal.editor.slices import box_of, covering
from sonofetal.errors import UsageError
from sonofetal.runner.correcting import Corrections, corrections_of, replace_corrections
from sonofetal.runner.draft import scan_record
from sonofetal.study.decisions import revision
from sonofetal.study.edits import find_edits
from sonofetal.study.result import Result
from sonofetal.study.sources import Sources

_UNDO_STEPS = 100


class Workbench:
    """It holds the open scan, the next one and the last."""

    def __init__(self, study: LiveStudy) -> None:
        self._study = study
        self._scans: Recent[Scan] = Recent(3)
        self._cases: Recent[OpenCase] = Recent(3)
        self._drawings: Recent[OpenCase] = Recent(4)
        self._states: Recent[Corrections] = Recent(2 * _UNDO_STEPS)

    def scene(self, case: str) -> dict[str, Any]:
        """Whatever was saved into the case's folder meanwhile is measured first."""
        result = self._study.result_of(case)
        folder = self._study.path / case
        is_whole = all(
            (folder / name).exists() for name in result.files if name in result.kind.editable_files
        )
        if not is_whole or not find_edits(folder, result).are_measured(result):
            with self._study.saving(cases=[case]) as saved:
                result = saved.results[case]
        return {"revision": revision(result)} | scene_of(self._opened(result).ready())

    def cut(self, request: Cut) -> bytes:
        """A line of JSON, and then by rows a byte a pixel: for the greys, and for each layer of labels."""
        case = self._asked_about(request, request.drawing)
        grid = covering(case.grid, request.plane, pixel_mm=request.pixel_mm)
        if request.corners:
            grid = grid.cropped(grid.box_around(np.array(request.corners)))
        header = {"box": box_of(grid, request.plane), "width": grid.shape[0], "height": grid.shape[1]}
        arrays = case.on(grid, request.is_outlined)
        return b"".join([json.dumps(header).encode(), b"\n", *(array.tobytes("F") for array in arrays)])

    def preview(self, request: Preview) -> dict[str, str]:
        """A drawing can be shown, and drawn over, well before it is measured and saved."""
        case = self._asked_about(request, request.drawing)
        part = request.edit.part
        if part not in case.layers:
            raise UsageError("this result has no such structure. Load the page again.")
        layer = Layer(drawn(case.scan.volume, case.layers[part].labels, request.edit))
        name = uuid4().hex
        self._drawings.put(
            (request.case, name), replace(case, layers=case.layers | {part: layer}, drawn=case.drawn | {part})
        )
        return {"drawing": name}

    def change(self, request: Change) -> None:
        edit = request.edit
        case = self._asked_about(request, edit.drawing if isinstance(edit, Keep) else "")
        pipeline = replace(self._study.job.pipeline, read=lambda ref: case.scan.volume)
        with self._study.saving([request]) as folder:
            result = folder.results[request.case]
            ref = folder.sources.scan_of(result)
            if ref is None:
                raise _missing(result)
            present = corrections_of(folder.path / request.case, result)
            self._states.put((request.case, request.revision), present)
            if isinstance(edit, Restore):
                corrections = self._states.get((request.case, edit.revision))
                if corrections is None:
                    raise UsageError("that step is too far back. Its files are in corrections/earlier/.")
            else:
                editing = Editing(
                    case, present, scan_record(ref, folder.sources.digest(ref), case.scan.volume)
                )
                editing.take(edit)
                corrections = editing.corrections
            replace_corrections(folder, replace(self._study.job, pipeline=pipeline), ref, corrections)

    def _asked_about(self, about: About, drawing: str) -> OpenCase:
        if drawing:
            if case := self._drawings.get((about.case, drawing)):
                return case
            raise UsageError("too many tabs are drawing at once. Draw it again.")
        if case := self._cases.get((about.case, about.revision)):
            return case
        result = self._study.result_of(about.case)
        check_as_shown(result, about)
        return self._opened(result)

    def _opened(self, result: Result) -> OpenCase:
        key = (result.case, result.fingerprint, result.provenance.scan.model_dump_json())
        scan = self._scans.made(key, lambda: self._read(result))
        folder = self._study.path / result.case
        return self._cases.made((result.case, revision(result)), lambda: OpenCase.read(folder, result, scan))

    def _read(self, result: Result) -> Scan:
        ref = Sources(self._study.path).scan_of(result)
        if ref is None:
            raise _missing(result)
        return Scan(self._study.job.pipeline.read(ref))


def _missing(result: Result) -> UsageError:
    return UsageError(
        f"its scan {result.source} is missing or changed. Put it back, or run `sonofetal {result.command}` "
        "on its new place into this folder."
    )
