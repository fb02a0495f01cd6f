"""The plots of a cross-validation, as SVG that goes inline into its page."""

from collections.abc import Iterator, Sequence
from io import StringIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

_INK, _ACCENT = "#33546e", "#c2571a"


def crossval_plots(rows: Sequence[dict[str, Any]], summary: dict[str, Any]) -> Iterator[str]:
    found, curve = [row for row in rows if row["status"] != "refused"], summary["atlas_curve"]
    stages = ("network", "fusion", "forest")
    axes = _axes("Dice at each stage", "", "Dice")
    axes.boxplot(
        [[row.get(f"dice_{stage}", 0) for row in rows] for stage in stages], medianprops={"color": _ACCENT}
    )
    axes.set_xticks(range(1, len(stages) + 1), stages)
    yield _svg(axes)
    if volume := summary.get("volume_ml"):
        axes = _axes("Volume against the label", "Mean of both, mL", "Found less label, mL")
        means = [(row["forest_ml"] + row["true_ml"]) / 2 for row in found]
        axes.plot(means, [row["forest_ml"] - row["true_ml"] for row in found], ".", color=_INK)
        for name, style in (("bias", "-"), ("lower", "--"), ("upper", "--")):
            axes.axhline(volume[name], color=_ACCENT, linestyle=style, linewidth=1)
        yield _svg(axes)
    if curve["scans"]:
        axes = _axes(f"Fusion by atlas count ({curve['scans']} scans)", "Atlases", "Dice")
        for choice, label, colour in (("best", "most similar", _ACCENT), ("random", "at random", _INK)):
            counts = [int(count) for count in curve[choice]]
            axes.plot(counts, list(curve[choice].values()), "o-", label=label, color=colour, markersize=4)
        axes.legend(frameon=False)
        yield _svg(axes)
    if pairs := summary["pairs_ml"]:
        axes = _axes("Test and retest", "First scan, mL", "Second scan, mL")
        axes.axline((pairs[0][0],) * 2, slope=1, color=_ACCENT, linewidth=1)
        axes.plot(*zip(*pairs, strict=True), ".", color=_INK)
        yield _svg(axes)


def _axes(title: str, across: str, up: str) -> Axes:
    axes = Figure((4.2, 3.2), layout="constrained").subplots()
    axes.set(title=title, xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _svg(axes: Axes) -> str:
    text, figure = StringIO(), axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]
