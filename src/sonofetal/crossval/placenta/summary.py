"""Summarise a cross-validation of the placenta pipeline, from one row a scan."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from sonofetal.metrics.agreement import correlation, limits_of_agreement, paired_t_test

STAGES = ("network", "fusion", "forest")
Row = dict[str, Any]


def summarise(rows: Sequence[Row]) -> Row:
    """A refused scan counts as Dice 0, and is left out of distances and volumes."""
    by_woman: dict[str, list[Row]] = {}
    for row in rows:
        by_woman.setdefault(row["woman"], []).append(row)
    found = [row for row in rows if row["status"] != "refused"]
    maps = list(
        dict.fromkeys(key.removeprefix("dice_") for row in rows for key in row if key.startswith("dice_"))
    )
    groups = {"all": rows} | {
        site: [r for r in rows if r["site"] == site] for site in sorted({r["site"] for r in rows} - {None})
    }
    # Scans of one woman are not independent, so the tests are on each woman's mean.
    means = {stage: [np.mean(_dice(scans, stage)) for scans in by_woman.values()] for stage in STAGES}
    pairs = [scans[:2] for scans in by_woman.values() if len(scans) > 1 and _same_visit(*scans[:2])]
    summary: Row = {
        "scans": len(rows),
        "women": len(by_woman),
        "statuses": {
            status: sum(row["status"] == status for row in rows) for status in ("ok", "review", "refused")
        },
        "group_sizes": {name: len(members) for name, members in groups.items()},
        "dice": {
            one: {name: _spread(_dice(members, one)) for name, members in groups.items()} for one in maps
        },
        "p_values": {
            f"{b} against {a}": paired_t_test(means[b], means[a]) for a, b in combinations(STAGES, 2)
        },
        "atlas_curve": _atlas_curve([row["atlas_curve"] for row in found if row.get("atlas_curve")]),
        "pairs_ml": [[one["forest_ml"], other["forest_ml"]] for one, other in pairs],
        "test_retest_r": {
            s: correlation(*([pair[n][f"{s}_ml"] for pair in pairs] for n in (0, 1))) for s in STAGES
        },
    }
    if names := [key.removesuffix("_dice") for key in rows[0] if key.endswith("_dice")]:
        summary["structures"] = {name: _spread([row[f"{name}_dice"] for row in rows]) for name in names}
    if len(found) > 1:
        ours, theirs = ([row[name] for row in found] for name in ("forest_ml", "true_ml"))
        summary["volume_ml"] = limits_of_agreement(ours, theirs) | {"r": correlation(ours, theirs)}
        summary |= {name: _spread([row[name] for row in found]) for name in ("surface_mm", "surface95_mm")}
        summary["range_holds_truth"] = float(
            np.mean([r["low_ml"] <= r["true_ml"] <= r["high_ml"] for r in found])
        )
    if sited := [
        row["site_found"] == row["site"] for row in found if row["site_given"] and row["site_found"]
    ]:
        summary["site_right"] = float(np.mean(sited))
    return summary


def _same_visit(one: Row, other: Row) -> bool:
    """A placenta grows, so scans from different visits say nothing about repeatability."""
    return one["visit"] == other["visit"] and "refused" not in (one["status"], other["status"])


def _dice(rows: Sequence[Row], stage: str) -> list[float]:
    return [row.get(f"dice_{stage}", 0.0) for row in rows]


def _spread(values: Sequence[float]) -> dict[str, float]:
    return {"mean": float(np.mean(values)), "sd": float(np.std(values, ddof=1)) if len(values) > 1 else 0.0}


def _atlas_curve(curves: list[Row]) -> Row:
    """Mean Dice of fusion by how many atlases it had, for the counts that every scan could try."""
    summary: Row = {"scans": len(curves)}
    for choice in ("best", "random") if curves else ():
        counts = [count for count in curves[0][choice] if all(count in curve[choice] for curve in curves)]
        summary[choice] = {
            count: float(np.mean([curve[choice][count] for curve in curves])) for count in counts
        }
    return summary
