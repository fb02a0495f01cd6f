"""The HTML pages. They open from disk and load nothing from a network."""

from collections import Counter
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from sonofetal import __version__
from sonofetal.io.results import Result
from sonofetal.report.planes import PLANES_PICTURE

_ORDER = {"review": 0, "refused": 1, "ok": 2}


def results_page(
    title: str, notes: Sequence[str], columns: Mapping[str, str], results: Sequence[Result]
) -> str:
    """Each scan with its picture, those that need a look first. `columns` maps a measurement to its label."""
    rows = [result.model_dump() for result in results]
    for row in rows:
        has_picture = PLANES_PICTURE in row["files"]
        row["picture"] = has_picture and f"./{quote(row['case'], errors='surrogateescape')}/{PLANES_PICTURE}"
    rows.sort(key=lambda row: (_ORDER[row["status"]], row.get("confidence", 1)))
    counts = Counter(result.status for result in results)
    return render("results.html", title=title, notes=notes, columns=columns, rows=rows, counts=counts)


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("sonofetal.report"), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template(template).render(version=__version__, **values)
