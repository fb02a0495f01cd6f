"""Brain alignment against a network the size of Oxford's BEAN aligner: python -m benchmarks.brain_speed"""

import tempfile
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import mean

import torch
from torch import nn

import sonofetal
from benchmarks.timing import command_cost, cpu_seconds
from sonofetal.cli.console import show_table
from sonofetal.geometry.resample import resample

SCANS = 12


def baseline_seconds() -> float:
    """Two encoders at 160^3, each with five levels of two 3x3x3 convolutions, 16 to 256 wide: 280 GFLOP."""
    torch.set_num_threads(1)
    layers = []
    for a, b in pairwise((1, 16, 32, 64, 128, 256)):
        layers += [
            nn.Conv3d(a, b, 3, padding=1),
            nn.ReLU(True),
            nn.Conv3d(b, b, 3, padding=1),
            nn.ReLU(True),
            nn.MaxPool3d(2),
        ]
    encoder, scan = nn.Sequential(*layers).eval(), torch.rand(1, 1, 160, 160, 160)
    with torch.inference_mode():
        return cpu_seconds(lambda: (encoder(scan), encoder(scan)), 2)


def row(folder: Path, side: int, baseline: float) -> tuple[object, ...]:
    """The simulator's grids are not cubes, so each scan is resampled to fill one."""
    simulated, scans = sonofetal.simulate_brain(folder / "made", SCANS, seed=160, workers=1), []
    for path in sorted(simulated.glob("imagesTr/*")):
        scan = sonofetal.load(path)
        scan = resample(scan, scan.grid.resized((side,) * 3))
        scans.append(sonofetal.Volume(scan.array.round().astype("uint8"), scan.grid))
        sonofetal.save(scans[-1], folder / str(side) / path.name)
    sonofetal.align_brain(scans[0])
    align = mean(cpu_seconds(partial(sonofetal.align_brain, scan), 1, warm_up=False) for scan in scans)
    resampling = mean(
        cpu_seconds(sonofetal.align_brain(scan).aligned, 1, warm_up=False) for scan in scans[:2]
    )
    one, _ = command_cost("brain", folder / str(side) / path.name, "-o", folder / f"one{side}")
    many, megabytes = command_cost("brain", folder / str(side), "-o", folder / f"all{side}")
    times = (align, align + resampling, (many - one) / (SCANS - 1), one)
    return (
        f"{side}^3",
        *(f"{seconds:.2f} s ({baseline / seconds:.1f}x)" for seconds in times),
        f"{megabytes:.0f}",
    )


if __name__ == "__main__":
    baseline = baseline_seconds()
    print(f"baseline: {baseline:.2f} CPU s")
    with tempfile.TemporaryDirectory() as scratch:
        header = (
            "scan",
            "align_brain",
            "with aligned()",
            "command, each further scan",
            "command, one scan",
            "peak MB",
        )
        show_table([header, row(Path(scratch), 160, baseline)])
