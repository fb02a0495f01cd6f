"""What training gives from few labels and little time.

python -m benchmarks.learning structures HIPPOCAMPUS WORK [--peer PYTHON]
python -m benchmarks.learning strokes WORK

A run of nnU-Net that is finished in WORK/peer is used again.
"""

import argparse
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import sonofetal
from benchmarks.timing import command_cost, cpu_seconds
from sonofetal import Volume
from sonofetal.cli.console import show_table
from sonofetal.datasets.labelled import find_dataset
from sonofetal.metrics.overlap import overlap
from sonofetal.simulate.strokes import Style, draw_strokes

PEER_MINUTES = 30
STRUCTURE_STEPS = 380
"""With all that goes before and after them, under two minutes on one AVX2 core. `minutes=` would go by the
clock, and so depend on what else the machine does."""
TEST_CASES = 12
STROKED_SCANS, UNSEEN_SCANS, STEPS = 12, 16, 300


def split(dataset: Path, work: Path) -> tuple[Path, Path]:
    """The last cases are the test."""
    cases = find_dataset(dataset)
    for name, part in (("training", cases[:-TEST_CASES]), ("test", cases[-TEST_CASES:])):
        for case in part:
            for folder, path in (("imagesTr", case.path), ("labelsTr", case.label)):
                (work / name / folder).mkdir(parents=True, exist_ok=True)
                shutil.copy(path, work / name / folder)
    return work / "training", work / "test"


def mean_dice(test: Path, found: Path) -> list[str]:
    """Of each label and of both merged. The masks in `found` are named as their scans."""
    scores = []
    for case in find_dataset(test):
        ours, theirs = (sonofetal.load(one).array for one in (found / case.path.name, case.label))
        pairs = ((ours == 1, theirs == 1), (ours == 2, theirs == 2), (ours > 0, theirs > 0))
        scores.append([overlap(*pair)["dice"] for pair in pairs])
    return [f"{dice:.3f}" for dice in np.mean(scores, axis=0)]


def structures(dataset: Path, work: Path, peer: Path | None) -> None:
    """Our training is timed as a whole command, and nnU-Net's by its steps alone."""
    training, test = split(dataset, work)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        choices = ("--segment", 1, "--segment", 2, "--steps", STRUCTURE_STEPS)
        seconds, _ = command_cost(
            "train", "placenta", training, "-o", scratch / "model", *choices, pooled=False
        )
        model = sonofetal.Model(scratch / "model")
        scans = [case.path for case in find_dataset(test)]

        def segment(paths: list[Path]) -> None:
            """From file to file, as nnU-Net is timed."""
            for path in paths:
                sonofetal.save(sonofetal.segment_placenta(path, model).labels.volume, scratch / path.name)

        segment([find_dataset(training)[0].path])  # Loading the model is timed on neither side.
        ours = cpu_seconds(partial(segment, scans), warm_up=False) / len(scans)
        rows = [("sonofetal", f"{seconds / 60:.2f}", *mean_dice(test, scratch), f"{ours:.2f}")]
    if peer and not (work / "peer/seconds.txt").exists():
        script = Path(__file__).with_name("nnunet_peer.py")
        subprocess.run([peer, script, training, test, work / "peer", str(PEER_MINUTES)], check=True)
    if (work / "peer/seconds.txt").exists():
        theirs = float((work / "peer/seconds.txt").read_text())
        rows.append(
            ("nnU-Net", str(PEER_MINUTES), *mean_dice(test, work / "peer/predicted"), f"{theirs:.2f}")
        )
    show_table([("real", "CPU minutes to train", "label 1", "label 2", "merged", "CPU s a scan"), *rows])


def strokes(work: Path) -> None:
    """The tutorial's route without its corrections, beside the same training on the true labels."""
    scans = sonofetal.simulate_placenta(work / "scans", STROKED_SCANS, seed=161, voxels=128)
    unseen = sonofetal.simulate_placenta(work / "unseen", UNSEEN_SCANS, seed=162, voxels=128)
    for number, case in enumerate(find_dataset(scans)):
        truth = sonofetal.load(case.label)
        drawn = draw_strokes(Volume(truth.array > 0, truth.grid), Style(), np.random.default_rng(number))
        sonofetal.save(Volume(drawn, truth.grid), work / "strokes" / f"{case.case}.nii.gz")
    sonofetal.label(scans, work / "labelled", strokes=work / "strokes", structure="placenta")
    rows = [("simulated", "Dice on unseen scans")]
    for name, dataset in (("true labels", scans), ("strokes", work / "labelled")):
        model = work / f"model from {name}"
        if not (model / "model.json").exists():
            sonofetal.train_placenta(dataset, model, steps=STEPS)
        sonofetal.run_placenta(unseen, work / f"results from {name}", model=model, workers=1)
        evaluation = sonofetal.evaluate(work / f"results from {name}", unseen)
        rows.append((name, f"{np.mean([row.get('dice', 0) for row in evaluation.rows]):.3f}"))
    show_table(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=("structures", "strokes"))
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--peer", type=Path, help="A Python that has nnunetv2.")
    arguments = parser.parse_args()
    if arguments.job == "structures":
        structures(*arguments.paths, arguments.peer)
    else:
        strokes(*arguments.paths)
