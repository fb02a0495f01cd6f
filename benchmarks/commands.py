"""Every command that reads scans, and its API twin, on small, usual and large inputs.

python -m benchmarks.commands [SEED]

Cold is the command in a fresh process, start-up included; warm is the twin's second call. The seed is new on
each run unless given. Training is left out, since `--minutes` sets its time.
"""

import secrets
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

import sonofetal
from benchmarks.timing import command_cost, cpu_seconds, process_seconds
from sonofetal.cli.console import show_table
from sonofetal.datasets.labelled import find_dataset
from sonofetal.geometry import transforms
from sonofetal.geometry.resample import resample, resample_labels
from tests.phantoms import PIXEL_MM, head_image

SIDES = (96, 208, 512)
"""The second has ten times the voxels of the first, and the third fifteen times those of the second."""


def as_cube(dataset: Path, side: int, folder: Path) -> Path:
    """A dataset's first scan and label, resampled to fill a cube of voxels."""
    case = find_dataset(dataset)[0]
    scan = sonofetal.load(case.path)
    grid = scan.grid.resized((side,) * 3)
    sonofetal.save(
        sonofetal.Volume(resample(scan, grid).array.astype(np.uint8), grid), folder / "imagesTr/a.nii.gz"
    )
    sonofetal.save(resample_labels(sonofetal.load(case.label), grid), folder / "labelsTr/a.nii.gz")
    return folder


def like_atlases(dataset: Path, folder: Path, seed: int) -> Path:
    """Five turned and stretched copies of its first case, at 128^3. `fuse` would refuse other women's."""
    case, rng = find_dataset(dataset)[0], np.random.default_rng(seed)
    scan, label = sonofetal.load(case.path), sonofetal.load(case.label)
    grid = scan.grid.resized((128,) * 3)
    for number in range(5):
        change = np.eye(3) + rng.normal(0, 0.04, (3, 3))
        moved = grid.moved(transforms.affine(change, grid.centre_mm - change @ grid.centre_mm))
        for part, volume in (("imagesTr", scan), ("labelsTr", label)):
            copy = sonofetal.Volume(resample_labels(volume, moved).array, grid)
            sonofetal.save(copy, folder / part / f"{number}.nii.gz")
    return folder


def measure(scratch: Path, side: int, seed: int) -> dict[str, str]:
    head = as_cube(
        sonofetal.simulate_brain(scratch / "heads", 1, seed=seed, protocol=True),
        side,
        scratch / f"head{side}",
    )
    womb = as_cube(
        sonofetal.simulate_placenta(scratch / "wombs", 1, seed=seed), side, scratch / f"womb{side}"
    )
    atlases = like_atlases(scratch / "wombs", scratch / "atlases", seed)
    picture, pixel_mm = scratch / f"{side}.png", PIXEL_MM * 110 / side
    Image.fromarray(head_image(seed)).resize((4 * side, 3 * side)).save(picture)
    outputs, brains, voxels = (
        (scratch / f"out{side}-{n}" for n in count()),
        scratch / f"brains{side}",
        min(side, 320),
    )
    sonofetal.run_brain(head, brains)
    jobs = {
        "inspect": (("inspect", head), lambda out: sonofetal.inspect(head, out)),
        "convert": (("convert", head), lambda out: sonofetal.convert(head, out)),
        "brain": (("brain", head), lambda out: sonofetal.run_brain(head, out)),
        "brain, slices": (
            ("brain", head, "--method", "slices"),
            lambda out: sonofetal.run_brain(head, out, method="slices"),
        ),
        "head": (
            ("head", picture, "--pixel-size", pixel_mm),
            lambda out: sonofetal.run_head(picture, out, pixel_size=pixel_mm),
        ),
        "placenta": (
            ("placenta", womb, "--model", "starter"),
            lambda out: sonofetal.run_placenta(womb, out, model="starter"),
        ),
        "fuse": (("fuse", womb, "--atlases", atlases), lambda out: sonofetal.run_fuse(womb, atlases, out)),
        "template": (
            ("template", brains, "--include-review"),
            lambda out: sonofetal.template(brains, out, include_review=True),
        ),
        "evaluate": (("evaluate", brains, "--truth", head), lambda out: sonofetal.evaluate(brains, head)),
        "simulate": (
            ("simulate", "brain", "-n", 1, "--voxels", voxels),
            lambda out: sonofetal.simulate_brain(out, 1, voxels=voxels),
        ),
    }
    cells = {}
    for name, (arguments, twin) in jobs.items():
        warm = cpu_seconds(lambda twin=twin: twin(next(outputs)), 1, warm_up=side == SIDES[0])
        output = () if name == "evaluate" else ("-o", next(outputs))
        try:
            cold, megabytes = command_cost(*arguments, *output, pooled=False)
            cells[name] = f"{cold:.1f} / {warm:.2f} s, {megabytes:.0f} MB"
        except subprocess.CalledProcessError:
            cells[name] = "refused"
    return cells


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else secrets.randbelow(10**6)
    with tempfile.TemporaryDirectory() as name:
        columns = [measure(Path(name), side, seed) for side in SIDES]
    header = (f"seed {seed}: cold / warm CPU, peak", *(f"{side}^3" for side in SIDES))
    show_table([header, *((job, *(column[job] for column in columns)) for job in columns[0])])
    ours, bare = (
        process_seconds(sys.executable, *rest)
        for rest in (("-m", "sonofetal", "--help"), ("-c", "import numpy"))
    )
    print(f"--help: {ours:.2f} s, {ours / bare:.1f}x a Python that imports NumPy")
