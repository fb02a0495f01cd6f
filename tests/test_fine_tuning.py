"""The loop at work: the shipped model fails on a new kind of scan, and learns from its corrections."""

import shutil
from dataclasses import replace

import numpy as np
from scipy import ndimage

import sonofetal
from sonofetal import Volume, load, save
from sonofetal.datasets.labelled import find_dataset
from sonofetal.metrics.overlap import overlap
from sonofetal.training.brain import train


def with_false_skull(case):
    """A bright reverberation just inside the skull, which the shipped model takes for the skull."""
    scan, mask = case.load(), load(case.label).array
    depth = ndimage.distance_transform_edt(mask) / np.cbrt(mask.sum())
    ring = (depth > 0.07) & (depth < 0.13)
    return Volume(np.where(ring, np.percentile(scan.array, 99.8), scan.array), scan.grid)


def dice(cases, model):
    masks = (sonofetal.align_brain(with_false_skull(case), model=model).mask for case in cases)
    return [
        overlap(mask.array, load(case.label).array)["dice"] for mask, case in zip(masks, cases, strict=True)
    ]


def test_corrections_teach_the_model_a_kind_of_scan_that_it_got_wrong(tmp_path, monkeypatch):
    heads = sonofetal.simulate_brain(tmp_path / "heads", 6, seed=904, weeks=(24, 28), voxels=80, workers=1)
    cases = find_dataset(heads)
    corrected, unseen = cases[:3], cases[3:]
    for case in corrected:
        save(with_false_skull(case), tmp_path / f"scans/{case.case}.nii")
    sonofetal.run_brain(tmp_path / "scans", tmp_path / "out", voxel_mm=3, workers=1)
    for case in corrected:
        corrections = tmp_path / "out" / case.case / "corrections"
        save(load(case.label), corrections / "mask.nii.gz")
        shutil.copy(case.pose, corrections / "pose.json")
    # The refiner draws the mask, so the others are hardly trained, to save time.
    steps = {"locator": 1, "scorer": 1, "refiner": 20}
    recipes = {name: replace(recipe, steps=steps[name]) for name, recipe in train.RECIPES.items()}
    monkeypatch.setattr(train, "RECIPES", recipes)
    model = sonofetal.train_brain(tmp_path / "out", tmp_path / "model", start_from="shipped", length=1)
    before, after = dice(unseen, None), dice(unseen, model)
    assert max(before) < 0.8
    assert min(after) > 0.85
