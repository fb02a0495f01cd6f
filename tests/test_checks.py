"""Wrong numbers from 3D scans, and wrong labels, must not pass."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import sonofetal
from sonofetal import Grid, ScanError, UsageError, Volume, align_brain, load
from sonofetal.datasets.label_check import check_label, name_suspect_labels
from sonofetal.datasets.labelled import find_dataset
from sonofetal.geometry.field import lit_field
from sonofetal.geometry.prepare import prepare
from sonofetal.geometry.resample import coarsen
from sonofetal.placenta.measure import place_placenta

FILLS = {
    "black": lambda shape: np.zeros(shape),
    "noise": lambda shape: np.random.default_rng(0).integers(0, 4, shape),
    "grey": lambda shape: np.full(shape, 40),
    "markers": lambda shape: 255 * (np.indices(shape) % 30 < 2).all(axis=0),
}


def pair(dataset, number=0):
    case = find_dataset(dataset)[number]
    return case.load(), load(case.label)


def last_share(values, mask, share):
    """Where the values exceed those of all but that share of the mask."""
    return values > np.quantile(values[mask.array > 0], 1 - share)


def shadowed(scan, mask, share):
    """A simulated scan's beams spread from the origin."""
    x, _, z = scan.grid.points_mm()
    return Volume(scan.array * np.where(last_share(np.arctan2(x, z), mask, share), 0.1, 1), scan.grid)


@pytest.mark.parametrize("fill", FILLS)
def test_a_cone_is_found_whatever_fills_its_outside(fill):
    grid = Grid.centred((60, 56, 50), 1)
    x, y, z = grid.points_mm()
    cone = np.hypot(x, y) < (z + 30) / 2.2
    grey = np.where(cone, np.random.default_rng(1).uniform(20, 200, grid.shape), FILLS[fill](grid.shape))
    grey[np.hypot(np.hypot(x, y), z - 8) < 10] = 0
    seen = lit_field(Volume(grey / 200, grid)).array
    assert np.mean(seen[cone]) > 0.97
    assert np.mean(cone[seen]) > 0.9


@pytest.mark.parametrize("fill", FILLS)
def test_a_head_that_is_cut_off_is_never_ok_and_a_whole_one_is(heads, fill):
    scan, mask = pair(heads)
    outside = FILLS[fill](scan.grid.shape)
    beyond_cone = ~ndimage.binary_fill_holes(scan.array > 0)
    whole = align_brain(Volume(np.where(beyond_cone, outside, scan.array), scan.grid))
    assert whole.status == "ok"
    beyond = beyond_cone | last_share(scan.grid.points_mm().sum(axis=0), mask, 0.25)
    cut = align_brain(Volume(np.where(beyond, outside, scan.array), scan.grid))
    assert "cut_off" in cut.flags
    assert cut.quality < 0.9 * whole.quality


@pytest.mark.parametrize("number", range(3))
def test_a_dim_head_is_cut_off_by_a_fill_of_loud_noise(heads, number):
    scan, mask = pair(heads, number)
    noise = np.random.default_rng(0).uniform(0, 0.16 * np.percentile(scan.array, 99.5), scan.grid.shape)
    beyond = (scan.array == 0) | last_share(scan.grid.points_mm()[2], mask, 0.25)
    assert "cut_off" in align_brain(Volume(np.where(beyond, noise, scan.array), scan.grid)).flags


@pytest.mark.parametrize("axis", [0, 1])
def test_a_second_head_needs_review(heads, axis):
    scan, mask = pair(heads, 1)
    head = scan.array[mask.occupied_box(6)]
    both = np.concatenate([head, np.flip(head, 2)], axis)
    assert "second_head" in align_brain(Volume(both, Grid.centred(both.shape, scan.grid.spacing_mm))).flags


def test_quality_picks_the_clear_scan_of_a_visit(heads, tmp_path, table):
    for number in range(2):
        scan, mask = pair(heads, number)
        sonofetal.save(scan, tmp_path / f"scans/{number}-clear.nii")
        sonofetal.save(shadowed(scan, mask, 0.2), tmp_path / f"scans/{number}-shadowed.nii")
    sonofetal.run_brain(tmp_path / "scans", tmp_path / "out", voxel_mm=3, workers=1)
    quality = np.reshape([float(row["quality"]) for row in table(tmp_path / "out/results.csv")], (2, 2))
    assert (quality[:, 0] > quality[:, 1] + 0.05).all()
    assert quality.max() <= 1


