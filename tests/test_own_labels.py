"""Datasets: their labels' names, how their scans are read, and `measure` on them."""

import json

import nibabel as nib
import nrrd
import numpy as np
import pytest
from studies import GRID, ball, ball_scan, ml, rows

import sonofetal
from sonofetal import UsageError, Volume, save
from sonofetal.datasets.labelled import find_dataset
from sonofetal.io.segmentation import save_labels
from sonofetal.labels import LabelMap

LARGE = ball(5, (9, 12, 10))
SMALL = ball(3, (21, 12, 10))


def two_structures(folder, values):
    """A case for each pair of values, which its label gives to a placenta and a sac."""
    for number, (placenta, sac) in enumerate(values):
        noise = np.random.default_rng([number, *folder.name.encode()]).integers(0, 30, GRID.shape)
        save(
            Volume((50 + 100 * LARGE + 170 * SMALL + noise).astype(np.uint8), GRID),
            folder / f"imagesTr/{number}.nii",
        )
        labels = LabelMap.of_names(
            Volume(placenta * LARGE + sac * SMALL, GRID), {placenta: "Placenta", sac: "sac"}
        )
        save_labels(labels, folder / "plain.nii.gz", folder / f"labelsTr/{number}.seg.nrrd", "", None)
    return folder


def test_measure_gives_each_named_structure_its_volume(tmp_path, cli):
    dataset = two_structures(tmp_path / "data", [(1, 2), (2, 1)])
    assert cli("measure", dataset, "-o", tmp_path / "all")[0] == 0
    for row in rows(tmp_path / "all").values():
        assert [float(row[name]) for name in ("placenta_ml", "sac_ml")] == [ml(LARGE), ml(SMALL)]
        assert row["origin"] == "corrected"
    for result in sonofetal.measure(dataset, tmp_path / "one", segment="placenta"):
        assert (result.placenta_ml, result.placental_quotient) == (round(ml(LARGE), 2), None)
    save(Volume(ball(4), GRID), tmp_path / "one/0/mask.nii.gz")
    assert sonofetal.measure(tmp_path / "one")[0].placenta_ml == round(ml(ball(4)), 2)


def test_measure_follows_a_label_that_is_redrawn(tmp_path):
    save(ball_scan(0), tmp_path / "data/imagesTr/a.nii")
    for radius in (6, 5):
        save(Volume(ball(radius), GRID), tmp_path / "data/labelsTr/a.nii")
        assert sonofetal.measure(tmp_path / "data", tmp_path / "out")[0].volume_ml == ml(ball(radius))
    with pytest.raises(UsageError, match="`output=`"):
        sonofetal.measure(tmp_path / "data")


def test_measure_takes_labels_with_poses_for_brains(heads, tmp_path):
    for result, scan in zip(sonofetal.measure(heads, tmp_path), find_dataset(heads), strict=True):
        truth = scan.truth()
        assert result.icv_ml == pytest.approx(truth.size("icv_ml"), rel=0.005)
        assert result.hc_mm == pytest.approx(truth.size("hc_mm"), rel=0.05)


@pytest.fixture(scope="module")
def fused(tmp_path_factory):
    """A scan's dataset, and its result from atlases that number the same two names both ways."""
    folder = tmp_path_factory.mktemp("fused")
    target = two_structures(folder / "target", [(1, 2)])
    atlases = two_structures(folder / "atlases", [(1, 2), (2, 1), (1, 2), (2, 1)])
    return target, sonofetal.run_fuse(target, atlases, folder / "out")[0], folder / "out"


def test_atlases_are_matched_by_name(fused):
    _, result, _ = fused
    assert (result.placenta_ml, result.sac_ml) == pytest.approx((ml(LARGE), ml(SMALL)), rel=0.05)


