"""What users stored with an earlier release still opens. Never make the files in stored/ again.

format-1 was written by commit 23e320f: `run_brain` at 5 mm on the scan simulated below, less its pictures,
and three steps of `train_brain` on that scan with tiny networks.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import sonofetal

STORED = Path(__file__).parent / "stored/format-1"


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    return sonofetal.simulate_brain(tmp_path_factory.mktemp("head"), 1, seed=901, weeks=(24, 28), voxels=64)


def test_a_model_gives_the_answers_it_gave_and_can_be_fine_tuned(head, tmp_path):
    model, view = sonofetal.Model(STORED / "brain"), np.random.default_rng(0).normal(size=(8, 8, 8))
    answers = [np.abs(output).mean() for name in model.designs for output in model.run(name, view)]
    assert answers == pytest.approx([0.327223, 0.00039135, 0.326936, 0.00031765], rel=1e-3)
    tuned = sonofetal.train_brain(head, tmp_path, start_from=model, length=0.0002)
    assert tuned.designs == model.designs
    assert tuned.run("locator", view)[0] == pytest.approx(model.run("locator", view)[0], abs=0.1)


def test_results_can_be_scored_averaged_and_added_to(head, heads, tmp_path, table):
    folder = shutil.copytree(STORED / "results", tmp_path / "results")
    (stored,) = table(folder / "results.csv")
    assert sonofetal.evaluate(folder, head).groups["all"]["dice"] > 0.9
    assert sonofetal.template(folder, tmp_path / "template") == {".": [stored["case"]]}
    sonofetal.run_brain(heads / "imagesTr/sim901-00001.nii.gz", folder, voxel_mm=5)
    old, new = table(folder / "results.csv")
    assert old == stored | {"origin": "predicted", "decision": ""}
    assert new["status"] == "ok"
