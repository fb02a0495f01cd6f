"""A program that prints the visible sheets of a workbook as JSON text cells.

calamine allocates a sheet's whole rectangle before its size can be asked, and ends the process if it cannot.
So it runs apart, under a cap on memory. It imports nothing of sonofetal, and so starts at once.
"""

import datetime
import json
import sys
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum


def print_sheets(path: str, most_cells: int, most_characters: int) -> None:
    """Prints "unreadable" or "too large" in their place."""
    sheets = {}
    has_merges = not path.lower().endswith(".ods")  # calamine cannot tell those of OpenDocument.
    try:
        with Path(path).open("rb") as stream:
            workbook = CalamineWorkbook.from_filelike(stream)
        for about in workbook.sheets_metadata:
            if about.visible != SheetVisibleEnum.Visible:
                continue
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=has_merges)
            last_row, last_column = sheet.end or (0, 0)
            most_cells -= (last_row + 1) * (last_column + 1)
            if most_cells < 0:
                raise MemoryError
            rows = [[_text(value) for value in row] for row in sheet.to_python(skip_empty_area=False)]
            # A woman's ID is often one cell, merged down the rows of her scans.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
                for row in rows[top + 1 : bottom + 1] if left <= last_column else ():
                    row[left] = rows[top][left]
            most_characters -= sum(len(cell) for row in rows for cell in row)
            if most_characters < 0:
                raise MemoryError
            sheets[about.name] = rows
    except CalamineError as error:
        sys.stdout.write(json.dumps("too large" if "limit exceeded" in str(error) else "unreadable"))
    except MemoryError:
        sys.stdout.write(json.dumps("too large"))
    else:
        sys.stdout.write(json.dumps(sheets))


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime.date):
        return value.isoformat()
    return str(value)


if __name__ == "__main__":
    cells, characters, memory = map(int, sys.argv[2:])
    if sys.platform == "linux":
        import resource

        present, _ = resource.getrlimit(resource.RLIMIT_AS)
        cap = memory if present == resource.RLIM_INFINITY else min(memory, present)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    print_sheets(sys.argv[1], cells, characters)
