"""The accuracy of the brain model, on data that it was not trained on.

python -m benchmarks.brain_accuracy real TEMPLATE.nii.gz [NO_HEAD.nii.gz ...] [--model MODEL]
python -m benchmarks.brain_accuracy simulated LABEL_MAPS WORK [--model MODEL]
"""

import argparse
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import sonofetal
from recipes.brain import label_maps
from sonofetal import Grid, ScanError, Volume
from sonofetal.cli.console import show_summaries, show_table
from sonofetal.evaluation.summary import WRONG_DEG
from sonofetal.geometry import filters, transforms
from sonofetal.geometry.resample import coarsen, resample
from sonofetal.simulate.atlas import Atlas
from sonofetal.simulate.brain_scan import simulate_head
from sonofetal.simulate.head import Head

POSES = 100


def degrade(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Surroundings brighter than the brain, haze over the half nearer the probe, and Rayleigh speckle."""
    head = grey > 0
    usual = grey[head].mean()
    middle = np.nonzero(head)[2].mean()
    haze = 0.7 * np.clip((middle - np.arange(grey.shape[2])) / 10 + 0.5, 0, 1)
    scene = np.where(head, grey * (1 - haze) + haze * 1.3 * usual, usual * rng.uniform(1.2, 2.5))
    return scene * np.hypot(*(filters.blur(rng.standard_normal(grey.shape), 0.6) for _ in range(2)))


def real(template: Volume, no_heads: list[Path], model: Path | None) -> None:
    rows = [
        ("real template", "right way round", "median spread", "largest", "mean offset xyz", "mL", "statuses")
    ]
    for name in ("as it is", "degraded"):
        rng, turns, volumes, statuses = np.random.default_rng(10), [], [], Counter()
        for _ in range(POSES):
            turn = transforms.random_rotation(rng)
            move = transforms.affine(turn, rng.uniform(-10, 10, 3) - turn @ template.grid.centre_mm)
            scan = resample(template.moved(move), Grid.centred((160,) * 3, 0.85))
            try:
                found = sonofetal.align_brain(
                    Volume(degrade(scan.array, rng), scan.grid) if name == "degraded" else scan, model=model
                )
            except ScanError:
                statuses["refused"] += 1
                continue
            statuses[" ".join(found.flags) or "ok"] += 1
            if transforms.angle_deg(left := found.scan_to_brain[:3, :3] @ turn, np.eye(3)) < WRONG_DEG:
                turns.append(left)
                volumes.append(found.icv_ml)
        mean = Rotation.from_matrix(turns).mean()
        spread = [transforms.angle_deg(turn, mean.as_matrix()) for turn in turns]
        figures = (f"{np.median(spread):.2f}", f"{max(spread):.2f}", mean.as_rotvec(degrees=True).round(1))
        rows.append((name, f"{len(turns)}/{POSES}", *figures, f"{np.mean(volumes):.0f}", dict(statuses)))
    show_table(rows)
    invariance(template, model)
    for path in no_heads:
        try:
            print(f"{path.name}: NOT refused, {sonofetal.align_brain(path, model=model).status}")
        except ScanError as error:
            print("refused:", error)


def invariance(scan: Volume, model: Path | None) -> None:
    def on(spacing: tuple[float, ...]) -> Volume:
        shape = (scan.grid.extent_mm / spacing).round().astype(int).tolist()
        return resample(coarsen(scan, min(spacing)), scan.grid.resized(shape))

    padded = np.pad(scan.array, 40)
    changes = {
        "axes reordered and flipped": lambda: scan.turned(transforms.CUBE_SYMMETRIES[37]),
        "0.2 mm voxels": lambda: on((0.2, 0.2, 0.2)),
        "1.5 mm voxels": lambda: on((1.5, 1.5, 1.5)),
        "0.3 x 0.8 x 1.5 mm voxels": lambda: on((0.3, 0.8, 1.5)),
        "grey x 0.001 - 5": lambda: Volume(scan.array * 0.001 - 5, scan.grid),
        "gamma 0.5": lambda: Volume(np.sqrt(scan.array, dtype=np.float32), scan.grid),
        "zero padding": lambda: Volume(
            padded, Grid(padded.shape, scan.grid.affine @ transforms.affine(np.eye(3), -40))
        ),
    }
    first, rows = sonofetal.align_brain(scan, model=model), [("change", "pose, degrees", "volume")]
    for name, change in changes.items():
        other = sonofetal.align_brain(change(), model=model)
        angle = transforms.angle_deg(other.scan_to_brain, first.scan_to_brain)
        rows.append((name, f"{angle:.2f}", f"{other.icv_ml / first.icv_ml - 1:+.1%}"))
    show_table(rows)


def simulated(labels: Path, work: Path, model: Path | None) -> None:
    anatomy = label_maps(labels, held_out=True)
    scans = sonofetal.simulate_brain(
        work / "scans", 1000, seed=13, anatomy=anatomy, voxels=128, headless_share=0.12
    )
    sonofetal.run_brain(scans, work / "results", model=model, voxel_mm=3)
    show_summaries("simulated", sonofetal.evaluate(work / "results", scans).groups)
    two_poses([Atlas.from_labels("", sonofetal.load(path)) for path in anatomy], model)


def two_poses(atlases: list[Atlas], model: Path | None) -> None:
    """Each head's scan is turned and resampled; and the head is scanned anew, in another pose and scene.

    A new scan draws the skull's thickness anew too, so each HC is taken as a share of its own truth.
    """

    def share(scan: Volume, true_mm: float) -> float:
        with suppress(ScanError):
            return sonofetal.measure_brain(sonofetal.align_brain(scan, model=model)).hc_mm / true_mm
        return np.nan

    gaps = []
    for number in range(30):
        rng = np.random.default_rng([4, number])
        head = Head.draw(atlases[number % len(atlases)], rng.uniform(16, 36), rng)
        first, second = (simulate_head(head, 128, rng) for _ in range(2))
        moved = first.scan.moved(transforms.affine(transforms.random_rotation(rng)))
        turned = resample(moved, Grid.centred((150,) * 3, moved.grid.spacing_mm, moved.grid.centre_mm))
        others = share(turned, first.truth["hc_mm"]), share(second.scan, second.truth["hc_mm"])
        gaps.append(100 * np.abs(np.subtract(others, share(first.scan, first.truth["hc_mm"]))))
    for name, column in zip(("turned", "scanned anew"), np.transpose(gaps), strict=True):
        known = column[~np.isnan(column)]
        print(
            f"HC of one head {name}, {len(known)} pairs: "
            f"median {np.median(known):.2f}% apart, mean {known.mean():.2f}%"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", choices=("real", "simulated"))
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    if arguments.data == "real":
        real(sonofetal.load(arguments.paths[0]), arguments.paths[1:], arguments.model)
    else:
        simulated(*arguments.paths, arguments.model)
