import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from studies import outline_pixels
from torch import nn

import sonofetal
from sonofetal import Grid, ModelError, ScanError, UsageError, Volume, load, save, segment_placenta
from sonofetal.crossval.placenta.summary import summarise
from sonofetal.datasets.labelled import find_dataset
from sonofetal.datasets.splits import split_by_woman
from sonofetal.geometry import transforms
from sonofetal.geometry.prepare import prepare
from sonofetal.metrics.overlap import overlap
from sonofetal.models.runtime import SHIPPED
from sonofetal.placenta.forest import Forest, features
from sonofetal.placenta.networks import slice_stack
from sonofetal.placenta.stages import Stages
from sonofetal.placenta.working import beam_turn
from sonofetal.training.core.network import build
from sonofetal.training.placenta.data import Survey
from sonofetal.training.placenta.second_tier import HeldOut, as_arrays, fit_forests


@pytest.fixture(scope="module")
def scan(placentas):
    return load(find_dataset(placentas)[0].path)


@pytest.fixture(scope="module")
def found(scan):
    return segment_placenta(scan, "starter")


def with_axes_turned(volume, symmetry):
    """The header no longer tells which way the array lies."""
    array = transforms.turn_array(volume.array, transforms.CUBE_SYMMETRIES[symmetry])
    return Volume(array, Grid.centred(array.shape, volume.grid.spacing_mm))


def test_the_beam_is_found_from_the_cone_in_any_axis_order(scan):
    def grey_by_depth(volume):
        content = prepare(volume)
        return content.turned(beam_turn(content, None)).array.mean(axis=(0, 1))

    expected = grey_by_depth(scan)
    for symmetry in range(48):
        assert grey_by_depth(with_axes_turned(scan, symmetry)) == pytest.approx(expected, abs=0.02)


def test_axis_order_changes_neither_the_mask_nor_the_site(scan, found):
    other = segment_placenta(with_axes_turned(scan, 22), "starter")
    assert overlap(other.mask.array, with_axes_turned(found.mask, 22).array)["dice"] > 0.93
    assert other.site == found.site


def test_a_notebook_shows_it(found):
    assert outline_pixels(found) > 100 and f"placenta_ml={found.placenta_ml:.5g}" in repr(found)


def test_an_image_that_fills_its_box_has_no_cone(blobs):
    assert beam_turn(prepare(load(find_dataset(blobs)[0].path)), None) is None


