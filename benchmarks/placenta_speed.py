"""The whole placenta pipeline, with 35 atlases, beside greedy + ANTs alone with 5.

python -m benchmarks.placenta_speed [PEERS_PYTHON]
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import sonofetal
from benchmarks.fusion import run_peer
from benchmarks.timing import command_cost, cpu_seconds
from sonofetal.datasets.labelled import find_dataset
from sonofetal.metrics.overlap import overlap

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        atlases = sonofetal.simulate_placenta(scratch / "atlases", 35, seed=101, voxels=128, workers=1)
        # Four steps leave the starter's network as it is, and give the model these atlases.
        model = sonofetal.train_placenta(atlases, scratch / "model", start_from="starter", steps=4)
        for voxels in (256, 128):
            (case,) = find_dataset(
                sonofetal.simulate_placenta(scratch / str(voxels), 1, seed=104, voxels=voxels)
            )
            scan, truth = sonofetal.load(case.path), sonofetal.load(case.label).array
            found = sonofetal.segment_placenta(scan, model)
            warm = cpu_seconds(partial(sonofetal.segment_placenta, scan, model), warm_up=False)
            cold, megabytes = command_cost(
                "placenta", case.path, "-o", scratch / f"out{voxels}", "--model", model.folder
            )
            dice = overlap(found.mask.array, truth)["dice"]
            print(
                f"{voxels}^3: API {warm:.2f} s, command {cold:.2f} s and {megabytes:.0f} MB, Dice {dice:.3f}",
                flush=True,
            )
        if sys.argv[1:]:
            seconds, (mask,) = run_peer(
                sys.argv[1], "whole", scan, sonofetal.load_atlases(atlases)[:5], found.mask
            )
            dice = overlap(mask, truth)["dice"]
            print(
                f"peers: {seconds:.0f} s, Dice {dice:.3f}: {seconds / warm:.0f}x the API, "
                f"{seconds / cold:.0f}x the command"
            )
