"""A summary's files: the figures, the tables, the workbook and the page."""

import warnings
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

from sonofetal import __version__
from sonofetal.errors import for_command_line
from sonofetal.io.atomic import encode, json_bytes
from sonofetal.io.names import SUMMARY_PAGE
from sonofetal.io.table import table_text
from sonofetal.io.workbook import workbook_bytes
from sonofetal.progress import Progress
from sonofetal.report import figures
from sonofetal.report.page import render
from sonofetal.summary.references import Reference, bibliography
from sonofetal.summary.section import Plot, Row, Section, Table
from sonofetal.summary.words import signed

FIGURES = "figures"
TABLES = "tables"
FIXED_FILES = (SUMMARY_PAGE, "summary.xlsx", "methods.txt", "references.bib", "summary.json")


def summary_files(
    sections: Sequence[Section], data: Mapping[str, Any], cited: dict[str, Reference], progress: Progress
) -> dict[str, bytes]:
    """By their paths in the output folder. `data` is that of `summary.json`."""
    plots = [plot for section in sections for plot in section.plots]
    tables = [table for section in sections for table in section.tables]
    files: dict[str, bytes] = {}
    for done, plot in enumerate(plots, 1):
        files |= _drawn(plot)
        progress("figures", done / len(plots), "")
    page = render(
        "summary.html",
        title="Study summary",
        data=data,
        sections=[section for section in sections if section.text or section.notes],
        pictures={plot.name: b64encode(files[f"{FIGURES}/{plot.name}.svg"]).decode() for plot in plots},
        references=[reference.text for reference in cited.values()],
        shown=shown,
        as_note=lambda note: for_command_line(note).split("`"),
    )
    files |= {f"{TABLES}/{table.name}.csv": encode(table_text(table.columns, table.rows)) for table in tables}
    paragraphs = [data["methods"], *(reference.text for reference in cited.values())]
    fixed = (
        encode(page),
        workbook_bytes({table.name: _grid(table) for table in tables}),
        encode("\n\n".join(paragraphs) + "\n"),
        encode(bibliography(cited, __version__)),
        json_bytes(data),
    )
    return files | dict(zip(FIXED_FILES, fixed, strict=True))


def shown(row: Row, column: str) -> tuple[str, str]:
    """A cell as people read it, and its confidence interval if it has one."""
    value = row.get(column)
    if not isinstance(value, float):
        return "" if value is None else str(value), ""
    if column == "icc":
        decimals = 4 if value > 0.99 else 3
    elif column.endswith("_pct"):
        decimals = 1
    else:
        decimals = 3 if row.get("mean", 1) < 1 else 2
    low, high = row.get(f"{column}_ci_low"), row.get(f"{column}_ci_high")
    if low is None or high is None:
        return signed(value, decimals), ""
    return signed(value, decimals), f"({signed(low, decimals)} to {signed(high, decimals)})"


def _drawn(plot: Plot) -> dict[str, bytes]:
    with figures.styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # Of a segment's name, in another script.
        figure = plot.draw()
        path = f"{FIGURES}/{plot.name}"
        return {f"{path}.png": figures.saved(figure, "png"), f"{path}.svg": figures.saved(figure, "svg")}


def _grid(table: Table) -> list[Sequence[object]]:
    columns = table.columns
    return [columns, *([row.get(name) for name in columns] for row in table.rows)]
