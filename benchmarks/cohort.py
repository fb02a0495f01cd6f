"""How a study's cost grows with its size and its workers: python -m benchmarks.cohort

It runs `head`, whose scans are the cheapest, so the runner's own share shows most. Use an idle machine.
"""

import tempfile
import time
from pathlib import Path

from PIL import Image

from benchmarks.timing import command_cost
from sonofetal.cli.console import show_table
from tests.phantoms import PIXEL_MM, head_image


def study(folder: Path, count: int) -> Path:
    folder.mkdir()
    heads = [head_image(number, number / 30) for number in range(20)]
    for number in range(count):
        pixels = heads[number % 20].copy()
        pixels[0, :2] = divmod(number, 256)  # Copies of a file would share a row.
        Image.fromarray(pixels).save(folder / f"{number}.png", compress_level=1)
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch, rows = Path(name), [("run", "wall s", "ms a scan", "peak MB of any process")]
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
