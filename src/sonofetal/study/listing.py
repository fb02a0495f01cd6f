"""What a command gives a Python caller."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sonofetal.study.result import Result
from sonofetal.study.table import table_of


class Study(list[Result]):
    """A list of results, with a short repr and a table."""

    @classmethod
    def found_in(cls, folder: Path, results: Iterable[Result]) -> "Study":
        folder = folder.resolve()
        return cls(result.found_in(folder) for result in results)

    def table(self) -> list[dict[str, Any]]:
        """The rows of `results.csv`, with numbers as numbers and a further column, `used`.

        `used` is true for the rows that are `ok`, accepted or corrected, and not rejected. A missing value is
        None. The cells of your own sheet stay text.

        Examples
        --------
        >>> pandas.DataFrame(open_study("out").table()).query("used").hc_mm.mean()  # doctest: +SKIP
        """
        rows = []
        for kind in dict.fromkeys(result.kind for result in self):
            results = [result for result in self if result.kind == kind]
            table = table_of(kind, results)
            for result, row in zip(results, table.rows, strict=True):
                cells = {_name(column): row.get(column) for column in table.columns}
                rows.append(cells | {"used": result.is_usable})
        return rows

    def __repr__(self) -> str:
        counts = Counter(result.status for result in self)
        parts = ", ".join(f"{counts[status]} {status}" for status in ("ok", "review", "refused"))
        return f"<Study of {len(self)} scans: {parts}>"


def _name(column: str) -> str:
    return "manifest_used" if column == "used" else column
