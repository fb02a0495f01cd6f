"""How soon the editor answers in Chromium, at 256^3 with 2,000 rows: python -m benchmarks.editor WORK

Each time runs from the key or the pen's lifting until the pictures are drawn. Use an idle Linux machine.
"""

import json
import re
import shutil
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import sync_playwright

import sonofetal
from sonofetal import Volume
from sonofetal.cli.console import show_table
from sonofetal.geometry.resample import resample
from tests.browsing import CHROMIUM, User, served

SCANS, ROWS, VISITS = 6, 2000, 60
TIMER = """() => {
    const draw = CanvasRenderingContext2D.prototype.drawImage;
    const seen = new WeakSet();
    CanvasRenderingContext2D.prototype.drawImage = function (image, ...place) {
        draw.call(this, image, ...place);
        if (!seen.has(image)) window.drawnAt.push(performance.now());
        seen.add(image);
    };
    const begin = () => Object.assign(window, { begunAt: performance.now(), drawnAt: [] });
    for (const name of ["keydown", "pointerup"]) addEventListener(name, begin, true);
    begin();
}"""


def study(work: Path) -> Path:
    """A few heads are run, and their cases are copied. Neighbours in the queue are of different scans."""
    heads = sonofetal.simulate_brain(work / "heads", SCANS, seed=171, weeks=(22, 32), voxels=192)
    for path in sorted(heads.glob("imagesTr/*")):
        scan = sonofetal.load(path)
        grid = scan.grid.resized((256,) * 3)
        sonofetal.save(Volume(resample(scan, grid).array.astype(np.uint8), grid), work / "scans" / path.name)
    results = sonofetal.run_brain(work / "scans", work / "few")
    shutil.rmtree(work / "many", ignore_errors=True)
    for number in range(ROWS):
        result = results[number % SCANS]
        folder = work / "many" / f"{number:04}"
        shutil.copytree(
            work / "few" / result.case, folder, copy_function=lambda old, new: Path(new).hardlink_to(old)
        )
        for name in ("result.json", ".record.json"):
            (folder / name).unlink()
            (folder / name).write_text(json.dumps(result.with_fields(case=folder.name).as_json()))
    sonofetal.measure(work / "many")
    return work / "many"


def drawn_ms(user: User, pictures: int) -> float:
    user.wait_for_function(f"() => drawnAt.length >= {pictures}", polling=100)
    return user.evaluate(f"drawnAt[{pictures - 1}] - begunAt")


def megabytes(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def main(work: Path) -> None:
    folder = study(work)
    times: dict[str, list[float]] = {}
    memory = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        user = User(browser.new_page(viewport={"width": 1366, "height": 768}))
        start = time.monotonic()
        with served(folder) as server:
            user.goto(server.address, timeout=0)
            times["start, to the first pictures"] = [1000 * (user.wait() and time.monotonic() - start)]
            user.evaluate(TIMER)
            user.select_option("#order", "case")
            user.open("0000")

            def timed(name: str, key: str, pictures: int) -> None:
                user.keyboard.press(key)
                times.setdefault(name, []).append(drawn_ms(user, pictures))

            for visit in range(VISITS):
                user.wait().wait_for_timeout(2000)
                timed("a slice", "ArrowRight", 1)
                if visit % 6 == 5:
                    origin, right, down = user.push("Stroke out").plane("linked-0")
                    edge = origin + 5.5 * user.number("icv_ml") ** (1 / 3) * down
                    user.drag("linked-0", edge - 4 * right, edge + 4 * right)
                    times.setdefault("a stroke's outline", []).append(drawn_ms(user, 3))
                    times.setdefault("a stroke's numbers, saved", []).append(drawn_ms(user, 11))
                    user.wait_for_timeout(2000)
                timed("accept, and the next scan", "a", 8)
                memory.append(megabytes(server.process.pid))
            for number in range(10):
                user.wait().wait_for_timeout(2000)
                user.fill("#search", f"{1002 + 101 * number % 990}")
                timed("a scan that was not read ahead", "Enter", 8)
    rows = [(name, f"{median(each):.0f}", f"{max(each):.0f}") for name, each in times.items()]
    show_table([("ms", "median", "worst"), *rows])
    peaks = (f"{max(part):.0f}" for part in np.array_split(memory, 4))
    show_table([("the server's MB, by quarter of the session", *peaks)])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
