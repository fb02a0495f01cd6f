"""What users stored with an earlier release still opens. Never make the files in stored/ again.

format-1 was written by commit 23e320f: `run_brain` at 5 mm on the scan simulated below, less its pictures,
and three steps of `train_brain` on that scan with tiny networks.

format-1, format-1-of-0.2 (commit 7eddc9c) and format-2 each also hold a tiny placenta model trained on balls,
and its results on stored/scans, less their pictures. There `ball(4)` was saved over the mask of c, c was run
again, and the same was saved over the mask of b. In format-2, a was then accepted, and all was measured.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from studies import ball, contents, decide, draw, edit_json, ml, rows

import sonofetal

STORED = Path(__file__).parent / "stored/format-1"


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    return sonofetal.simulate_brain(tmp_path_factory.mktemp("head"), 1, seed=901, weeks=(24, 28), voxels=64)


def test_a_model_gives_the_answers_it_gave_and_can_be_fine_tuned_in_parts(head, tmp_path, cli):
    model, view = sonofetal.Model(STORED / "brain"), np.random.default_rng(0).normal(size=(8, 8, 8))
    answers = [np.abs(output).mean() for name in model.designs for output in model.run(name, view)]
    assert answers == pytest.approx([0.327223, 0.00039135, 0.326936, 0.00031765], rel=1e-3)
    command = ("train", "brain", head, "-o", tmp_path, "--from", model.folder, "--length", 0.0002)
    assert "remain" in cli(*command, "--only", "locator")[1]
    assert "other data or options" in cli(*command, "--seed", 5)[1]
    assert cli(*command)[0] == 0
    assert "finished model" in cli(*command)[1]
    tuned = sonofetal.Model(tmp_path)
    assert tuned.designs == model.designs
    assert all(tuned.weights[name] != model.weights[name] for name in model.designs)
    assert tuned.run("locator", view)[0] == pytest.approx(model.run("locator", view)[0], abs=0.1)


def test_results_can_be_scored_averaged_and_added_to(head, heads, tmp_path, table):
    folder = shutil.copytree(STORED / "results", tmp_path / "results")
    (stored,) = table(folder / "results.csv")
    assert sonofetal.evaluate(folder, head).groups["all"]["dice"] > 0.9
    assert sonofetal.template(folder, tmp_path / "template") == {".": [stored["case"]]}
    sonofetal.run_brain(heads / "imagesTr/sim901-00001.nii.gz", folder, voxel_mm=5)
    old, new = table(folder / "results.csv")
    assert old == dict.fromkeys(new, "") | stored | {"origin": "predicted"}
    assert new["status"] == "ok"


def test_a_brains_edited_mask_and_pose_are_adopted(head, tmp_path):
    folder = shutil.copytree(STORED / "results", tmp_path / "results")
    case = folder / "sim901-00000"
    mask = sonofetal.load(case / "brain_mask.nii.gz")
    smaller = ndimage.binary_erosion(mask.array).astype(np.uint8)
    draw(case / "brain_mask.nii.gz", smaller)
    turned = np.diag([-1, -1, 1, 1]) @ json.loads((case / "result.json").read_text())["scan_to_brain"]
    edit_json(case / "result.json", scan_to_brain=turned.tolist())
    (result,) = sonofetal.run_brain(head, folder, voxel_mm=5)
    assert list(rows(folder)) == [case.name]
    assert result.icv_ml == pytest.approx(smaller.sum() * mask.grid.voxel_ml, abs=0.005)
    assert np.array(result.scan_to_brain) == pytest.approx(turned)


@pytest.fixture(params=["format-1", "format-1-of-0.2", "format-2"])
def release(request, tmp_path):
    shutil.copytree(STORED.parent / "scans", tmp_path / "scans")
    return shutil.copytree(STORED.with_name(request.param), tmp_path / request.param)


def test_edited_results_open_whole(release):
    folder = release / "edited"
    before = rows(folder)["a"]
    files = contents(folder)
    a, b, c = sonofetal.measure(folder)
    assert before.items() <= rows(folder)["a"].items()
    assert [result.origin for result in (a, b, c)] == ["predicted", "corrected", "corrected"]
    assert b.placenta_ml == c.placenta_ml == round(ml(ball(4)), 2)
    for name in ("a/probability.nii.gz", "b/probability.nii.gz", "b/mask.seg.nrrd"):
        assert (folder / name).read_bytes() == files[name]


def test_a_placenta_model_runs_into_its_old_results_after_a_move(release, tmp_path):
    folder = release / "edited"
    stored_ml = float(rows(folder)["a"]["placenta_ml"])
    decide(folder, a="accept")
    sonofetal.measure(folder)
    (tmp_path / "scans/b.nii.gz").rename(tmp_path / "scans/d.nii.gz")
    moved = folder.rename(tmp_path / "moved")
    a, c, d = sonofetal.run_placenta(tmp_path / "scans", moved, model=release / "placenta")
    assert list(rows(moved)) == ["a", "c", "d"]
    assert a.placenta_ml == pytest.approx(stored_ml, rel=0.05)
    assert c.placenta_ml == d.placenta_ml == round(ml(ball(4)), 2)
