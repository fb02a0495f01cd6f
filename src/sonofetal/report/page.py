"""The HTML pages. They open from disk and load nothing from a network."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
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

_ORDER = {"review": 0, "refused": 1, "ok": 2}
_CERTAINTY = ("confidence", "agreement", "certainty")
_FURTHER_PICTURES = (*map(plane_picture, anatomy.PLANES), VOTES_PICTURE)


@dataclass(frozen=True)
class Page:
    """A command's report. `views` and `slices` are the rows and columns of its viewer's pictures."""

    title: str
    note: str
    views: int = 3
    slices: int = SLICES


def results_page(
    page: Page, labels: Mapping[str, str], columns: Sequence[str], rows: Sequence[Mapping[str, Any]]
) -> str:
    """The table of `columns`, the least certain scans first. `labels` name the measurements among them."""
    rows = sorted(
        rows,
        key=lambda row: (
            _ORDER[row["status"]],
            next((row[c] for c in _CERTAINTY if c in labels and c in row), 0),
        ),
    )
    filled = [column for column in columns[3:] if any(row.get(column) not in (None, "") for row in rows)]
    scans = [
        {
            "folder": quote(os.fsencode(row["case"])),
            "key": f"{row['case']} {row['fingerprint']}",
            "reason": row["reason"],
            "spacing": _spacing(row),
            "viewer": drawing.SLICES_PICTURE in row["files"],
            "pictures": [number for number, name in enumerate(_FURTHER_PICTURES) if name in row["files"]],
            "cells": [as_cell(row.get(column)) for column in columns],
        }
        for row in rows
    ]
    data = {
        "scans": scans,
        "header": [as_cell(column) for column in columns],
        "slices": page.slices,
        "layers": (drawing.SLICES_PICTURE, drawing.OUTLINE_PICTURE),
        "pictures": _FURTHER_PICTURES,
    }
    return render(
        "results.html",
        title=page.title,
        page=page,
        columns={column: labels.get(column, column) for column in filled},
        rows=rows,
        counts=Counter(row["status"] for row in rows),
        plots=growth_plots.growth_plots(labels, rows),
        size=(growth_plots.WIDTH, growth_plots.HEIGHT),
        data=data,
    )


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
