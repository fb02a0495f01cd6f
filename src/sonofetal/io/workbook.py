"""An Excel workbook in which text stays text."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from io import BytesIO

from xlsxwriter import Workbook

from sonofetal.io.atomic import encode

_WIDEST = 60
_ROWS_FOR_WIDTH = 100


def workbook_bytes(sheets: Mapping[str, Sequence[Sequence[object]]]) -> bytes:
    """By name, each sheet's rows, of which the first is its header. None is an empty cell."""
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # The same tables give the same bytes.
        bold = book.add_format({"bold": True})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.set_row(0, None, bold)
            sheet.freeze_panes(1, 0)
            for column, values in enumerate(zip(*rows[:_ROWS_FOR_WIDTH], strict=True)):
                sheet.set_column(column, column, min(max(len(str(one)) for one in values) + 2, _WIDEST))
            for line, row in enumerate(rows):
                for column, value in enumerate(row):
                    if isinstance(value, int | float):
                        sheet.write_number(line, column, value)
                    elif value:
                        sheet.write_string(line, column, _as_text(str(value)))
    return content.getvalue()


def _as_text(text: str) -> str:
    """XlsxWriter would take what lies between these two tags for its own XML."""
    is_like_markup = text.startswith("<r>") and text.endswith("</r>")
    return encode(f"{text} " if is_like_markup else text).decode()
