"""What each part of a summary gives: text, tables, figures, and its share of `summary.json`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any

from matplotlib.figure import Figure

from sonofetal.metrics.estimates import Estimate
from sonofetal.study.measures import Measure
from sonofetal.summary.cohort import Scan, count_women
from sonofetal.summary.words import counted, listed

Row = dict[str, Any]
MIN_COUNT = 5
MIN_WOMEN = 3
"""No statistic is given for fewer pairs or visits, or for fewer women."""


@dataclass(frozen=True)
class Table:
    name: str
    """Of its CSV file and its sheet."""
    title: str
    rows: list[Row]
    shown: Mapping[str, str] = field(default_factory=dict)
    """The page's heading for each column that it shows. With none, it only links to the file."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: Callable[[], Figure]


@dataclass
class Section:
    title: str
    text: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Why a number is missing or may mislead. The command prints these too."""
    data: dict[str, Any] = field(default_factory=dict)
    methods: list[str] = field(default_factory=list)
    """Its sentences for the methods paragraph, with each citation as `[@key]`."""

    def note_lacks(self, what: str, causes: Mapping[Measure, str]) -> None:
        """One note for all the measures that lack it for one cause."""
        for cause in dict.fromkeys(causes.values()):
            names = listed([measure.name for measure, own in causes.items() if own == cause])
            self.notes.append(f"No {what} for {names}: {cause}.")

    def add_table(
        self, name: str, title: str, rows: list[Row], shown: Mapping[str, str] | None = None
    ) -> None:
        if rows:
            self.tables.append(Table(name, title, rows, shown or {}))


def about(measure: Measure) -> Row:
    """The cells with which a row about a measure begins."""
    return {"measure": measure.name, "label": measure.heading}


def number(value: float) -> float | None:
    return float(f"{value:.7g}") if isfinite(value) else None


def cells(estimates: Mapping[str, Estimate]) -> Row:
    """Each value under its name, and its interval under that with `_ci_low` and `_ci_high`."""
    row: Row = {}
    for name, estimate in estimates.items():
        row[name] = number(estimate.value)
        row[f"{name}_ci_low"] = number(estimate.low)
        row[f"{name}_ci_high"] = number(estimate.high)
    return row


def level(row: Row, name: str) -> list[float | None]:
    """What `cells` made of one estimate."""
    return [row[name], row[f"{name}_ci_low"], row[f"{name}_ci_high"]]


def too_few(scans: Sequence[Scan], things: str) -> str:
    """Why these bear no statistic, if they do not. Each scan stands for one of the `things`."""
    women = count_women(scans)
    if len(scans) >= MIN_COUNT and women >= MIN_WOMEN:
        return ""
    needed = f"It takes {MIN_COUNT}, of {MIN_WOMEN} women"
    return f"too few {things} ({len(scans)}, of {counted(women, 'woman')}). {needed}"
