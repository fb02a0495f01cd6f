"""The HTML pages. They open from disk and load nothing from a network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from sonofetal import __version__
from sonofetal.report import drawing
from sonofetal.report.planes import SLICES
from sonofetal.report.study_data import columns_data, scan_data
from sonofetal.study.decisions import NOTE_COLUMN
from sonofetal.study.result import Result
from sonofetal.study.table import Table

_TEMPLATES = Environment(
    loader=PackageLoader("sonofetal.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Page:
    """A command's report. `views` and `slices` are the rows and columns of its viewer's pictures."""

    title: str
    note: str
    views: int = 3
    slices: int = SLICES


def results_page(page: Page, results: Sequence[Result], table: Table, notes: Mapping[str, str]) -> str:
    """`report.html`. `notes` are those of `decisions.csv`, by case."""
    scans = [
        scan_data(result, table, row, notes.get(result.case, ""))
        for result, row in zip(results, table.rows, strict=True)
    ]
    return study_page(page, {"columns": columns_data(table), "scans": scans}, "report")


def study_page(page: Page, study: Mapping[str, Any], package: str) -> str:
    """The front end, as one file. It starts from the module in `web/` that is named as that `package`."""
    sheets = {
        "views": page.views,
        "slices": page.slices,
        "grey": drawing.SLICES_PICTURE,
        "outline": drawing.OUTLINE_PICTURE,
        "note": page.note,
    }
    return render(
        "results.html",
        title=page.title,
        study={**study, "sheets": sheets, "noteColumn": NOTE_COLUMN},
        modules={"imports": _modules("report") | _modules(package)},
        entry=package,
    )


@cache
def _modules(package: str) -> dict[str, str]:
    """Browsers load no module from a file beside a page on disk, so each is given in its address."""
    return {
        path.name.removesuffix(".js"): f"data:text/javascript;charset=utf-8,{quote(path.read_bytes())}"
        for path in (files(f"sonofetal.{package}") / "web").iterdir()
        if path.name.endswith(".js")
    }


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(version=__version__, **values)
