"""What became of each scan, from the input to the analysis."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from sonofetal.errors import for_command_line
from sonofetal.io.names import RESULTS_TABLE
from sonofetal.study.decisions import Decisions
from sonofetal.study.result import Result
from sonofetal.summary import plots
from sonofetal.summary.cohort import Cohort, count_women
from sonofetal.summary.section import Plot, Section
from sonofetal.summary.words import counted, listed

_LEFT_OUT = {"refused": "Refused", "rejected": "Rejected", "not_reviewed": "Flagged, not reviewed"}
_USED = {"ok": "Passed the checks", "accepted": "Accepted", "corrected": "Corrected"}
_OUTCOMES = _LEFT_OUT | _USED
_IN_METHODS = {
    "refused": "refused by the software",
    "rejected": "rejected on review",
    "not_reviewed": "flagged by the software and not reviewed",
    "ok": "that passed the automatic checks",
    "accepted": "accepted on review",
    "corrected": "corrected manually",
}


def counts_section(cohort: Cohort, decisions: Decisions) -> Section:
    rows = []
    for scan in cohort.scans:
        outcome = _outcome(scan.result)
        reason = _reason(scan.result, outcome, decisions.notes.get(scan.case, ""))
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
    analysed = f"{counted(counts['used'], 'scan')} of {counted(counts['women'], 'woman')}"
    section.text.append(f"Of {counted(len(rows), 'scan')}, the analysis has {analysed}.")
    if _tabled_rows(cohort.folder / RESULTS_TABLE) < len(rows):
        section.notes.append(
            f"Some of these scans are not in {RESULTS_TABLE}, so a run may be unfinished and others missing. "
            f"Let `sonofetal {cohort.command}` finish, or repeat it."
        )
    if counts["not_reviewed"]:
        waiting = counted(counts["not_reviewed"], "flagged scan")
        section.notes.append(f"Left out until you decide in `sonofetal review`: {waiting}.")
    back = [row["case"] for row in rows if row["outcome"] == "ok" and row["case"] in decisions.once_rejected]
    if back:
        section.notes.append(
            f"Used although you once rejected them, as their results have changed since: {', '.join(back)}. "
            "Decide on them again in `sonofetal review`."
        )
    shown = {"label": "Outcome", "used": "Used", "scans": "Scans", "reason": "Reason"}
    section.add_table("counts", "What became of the scans", reasons, shown)
    section.add_table("scans", "Each scan's outcome", rows)
    left_out, used = ({label: counts[name] for name, label in part.items()} for part in (_LEFT_OUT, _USED))
    draw = partial(plots.flow, left_out, used, counts["women"])
    section.plots.append(Plot("scans", "The scans, from the input to the analysis.", draw))
    section.methods.append(f"Of {counted(len(rows), 'scan')}, we analysed {analysed}{_parts(counts, _USED)}.")
    if counts["used"] < len(rows):
        section.methods.append(f"We excluded {len(rows) - counts['used']:,}{_parts(counts, _LEFT_OUT)}.")
    if not cohort.names_women:
        section.notes.append(
            "No column was taken for the woman, so each scan counts as a different woman's. If some were "
            f"scanned twice, run `sonofetal {cohort.command}` on a sheet with a column named 'woman'."
        )
        section.methods.append("Each scan was taken to be of a different woman.")
    return section


def _parts(counts: Mapping[str, int], outcomes: Iterable[str]) -> str:
    parts = [f"{counts[outcome]:,} {_IN_METHODS[outcome]}" for outcome in outcomes if counts[outcome]]
    return f" ({listed(parts)})" if parts else ""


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
