"""The placenta's training on small images: the paper's preset, two structures, and cross-validation."""

import json
import re
import shutil

import numpy as np
import pytest
from studies import rows

import sonofetal
from sonofetal import Volume, load, save, segment_placenta
from sonofetal.datasets.labelled import find_dataset
from sonofetal.metrics.overlap import overlap
from sonofetal.placenta import networks
from sonofetal.placenta.model import parts_of
from sonofetal.training.placenta.data import load_example
from sonofetal.training.placenta.first_tier import FirstTier

pytestmark = pytest.mark.usefixtures("small_networks")


def test_the_papers_preset_learns_another_structure(blobs, tmp_path, cli):
    options = ("--preset", "paper", "--steps", 240, "--segment", "all")
    code, printed = cli("train", "placenta", blobs, "-o", tmp_path, *options)
    assert code == 0, printed
    scores = json.loads((tmp_path / "model.json").read_text())["scores"]
    assert scores["real_held_out_dice_network"] > 0.6 and scores["real_held_out_dice_forest"] > 0.85
    result = segment_placenta(find_dataset(blobs)[0].path, tmp_path)
    assert overlap(result.mask.array, load(find_dataset(blobs)[0].label).array)["dice"] > 0.85
    assert result.site is None
    # The paper's network has no skips, and after so few steps it may still disagree with fusion.
    assert set(result.flags) <= {"stages_disagree"}


@pytest.fixture(scope="module")
def halves(blobs, tmp_path_factory, small_networks):
    """A model whose first structure is label 9, and whose second is label 4."""
    return sonofetal.train_placenta(blobs, tmp_path_factory.mktemp("halves"), segment=["9", "4"], steps=120)


def test_two_structures_go_through_every_stage(blobs, halves, tmp_path):
    scores = halves.description.scores
    assert min(scores["real_held_out_label_9_dice"], scores["real_held_out_label_4_dice"]) > 0.8
    scan = find_dataset(blobs)[0]
    (result,) = sonofetal.run_placenta(scan.path, tmp_path, model=halves)
    labels = load(tmp_path / scan.case / "labels.nii.gz")
    for ours, theirs in ((1, 9), (2, 4)):
        assert overlap(labels.array == ours, load(scan.label).array == theirs)["dice"] > 0.8
    assert result.label_2_ml == pytest.approx(np.sum(labels.array == 2) * labels.grid.voxel_ml, abs=0.001)
    (row,) = sonofetal.evaluate(tmp_path, blobs).rows
    assert row["dice"] == row["label_9_dice"] > 0.8


def network_dice(model, scan, segments):
    """Of each structure, by the network alone. New atlases would give a gain even with no training."""
    example = load_example(scan, segments, parts_of(model).settings)
    maps = networks.predict(model, example.working.image, has_cone=False)["volume"]
    return {
        segment: overlap(found > 0.5, atlas.labels.array)["dice"]
        for segment, found, atlas in zip(segments, maps, example.atlases, strict=True)
    }


def test_fine_tuning_keeps_structures_by_name_and_learns_where_she_parts_them(blobs, halves, tmp_path, cli):
    *known, unseen = find_dataset(shutil.copytree(blobs, tmp_path / "data"))[3:8]
    for scan in (*known, unseen):
        label = load(scan.label)
        moved = np.roll(label.array == 4, -3, axis=1) & (label.array > 0)
        save(Volume(np.where(moved, np.uint8(4), label.array), label.grid), scan.label)
    lines = [f"{scan.path},{scan.label}" for scan in known]
    (tmp_path / "list.csv").write_text("\n".join(["file,label", *lines]))
    options = ("--from", halves.folder, "--steps", 70, "--segment", 4, "--segment", 9)
    code, printed = cli("train", "placenta", tmp_path / "list.csv", "-o", tmp_path / "model", *options)
    assert code == 0, printed
    before = network_dice(halves, unseen, ["9", "4"])
    after = network_dice(sonofetal.Model(tmp_path / "model"), unseen, ["4", "9"])
    for segment in ("4", "9"):
        assert after[segment] > before[segment] + 0.05


