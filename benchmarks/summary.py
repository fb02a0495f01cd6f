"""How `summarise` grows with a study: python -m benchmarks.summary

The rows are made up, with two sizes each. Every woman has two visits of two scans.
"""

import tempfile
import time
from pathlib import Path

import sonofetal
from benchmarks.timing import command_cost
from sonofetal.cli.console import show_table
from tests.cohorts import followed_women, write_cohort

if __name__ == "__main__":
    rows = [("rows", "command, wall s", "peak MB", "API, wall s")]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for count in (200, 2000, 20000):
            results = write_cohort(scratch / str(count), followed_women(count // 4, seed=count))
            start = time.monotonic()
            options = ("--reference", "hc_mm=HC (mm)", "--by", "Scanner")
            _, megabytes = command_cost("summarise", results, "-o", scratch / "a", *options, pooled=False)
            middle = time.monotonic()
            sonofetal.summarise(results, scratch / "b", reference={"hc_mm": "HC (mm)"}, by=["Scanner"])
            end = time.monotonic()
            rows.append((count, f"{middle - start:.1f}", f"{megabytes:.0f}", f"{end - middle:.1f}"))
    show_table(rows)