def test_a_placenta_that_ends_at_a_shadow_needs_review_and_one_beside_fluid_does_not(placentas):
    scan, mask = pair(placentas)
    assert place_placenta(scan, mask).flags == ()
    dark = shadowed(scan, mask, 0.4)
    visible = Volume(mask.array * (dark.array == scan.array), mask.grid)
    assert "in_shadow" in place_placenta(dark, visible).flags
    assert "in_shadow" in sonofetal.segment_placenta(dark, "starter").flags


def test_fuse_flags_shadow_too(placentas, tmp_path):
    scan, mask = pair(placentas)
    sonofetal.save(scan, tmp_path / "atlas/imagesTr/clear.nii")
    sonofetal.save(Volume(mask.array.astype(np.uint8), mask.grid), tmp_path / "atlas/labelsTr/clear.nii")
    sonofetal.save(shadowed(scan, mask, 0.4), tmp_path / "dark.nii")
    (result,) = sonofetal.run_fuse(tmp_path / "dark.nii", tmp_path / "atlas", tmp_path / "out")
    assert "in_shadow" in result.flags


@pytest.mark.parametrize("dataset", ["heads", "placentas"])
def test_flipped_labels_are_named_and_right_ones_are_not(dataset, request):
    named = []
    for number in range(3):
        scan, mask = pair(request.getfixturevalue(dataset), number)
        prepared = prepare(scan)
        for label in (mask.array, ndimage.binary_dilation(mask.array)):
            check_label(prepared, Volume(label, mask.grid))
        for axis in range(3):
            try:
                check_label(prepared, Volume(np.flip(mask.array, axis), mask.grid))
                named.append(False)
            except ScanError:
                named.append(True)
    assert sum(named) >= 8


def test_fuse_names_a_flipped_atlas(placentas, tmp_path):
    scan, mask = pair(placentas)
    sonofetal.save(scan, tmp_path / "imagesTr/odd.nii")
    sonofetal.save(Volume(mask.array[::-1], mask.grid), tmp_path / "labelsTr/odd.nii")
    with pytest.raises(UsageError, match=r"odd\.nii: the label is mirrored"):
        sonofetal.load_atlases(tmp_path)


def test_labels_are_suspect_only_beside_a_model_that_fits_the_others(caplog):
    assert name_suspect_labels({"a": 0.93, "b": 0.5, "c": 0.86, "d": 0.2, "e": 0.9}) == ["d", "b"]
    assert "d (0.20), b (0.50)" in caplog.text
    assert name_suspect_labels({"a": 0.5, "b": 0.1, "c": 0.45}) == []


def test_an_hc_from_coarse_voxels_or_an_unseen_skull_needs_review(heads):
    scan, mask = pair(heads)
    assert sonofetal.measure_brain(align_brain(scan)).status == "ok"
    assert "unsupported_hc" in sonofetal.measure_brain(align_brain(coarsen(scan, 3.6))).flags
    skull = ndimage.binary_dilation(mask.array, iterations=4) & ~ndimage.binary_erosion(mask.array)
    nearest = ndimage.distance_transform_edt(skull, return_distances=False, return_indices=True)
    brain = replace(align_brain(scan), scan=Volume(scan.array[tuple(nearest)], scan.grid))
    assert sonofetal.measure_brain(brain).status == "review"


def test_a_placenta_that_looks_like_the_wall_around_it_needs_review(placentas):
    scan, mask = pair(placentas)
    assert "uncertain_mask" not in sonofetal.segment_placenta(scan, "starter").flags
    greys = scan.array[mask.array > 0]
    wall = (ndimage.gaussian_filter(scan.array * 1.0, 1) > 0.4 * np.median(greys)) & (mask.array == 0)
    alike = np.where(wall, np.random.default_rng(0).choice(greys, wall.shape), scan.array)
    assert "uncertain_mask" in sonofetal.segment_placenta(Volume(alike, scan.grid), "starter").flags