@pytest.fixture(scope="module")
def folds(blobs, tmp_path_factory, small_networks):
    """A cross-validation in "whole", and in "killed" its folder as it was while fold 3 was being scored.

    Also gives the women that each fold learned from.
    """
    folder, learned, train = tmp_path_factory.mktemp("folds"), [], FirstTier.train

    def recording(tier, examples, *others):
        learned.append({example.scan.woman for example in examples})
        train(tier, examples, *others)

    def copy_midway(stage, share, remark):
        if stage == "scoring" and len(learned) == 3 and not (folder / "killed").exists():
            shutil.copytree(folder / "whole", folder / "killed")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FirstTier, "train", recording)
        sonofetal.crossval_placenta(blobs, folder / "whole", steps=40, segment="all", progress=copy_midway)
    return folder, learned


def test_each_scan_is_tested_once_by_a_fold_that_never_saw_its_woman(blobs, folds):
    folder, learned = folds
    tested = rows(folder / "whole")
    women = {scan.case: scan.woman for scan in find_dataset(blobs)}
    assert tested.keys() == women.keys() and len(learned) == 4
    for fold, known in enumerate(learned, 1):
        apart = {women[case] for case, row in tested.items() if row["fold"] == str(fold)}
        assert len(apart) == 2 and known == set(women.values()) - apart


def test_cross_validation_reports_the_scores_of_its_masks(blobs, folds):
    out = folds[0] / "whole"
    tested, summary = rows(out), json.loads((out / "summary.json").read_text())
    dice = {}
    for scan in find_dataset(blobs):
        mask, row = load(out / "cases" / scan.case / "mask.nii.gz"), tested[scan.case]
        dice[scan.case] = float(row["dice_forest"])
        assert dice[scan.case] == pytest.approx(overlap(mask.array, load(scan.label).array)["dice"], abs=1e-4)
        assert mask.occupied_ml() == pytest.approx(float(row["forest_ml"]), abs=0.001)
    assert summary["dice"]["forest"]["all"]["mean"] == pytest.approx(np.mean(list(dice.values())))
    assert summary["dice"]["forest"]["all"]["mean"] > 0.85
    repeats = [[float(tested[f"Private{n}"]["forest_ml"]) for n in pair] for pair in ((0, 8), (1, 9))]
    assert summary["pairs_ml"] == repeats
    page = (out / "report.html").read_text()
    assert page.count("<svg") == 4
    pictures = re.findall(r'src="(cases/.*?)"', page)
    assert pictures == [f"cases/{case}/planes.jpg" for case in sorted(tested, key=dice.get)]
    assert all((out / name).is_file() for name in pictures)


def test_a_killed_cross_validation_is_finished_by_two_workers_with_the_same_scores(blobs, folds, cli):
    whole, killed = folds[0] / "whole", folds[0] / "killed"
    expected = rows(whole)
    finished = {
        case: next(killed.rglob(f"{case}/mask.nii.gz")).stat().st_mtime_ns
        for case, row in expected.items()
        if row["fold"] in ("1", "2")
    }
    command = ("crossval", "placenta", blobs, "-o", killed, "--segment", "all", "--workers", 2)
    assert "other data or options" in cli(*command, "--steps", 41)[1]
    code, printed = cli(*command, "--steps", 40)
    assert code == 0, printed
    assert {
        case: (killed / "cases" / case / "mask.nii.gz").stat().st_mtime_ns for case in finished
    } == finished
    assert list(rows(killed)) == list(expected)
    for case, row in rows(killed).items():
        assert row["fold"] == expected[case]["fold"]
        # A worker may have other threads, and so add up in another order.
        for column in ("dice_network", "dice_fusion", "dice_forest"):
            assert float(row[column]) == pytest.approx(float(expected[case][column]), abs=0.02)
    assert sorted(path.name for path in killed.iterdir()) == sorted(path.name for path in whole.iterdir())
