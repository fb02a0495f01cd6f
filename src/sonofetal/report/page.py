"""The HTML pages. They open from disk and load nothing from a network."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from sonofetal import __version__, anatomy
from sonofetal.io.table import as_cell
from sonofetal.report import drawing, growth_plots
from sonofetal.report.head import plane_picture
from sonofetal.report.planes import SLICES
from sonofetal.report.slice_votes import VOTES_PICTURE
from sonofetal.study.decisions import NOTE_COLUMN
from sonofetal.study.table import LEADING_COLUMNS, Table

_ORDER = {"review": 0, "refused": 1, "ok": 2}
_FURTHER_PICTURES = (*map(plane_picture, anatomy.PLANES), VOTES_PICTURE)


@dataclass(frozen=True)
class Page:
    """A command's report. `views` and `slices` are the rows and columns of its viewer's pictures."""

    title: str
    note: str
    views: int = 3
    slices: int = SLICES


def results_page(page: Page, table: Table, notes: Mapping[str, str]) -> str:
    """The table, the least certain scans first. `notes` are those of `decisions.csv`, by case."""
    certainty = next((measure.name for measure in table.measures if measure.is_certainty), "")
    rows = sorted(table.rows, key=lambda row: (_ORDER[row["status"]], row.get(certainty) or 0))
    headings = {"origin": "Origin"} | {measure.name: measure.heading for measure in table.measures}
    shown = [
        column
        for column in table.columns[len(LEADING_COLUMNS) :]
        if any(row.get(column) not in (None, "") for row in rows)
    ]
    if any(row["origin"] == "corrected" for row in rows):
        shown.insert(0, "origin")
    scans = [
        {
            "folder": quote(os.fsencode(row["case"])),
            "key": _storage_key(row),
            "decision": row["decision"],
            "reason": row["reason"],
            "spacing": _spacing(row),
            "viewer": drawing.SLICES_PICTURE in row["files"],
            "pictures": [number for number, name in enumerate(_FURTHER_PICTURES) if name in row["files"]],
            "cells": [
                *(as_cell(row.get(column)) for column in table.columns),
                as_cell(notes.get(row["case"])),
            ],
        }
        for row in rows
    ]
    data = {
        "scans": scans,
        "header": [*map(as_cell, table.columns), NOTE_COLUMN],
        "slices": page.slices,
        "layers": (drawing.SLICES_PICTURE, drawing.OUTLINE_PICTURE),
        "pictures": _FURTHER_PICTURES,
    }
    return render(
        "results.html",
        title=page.title,
        page=page,
        columns={column: headings.get(column, column) for column in shown},
        rows=rows,
        counts=Counter(row["status"] for row in rows),
        plots=growth_plots.growth_plots(table.measures, rows),
        size=(growth_plots.WIDTH, growth_plots.HEIGHT),
        data=data,
    )


def _storage_key(row: Mapping[str, Any]) -> str:
    """A browser's decision ends when the prediction, a correction or the folder's decision changes."""
    corrections = [str(record.checksum) for record in row["provenance"].corrections.values()]
    return " ".join([row["case"], row["fingerprint"], *corrections, row["decision"]]).rstrip()


def _spacing(row: Mapping[str, Any]) -> str:
    steps = " x ".join(f"{step:.3g}" for step in row.get("spacing_mm", ()))
    return steps and f"{steps} mm, from: {row['spacing_source']}"


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("sonofetal.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(version=__version__, **values)
