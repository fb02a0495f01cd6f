"""A first run that needs no data, network or PyTorch."""

from pathlib import Path

from sonofetal.commands.brain import run_brain
from sonofetal.commands.placenta import run_placenta
from sonofetal.commands.simulate_brain import simulate_brain
from sonofetal.commands.simulate_placenta import simulate_placenta
from sonofetal.datasets.labelled import find_dataset
from sonofetal.io.atomic import encode
from sonofetal.io.loadsave import FilePath
from sonofetal.io.table import table_text
from sonofetal.io.work_folder import WorkFolder
from sonofetal.keywords import checks_keywords
from sonofetal.progress import Progress, silent
from sonofetal.study.listing import Study

_MANIFEST = "heads.csv"


@checks_keywords
def demo(output: FilePath, *, progress: Progress = silent) -> Study:
    """Simulate scans, and write results for the heads into `output` and the rest into `output/placenta`."""
    folder = Path(output)
    simulated = folder / "simulated"
    heads = simulate_brain(simulated / "brain", 6, seed=7, weeks=(20, 32), progress=progress)
    rows = [
        {"file": f"brain/imagesTr/{scan.path.name}", "age_weeks": scan.truth().age_weeks}
        for scan in find_dataset(heads)
    ]
    WorkFolder(simulated).write(_MANIFEST, encode(table_text(("file", "age_weeks"), rows)))
    results = run_brain(simulated / _MANIFEST, folder, progress=progress)
    placentas = simulate_placenta(simulated / "placenta", 2, seed=8, voxels=128, progress=progress)
    return Study(results + run_placenta(placentas, folder / "placenta", model="starter", progress=progress))
