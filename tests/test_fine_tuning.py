"""The loop at work: a shipped brain model fails on a new kind of scan, and learns from its corrections."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from studies import with_false_skull

import sonofetal
from sonofetal import load, save
from sonofetal.brain.networks import Networks
from sonofetal.brain.pose import Pose
from sonofetal.datasets.labelled import find_dataset
from sonofetal.geometry import transforms
from sonofetal.geometry.prepare import prepare
from sonofetal.io.digests import voxel_digest
from sonofetal.metrics.overlap import overlap
from sonofetal.models.runtime import SHIPPED, Runner
from sonofetal.training.brain import train


def dice(cases, **options):
    masks = (sonofetal.align_brain(case.path, **options).mask for case in cases)
    return [
        overlap(mask.array, load(case.label).array)["dice"] for mask, case in zip(masks, cases, strict=True)
    ]


@pytest.fixture(scope="module")
def plain_heads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return sonofetal.simulate_brain(folder, 6, seed=904, weeks=(24, 28), voxels=80, workers=1)


@pytest.fixture(scope="module")
def odd_heads(plain_heads, tmp_path_factory):
    folder = shutil.copytree(plain_heads, tmp_path_factory.mktemp("odd"), dirs_exist_ok=True)
    for case in find_dataset(folder):
        save(with_false_skull(case), case.path)
    return folder


@pytest.fixture(scope="module")
def reviewed(odd_heads, tmp_path_factory):
    """Results in which the first three heads are corrected."""
    out, cases = tmp_path_factory.mktemp("reviewed"), find_dataset(odd_heads)[:3]
    sonofetal.run_brain([case.path for case in cases], out, voxel_mm=3, workers=1)
    for case in cases:
        corrections = out / case.case / "corrections"
        save(load(case.label), corrections / "mask.nii.gz")
        shutil.copy(case.pose, corrections / "pose.json")
    return out


@pytest.fixture(scope="module")
def tuned(reviewed, tmp_path_factory):
    # The refiner draws the mask, so the others are hardly trained, to save time.
    steps = {"locator": 2, "scorer": 2, "refiner": 20}
    recipes = {name: replace(recipe, steps=steps[name]) for name, recipe in train.RECIPES.items()}
    folder = tmp_path_factory.mktemp("tuned")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(train, "RECIPES", recipes)
        return sonofetal.train_brain(reviewed, folder, start_from="shipped", length=1)


def test_corrections_teach_the_model_a_kind_of_scan_that_it_got_wrong(odd_heads, tuned):
    unseen = find_dataset(odd_heads)[3:]
    before, after = dice(unseen), dice(unseen, model=tuned)
    assert max(before) < 0.8
    assert min(after) > 0.85


def test_the_tuned_model_still_aligns_and_its_8_bit_copies_answer_as_their_originals_do(heads, tuned):
    scan = find_dataset(heads)[0]
    found = sonofetal.align_brain(scan.path, model=tuned)
    assert transforms.angle_deg(found.scan_to_brain, np.array(scan.truth().scan_to_brain)) < 8
    assert found.model_sha256 == tuned.sha256 != sonofetal.Model(SHIPPED / "brain").sha256
    pose = Pose.of_mask(found.mask, found.scan_to_brain[:3, :3].T)
    original = Runner(tuned.weights, tuned.designs)
    quick, exact = (Networks(one, prepare(found.scan)).refine(pose) for one in (tuned, original))
    assert not np.array_equal(quick.probability.array, exact.probability.array)
    assert overlap(quick.probability.array > 0.5, exact.probability.array > 0.5)["dice"] > 0.995
    assert transforms.angle_deg(quick.opinion.pose.axes, exact.opinion.pose.axes) < 0.3


def test_the_tuned_model_knows_its_scans_and_they_are_no_test(odd_heads, tuned, tmp_path, cli):
    cases = find_dataset(odd_heads)[1:4]
    assert [tuned.has_seen(voxel_digest(load(scan.path))) for scan in cases] == [True, True, False]
    assert tuned.description.trained_on == ["simulated"]
    before = sonofetal.Model(SHIPPED / "brain").description.training_data
    assert [data.scans for data in tuned.description.training_data] == [*(data.scans for data in before), 3]
    sonofetal.run_brain([case.path for case in cases], tmp_path / "again", model=tuned, voxel_mm=3)
    _, printed = cli("evaluate", tmp_path / "again", "--truth", odd_heads)
    assert "2 of the scans are not a test (training scan)" in printed
    groups = sonofetal.evaluate(tmp_path / "again", odd_heads).groups
    assert (groups["all"]["scans"], groups["not a test: training scan"]["scans"]) == (1, 2)
    lines = [f"{case.path},{case.label},W1" for case in cases]
    (tmp_path / "one woman.csv").write_text("\n".join(["file,label,woman", *lines]))
    assert sonofetal.evaluate(tmp_path / "again", tmp_path / "one woman.csv").groups["all"]["scans"] == 0


def test_crossval_brain_tests_the_method_that_brain_uses(plain_heads, tmp_path):
    summary = sonofetal.crossval_brain(plain_heads, tmp_path, folds=1, start_from="shipped", length=0.0002)
    assert list(summary["networks"]) == ["volume"]
    assert summary["networks"]["volume"]["dice"] > 0.85
