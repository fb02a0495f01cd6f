"""How a study's cost grows with its size and its workers: python -m benchmarks.cohort

It runs `head`, whose scans are the cheapest, so the runner's own share shows most. Use an idle machine.
"""

import os
import tempfile
import time
from pathlib import Path

from PIL import Image

from benchmarks.timing import command_cost
from sonofetal.cli.console import show_table
from tests.phantoms import PIXEL_MM, head_image


def study(folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        if number < 20:
            Image.fromarray(head_image(number, number / 30)).save(folder / f"{number}.png")
        else:
            os.link(folder / f"{number % 20}.png", folder / f"{number}.png")
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch, rows = Path(name), [("run", "wall s", "ms a scan", "peak MB of the main process")]
        studies = {count: study(scratch / str(count), count) for count in (200, 2000)}
        for title, count, workers, output in (
            ("200 scans", 200, 1, "a"),
            ("2,000 scans", 2000, 1, "b"),
            ("2,000 scans, two workers", 2000, 2, "c"),
            ("2,000 scans, all done already", 2000, 1, "c"),
        ):
            start = time.monotonic()
            options = ("-o", scratch / output, "--pixel-size", PIXEL_MM, "--workers", workers)
            _, megabytes = command_cost("head", studies[count], *options, pooled=False)
            seconds = time.monotonic() - start
            rows.append((title, f"{seconds:.1f}", f"{1000 * seconds / count:.1f}", f"{megabytes:.0f}"))
        show_table(rows)
