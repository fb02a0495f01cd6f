import csv
import shutil
import sys
from functools import cache

import numpy as np
import pytest
from browsing import CHROMIUM, FIREFOX, User
from studies import ball_scan, run_balls

import sonofetal
from sonofetal import Grid, Volume, save
from sonofetal.cli import main
from sonofetal.geometry import filters, transforms


@pytest.fixture
def oblique():
    """A small volume whose grid is rotated, anisotropic and off-origin, so that axis mistakes show."""
    linear = transforms.rotation((0.3, -0.5, 0.8)) @ np.diag([0.3, 0.4, 0.5])
    array = np.random.default_rng(0).integers(0, 255, (16, 12, 9), dtype=np.uint8)
    return Volume(array, Grid(array.shape, transforms.affine(linear, (11, -7, 23))))


@pytest.fixture(scope="session")
def heads(tmp_path_factory):
    """Three simulated heads, from a seed that no shipped weight has seen."""
    folder = tmp_path_factory.mktemp("heads")
    return sonofetal.simulate_brain(folder, 3, seed=901, weeks=(24, 28), voxels=112, workers=1)


@pytest.fixture(scope="session")
def results(heads, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    sonofetal.run_brain(heads, folder)
    return folder


@pytest.fixture(scope="session")
def placentas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("placentas")
    return sonofetal.simulate_placenta(folder, 3, seed=902, repeats=1, voxels=112, workers=1)


@pytest.fixture(scope="session")
def placenta_results(placentas, tmp_path_factory):
    folder = tmp_path_factory.mktemp("placenta_results")
    sonofetal.run_placenta(placentas, folder, model="starter", workers=1)
    return folder


@pytest.fixture(scope="session")
def blobs(tmp_path_factory):
    """Eight women, two scanned twice: small images with no cone, and a structure with two label values."""
    folder, rng, lines = tmp_path_factory.mktemp("blobs"), np.random.default_rng(0), ["File;Label;Woman"]
    grid = Grid.centred((22, 24, 20), (1.1, 1.0, 1.2), (30, -4, 9))
    for number, woman in enumerate([*range(8), 0, 1]):
        offsets = grid.points_mm().T - grid.centre_mm - rng.normal(0, 1, 3)
        inside = np.linalg.norm(offsets / (np.array([5, 7, 5]) + woman / 4), axis=-1).T < 1
        image = 100 + 80 * filters.blur(inside, 0.6) + rng.normal(0, 10, grid.shape)
        labels = inside * np.where(offsets[..., 1].T > 0, 4, 9)
        for part, array in (("imagesTr", image), ("labelsTr", labels.astype(np.uint8))):
            save(Volume(array, grid), folder / part / f"Private{number}.nii.gz")
        lines.append(f"imagesTr/Private{number}.nii.gz;labelsTr/Private{number}.nii.gz;W{woman}")
    (folder / "dataset.csv").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="module")
def small_networks():
    """New placenta networks are small. On tiny images, the usual ones spend their time in the optimiser."""
    from sonofetal.training.placenta.data import Survey

    usual = Survey.design

    def small(survey, network, is_short=False):
        widths = (16, 32) if network == "volume" else (16, 32, 48)
        return usual(survey, network, is_short).model_copy(update={"widths": widths})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Survey, "design", small)
        yield


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process; gives the exit code and all that it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sonofetal", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def no_bytecode(monkeypatch):
    """For a process under a limit on file size: Python 3.11 would cut its .pyc files short, and keep them."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.fixture
def table():
    def read(path):
        with path.open(encoding="utf-8", newline="") as stream:
            return list(csv.DictReader(stream))

    return read


@pytest.fixture
def balls(tmp_path):
    """The folders of three ball scans, a to c, and of their results."""
    for seed, name in enumerate("abc"):
        sonofetal.save(ball_scan(seed), tmp_path / f"scans/{name}.nii.gz")
    run_balls(tmp_path / "scans", tmp_path / "out")
    return tmp_path / "scans", tmp_path / "out"


@pytest.fixture
def brains(results, tmp_path_factory):
    """A copy of the simulated heads' results, to change. It lies beside them, so its scans' paths hold."""
    return shutil.copytree(results, tmp_path_factory.mktemp("brains"), dirs_exist_ok=True)


@pytest.fixture(scope="module")
def browsers():
    """By name, each started when it is first asked for."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:

        @cache
        def started(name):
            program = {"chromium": CHROMIUM, "firefox": FIREFOX}[name]
            if not program:
                pytest.skip(f"needs {name} on the PATH")
            channel = "moz-firefox" if name == "firefox" else None
            return getattr(playwright, name).launch(executable_path=program, channel=channel)

        yield started


@pytest.fixture
def visit(browsers):
    """Opens an address or a folder's report. A script error, alert or outside request fails the test."""
    contexts = {}
    trouble = []

    def check_request(request):
        if not request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")):
            trouble.append(request)

    def on_dialog(dialog):
        if dialog.type != "beforeunload":
            trouble.append(dialog)
        dialog.accept()

    def opened(place, browser="chromium", profile="own", script=""):
        if (browser, profile) not in contexts:
            contexts[browser, profile] = browsers(browser).new_context(
                viewport={"width": 1366, "height": 768}
            )
        page = contexts[browser, profile].new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", on_dialog)
        page.on("request", check_request)
        if script:
            page.add_init_script(script)
        page.goto(place if isinstance(place, str) else (place / "report.html").as_uri())
        return User(page).wait()

    yield opened
    for context in contexts.values():
        context.close()
    assert not trouble
