"""The look of every plot, and its files. A figure is one column of a journal wide."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from textwrap import fill
from typing import Literal

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, ACCENT = "#33546e", "#c2571a"
DPI = 300
_INCHES = (3.5, 2.8)
_LETTERS = 42
"""An axis has room for so many in a line."""
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 0.9,
    "lines.markersize": 4,
    "legend.frameon": False,
    "text.parse_math": False,
    "agg.path.chunksize": 10000,
    "svg.hashsalt": "sonofetal",
}
_METADATA = {"svg": ("Date", "Creator", "Format", "Type"), "png": ("Software",)}


@contextmanager
def styled() -> Iterator[None]:
    """Figures are drawn and saved within it, whatever the user's own settings are."""
    with style.context(["default", _STYLE]):
        yield


def new_axes(across: str, up: str, title: str = "") -> tuple[Figure, Axes]:
    figure = Figure(_INCHES, layout="constrained")
    return figure, figure.add_subplot(title=title, xlabel=fill(across, _LETTERS), ylabel=fill(up, _LETTERS))


def saved(figure: Figure, form: Literal["svg", "png"]) -> bytes:
    """The same figure always gives the same bytes."""
    content = BytesIO()
    figure.savefig(content, format=form, dpi=DPI, metadata=dict.fromkeys(_METADATA[form]))
    figure.set_layout_engine("none")  # It is laid out by now.
    return content.getvalue()