def test_evaluate_compares_each_structure_with_its_counterpart(fused, tmp_path):
    target, _, out = fused
    (tmp_path / "truth.csv").write_text(f"file,label\n{target}/imagesTr/0.nii,label.nii")
    large, small = LARGE.copy(), SMALL.copy()
    large[9, 12] = small[21, 12] = 0

    def dice(label, segment):
        save(Volume(label, GRID), tmp_path / "label.nii")
        return sonofetal.evaluate(out, tmp_path / "truth.csv", segment=segment).groups["all"]["dice"]

    for segment in ("1", "2", None, "all"):
        assert dice(large + 2 * small, segment) > 0.93
    assert [dice(2 * large + small, segment) for segment in ("1", "2", None)] == [0, 0, 0]
    assert dice(2 * large + small, "all") > 0.93
    (tmp_path / "labels.txt").write_text('2 0 0 0 1 1 1 "placenta"\n1 0 0 0 1 1 1 "sac"')
    for segment in ("placenta", None):
        assert dice(2 * large + small, segment) > 0.93


def test_a_segment_named_as_something_else_is_not_the_placenta(tmp_path):
    for number in range(4):
        save(ball_scan(number), tmp_path / f"imagesTr/{number}.nii")
        sonofetal.save_segmentation(Volume(ball(5), GRID), tmp_path / f"labelsTr/{number}.seg.nrrd", "sac")
    with pytest.raises(UsageError, match="no segment 'placenta', only 'sac'"):
        sonofetal.train_placenta(tmp_path, tmp_path / "model", steps=1)


@pytest.mark.parametrize(
    "labels", [{"background": 0, "sac": 1, "placenta": 2}, {"1": "sac", "2": "placenta"}]
)
def test_nnunet_names_and_first_channels_are_taken(tmp_path, labels):
    for channel in range(2):
        save(ball_scan(channel), tmp_path / f"imagesTr/case_000{channel}.nii.gz")
    save(Volume(SMALL + 2 * LARGE, GRID), tmp_path / "labelsTr/case.nii.gz")
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": labels}))
    (atlas,) = sonofetal.load_atlases(tmp_path, "placenta")
    assert np.array_equal(atlas.labels.array, LARGE)
    assert np.array_equal(atlas.image.array, ball_scan(0).array)


def test_a_dataset_is_read_with_the_options_of_scans(tmp_path, cli):
    for name, array in (("imagesTr", ball_scan(0).array), ("labelsTr", ball(5))):
        (tmp_path / name).mkdir()
        nrrd.write(str(tmp_path / name / "a.nrrd"), array)
    with pytest.raises(UsageError, match="`spacing_mm=`"):
        sonofetal.load_atlases(tmp_path)
    assert sonofetal.load_atlases(tmp_path, spacing_mm=2)[0].labels.grid.voxel_ml == pytest.approx(0.008)
    assert cli("measure", tmp_path, "-o", tmp_path / "out", "--spacing", 2)[0] == 0
    assert float(rows(tmp_path / "out")["a"]["volume_ml"]) == pytest.approx(4 * ml(ball(5)))
    _, printed = cli("train", "placenta", tmp_path, "-o", tmp_path / "model", "--spacing", 2)
    assert "too few scans" in printed


def test_a_dataset_of_4d_files_is_read_at_the_chosen_frame(tmp_path):
    (tmp_path / "imagesTr").mkdir()
    frames = np.stack([ball_scan(seed).array for seed in range(2)], axis=3)
    nib.save(nib.Nifti1Image(frames, GRID.affine), tmp_path / "imagesTr/a.nii")
    save(Volume(ball(5), GRID), tmp_path / "labelsTr/a.nii")
    assert np.array_equal(sonofetal.load_atlases(tmp_path, frame=1)[0].image.array, frames[..., 1])


def test_a_manifest_can_say_that_a_posed_scan_is_simulated(tmp_path):
    (tmp_path / "pose.json").write_text(json.dumps({"scan_to_brain": np.eye(4).tolist()}))
    (tmp_path / "list.csv").write_text("file,label,pose,simulated\na.nii,a.nrrd,pose.json,TRUE")
    assert find_dataset(tmp_path / "list.csv")[0].truth().simulated
