"""A study as the front end gets it, in `report.html` and from the editor alike."""

import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import numpy as np

from sonofetal import anatomy, growth
from sonofetal.report import drawing
from sonofetal.report.head import plane_picture
from sonofetal.report.slice_votes import VOTES_PICTURE
from sonofetal.study.decisions import revision
from sonofetal.study.measures import Measure
from sonofetal.study.result import Result
from sonofetal.study.table import Table

FURTHER_PICTURES = (*map(plane_picture, anatomy.PLANES), VOTES_PICTURE)


def columns_data(table: Table) -> list[dict[str, Any]]:
    """Every column of `results.csv`, in its order."""
    measures = {measure.name: measure for measure in table.measures}
    return [
        _measure_data(measures[name]) if name in measures else {"name": name, "label": name, "heading": name}
        for name in table.columns
    ]


def scan_data(result: Result, table: Table, row: Mapping[str, Any], note: str) -> dict[str, Any]:
    """`row` is the result's own, of `table`."""
    steps = " x ".join(f"{step:.3g}" for step in row.get("spacing_mm", ()))
    checksums = [str(record.checksum) for record in result.provenance.corrections.values()]
    return {
        "case": result.case,
        "cells": {name: str(row[name]) for name in table.columns if row.get(name) not in (None, "")},
        "decision": row["decision"],
        "note": note,
        "revision": revision(result),
        "content": result.provenance.scan.sha256[:16] or result.case,
        "oldKey": " ".join([result.fingerprint, *checksums, row["decision"]]).rstrip(),
        "spacing": steps and f"{steps} mm, from: {row['spacing_source']}",
        "folder": quote(os.fsencode(result.case)),
        "viewer": drawing.SLICES_PICTURE in result.files,
        "pictures": [name for name in FURTHER_PICTURES if name in result.files],
    }


def _measure_data(measure: Measure) -> dict[str, Any]:
    return {
        "name": measure.name,
        "label": measure.label,
        "heading": measure.heading,
        "unit": measure.unit,
        "isSize": measure.is_size,
        "isCertainty": measure.is_certainty,
        "stem": measure.stem if measure.chart else None,
        "curves": _curves(measure.chart) if measure.chart else {},
    }


def _curves(chart: growth.Chart) -> dict[str, list[tuple[float, float]]]:
    weeks = np.linspace(*chart.weeks, 27).round(2).tolist()
    return {
        name: [(week, round(chart.size_mm(week, z) or 0, 2)) for week in weeks]
        for name, z in growth.DRAWN_CENTILES.items()
    }
