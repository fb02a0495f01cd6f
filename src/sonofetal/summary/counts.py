"""What became of each scan, from the input to the analysis."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from sonofetal.errors import for_command_line
from sonofetal.io.names import RESULTS_TABLE
from sonofetal.study.result import Result
from sonofetal.summary import plots
from sonofetal.summary.cohort import Cohort, count_women
from sonofetal.summary.section import Plot, Section

_LEFT_OUT = {"refused": "Refused", "rejected": "Rejected", "not_reviewed": "Flagged, not reviewed"}
_USED = {"ok": "Passed the checks", "accepted": "Accepted", "corrected": "Corrected"}
_OUTCOMES = _LEFT_OUT | _USED


def counts_section(cohort: Cohort, notes: Mapping[str, str]) -> Section:
    """`notes` are those of the decisions, by case."""
    rows = []
    for scan in cohort.scans:
        outcome = _outcome(scan.result)
        reason = _reason(scan.result, outcome, notes.get(scan.case, ""))
        rows.append({"case": scan.case, "woman": scan.woman_name, "outcome": outcome, "reason": reason})
    found = Counter(row["outcome"] for row in rows)
    counts = {"scans": len(rows), **{outcome: found[outcome] for outcome in _OUTCOMES}}
    counts |= {"used": len(cohort.used), "women": count_women(cohort.used), "visits": len(cohort.visits)}
    by_reason = Counter((row["outcome"], row["reason"]) for row in rows).most_common()
    reasons = [
        {"outcome": outcome, "label": _OUTCOMES[outcome], "used": "yes" if outcome in _USED else "no"}
        | {"scans": count, "reason": reason}
        for outcome in _OUTCOMES
        for (own, reason), count in by_reason
        if own == outcome
    ]
    section = Section("Scans", data={"counts": counts, "reasons": reasons})
    section.text.append(
        f"{counts['used']} of {counts['scans']} scans are used. They are of {counts['women']} women, "
        f"at {counts['visits']} visits."
    )
    if _tabled_rows(cohort.folder / RESULTS_TABLE) < len(rows):
        section.notes.append(
            f"Some of these scans are not in {RESULTS_TABLE}, so a run may be unfinished and others missing. "
            f"Let `sonofetal {cohort.command}` finish, or repeat it."
        )
    if counts["not_reviewed"]:
        section.notes.append(
            f"{counts['not_reviewed']} flagged scans are left out until you accept or correct them, "
            "in `sonofetal review`."
        )
    shown = {"label": "Outcome", "used": "Used", "scans": "Scans", "reason": "Reason"}
    section.add_table("counts", "What became of the scans", reasons, shown)
    section.add_table("scans", "Each scan's outcome", rows)
    left_out, used = ({label: counts[name] for name, label in part.items()} for part in (_LEFT_OUT, _USED))
    draw = partial(plots.flow, left_out, used, counts["women"])
    section.plots.append(Plot("scans", "The scans, from the input to the analysis.", draw))
    section.methods.append(
        "Of {scans} scans, the software refused {refused}, {rejected} were rejected on review, and "
        "{not_reviewed} were flagged and not reviewed. That left {used} scans of {women} women: {ok} passed "
        "the automatic checks, {accepted} were accepted on review, and {corrected} were corrected "
        "manually.".format_map(counts)
    )
    return section


def _tabled_rows(path: Path) -> int:
    return path.read_bytes().count(b"\n") - 1 if path.is_file() else 0


def _outcome(result: Result) -> str:
    if result.status == "refused":
        return "refused"
    if result.decision == "reject":
        return "rejected"
    if result.origin == "corrected":
        return "corrected"
    if result.decision == "accept":
        return "accepted"
    return "ok" if result.status == "ok" else "not_reviewed"


def _reason(result: Result, outcome: str, note: str) -> str:
    """The first cause alone, without its file, figures or remedy, so that like ones are counted together."""
    if outcome == "corrected":
        return ", ".join(result.corrected)
    if outcome == "rejected" and note:
        return note
    reason = for_command_line(result.reason)
    if outcome == "refused":
        reason = reason.partition(": ")[2] or reason
    cause = re.split(r"[.;] ", reason)[0].rstrip(".")
    cause = re.sub(r"(?<!\w)\d+(\.\d+)?(?!\w)", "…", cause)
    return cause or ("no reason given" if outcome == "rejected" else "")