def test_reasons_for_review(scan, found):
    box = found.mask.occupied_box()
    cut = scan.cropped(
        (slice(box[0].start + (box[0].stop - box[0].start) // 3, None), slice(None), slice(None))
    )
    assert found.flags == ("starter_model",)
    assert "cut_off" in segment_placenta(cut, "starter").flags
    assert "unlike_training" in segment_placenta(scan.moved(np.diag([0.6, 0.6, 0.6, 1])), "starter").flags


def test_bad_scans_are_refused_and_never_give_zero(scan):
    noise = np.random.default_rng(0).random(scan.grid.shape)
    for array, message in (
        (np.full_like(noise, 7), "constant"),
        (np.where(noise > 0.999, np.nan, noise), "NaN"),
        (noise, "no placenta"),
    ):
        with pytest.raises(ScanError, match=message):
            segment_placenta(Volume(array, scan.grid), "starter")


@pytest.mark.parametrize("name", ["forest.npz", "atlases/001.nii.gz", "model.json"])
def test_a_damaged_model_folder_is_named(scan, tmp_path, name):
    folder = shutil.copytree(SHIPPED / "starter", tmp_path / "model")
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    with pytest.raises(ModelError, match=f"{name} is damaged"):
        segment_placenta(scan, folder)


def test_the_forest_gives_scikit_learns_probabilities():
    maps = list(np.random.default_rng(0).random((4, 10, 10, 10), dtype=np.float32))
    asked, rows = features(maps)
    learner = RandomForestClassifier(50, max_depth=6, random_state=0).fit(
        rows, (maps[0] + maps[3] ** 2 > 0.9)[asked]
    )
    assert rows.shape[1] == 9
    assert as_arrays(learner).probability(maps)[asked] == pytest.approx(
        learner.predict_proba(rows)[:, 1], abs=1e-6
    )


def test_a_forest_from_one_odd_woman_does_not_overrule_fusion(tmp_path):
    grid, maps = Grid.centred((12, 12, 12), 1), np.random.default_rng(0).random((2, 12, 12, 12), np.float32)
    stages = Stages(grid, {"volume": maps[0]}, maps[1], 1.0)
    example = SimpleNamespace(
        scan=SimpleNamespace(woman="a"), atlases=[SimpleNamespace(labels=Volume(maps[0] > 0.5, grid))]
    )
    agreement = {}
    for preset in ("default", "paper"):
        fit_forests([HeldOut(example, [stages])], preset, 0)[0].save(tmp_path / "forest.npz")
        found = Forest.load(tmp_path / "forest.npz").probability(stages.maps)
        agreement[preset] = np.mean((found > 0.5) == (stages.fusion > 0.5))
    assert agreement["default"] > 0.9
    assert agreement["paper"] < 0.6


def test_the_papers_network_and_slices():
    survey = Survey(80, np.full(3, 80), np.full(3, 150), 0.47, True)
    network = build(survey.design("slices"), 0)
    kinds = [(type(layer), layer.stride[0]) for layer in network.modules() if hasattr(layer, "stride")]
    assert [kinds.count(kind) for kind in ((nn.Conv2d, 1), (nn.Conv2d, 2), (nn.ConvTranspose2d, 2))] == [
        15,
        3,
        3,
    ]
    assert sum(weights.numel() for weights in network.parameters()) == pytest.approx(2_730_627, rel=0.05)
    assert survey.settings("paper").cube == 128
    for angle in (0, 45, 90):
        across, _, down = slice_stack(Grid.centred((128,) * 3, 1), 128, angle).affine[:3, :3].T
        assert down == pytest.approx((0, 0, 1))
        assert across == pytest.approx((np.cos(np.radians(angle)), np.sin(np.radians(angle)), 0))


def test_folds_never_part_a_womans_scans():
    women = [f"w{n}" for n in np.random.default_rng(0).integers(0, 20, 60)]
    folds = split_by_woman(women, 4, 0)
    assert len(set(zip(women, folds, strict=True))) == len(set(women))
    assert set(folds) == {0, 1, 2, 3}


def test_training_on_another_structure(blobs, tmp_path, cli):
    code, printed = cli("train", "placenta", blobs, "-o", tmp_path, "--steps", 120, "--segment", "all")
    assert code == 0, printed
    assert "holds your scans" in printed
    assert not any(
        b"Private" in path.read_bytes() or "Private" in path.name for path in tmp_path.rglob("*.*")
    )
    scores = json.loads((tmp_path / "model.json").read_text())["scores"]
    assert min(scores["real_held_out_dice_network"], scores["real_held_out_dice_forest"]) > 0.85
    result = segment_placenta(find_dataset(blobs)[0].path, tmp_path)
    assert overlap(result.mask.array, load(find_dataset(blobs)[0].label).array)["dice"] > 0.85
    assert (result.site, result.flags) == (None, ())


def test_fine_tuning_the_starter_gives_a_model_of_ones_own(placentas, tmp_path):
    data = sonofetal.simulate_placenta(tmp_path / "data", 4, seed=904, voxels=80, workers=1)
    model = sonofetal.train_placenta(data, tmp_path / "model", start_from="starter", steps=4)
    # Fusion could make up for a network that had lost what the starter knew.
    assert model.description.scores["simulated_held_out_dice_network"] > 0.7
    scan = find_dataset(placentas)[0]
    result = segment_placenta(scan.path, model)
    assert overlap(result.mask.array, load(scan.label).array)["dice"] > 0.8
    assert "starter_model" not in result.flags


def test_a_structure_that_only_some_labels_have_is_named(blobs, tmp_path):
    scan = find_dataset(shutil.copytree(blobs, tmp_path / "data"))[2]
    label = load(scan.label)
    save(Volume(label.array * (label.array == 9), label.grid), scan.label)
    with pytest.raises(UsageError, match=r"(?s)1 of 10.*Private2.nii.gz: it has no '4'"):
        sonofetal.train_placenta(tmp_path / "data", tmp_path / "a", segment=["9", "4"])
    with pytest.raises(UsageError, match="learn one structure"):
        sonofetal.train_placenta(blobs, tmp_path / "b", segment=["9", "4"], preset="paper")


def test_a_refused_scan_counts_as_zero_in_the_summary():
    about = {"site": None, "site_given": False, "visit": None}
    good = about | {"woman": "a", "status": "ok", "dice_forest": 0.9}
    summary = summarise([good, about | {"woman": "b", "status": "refused"}])
    assert summary["dice"]["forest"]["all"]["mean"] == pytest.approx(0.45)


def test_unusable_datasets_are_explained(blobs, placentas, tmp_path):
    with pytest.raises(UsageError, match="too few scans"):
        sonofetal.train_placenta(placentas, tmp_path / "a")
    with pytest.raises(UsageError, match="`segment=`"):
        sonofetal.train_placenta(blobs, tmp_path / "b")
    first, second, *_ = find_dataset(shutil.copytree(blobs, tmp_path / "data"))
    label = load(first.label)
    save(Volume(label.array * 0, label.grid), first.label)
    save(label.moved(transforms.affine(np.eye(3), (40, 0, 0))), second.label)
    with pytest.raises(UsageError, match=r"(?s)2 of 10.*empty.*does not lie on its scan"):
        sonofetal.train_placenta(tmp_path / "data", tmp_path / "c", segment="all")


def test_the_fuse_command_keeps_label_values_and_leaves_the_scan_out_of_its_atlases(blobs, tmp_path, cli):
    scan = find_dataset(blobs)[3]
    assert cli("fuse", scan.path, "--atlases", blobs, "-o", tmp_path)[0] == 0
    labels, record = (
        load(tmp_path / scan.case / "mask.nii.gz"),
        json.loads((tmp_path / scan.case / "result.json").read_text()),
    )
    assert scan.case not in record["atlases"]
    truth = load(scan.label).array
    assert overlap(labels.array, truth)["dice"] > 0.9
    for value in (4, 9):
        assert overlap(labels.array == value, truth == value)["dice"] > 0.85
    volumes_ml = {str(value): np.sum(labels.array == value) * labels.grid.voxel_ml for value in (4, 9)}
    assert record["label_ml"] == pytest.approx(volumes_ml, abs=0.001)
    assert np.array_equal(
        sonofetal.load_mask(tmp_path / scan.case / "mask.seg.nrrd", labels.grid, "label 9").array,
        labels.array == 9,
    )
