"""What training gives from few labels and little time.

python -m benchmarks.learning structures HIPPOCAMPUS WORK [--peer PYTHON]
python -m benchmarks.learning strokes WORK
"""

import argparse
import shutil
import subprocess
from pathlib import Path

import numpy as np

import sonofetal
from sonofetal import Volume
from sonofetal.cli.console import show_table
from sonofetal.datasets.labelled import find_dataset
from sonofetal.metrics.overlap import overlap
from sonofetal.simulate.strokes import Style, draw_strokes

MINUTES = 5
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


def dice_row(name: str, test: Path, found: list[Path]) -> tuple[str, ...]:
    scores = []
    for case, path in zip(find_dataset(test), found, strict=True):
        ours, theirs = (sonofetal.load(one).array for one in (path, case.label))
        pairs = ((ours == 1, theirs == 1), (ours == 2, theirs == 2), (ours > 0, theirs > 0))
        scores.append([overlap(*pair)["dice"] for pair in pairs])
    return (name, *(f"{dice:.3f}" for dice in np.mean(scores, axis=0)))


def structures(dataset: Path, work: Path, peer: Path | None) -> None:
    training, test = split(dataset, work)
    if not (work / "model/model.json").exists():
        sonofetal.train_placenta(training, work / "model", segment=["1", "2"], minutes=MINUTES)
    results = sonofetal.run_placenta(test, work / "results", model=work / "model", workers=1)
    rows = [dice_row("sonofetal", test, [work / "results" / one.case / "labels.nii.gz" for one in results])]
    if peer:
        script = Path(__file__).with_name("nnunet_peer.py")
        subprocess.run([peer, script, training, test, work / "peer", str(MINUTES)], check=True)
        rows.append(dice_row("nnU-Net", test, sorted(work.glob("peer/predicted/*.nii.gz"))))
    show_table([("real", "label 1", "label 2", "merged"), *rows])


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
