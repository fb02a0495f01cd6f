"""The table of a results folder: a row for each case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sonofetal.errors import for_command_line
from sonofetal.study.kinds import LABELS, Kind
from sonofetal.study.label_next import label_next
from sonofetal.study.measures import Measure, measures_of, segment_measures, structure_measures
from sonofetal.study.result import Result

LEADING_COLUMNS = ("case", "status", "reason", "origin", "decision")


@dataclass(frozen=True)
class Table:
    measures: list[Measure]
    columns: list[str]
    rows: list[dict[str, Any]]
    """Each has all the fields of its result, and its manifest's cells under their columns."""


def table_of(kind: Kind, results: Sequence[Result]) -> Table:
    """A manifest's column that has the name of one of a result's gets `manifest_` in front."""
    measures = {measure.name: measure for measure in measures_of(kind)}
    for result in results:
        record = result.provenance
        named = (
            segment_measures(record.segments)
            if kind == LABELS
            else structure_measures(record.structures, kind)
        )
        for measure in named.values():
            measures.setdefault(measure.name, measure)
    own = [*LEADING_COLUMNS, *measures, "flags", "source"]
    taken = {*own, *Result.model_fields, *(name for result in results for name in result.model_extra or ())}
    passed_on = {
        name: f"manifest_{name}" if name.lower() in taken else name
        for result in results
        for name in result.manifest
    }
    rows = []
    places = label_next(results)
    for result in results:
        row = dict(result)
        row["reason"] = for_command_line(result.reason)
        row["label_next"] = places.get(result.case)
        row["flags"] = " ".join(result.flags)
        rows.append(row | {passed_on[name]: text for name, text in result.manifest.items()})
    return Table(list(measures.values()), own + list(passed_on.values()), rows)
