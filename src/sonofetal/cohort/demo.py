"""A first run that needs no data, network or PyTorch."""

from pathlib import Path

from sonofetal.cohort.brain import run_brain
from sonofetal.cohort.simulate_brain import simulate_brain
from sonofetal.io.loadsave import FilePath
from sonofetal.io.results import Result
from sonofetal.progress import Progress, silent


def demo(output: FilePath, *, progress: Progress = silent) -> list[Result]:
    """Simulate four heads into `output/simulated`, and write their results and report into `output`."""
    dataset = simulate_brain(Path(output) / "simulated", 4, seed=7, weeks=(20, 32), progress=progress)
    return run_brain(dataset, output, progress=progress)
