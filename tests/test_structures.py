"""Several structures in one placenta model, and the order in which to label more scans."""

import shutil

import nibabel as nib
import numpy as np
import pytest
from studies import check_schema, contents, decide, draw, rows

import sonofetal
from sonofetal import UsageError, Volume, load, save
from sonofetal.datasets.labelled import find_dataset
from sonofetal.io.segmentation import write_slicer
from sonofetal.labels import LabelMap

CASE = "sim902-00000"


@pytest.fixture
def out(placenta_results, tmp_path_factory):
    return shutil.copytree(placenta_results, tmp_path_factory.mktemp("sacs"), dirs_exist_ok=True)


def test_the_starter_finds_simulated_placentas_and_asks_for_review(placentas, out, table):
    listed = table(out / "results.csv")
    assert all(row["status"] == "review" and "starter" in row["reason"] for row in listed)
    assert all(
        float(row["placenta_low_ml"]) <= float(row["placenta_ml"]) <= float(row["placenta_high_ml"])
        for row in listed
    )
    assert [row["site"] for row in listed] == [scan.truth().site for scan in find_dataset(placentas)]
    assert sonofetal.evaluate(out, placentas).groups["all"]["dice"] > 0.85
    mask, probability = (
        nib.load(out / listed[0]["case"] / f"{name}.nii.gz").get_fdata() for name in ("mask", "probability")
    )
    assert np.array_equal(mask, probability > 0.5)


def test_the_published_schema_describes_a_placenta(out):
    check_schema(out)


def test_the_starter_gives_placenta_fluid_and_fetus(placentas, out):
    scores = sonofetal.evaluate(out, placentas).groups["all"]
    assert scores["placenta_dice"] == scores["dice"]
    assert scores["fluid_dice"] > 0.9 and scores["fetus_dice"] > 0.75
    assert sonofetal.evaluate(out, placentas, segment="Fetus").groups["all"]["dice"] == scores["fetus_dice"]
    labels = load(out / CASE / "labels.nii.gz")
    assert np.array_equal(labels.array == 1, load(out / CASE / "mask.nii.gz").array)
    for value, column in enumerate(("placenta_ml", "fluid_ml", "fetus_ml"), 1):
        volume_ml = np.sum(labels.array == value) * labels.grid.voxel_ml
        assert float(rows(out)[CASE][column]) == pytest.approx(volume_ml, abs=0.006)


def test_the_report_names_the_range_plainly(out, visit):
    assert {"Lowest estimate", "Highest estimate"} <= set(
        visit(out).locator("#numbers th").all_text_contents()
    )


def test_the_score_is_the_placentas_where_the_further_structures_leave_it_out(
    placentas, out, tmp_path_factory
):
    expected = [row["dice"] for row in sonofetal.evaluate(out, placentas).rows]
    dataset = shutil.copytree(placentas, tmp_path_factory.mktemp("others"), dirs_exist_ok=True)
    for case in find_dataset(dataset):
        labels = load(case.structures)
        others = Volume(labels.array * (labels.array > 1), labels.grid)
        write_slicer(LabelMap.of_names(others, {2: "fluid", 3: "fetus"}), case.structures, {})
    assert [row["dice"] for row in sonofetal.evaluate(out, dataset).rows] == expected


def test_a_mask_and_its_structures_follow_each_others_corrections(placentas, out):
    truth = load(find_dataset(placentas)[0].structures).array
    draw(out / CASE / "mask.nii.gz", (truth == 1).astype(np.uint8))
    sonofetal.measure(out)
    assert np.array_equal(load(out / CASE / "labels.nii.gz").array == 1, truth == 1)
    strokes = np.zeros_like(truth)
    place = tuple(np.argwhere(truth == 1)[0])
    strokes[place] = 1
    save(Volume(strokes, load(out / CASE / "mask.nii.gz").grid), out / CASE / "corrections/strokes-fluid.nii")
    sonofetal.measure(out)
    assert [load(out / CASE / name).array[place] for name in ("labels.nii.gz", "mask.nii.gz")] == [2, 0]
    draw(out / CASE / "labels.nii.gz", truth)
    sonofetal.measure(out)
    assert np.array_equal(load(out / CASE / "mask.nii.gz").array, truth == 1)
    draw(out / CASE / "mask.nii.gz", np.roll(truth == 1, 1, axis=0).astype(np.uint8))
    before = contents(out)
    with pytest.raises(UsageError, match="both were corrected"):
        sonofetal.measure(out)
    assert contents(out) == before


def test_the_most_doubted_and_least_familiar_scan_is_to_be_labelled_next(out):
    table = rows(out)
    first = next(row for row in table.values() if row["label_next"] == "1")
    assert sorted(row["label_next"] for row in table.values()) == ["1", "2", "3", "4"]
    assert not any(
        float(row["doubt"]) > float(first["doubt"]) and float(row["similarity"]) < float(first["similarity"])
        for row in table.values()
    )
    decide(out, **{first["case"]: "accept"})
    sonofetal.measure(out)
    assert sorted(row["label_next"] for row in rows(out).values()) == ["", "1", "2", "3"]
