"""Registration and label fusion beside greedy and ANTs: CPU seconds on one thread, and Dice.

    python benchmarks/fusion.py stages|whole|settings [--peers PYTHON] [--targets N]
    python benchmarks/fusion.py dataset --dataset FOLDER [--peers PYTHON]

PYTHON is that of an environment with picsl-greedy, antspyx and SimpleITK. Without it, only our side runs.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import sonofetal
from sonofetal.datasets.labelled import find_dataset
from sonofetal.fusion import joint
from sonofetal.fusion.atlas import Atlas
from sonofetal.fusion.multi_atlas import PAPER_SETTINGS, FusionSettings, fuse, fuse_warped, warp_atlases
from sonofetal.geometry import Volume, filters
from sonofetal.metrics.overlap import overlap
from sonofetal.registration.deformable import DeformableSettings, register_deformable
from sonofetal.registration.pyramid import Channel, Pyramid

ATLASES = 5
DEFAULT = FusionSettings()
VARIANTS = {
    "default": DEFAULT,
    "majority vote": replace(DEFAULT, method="vote"),
    "5 atlases": replace(DEFAULT, atlas_count=5),
    "all atlases": replace(DEFAULT, atlas_count=None),
    "paper": PAPER_SETTINGS,
}


class Table:
    """Means over the targets, and each side's speed beside the peer of its group."""

    def __init__(self):
        self.rows = defaultdict(list)

    def add(self, group, side, seconds, results, truth):
        dice = np.mean([overlap(result, truth)["dice"] for result in results])
        self.rows[group, side].append((seconds, dice))
        print(f"  {group}, {side}: {seconds:.2f} s, Dice {dice:.4f}", file=sys.stderr, flush=True)

    def show(self):
        means = {key: np.mean(values, axis=0) for key, values in self.rows.items()}
        print("| Task | Side | CPU seconds | Dice | Speed-up |\n|---|---|---|---|---|")
        for (group, side), (seconds, dice) in means.items():
            peer = means.get((group, "peer")) if side != "peer" else None
            ratio = "" if peer is None or not seconds else f"{peer[0] / seconds:.0f}x"
            print(f"| {group} | {side} | {seconds:.2f} | {dice:.3f} | {ratio} |")


