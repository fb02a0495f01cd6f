"""Masks from strokes, beside scikit-image's random walker.

python -m benchmarks.strokes accuracy DATASET [--skip N] [--walker N]
python -m benchmarks.strokes speed
"""

import argparse
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.segmentation import random_walker

import sonofetal
from benchmarks.timing import cpu_seconds
from sonofetal import Volume, mask_from_strokes
from sonofetal.cli.console import show_table
from sonofetal.datasets.labelled import find_dataset
from sonofetal.geometry import filters
from sonofetal.geometry.resample import resample, resample_labels
from sonofetal.metrics.overlap import overlap
from sonofetal.simulate.strokes import Style, correct, draw_strokes

CORRECTIONS = 10
BETAS, BLURS = (30, 130, 1000, 5000), (0, 1)
_WALKER_VOXELS = 150_000


def box_and_cross(mask: Volume, rng: np.random.Generator) -> np.ndarray:
    """A style that training never drew: a cross through the deepest point, and a rectangle around."""
    strokes = np.zeros(mask.grid.shape, np.uint8)
    box = mask.occupied_box()
    axis = int(rng.integers(3))
    margin = round(0.15 * np.cbrt(mask.array.sum()))
    for place in np.linspace(box[axis].start, box[axis].stop, 7)[1:-1].astype(int):
        section = mask.array.take(place, axis)
        drawn = np.moveaxis(strokes, axis, 0)[place]
        if not section.any():
            continue
        depth = ndimage.distance_transform_edt(section)
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        drawn[row] = drawn[:, column] = 1
        drawn *= depth > 0.4 * depth.max()
        filled = np.zeros_like(section)
        filled[ndimage.find_objects(section.view(np.uint8))[0]] = True
        filled = ndimage.maximum_filter(filled, 2 * margin + 1)
        drawn[ndimage.maximum_filter(filled, 3) & ~filled] = 2
    return strokes


STYLES = {
    "line and loop": lambda mask, rng: draw_strokes(mask, Style(), rng),
    "scribble and arcs, in three planes": lambda mask, rng: draw_strokes(
        mask, Style("scribble", "arcs", is_parallel=False), rng
    ),
    "dots": lambda mask, rng: draw_strokes(mask, Style("dots", "dots"), rng),
    "cross and box, unseen": box_and_cross,
}


def walk(
    scan: Volume, strokes: np.ndarray, beta: float, blur: float, voxels: float = _WALKER_VOXELS
) -> np.ndarray:
    """Within the strokes' box, at a step that leaves at most that many voxels."""
    part = Volume(strokes, scan.grid)
    box = part.occupied_box(round(0.15 * max(part.cropped(part.occupied_box()).grid.shape)))
    step = max(1, int(np.ceil(np.cbrt(strokes[box].size / voxels))))
    shape = [-(-n // step) for n in strokes[box].shape]
    grey = filters.blur(filters.shrink(scan.array[box], shape), blur)
    seeds = np.zeros(shape, np.uint8)
    for kind in (2, 1):
        seeds[filters.shrink(strokes[box] == kind, shape) > 0] = kind
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        shares = random_walker(grey / grey.max(), seeds, beta, "cg_j", return_full_prob=True)
    found = np.zeros(strokes.shape, bool)
    found[box] = filters.enlarge(shares[0], strokes[box].shape) > 0.5
    return found


def accuracy(dataset: Path, skip: int, walker_cases: int) -> None:
    """The walker's setting is its best for each style, chosen on the very cases that it is scored on."""
    cases = find_dataset(dataset)[skip:]
    rows = [(f"{len(cases)} cases", "first", f"after {CORRECTIONS}", f"first, on {walker_cases}", "walker")]
    for name, draw in STYLES.items():
        dice = []
        walked = []
        for number, case in enumerate(cases):
            rng = np.random.default_rng([16, number])
            scan = case.load()
            truth = sonofetal.load(case.label).array > 0
            strokes = draw(Volume(truth, scan.grid), rng)
            if number < walker_cases:
                found = (walk(scan, strokes, beta, blur) for beta in BETAS for blur in BLURS)
                walked.append([overlap(one, truth)["dice"] for one in found])
            mask = mask_from_strokes(scan, Volume(strokes, scan.grid))
            first = overlap(mask.array, truth)["dice"]
            box = Volume(truth | (mask.array > 0), scan.grid).occupied_box(8)
            for _ in range(CORRECTIONS):
                correct(strokes[box], mask.array[box] > 0, truth[box], rng)
                mask = mask_from_strokes(scan, Volume(strokes, scan.grid), mask)
            dice.append((first, overlap(mask.array, truth)["dice"]))
        against = (np.mean(dice[:walker_cases], axis=0)[0], np.mean(walked, axis=0).max()) if walked else ()
        rows.append((name, *(f"{figure:.3f}" for figure in (*np.mean(dice, axis=0), *against))))
    show_table([(*row, "", "")[:5] for row in rows])


def speed() -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        (case,) = find_dataset(sonofetal.simulate_placenta(scratch, 1, seed=160, voxels=192))
        grid = case.load().grid.resized((256,) * 3)
        scan = Volume(resample(case.load(), grid).array.astype(np.uint8), grid)
        truth = resample_labels(sonofetal.load(case.label), grid).array > 0
    strokes = draw_strokes(Volume(truth, grid), Style(), rng)
    first = partial(mask_from_strokes, scan, Volume(strokes.copy(), grid))
    mask = first()
    correct(strokes, mask.array > 0, truth, rng)
    work = {
        "the first mask": first,
        "one more stroke": partial(mask_from_strokes, scan, Volume(strokes, grid), mask),
        "the walker, on a coarsened box": partial(walk, scan, strokes, 130, 1),
        "the walker, on the box's own voxels": partial(walk, scan, strokes, 130, 1, np.inf),
    }
    with filters.one_thread():
        show_table([("256^3", "CPU s"), *((name, f"{cpu_seconds(one):.2f}") for name, one in work.items())])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=("accuracy", "speed"))
    parser.add_argument("dataset", type=Path, nargs="?")
    parser.add_argument(
        "--skip", type=int, default=0, help="Leave out the first cases, which chose settings."
    )
    parser.add_argument("--walker", type=int, default=8, help="How many cases the random walker gets.")
    arguments = parser.parse_args()
    if arguments.job == "speed":
        speed()
    else:
        accuracy(arguments.dataset, arguments.skip, arguments.walker)
