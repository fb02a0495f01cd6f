"""The slice method, on data that it was not trained on, and beside the volume method.

python -m benchmarks.slices real TEMPLATE.nii.gz [--model MODEL]
python -m benchmarks.slices simulated LABEL_MAPS WORK [--model MODEL]
"""

import argparse
import time
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import sonofetal
from benchmarks.timing import cpu_seconds
from recipes.brain import label_maps
from sonofetal import Grid, ScanError, Volume
from sonofetal.brain.pose import Pose
from sonofetal.brain.predict import open_brain_model
from sonofetal.brain.slices import factors, stacks
from sonofetal.brain.slices.labels import derive_labels
from sonofetal.cli.console import show_summaries
from sonofetal.datasets.labelled import find_dataset
from sonofetal.evaluation.scores import true_pose
from sonofetal.evaluation.summary import WRONG_DEG
from sonofetal.geometry import transforms
from sonofetal.geometry.resample import resample
from sonofetal.models.runtime import Model, Runner
from sonofetal.training.core import export
from sonofetal.training.core.network import build
from sonofetal.training.slices.train import SliceOptions


def verdict(scan: Volume, true_axes: np.ndarray, model: Model) -> str:
    try:
        found = sonofetal.align_brain(scan, method="slices", model=model)
    except ScanError:
        return "refused"
    wrong = transforms.angle_deg(found.scan_to_brain, true_axes.T) > WRONG_DEG
    return f"{'wrong' if wrong else 'right'} and {found.status}"


def real(template: Volume, model: Model) -> None:
    rng, verdicts = np.random.default_rng(10), Counter()
    for signs, tilt_deg in product(product((1, -1), repeat=2), (0, 5, 10, 10, 15, 15, 15, 15)):
        front, top = np.eye(3)[:2] * np.array(signs)[:, None]
        turn = transforms.rotation(transforms.random_direction(rng) * np.radians(tilt_deg))
        turn = turn @ np.stack([np.cross(front, top), front, top], axis=1)
        moved = template.moved(
            transforms.affine(turn, rng.uniform(-5, 5, 3) - turn @ template.grid.centre_mm)
        )
        verdicts[verdict(resample(moved, Grid.centred((160,) * 3, 0.75)), turn, model)] += 1
    print(f"real template, four protocol poses with up to 15 degrees of tilt: {dict(verdicts)}")


def simulated(labels: Path, work: Path, model: Model) -> None:
    make = partial(sonofetal.simulate_brain, anatomy=label_maps(labels, held_out=True), voxels=128)
    axial, summaries = make(work / "axial", 100, seed=5, protocol=True), {}
    scans = [sonofetal.load(case.path) for case in find_dataset(axial)[:10]]
    for method, one in (("slices", model), ("volume", None)):
        sonofetal.run_brain(axial, work / method, method=method, model=one, voxel_mm=3)
        align = partial(sonofetal.align_brain, method=method, model=one)
        align(scans[0])
        start = time.process_time()
        for scan in scans:
            align(scan)
        seconds = {"align_brain, CPU s": round((time.process_time() - start) / len(scans), 2)}
        summaries[method] = sonofetal.evaluate(work / method, axial).groups["all"] | seconds
    show_summaries("simulated, axial", summaries)
    perfect_labels(axial, model)
    verdicts = Counter()
    for case in find_dataset(make(work / "any", 80, seed=6, headless_share=0.15)):
        truth = case.truth()
        found = verdict(
            sonofetal.load(case.path), np.array(truth.scan_to_brain or np.eye(4))[:3, :3].T, model
        )
        verdicts[f"no head, {found.split()[-1]}" if truth.headless else found] += 1
    print(f"simulated, any pose: {dict(verdicts)}")
    against_network_e(scans[0], model)


def perfect_labels(dataset: Path, model: Model) -> None:
    errors = []
    for case in find_dataset(dataset)[:60]:
        truth, mask = case.truth(), sonofetal.load(case.label)
        if not truth.eyes_mm:
            continue
        pose, matrix = true_pose(mask, truth), np.array(truth.scan_to_brain)
        grid = stacks.dense_grid(Pose(np.eye(3)[:, [2, 0, 1]], pose.centre_mm, pose.size_mm), -0.75, 0.75)
        stack = derive_labels(grid, mask, pose, truth.eyes)
        grey = stacks.cut_slices(stacks.standardise(sonofetal.load(case.path)), model.designs["slices"], grid)
        solve = partial(factors.solve, stack, grey, Volume(stack.answers["skull"] > 0.5, grid))
        angles = (
            factors.eye_angle_deg(transforms.apply(matrix, truth.eyes[0])),
            model.description.settings["eye_angle_deg"],
        )
        errors.append([transforms.angle_deg(solve(angle).scan_to_brain, matrix) for angle in angles])
    for name, column in zip(("each head's own", "the model's"), np.transpose(errors), strict=True):
        print(
            f"perfect labels, {name} eye angle: "
            f"median {np.median(column):.1f}, mean {column.mean():.1f} degrees in {len(column)} scans"
        )


def against_network_e(scan: Volume, model: Model) -> None:
    design, working = SliceOptions(preset="paper").design(), stacks.standardise(scan)
    full = Runner({"slices": export.to_onnx(build(design, 0))}, {"slices": design})
    grid = stacks.stack_grid(Pose(np.eye(3), scan.grid.centre_mm, 60), -0.3, 0.3, 4)
    ours, theirs = (
        cpu_seconds(partial(stacks.ask, one, stacks.cut_slices(working, one.designs["slices"], grid)), 2) / 4
        for one in (model, full)
    )
    print(f"a slice: {1000 * ours:.1f} ms; full-width E, {1000 * theirs:.0f} ms: {theirs / ours:.0f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", choices=("real", "simulated"))
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--model", type=Path)
    given = parser.parse_args()
    opened = open_brain_model(given.model, "slices")
    if given.data == "real":
        real(sonofetal.load(given.paths[0]), opened)
    else:
        simulated(*given.paths, opened)
