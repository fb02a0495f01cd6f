"""A first run that needs no data, network or PyTorch."""

from pathlib import Path

from sonofetal.commands.brain import run_brain
from sonofetal.commands.placenta import run_placenta
from sonofetal.commands.simulate_brain import simulate_brain
from sonofetal.commands.simulate_placenta import simulate_placenta
from sonofetal.datasets.labelled import find_dataset
from sonofetal.io.loadsave import FilePath
from sonofetal.io.table import write_table
from sonofetal.progress import Progress, silent
from sonofetal.study.result import Result


def demo(output: FilePath, *, progress: Progress = silent) -> list[Result]:
    """Simulate scans, and write results for the heads into `output` and the rest into `output/placenta`."""
    folder = Path(output)
    heads = simulate_brain(folder / "simulated/brain", 6, seed=7, weeks=(20, 32), progress=progress)
    rows = [
        {"file": f"brain/imagesTr/{one.image.name}", "age": one.truth().age_weeks}
        for one in find_dataset(heads)
    ]
    write_table(manifest := folder / "simulated/heads.csv", ("file", "age"), rows)
    results = run_brain(manifest, folder, progress=progress)
    placentas = simulate_placenta(folder / "simulated/placenta", 2, seed=8, voxels=128, progress=progress)
    return results + run_placenta(placentas, folder / "placenta", model="starter", progress=progress)