def timed(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def run_peer(python, task, scan, atlases, mask=None):
    """The peer's CPU seconds and its masks, on the scan's grid."""
    volumes = {"scan": scan} | ({} if mask is None else {"mask": mask})
    for n, atlas in enumerate(atlases):
        volumes |= {f"image{n}": atlas.image, f"labels{n}": atlas.labels}
    with tempfile.TemporaryDirectory() as name:
        for key, volume in volumes.items():
            sonofetal.save(Volume(volume.array.astype(np.float32), volume.grid), Path(name, f"{key}.nii"))
        script = Path(__file__).with_name("fusion_peers.py")
        subprocess.run([python, script, task, name, str(len(atlases))], check=True, stdout=subprocess.DEVNULL)
        return float(Path(name, "seconds.txt").read_text()), np.load(Path(name, "results.npy"))


def load_atlases(dataset):
    atlases = []
    for case in find_dataset(dataset):
        image = sonofetal.load(case.path)
        atlases.append(Atlas(case.case, image, sonofetal.load_mask(case.label, image.grid, "all")))
    return atlases


def save_dataset(atlases, folder):
    for atlas in atlases:
        sonofetal.save(atlas.image, folder / f"imagesTr/{atlas.name}.nii.gz")
        sonofetal.save(atlas.labels, folder / f"labelsTr/{atlas.name}.nii.gz")


def degraded(labels):
    """A stand-in for a network's prediction: the true mask, blurred, with its edge pushed about."""
    soft = filters.blur(labels.array > 0, 4 / labels.grid.spacing_mm)
    noise = filters.smooth_noise(soft.shape, 10, np.random.default_rng(np.count_nonzero(labels.array)))
    return Volume(soft + 0.25 * noise * np.minimum(6 * soft, 1) > 0.5, labels.grid)


def deform(scan, atlases, finest_mm):
    fixed, results = Pyramid(scan), []
    for atlas in atlases:
        warp = register_deformable([Channel(fixed, atlas.pyramid)], scan.grid, np.eye(4), finest_mm=finest_mm)
        results.append(atlas.warped(warp, 0).labels.array)
    return results


def stages(table, peers, target, atlases):
    """Each stage alone: both sides get the same box and the same inputs, from our stage before."""
    prior = degraded(target.labels)

    def placed(settings):
        warped = warp_atlases(target.image, atlases, prior=prior, settings=settings)
        box = fuse_warped(target.image, warped, VARIANTS["majority vote"]).box
        return (
            target.image.cropped(box),
            target.labels.array[box],
            [Atlas(w.name, w.image, w.labels) for w in warped],
        )

    scan, truth, moved = placed(replace(DEFAULT, deformable=DeformableSettings(iterations=())))
    table.add("deformable", "affine alone", 0, [atlas.labels.array for atlas in moved], truth)
    default_mm = np.cbrt(prior.occupied_ml() * 1000) / DEFAULT.voxels_across
    table.add("deformable", "ours, as in fuse", *timed(deform, scan, moved, default_mm), truth)
    table.add("deformable", "ours, every voxel", *timed(deform, scan, moved, 0.0), truth)
    if peers:
        table.add("deformable", "peer", *run_peer(peers, "deformable", scan, moved), truth)

    scan, truth, moved = placed(DEFAULT)
    images, codes = [atlas.image.array for atlas in moved], [atlas.labels.array for atlas in moved]
    mask = np.any(codes, axis=0)
    as_ants = FusionSettings(patch_radius=2, search_radius=3, alpha=0.1, beta=2, sparse_search=False)
    seconds, shares = timed(joint.joint_fusion, scan.array, images, codes, 2, mask, as_ants)
    table.add("fusion", "ours", seconds, [shares[1] > 0.5], truth)
    if peers:
        seconds, theirs = run_peer(peers, "fusion", scan, moved, Volume(mask, scan.grid))
        table.add("fusion", "peer", seconds, theirs, truth)
        differing = np.count_nonzero(theirs[0] != (shares[1] > 0.5))
        print(f"{target.name}: fusion differs from ANTs at {differing} of {mask.sum()} mask voxels")


def run_command(target, dataset):
    """CPU seconds and result of `sonofetal fuse`, start-up and files included."""
    with tempfile.TemporaryDirectory() as name:
        sonofetal.save(target.image, scan := Path(name, "scan.nii.gz"))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "sonofetal", "fuse", scan, "--atlases", dataset, "-o", f"{name}/out"]
        done = subprocess.run(command, capture_output=True, text=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        return seconds, [sonofetal.load_mask(Path(name, "out/scan/mask.nii.gz"), target.image.grid).array]


def whole(table, peers, target, atlases):
    truth = target.labels.array
    for group, prior in (("no prior", None), ("prior", degraded(target.labels))):
        fresh = [replace(atlas) for atlas in atlases]  # Without the pyramids of earlier scans.
        try:
            seconds, fusion = timed(fuse, target.image, fresh, prior=prior)
        except sonofetal.ScanError as error:
            print(f"{target.name}, {group}: refused, as {error}")
            continue
        table.add(group, "ours, API", seconds, [fusion.labels.array], truth)
        if peers:
            table.add(group, "peer", *run_peer(peers, "whole", target.image, atlases, prior), truth)


def variants(table, target, atlases, prior):
    for name, settings in VARIANTS.items():
        seconds, fusion = timed(fuse, target.image, atlases, prior=prior, settings=settings)
        table.add("settings", name, seconds, [fusion.labels.array], target.labels.array)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["stages", "whole", "settings", "dataset"])
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--targets", type=int, help="scans to segment; 3 if simulated, or else all")
    parser.add_argument("--dataset", type=Path, help="every fourth case is a target, the rest are atlases")
    options, table = parser.parse_args(), Table()
    if (options.task == "dataset") != bool(options.dataset):
        parser.error("--dataset goes with the task 'dataset'")
    os.environ |= {"OMP_NUM_THREADS": "1", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"}
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        if options.dataset:
            cases = load_atlases(options.dataset)
            targets, atlases = cases[::4][: options.targets], [case for n, case in enumerate(cases) if n % 4]
            save_dataset(atlases, Path(name, "atlases"))
        else:
            count = 35 if options.task == "settings" else ATLASES
            atlases, targets = (
                load_atlases(
                    sonofetal.simulate_placenta(Path(name, part), n, seed=seed, voxels=128, workers=1)
                )
                for part, n, seed in (("atlases", count, 101), ("targets", options.targets or 3, 103))
            )
        fuse(atlases[0].image, atlases[:2], prior=atlases[0].labels)  # Compiles or loads the kernels.
        for target in targets:
            truth = target.labels.array
            if options.task == "stages":
                stages(table, options.peers, target, atlases)
            elif options.task == "whole":
                whole(table, options.peers, target, atlases)
            elif options.task == "settings":
                table.add("settings", "prior alone", 0, [(prior := degraded(target.labels)).array], truth)
                variants(table, target, atlases, prior)
            else:
                variants(table, target, atlases, None)
                table.add("settings", "the command", *run_command(target, Path(name, "atlases")), truth)
                if options.peers:
                    table.add(
                        "settings", "peer", *run_peer(options.peers, "dataset", target.image, atlases), truth
                    )
    table.show()
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
