"""The figures of a summary. They have no titles, since a journal wants those in the caption."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from sonofetal.growth import DRAWN_CENTILES, Chart
from sonofetal.metrics.centiles import CohortChart
from sonofetal.report.figures import ACCENT, INK, new_axes
from sonofetal.study.measures import Measure
from sonofetal.summary.words import axis_title, signed

Level = Sequence[float | None]
"""A value, and the two ends of its confidence interval."""
_AGE = "Gestational age (weeks)"
_MOST_VECTOR_POINTS = 2000
"""More would make an SVG file slow to open, so they go into it as a picture."""


def flow(left_out: Mapping[str, int], used: Mapping[str, int], women: int) -> Figure:
    figure, axes = new_axes("", "")
    axes.set_axis_off()

    def box(place: tuple[float, float], title: str, parts: Mapping[str, int], vertical: str) -> Text:
        lines = [title, *(f"  {name} (n = {count:,})" for name, count in parts.items())]
        frame = {"boxstyle": "square,pad=0.7", "facecolor": "white", "edgecolor": INK, "linewidth": 0.8}
        return axes.text(*place, "\n".join(lines), va=vertical, bbox=frame, linespacing=1.4)

    lost = sum(left_out.values())
    kept = sum(used.values())
    box((0.04, 0.96), f"Scans (n = {lost + kept:,})", {}, "top")
    excluded = box((0.33, 0.61), f"Excluded (n = {lost:,})", left_out, "center")
    analysed = box((0.04, 0.04), f"Analysed (n = {kept:,}; {women:,} women)", used, "bottom")
    arrow = {"arrowstyle": "-|>", "color": INK, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 6}
    axes.annotate("", (0, 0.5), (0.15, 0.61), xycoords=excluded, textcoords="data", arrowprops=arrow)
    axes.annotate("", (0.15, 1), (0.15, 0.92), ("data", analysed), "data", arrow, zorder=1)
    return figure


def bland_altman(
    middles: np.ndarray, gaps: np.ndarray, levels: Sequence[Level], across: str, up: str
) -> Figure:
    """`levels` are the lower limit, the bias and the upper limit."""
    figure, axes = new_axes(across, up)
    axes.axhline(0, color="0.6", linewidth=0.5)
    _points(axes, middles, gaps)
    _levels(axes, levels, ("--", "-", "--"))
    names = ("\N{MINUS SIGN}1.96 SD", "Bias", "+1.96 SD")
    _name_levels(axes, {name: level[0] or 0 for name, level in zip(names, levels, strict=True)})
    return figure


def repeats(values: Sequence[Sequence[float]], within_sd: Level, measure: Measure) -> Figure:
    figure, axes = new_axes(axis_title(measure, ", mean of a visit"), f"SD of a visit ({measure.unit})")
    means = np.array([np.mean(visit) for visit in values])
    _points(axes, means, np.array([np.std(visit, ddof=1) for visit in values]))
    _levels(axes, [within_sd], ["-"])
    axes.set_ylim(bottom=-axes.get_ylim()[1] / 50)
    _name_levels(axes, {"Pooled": within_sd[0] or 0})
    return figure


def z_scores(z: np.ndarray, measure: Measure) -> Figure:
    figure, axes = new_axes(f"{measure.label} z-score", "Scans")
    width = 0.5 if len(z) < 500 else 0.25
    edges = np.arange(np.floor(min(z.min(), -4)), np.ceil(max(z.max(), 4)) + width / 2, width)
    axes.stairs(np.histogram(z, edges)[0], edges, fill=True, color=INK, alpha=0.6)
    along = np.linspace(-4, 4, 161)
    axes.plot(along, len(z) * width * np.exp(-(along**2) / 2) / np.sqrt(2 * np.pi), color=ACCENT)
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    return figure


def growth(
    ages: np.ndarray, sizes: np.ndarray, women: np.ndarray, measure: Measure, fitted: CohortChart | None
) -> Figure:
    """The visits come by woman, and then by age."""
    figure, axes = _by_age(axis_title(measure))
    breaks = np.flatnonzero(np.diff(women)) + 1
    joined = (np.insert(values.astype(float), breaks, np.nan) for values in (ages, sizes))
    is_many = len(ages) > _MOST_VECTOR_POINTS
    axes.plot(*joined, color=INK, linewidth=0.4, alpha=_opacity(len(ages)) / 2, rasterized=is_many)
    _points(axes, ages, sizes)
    chart = fitted.chart if fitted else measure.chart
    if chart is None:
        return figure
    weeks = _weeks_around(ages, chart)
    if fitted:
        weeks[abs(weeks[:, None] - fitted.weeks).min(axis=1) > 1] = np.nan
    for z in DRAWN_CENTILES.values():
        axes.plot(weeks, _curve(chart, weeks, z), "--" if z else "-", color=ACCENT)
    if len(weeks):
        median, outer = axes.lines[-2:]
        figure.legend([median, outer], ["50th centile", "3rd and 97th"], loc="outside upper center", ncols=2)
    return figure


def velocity(ages: np.ndarray, speeds: np.ndarray, measure: Measure) -> Figure:
    figure, axes = _by_age(axis_title(measure, " velocity", "/week"))
    _points(axes, ages, speeds)
    if measure.chart and len(weeks := _weeks_around(ages, measure.chart)):
        axes.plot(weeks, np.gradient(_curve(measure.chart, weeks, 0), weeks, edge_order=2), color=ACCENT)
    return figure


def _by_age(up: str) -> tuple[Figure, Axes]:
    figure, axes = new_axes(_AGE, up)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 4, 10]))
    return figure, axes


def _weeks_around(ages: np.ndarray, chart: Chart) -> np.ndarray:
    """Empty if the chart has none of them."""
    first = max(ages.min() - 1, chart.weeks[0])
    last = min(ages.max() + 1, chart.weeks[1])
    return np.linspace(first, last, 100 if first < last else 0)


def _curve(chart: Chart, weeks: np.ndarray, z: float) -> np.ndarray:
    return np.array([chart.size_mm(week, z) for week in weeks], float)


def _opacity(count: int) -> float:
    return float(np.clip(12 / np.sqrt(count), 0.12, 0.85))


def _points(axes: Axes, across: np.ndarray, up: np.ndarray) -> None:
    count = len(across)
    size = float(np.clip(30 / count**0.35, 1.5, 4))
    is_many = count > _MOST_VECTOR_POINTS
    axes.plot(
        across,
        up,
        "o",
        color=INK,
        markersize=size,
        markeredgewidth=0,
        alpha=_opacity(count),
        rasterized=is_many,
    )


def _levels(axes: Axes, levels: Sequence[Level], styles: Sequence[str]) -> None:
    """Lines, with their intervals as bars at the right. A very long bar is cut off, as with few women."""
    for (value, _, _), style in zip(levels, styles, strict=True):
        axes.axhline(value or 0, color=ACCENT, linestyle=style)
    left, right = axes.get_xlim()
    bottom, top = axes.get_ylim()
    step = (right - left) / 30
    for number, (_, low, high) in enumerate(levels):
        if low is not None and high is not None:
            axes.plot([right + number * step] * 2, [low, high], "-_", color=ACCENT, linewidth=0.7)
    axes.set_xlim(left, right + len(levels) * step)
    room = (top - bottom) / 4
    axes.set_ylim(*np.clip(axes.get_ylim(), bottom - room, top + room))


def _name_levels(axes: Axes, levels: Mapping[str, float]) -> None:
    """Beside their lines, from the lowest up; moved apart from the middle one where they would overlap."""
    bottom, top = axes.get_ylim()
    values = list(levels.values())
    middle = len(values) // 2
    decimals = 3 if max(map(abs, values)) < 0.1 else 2
    for number, (name, value) in enumerate(levels.items()):
        side = number - middle
        height = values[middle] + side * max(abs(value - values[middle]), (top - bottom) / 9)
        place = axes.get_yaxis_transform()
        axes.text(
            1.015,
            height,
            f"{name}\n{signed(value, decimals)}",
            transform=place,
            size=7,
            va="center",
            color=ACCENT,
        )
