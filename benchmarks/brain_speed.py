"""The `brain` command against networks the size of Oxford's: python -m benchmarks.brain_speed [SEED]"""

import ctypes
import sys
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

SCANS, SIDE = 20, 160
WIDTHS = (16, 32, 64, 128, 256)
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def block(before: int, after: int) -> nn.Module:
    first = nn.Conv3d(before, after, 3, padding=1)
    second = nn.Conv3d(after, after, 3, padding=1)
    return nn.Sequential(first, nn.ReLU(True), second, nn.ReLU(True))


class Encoder(nn.Module):
    """Five levels of two 3x3x3 convolutions."""

    def __init__(self) -> None:
        super().__init__()
        self.levels = nn.ModuleList(block(*pair) for pair in pairwise((1, *WIDTHS)))

    def forward(self, scan: torch.Tensor) -> list[torch.Tensor]:
        features = [self.levels[0](scan)]
        for level in self.levels[1:]:
            features.append(level(nn.functional.max_pool3d(features[-1], 2)))
        return features


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.ups = nn.ModuleList(nn.ConvTranspose3d(*pair, 2, 2) for pair in pairwise(WIDTHS[::-1]))
        self.levels = nn.ModuleList(block(*pair) for pair in pairwise(WIDTHS[::-1]))
        self.classes = nn.Conv3d(WIDTHS[0], 5, 1)

    def forward(self, scan: torch.Tensor) -> torch.Tensor:
        features = self.encoder(scan)
        merged = features.pop()
        for up, level in zip(self.ups, self.levels, strict=True):
            merged = level(torch.cat([features.pop(), up(merged)], dim=1))
        return self.classes(merged)


def baseline_seconds() -> float:
    """Two encoders and a U-Net. glibc keeps what is freed, so that none of the time is allocation."""
    libc = ctypes.CDLL("libc.so.6")
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, -1)
    torch.set_num_threads(1)
    networks = [Encoder(), Encoder(), UNet()]
    scan = torch.rand(1, 1, SIDE, SIDE, SIDE)

    def forward_passes() -> None:
        for network in networks:
            network(scan)

    with torch.inference_mode():
        return cpu_seconds(forward_passes, 3)


def make_scans(folder: Path, seed: int) -> list[Path]:
    """The simulator's grids are not cubes, so each scan is resampled to fill one."""
    simulated = sonofetal.simulate_brain(folder / "made", SCANS, seed=seed, workers=1)
    for path in simulated.glob("imagesTr/*"):
        scan = sonofetal.load(path)
        scan = resample(scan, scan.grid.resized((SIDE,) * 3))
        scan = sonofetal.Volume(scan.array.round().astype("uint8"), scan.grid)
        sonofetal.save(scan, folder / "scans" / path.name)
    return sorted(folder.glob("scans/*"))


def our_seconds(folder: Path, paths: list[Path]) -> dict[str, float]:
    """For each scan. Commands include their start-up."""
    scans = [sonofetal.load(path) for path in paths]
    sonofetal.align_brain(scans[0])
    aligning = [cpu_seconds(partial(sonofetal.align_brain, scan), 1, warm_up=False) for scan in scans]
    twin = partial(sonofetal.run_brain, paths, folder / "twin", workers=1)
    pooled, _ = command_cost("brain", folder / "scans", "-o", folder / "pooled", pooled=False)
    alone, megabytes = command_cost("brain", folder / "scans", "-o", folder / "alone")
    single, _ = command_cost("brain", paths[0], "-o", folder / "single")
    print(f"The command peaks at {megabytes:.0f} MB")
    return {
        "the command, one worker": alone / SCANS,
        "the command, default workers": pooled / SCANS,
        "the command, a single scan": single,
        "run_brain": cpu_seconds(twin, 1, warm_up=False) / SCANS,
        "align_brain alone": mean(aligning),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        seed = int(sys.argv[1]) if sys.argv[1:] else 190
        ours = our_seconds(Path(scratch), make_scans(Path(scratch), seed))
    baseline = baseline_seconds()  # Last, or our side would gain from its allocator.
    rows = [(name, f"{seconds:.2f}", f"{baseline / seconds:.1f}x") for name, seconds in ours.items()]
    show_table([("", "CPU seconds a scan", "ratio"), ("baseline", f"{baseline:.2f}", ""), *rows])
