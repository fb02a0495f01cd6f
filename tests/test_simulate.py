import json

import numpy as np
import pytest
from scipy import ndimage

import sonofetal
from sonofetal import Grid, UsageError, growth, load
from sonofetal.datasets.labelled import find_dataset
from sonofetal.geometry import transforms
from sonofetal.geometry.resample import resample
from sonofetal.geometry.sweep import Sweep
from sonofetal.simulate.drawn_brain import draw_brain
from sonofetal.simulate.medium import Material, Medium, ellipsoid
from sonofetal.simulate.renderer import render


def test_a_heads_truth_is_consistent(heads):
    for scan in find_dataset(heads):
        truth, mask = json.loads(scan.pose.read_text()), load(scan.label)
        scan_to_brain = np.array(truth["scan_to_brain"])
        assert transforms.is_rigid(scan_to_brain)
        assert mask.occupied_ml() == pytest.approx(truth["icv_ml"], rel=0.01)
        assert transforms.apply(
            scan_to_brain, mask.grid.to_world(ndimage.center_of_mass(mask.array))
        ) == pytest.approx(0, abs=0.3)
        for left, right in transforms.apply(scan_to_brain, scan.truth().eyes).reshape(-1, 2, 3):
            assert right - left == pytest.approx((growth.eye_spacing_mm(truth["age_weeks"]), 0, 0), abs=0.05)
            assert right[1] > 20 > -10 > right[2]
        upright = resample(mask.moved(scan_to_brain), Grid.centred((120,) * 3, 1)).array > 0.5
        inner_hc = np.pi / 2 * (upright.any(axis=(1, 2)).sum() + upright.any(axis=(0, 2)).sum())
        outer_hc = inner_hc + 2 * np.pi * growth.skull_wall_mm(truth["age_weeks"])
        assert truth["hc_mm"] == pytest.approx(outer_hc, rel=0.05)
        assert growth.hc_mm(truth["age_weeks"], -3.5) < outer_hc < growth.hc_mm(truth["age_weeks"], 3.5)


def test_a_scan_depends_on_its_seed_and_number_alone(tmp_path):
    files = []
    for name, n, workers in (("a", 1, 1), ("b", 2, 2)):
        folder = sonofetal.simulate_brain(tmp_path / name, n, seed=3, voxels=40, workers=workers)
        files.append(load(folder / "imagesTr/sim3-00000.nii.gz").array.astype(int))
    assert np.abs(files[0] - files[1]).max() <= 1
    with pytest.raises(UsageError, match="other scans"):
        sonofetal.simulate_brain(tmp_path / "a", 1, seed=4, voxels=40)


def test_a_faint_skull_is_darker_against_the_brain(tmp_path):
    contrasts = []
    for faint_share in (1e-9, 1):
        folder = tmp_path / str(len(contrasts))
        contrasts.append(0)
        for scan in find_dataset(sonofetal.simulate_brain(folder, 3, voxels=64, faint_share=faint_share)):
            grey, inside = load(scan.path).array, load(scan.label).array > 0
            contrasts[-1] += grey[ndimage.binary_dilation(inside) & ~inside].mean() / grey[inside].mean()
    assert contrasts[1] < 0.9 * contrasts[0]


def test_anatomy_comes_from_label_maps_in_a_folder(tmp_path):
    labels = draw_brain(24, np.random.default_rng(0))
    sonofetal.save(labels.moved(np.diag([50.0, 50, 50, 1])), tmp_path / "maps/week24.nii.gz")
    (scan,) = find_dataset(
        sonofetal.simulate_brain(tmp_path / "out", 1, anatomy=tmp_path / "maps", voxels=40)
    )
    truth = scan.truth()
    assert truth.anatomy == "maps/week24"
    to_brain = np.linalg.inv(truth.scan_to_brain)
    sagittal, thalamic, cerebellar = (
        truth.planes[name] @ to_brain for name in ("midsagittal", "transthalamic", "transcerebellar")
    )
    assert sagittal == pytest.approx((1, 0, 0, 0), abs=1e-9)
    assert cerebellar[1] < thalamic[1] < 0, "both slope down to the back, the cerebellar one more"


def test_bone_is_bright_where_it_faces_the_beam_and_casts_a_shadow():
    angles = np.linspace(-0.5, 0.5, 49)
    medium = Medium(Sweep(40, 1.0, 70, angles, angles, 0), Material(0))
    shell = np.abs(ellipsoid(medium.points_mm, (0, 0, 70), 15)) - 1
    medium.paint(Material(0, 20, loss_db_per_mm=2), medium.cover(shell))
    grey = np.mean([render(medium, np.random.default_rng(seed)) for seed in range(12)], axis=0)
    facing, grazing = grey[24, 24, 13:18].max(), grey[24, 33:37, 27:30].max()
    assert facing > 1.3 * grazing
    assert grey[24, 34, 55:].mean() < 0.7 * grey[24, 4, 55:].mean()


def test_a_repeat_scan_shows_the_same_placenta_differently(placentas):
    scans = find_dataset(placentas)
    for scan in scans:
        assert load(scan.label).occupied_ml() == pytest.approx(
            float(scan.passed_on["placenta_ml"]), rel=0.015
        )
        assert 30 <= float(scan.passed_on["placenta_ml"]) <= 150
    assert scans[0].woman == scans[1].woman != scans[2].woman
    assert not load(scans[0].path).grid.matches(load(scans[1].path).grid)
