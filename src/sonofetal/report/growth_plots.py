"""A cohort's measurements against age, as coordinates for the page's own SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import Any

import numpy as np

from sonofetal import growth
from sonofetal.study.measures import Measure

WIDTH, HEIGHT = 300, 200
_CENTILES = {"3rd": -1.881, "50th": 0.0, "97th": 1.881}


@dataclass(frozen=True)
class Plot:
    """Coordinates are pixels from the top left of the axes."""

    title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    curves: dict[str, list[tuple[float, float]]]
    points: list[tuple[float, float, int]]
    """Each with its row's number."""


def growth_plots(measures: Sequence[Measure], rows: Sequence[Mapping[str, Any]]) -> list[Plot]:
    """One for each size that some row has together with an age. A rejected scan is not plotted."""
    plots = []
    for measure in measures:
        points = [
            (row["age_weeks"], row[measure.name], number)
            for number, row in enumerate(rows)
            if measure.is_size
            and row.get("age_weeks")
            and row.get(measure.name)
            and row["decision"] != "reject"
        ]
        if points:
            plots.append(_plot(measure.heading, points, measure.chart))
    return sorted(plots, key=lambda plot: not plot.curves)


def _plot(title: str, points: list[tuple[float, float, int]], chart: growth.Chart | None) -> Plot:
    weeks = np.linspace(*(chart.weeks if chart else growth.CHART_WEEKS), 27).tolist()
    curves = (
        {name: [(week, chart.size_mm(week, z) or 0) for week in weeks] for name, z in _CENTILES.items()}
        if chart
        else {}
    )
    everything = [point[:2] for point in points] + [point for curve in curves.values() for point in curve]
    across, up = (_ticks(values) for values in zip(*everything, strict=True))

    def x(value: float) -> float:
        return round(WIDTH * (value - across[0]) / (across[-1] - across[0]), 1)

    def y(value: float) -> float:
        return round(HEIGHT * (up[-1] - value) / (up[-1] - up[0]), 1)

    return Plot(
        title,
        [(x(tick), f"{tick:g}") for tick in across],
        [(y(tick), f"{tick:g}") for tick in up],
        {name: [(x(week), y(size)) for week, size in curve] for name, curve in curves.items()},
        [(x(week), y(size), row) for week, size, row in points],
    )


def _ticks(values: Sequence[float]) -> list[float]:
    """Round numbers that span the values, in at most eight steps."""
    low, high = min(values), max(values)
    step = next(n * 10**power for power in range(300) for n in (1, 2, 5) if high - low <= 6 * n * 10**power)
    return [step * n for n in range(floor(low / step), max(ceil(high / step), floor(low / step) + 1) + 1)]
