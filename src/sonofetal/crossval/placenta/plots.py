"""The plots of a cross-validation, as SVG that goes inline into its page."""

from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.figure import Figure

from sonofetal.report.figures import ACCENT, INK, new_axes, saved, styled


def crossval_plots(rows: Sequence[dict[str, Any]], summary: dict[str, Any]) -> list[str]:
    with styled():
        return list(_plots(rows, summary))


def _plots(rows: Sequence[dict[str, Any]], summary: dict[str, Any]) -> Iterator[str]:
    found, curve = [row for row in rows if row["status"] != "refused"], summary["atlas_curve"]
    stages = ("network", "fusion", "forest")
    figure, axes = new_axes("", "Dice", "Dice at each stage")
    axes.boxplot(
        [[row.get(f"dice_{stage}", 0) for row in rows] for stage in stages], medianprops={"color": ACCENT}
    )
    axes.set_xticks(range(1, len(stages) + 1), stages)
    yield _svg(figure)
    if volume := summary.get("volume_ml"):
        figure, axes = new_axes("Mean of both, mL", "Found less label, mL", "Volume against the label")
        means = [(row["forest_ml"] + row["true_ml"]) / 2 for row in found]
        axes.plot(means, [row["forest_ml"] - row["true_ml"] for row in found], ".", color=INK)
        for name, style in (("bias", "-"), ("lower", "--"), ("upper", "--")):
            axes.axhline(volume[name], color=ACCENT, linestyle=style)
        yield _svg(figure)
    if curve["scans"]:
        figure, axes = new_axes("Atlases", "Dice", f"Fusion by atlas count ({curve['scans']} scans)")
        for choice, label, colour in (("best", "most similar", ACCENT), ("random", "at random", INK)):
            counts = [int(count) for count in curve[choice]]
            axes.plot(counts, list(curve[choice].values()), "o-", label=label, color=colour)
        axes.legend()
        yield _svg(figure)
    if pairs := summary["pairs_ml"]:
        figure, axes = new_axes("First scan, mL", "Second scan, mL", "Test and retest")
        axes.axline((pairs[0][0],) * 2, slope=1, color=ACCENT)
        axes.plot(*zip(*pairs, strict=True), ".", color=INK)
        yield _svg(figure)


def _svg(figure: Figure) -> str:
    return "<svg" + saved(figure, "svg").decode().partition("<svg")[2]
