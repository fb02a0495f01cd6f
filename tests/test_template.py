"""Templates, from results folders made by hand."""

import numpy as np
import pytest
from PIL import Image

import sonofetal
from sonofetal import Volume, load, save
from sonofetal.brain.result import aligned_grid
from sonofetal.io.atomic import write_json

GRID = aligned_grid(3)
X, Y, Z = GRID.points_mm()
FIELD = np.maximum(np.abs(Y), np.abs(Z)) < 55


def add(folder, case, grey, **fields):
    save(Volume((grey * FIELD).astype(np.float32), GRID), folder / case / "aligned.nii.gz")
    record = {
        "status": "ok",
        "reason": "",
        "command": "brain",
        "source": "",
        "fingerprint": "",
        "versions": {},
        "files": ["aligned.nii.gz"],
    }
    record |= {
        "aligned_voxel_mm": 3,
        "scaled": False,
        "scale": 1,
        "icv_ml": 216,
        "age_weeks": 24.5,
        "beam_in_brain": None,
    }
    write_json(folder / case / "result.json", record | fields)


def test_each_voxel_counts_only_the_scans_that_saw_it(tmp_path, cli):
    shadow = np.sqrt(X**2 + Y**2 + Z**2) < 8
    add(tmp_path, "whole", 10 * ~shadow)
    add(tmp_path, "cut", 20 * (X < 20))
    add(tmp_path, "doubted", 99 + 0 * X, status="review")
    assert cli("template", tmp_path, "-o", tmp_path / "template")[0] == 0
    mean, variance, count = (
        load(tmp_path / f"template/{name}.nii.gz").array for name in ("mean", "variance", "count")
    )
    for where, expected in (
        (FIELD & (X < 20) & ~shadow, (15, 25, 2)),
        (FIELD & (X > 20), (10, 0, 1)),
        (shadow, (10, 100, 2)),
        (~FIELD, (0, 0, 0)),
    ):
        assert [np.unique(one[where]).tolist() for one in (mean, variance, count)] == [[n] for n in expected]


def test_age_bands_and_removing_size(tmp_path):
    radius = np.sqrt(X**2 + Y**2 + Z**2)
    add(tmp_path, "small", np.clip(25.5 - radius, 1, 10), scale=2, age_weeks=18.2)
    add(tmp_path, "usual", np.clip(25.5 - radius / 2, 1, 10))
    add(tmp_path, "undated", 1 + 0 * X, age_weeks=None)
    groups = sonofetal.template(tmp_path, tmp_path / "t", age_band_weeks=2, scale=True)
    assert groups == {"age_unknown": ["undated"], "weeks_18-19": ["small"], "weeks_24-25": ["usual"]}
    small, usual = (
        np.sum(load(tmp_path / f"t/weeks_{band}/mean.nii.gz").array > 5.5) for band in ("18-19", "24-25")
    )
    assert small == pytest.approx(usual, rel=0.05)


def test_an_age_from_the_hc_makes_no_band_unasked(tmp_path):
    add(tmp_path, "sized", 1 + 0 * X, age_weeks=24.5, age_source="HC")
    with pytest.raises(sonofetal.UsageError, match="age_from_hc=True"):
        sonofetal.template(tmp_path, tmp_path / "t", age_band_weeks=2)
    add(tmp_path, "dated", 1 + 0 * X, age_weeks=24.5, age_source="given")
    groups = sonofetal.template(tmp_path, tmp_path / "t", age_band_weeks=2)
    assert groups == {"age_unknown": ["sized"], "weeks_24-25": ["dated"]}
    groups = sonofetal.template(tmp_path, tmp_path / "t", age_band_weeks=2, age_from_hc=True)
    assert groups == {"weeks_24-25": ["dated", "sized"]}


def test_the_clearer_hemisphere_goes_to_one_side(tmp_path, table):
    stripes = 50 + 20 * np.sin(Y / 2) * (X > 0)
    add(tmp_path, "left", 3 * stripes[::-1])
    add(tmp_path, "right", stripes)
    sonofetal.template(tmp_path, tmp_path / "t", mirror=True, normalise=True)
    assert [row["mirrored"] for row in table(tmp_path / "t/template.csv")] == ["True", "False"]
    assert load(tmp_path / "t/variance.nii.gz").array.max() < 1e-6


def test_a_template_without_size_has_no_scale_bar(tmp_path):
    add(tmp_path / "out", "a", 10 * (np.sqrt(X**2 + Y**2 + Z**2) < 20))
    corners = []
    for scale in (False, True):
        sonofetal.template(tmp_path / "out", tmp_path / str(scale), scale=scale)
        corners.append(
            np.asarray(Image.open(tmp_path / str(scale) / "mean.jpg").convert("L"))[-25:, -40:].max()
        )
    assert corners[0] > 150
    assert corners[1] < 30
