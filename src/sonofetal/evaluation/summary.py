"""From a row for each scan to a summary."""

from collections.abc import Iterator, Sequence

import numpy as np

from sonofetal import anatomy
from sonofetal.evaluation.scores import SIZE_ERRORS, Row
from sonofetal.evaluation.slices import summarise_slices
from sonofetal.metrics.agreement import correlation

NOT_A_TEST = "not_a_test"
"""The column that says why a scan's scores flatter the model."""
OF_STRUCTURE = "_dice"
"""The ending of the column of each of several structures."""
WRONG_DEG = 30.0
"""A pose further than this from the truth is the wrong way round."""
WRONG_VOLUME = 0.2
"""A volume off by more than this share is wrong."""
MEANS = (
    *("dice", "jaccard", "precision", "recall", "surface_mm", "surface95_mm"),
    *("skull_error_mm", "skull_hausdorff_mm", "eye_found", "eye_error_mm"),
    *SIZE_ERRORS.values(),
    *(f"{name}_{unit}" for name in anatomy.PLANES for unit in ("deg", "mm")),
)
_COLUMNS = (
    "case",
    "status",
    "data",
    "present",
    NOT_A_TEST,
    "age_weeks",
    "group",
    "found_ml",
    "true_ml",
    "rotation_deg",
    "up_right",
    "front_right",
    *MEANS,
)


def columns_of(rows: Sequence[Row]) -> list[str]:
    return [name for name in _COLUMNS if any(name in row for row in rows)] + _structure_columns(rows)


def _structure_columns(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row if name.endswith(OF_STRUCTURE)))


def rounded(row: Row) -> Row:
    return {name: round(value, 4) if isinstance(value, float) else value for name, value in row.items()}


def groups(rows: list[Row]) -> Iterator[tuple[str, list[Row]]]:
    tests = [row for row in rows if not row.get(NOT_A_TEST)]
    yield "all", tests
    bands: dict[int, list[Row]] = {}
    for row in tests:
        if row["age_weeks"] is not None and row["present"]:
            bands.setdefault(int(row["age_weeks"] // 4 * 4), []).append(row)
    for start in sorted(bands):
        yield f"weeks {start}-{start + 3}", bands[start]
    for group in sorted({row["group"] for row in tests} - {None}):
        yield group, [row for row in tests if row["group"] == group]
    for reason in sorted({row.get(NOT_A_TEST, "") for row in rows} - {""}):
        yield f"not a test: {reason}", [row for row in rows if row.get(NOT_A_TEST) == reason]


def _is_right(row: Row) -> bool:
    return (
        row["present"]
        and row.get("rotation_deg", 0) <= WRONG_DEG
        and abs(row["found_ml"] / row["true_ml"] - 1) <= WRONG_VOLUME
    )


def summarise(rows: Sequence[Row]) -> Row:
    """Means are over scans with a result. Shares of poses count a refused head as a failure."""
    present, absent = [row for row in rows if row["present"]], [row for row in rows if not row["present"]]
    summary: Row = {"scans": len(present)}
    summary |= {
        status: sum(row["status"] == status for row in present) for status in ("ok", "review", "refused")
    }
    for name in (*MEANS, *_structure_columns(present)):
        if values := [row[name] for row in present if name in row]:
            summary[name] = float(np.mean(values))
    if volumes := [(row["found_ml"], row["true_ml"]) for row in present if "found_ml" in row]:
        summary["volume_r"] = correlation(*zip(*volumes, strict=True))
    if angles := [row["rotation_deg"] for row in present if "rotation_deg" in row]:
        posed = sum(row["posed"] for row in present)
        wrong = [row for row in present if row.get("rotation_deg", 0) > WRONG_DEG]
        summary["median_rotation_deg"] = float(np.median(angles))
        summary |= {
            name: sum(row.get(name, 0) for row in present) / posed for name in ("up_right", "front_right")
        }
        summary["right_way_round"] = (len(angles) - len(wrong)) / posed
        summary["wrong_yet_ok"] = sum(row["status"] == "ok" for row in wrong) / posed
    if trusted := [row for row in rows if row["status"] == "ok"]:
        summary["ok_and_right"] = float(np.mean([_is_right(row) for row in trusted]))
    if absent:
        summary["headless"] = len(absent)
        summary |= {
            f"headless_{status}": sum(row["status"] == status for row in absent)
            for status in ("ok", "refused")
        }
    return rounded(summary) | summarise_slices([row["slices"] for row in present if "slices" in row])
