"""Whether wrong results on simulated 3D scans pass as `ok`, and whether wrong labels are named.

python -m benchmarks.checks brain LABEL_MAPS
python -m benchmarks.checks placenta [--model MODEL]
python -m benchmarks.checks labels DATASET...
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import sonofetal
from benchmarks import spoiled_scans
from recipes.brain import label_maps
from sonofetal import ScanError, Volume
from sonofetal.cli.console import show_table
from sonofetal.datasets.label_check import check_label
from sonofetal.datasets.labelled import find_dataset
from sonofetal.geometry import filters
from sonofetal.geometry.prepare import prepare
from sonofetal.simulate.atlas import Atlas
from sonofetal.simulate.brain_scan import WEEKS, simulate_head
from sonofetal.simulate.head import Head
from sonofetal.simulate.placenta_scan import WEEKS as PLACENTA_WEEKS
from sonofetal.simulate.placenta_scan import simulate_visit
from sonofetal.simulate.pregnancy import Pregnancy

SEED, BRAIN_SEED = 1402, 1405
"""Neither has chosen a threshold of what it is used for."""
HEADS, TWINS, PLACENTAS = 120, 50, 120
STATUSES = ("ok", "review", "refused")
Tally = Counter[tuple[str, str]]
"""How many scans of each kind had each outcome."""


def show(title: str, tally: Tally, outcomes: tuple[str, ...]) -> None:
    kinds = dict.fromkeys(kind for kind, _ in tally)
    show_table([(title, *outcomes), *((kind, *(tally[kind, one] for one in outcomes)) for kind in kinds)])


def aligned(scan: Volume) -> tuple[str, float, float]:
    """The status that `brain` gives, with the HC and the quality."""
    try:
        brain = sonofetal.align_brain(scan)
    except ScanError:
        return "refused", np.nan, 0.0
    try:
        head = sonofetal.measure_brain(brain)
    except ScanError:
        return brain.status, np.nan, brain.quality
    return "review" if head.doubts else brain.status, head.hc_mm, brain.quality


def brain(labels: Path) -> None:
    paths = label_maps(labels, held_out=True)
    atlases = [Atlas.from_labels(path.parent.name, sonofetal.load(path)) for path in paths]
    tally: Tally = Counter()
    ranked = []
    for number in range(HEADS):
        rng = np.random.default_rng([BRAIN_SEED, number])
        head = Head.draw(atlases[number % len(atlases)], rng.uniform(*WEEKS), rng)
        made = simulate_head(head, 128, rng)
        fill = spoiled_scans.FILLS[number % len(spoiled_scans.FILLS)]
        whole = spoiled_scans.filled(made.scan, np.zeros(made.scan.grid.shape, bool), fill, rng)
        scans = {
            "whole": made.scan,
            "whole, outside filled": whole,
            "25-40% out of view": spoiled_scans.cut_off(
                made.scan, made.mask, rng.uniform(0.25, 0.4), fill, rng
            ),
            "10-40% in shadow": spoiled_scans.shadowed(made.scan, made.mask, rng.uniform(0.1, 0.4), rng),
        }
        quality = {}
        for kind, scan in scans.items():
            status, hc_mm, quality[kind] = aligned(scan)
            tally[kind, status] += 1
            is_wrong = abs(hc_mm / made.truth["hc_mm"] - 1) > 0.06 and head.atlas.name == "typical"
            tally[kind, "typical, ok, HC over 6% off"] += status == "ok" and is_wrong
        if quality["whole"]:
            ranked.append(quality["whole"] > quality["10-40% in shadow"])
    for number in range(TWINS):
        rng = np.random.default_rng([BRAIN_SEED, number, 2])
        weeks = rng.uniform(16, 32) + rng.uniform(0, 2, 2)
        heads = [Head.draw(atlases[rng.integers(len(atlases))], age, rng) for age in weeks]
        tally["twins", aligned(spoiled_scans.twins(heads, 144, rng))[0]] += 1
    show("simulated heads", tally, (*STATUSES, "typical, ok, HC over 6% off"))
    print(f"quality ranks the clear scan above its shadowed copy in {sum(ranked)} of {len(ranked)}")


def placenta(model: str) -> None:
    tally: Tally = Counter()
    for number in range(PLACENTAS):
        rng = np.random.default_rng([SEED, number, 3])
        scan, labels = simulate_visit(Pregnancy.draw(rng.uniform(*PLACENTA_WEEKS), rng), 128, rng)
        mask = labels.mask(labels.segments[:1])
        scans = {"as simulated": scan}
        if number % 3 == 0:
            scans["20-45% in shadow"] = spoiled_scans.shadowed(scan, mask, rng.uniform(0.2, 0.45), rng)
        for kind, one in scans.items():
            try:
                found = sonofetal.segment_placenta(one, model)
            except ScanError:
                tally[kind, "refused"] += 1
                continue
            # Every result of the starter model is `review` for that reason alone.
            status = "review" if set(found.flags) - {"starter_model"} else "ok"
            tally[kind, status] += 1
            tally[kind, f"{status}, over 20% off"] += abs(found.placenta_ml / mask.occupied_ml() - 1) > 0.2
    show("simulated placentas", tally, (*STATUSES, "ok, over 20% off", "review, over 20% off"))


def versions(label: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    yield "right", label
    width = np.cbrt(label.sum())
    wobble = filters.smooth_noise(label.shape, np.array(label.shape) / (0.5 * width), rng)
    yield "right, roughly drawn", filters.blur(label, 0.1 * width) > np.clip(0.45 + 0.15 * wobble, 0.1, 0.8)
    for axis in range(3):
        yield "flipped", np.flip(label, axis)


def labels(dataset: Path) -> None:
    tally: Tally = Counter()
    rng = np.random.default_rng(SEED)
    for scan in find_dataset(dataset):
        image = scan.load()
        label = sonofetal.load(scan.label).array > 0
        prepared = prepare(image)
        for kind, version in versions(label, rng) if label.any() else ():
            try:
                check_label(prepared, Volume(version, image.grid))
                tally[kind, "passed"] += 1
            except ScanError:
                tally[kind, "named"] += 1
    show(dataset.name, tally, ("passed", "named"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("which", choices=("brain", "placenta", "labels"))
    parser.add_argument("paths", type=Path, nargs="*")
    parser.add_argument("--model", default="starter")
    given = parser.parse_args()
    if given.which == "brain":
        brain(*given.paths)
    elif given.which == "placenta":
        placenta(given.model)
    else:
        for path in given.paths:
            labels(path)
