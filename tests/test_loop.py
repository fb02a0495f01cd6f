"""Training on a results folder, and never passing off training scans or a model's own output as a test."""

import shutil

import numpy as np
import pytest
from scipy import ndimage
from studies import GRID, ball, ball_scan, decide, draw, ml, rows, run_balls

import sonofetal
from sonofetal import UsageError, Volume, load, save

CASES = [f"sim901-0000{number}" for number in range(3)]


def shrink(path):
    smaller = ndimage.binary_erosion(load(path).array).astype(np.uint8)
    draw(path, smaller)


def test_a_results_folder_is_its_accepted_and_corrected_cases(balls):
    _, out = balls
    with pytest.raises(UsageError, match="none of its cases is accepted or corrected"):
        sonofetal.load_atlases(out)
    draw(out / "a/mask.nii.gz", ball(4))
    decide(out, b="accept")
    volumes = {atlas.name: ml(atlas.labels.array) for atlas in sonofetal.load_atlases(out)}
    assert volumes == {"a": ml(ball(4)), "b": ml(ball(6))}
    decide(out, a="reject", b="accept")
    assert [atlas.name for atlas in sonofetal.load_atlases(out)] == ["b"]


def test_edited_masks_listed_as_a_dataset_stand_and_test_the_next_model(balls, tmp_path):
    scans, out = balls
    draw(out / "a/mask.seg.nrrd", ball(4))
    lines = [f"scans/{case}.nii.gz,out/{case}/mask.seg.nrrd" for case in "ab"]
    (tmp_path / "truth.csv").write_text("\n".join(["file,label", *lines]))
    run_balls(scans, out, radius=7)
    evaluation = sonofetal.evaluate(out, tmp_path / "truth.csv")
    inner, outer = ball(4).sum(), ball(7).sum()
    assert evaluation.groups["all"]["scans"] == 1
    assert evaluation.groups["all"]["dice"] == pytest.approx(2 * inner / (inner + outer), abs=1e-4)
    assert [row["not_a_test"] for row in rows(out, "evaluation.csv").values()] == [
        "",
        "label is a model's output",
    ]


@pytest.mark.parametrize("how", ["copied from another model", "converted"])
def test_a_models_untouched_output_is_no_test_wherever_it_is(balls, tmp_path, how):
    scans, out = balls
    (tmp_path / "truth.csv").write_text("file,label\nscans/a.nii.gz,label.nii.gz")
    if how == "converted":
        save(load(out / "a/mask.seg.nrrd"), tmp_path / "label.nii.gz")
    else:
        shutil.copy(out / "a/mask.nii.gz", tmp_path / "label.nii.gz")
        run_balls(scans, out, radius=7)
    evaluation = sonofetal.evaluate(out, tmp_path / "truth.csv")
    assert [row["not_a_test"] for row in evaluation.rows] == ["label is a model's output"]
    assert "dice" not in evaluation.groups["all"]


def test_evaluate_pairs_scans_by_content_and_never_by_name(balls, tmp_path):
    _, out = balls
    for name, scan in (("other/imagesTr/a.nii.gz", ball_scan(7)), ("same/imagesTr/x.nrrd", ball_scan(1))):
        save(scan, tmp_path / name)
        save(Volume(ball(5), GRID), tmp_path / name.replace("images", "labels"))
    with pytest.raises(UsageError, match="none of its scans is in"):
        sonofetal.evaluate(out, tmp_path / "other")
    assert [row["case"] for row in sonofetal.evaluate(out, tmp_path / "same").rows] == ["b"]


def test_results_against_themselves_score_the_prediction_by_its_correction(brains):
    shrink(brains / CASES[0] / "brain_mask.nii.gz")
    decide(brains, **{CASES[1]: "accept"})
    corrected, accepted = sonofetal.evaluate(brains, brains).rows
    assert (corrected["recall"], accepted["not_a_test"]) == (1, "label is a model's output")
    assert corrected["precision"] < 0.95
    assert "rotation_deg" not in corrected


@pytest.mark.usefixtures("small_networks")
def test_a_placenta_model_learns_from_results_and_is_scored_on_corrections_alone(tmp_path):
    for seed in range(8):
        save(ball_scan(seed), tmp_path / f"scans/{seed}.nii")
    out = tmp_path / "out"
    run_balls(tmp_path / "scans", out)
    decide(out, **dict.fromkeys("01234567", "accept"))
    with pytest.raises(UsageError, match="no scan can be a test"):
        sonofetal.crossval_placenta(out, tmp_path / "folds", steps=30)
    model = sonofetal.train_placenta(out, tmp_path / "model", steps=60)
    assert model.description.scores == {"real_held_out_scans": 0}
    assert len(model.description.training_data[0].scans_seen) == 8
    edited = ball(6)
    edited[14, 12, 10] = 0
    draw(out / "3/mask.nii.gz", edited)
    with pytest.raises(UsageError, match="no scan can be a test"):
        sonofetal.crossval_placenta(out, tmp_path / "folds", steps=30, start_from=model.folder)
    assert sonofetal.crossval_placenta(out, tmp_path / "folds", steps=40)["scans"] == 1
    assert list(rows(tmp_path / "folds")) == ["3"]
