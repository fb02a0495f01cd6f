"""The shipped brain model, on simulated heads that it has not seen."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import sonofetal
from sonofetal import Grid, ModelError, ScanError, Volume, align_brain, load
from sonofetal.brain.measure import cut_plane
from sonofetal.datasets.labelled import find_dataset
from sonofetal.datasets.scan_ref import Annotation
from sonofetal.geometry import filters, transforms
from sonofetal.geometry.resample import coarsen, resample
from sonofetal.models.runtime import SHIPPED


@pytest.fixture(scope="module")
def scan(heads):
    return load(find_dataset(heads)[0].path)


@pytest.fixture(scope="module")
def brain(scan):
    return align_brain(scan)


def test_masks_and_poses_are_right(results, heads):
    summary = sonofetal.evaluate(results, heads).groups["all"]
    assert summary["dice"] > 0.95
    assert summary["median_rotation_deg"] < 4
    assert summary["skull_error_mm"] < 3
    assert (summary["ok"], summary["right_way_round"], summary["ok_and_right"]) == (3, 1, 1)


def test_the_head_is_measured_on_the_standard_plane(tmp_path, table):
    # At the simulator's default resolution; the shared heads' voxels are nearly as thick as a skull.
    heads = sonofetal.simulate_brain(tmp_path / "in", 12, seed=901, weeks=(24, 28), workers=1)
    results = tmp_path / "out"
    sonofetal.run_brain(heads, results, voxel_mm=3, workers=1)
    summary = sonofetal.evaluate(results, heads).groups["all"]
    assert summary["hc_error_pct"] < 1.5
    assert max(summary["bpd_error_pct"], summary["ofd_error_pct"]) < 3
    # Drawn brains have no true planes for `evaluate`, but the mid-sagittal one is x = 0 of the true pose.
    sagittal = np.array(
        [
            json.loads((results / scan.case / "result.json").read_text())["planes"]["midsagittal"]
            @ np.linalg.inv(scan.truth().scan_to_brain)
            for scan in find_dataset(heads)
        ]
    )
    assert np.degrees(np.arccos(np.abs(sagittal[:, 0]))).mean() < 3
    assert np.abs(sagittal[:, 3]).mean() < 1
    for row, scan in zip(table(results / "results.csv"), find_dataset(heads), strict=True):
        assert float(row["age_weeks"]) == pytest.approx(scan.truth().age_weeks, abs=2.5)
        assert (row["age_source"], row["hc_z"]) == ("HC", "")
        assert len(list((results / row["case"]).glob("plane_*.jpg"))) == 5


def test_a_result_used_as_a_pose_file_gives_no_true_measurements(results, heads):
    scan = find_dataset(heads)[0]
    truth = replace(scan, annotation=Annotation(scan.label, results / scan.case / "result.json")).truth()
    assert transforms.angle_deg(np.array(truth.scan_to_brain), np.array(scan.truth().scan_to_brain)) < 8
    assert (truth.size("hc_mm"), truth.planes, truth.age_weeks) == (None, None, None)


def test_a_standard_plane_is_cut_where_its_equation_says(brain):
    """Grey that is the signed distance from a plane must be zero all over that plane's picture."""
    for name, frame in brain.planes.items():
        *normal, offset = transforms.plane_equation(frame)
        wide = Grid.centred((20, 20, 20), 15, frame[:3, 3])
        distances = Volume(np.tensordot(normal, wide.points_mm(), 1) + offset, wide)
        plane = cut_plane(distances, frame, brain.size_mm)
        assert plane.array == pytest.approx(0, abs=1e-3)
        own = cut_plane(brain.scan, frame, brain.size_mm)
        assert np.array_equal(sonofetal.standard_plane(brain, name).array, own.array)


def test_a_skull_stripped_scan_gets_no_circumference(scan, brain):
    with pytest.raises(ScanError, match="skull"):
        sonofetal.measure_brain(replace(brain, scan=Volume(scan.array * brain.mask.array, scan.grid)))


def test_the_origin_is_the_masks_centroid(brain):
    assert transforms.is_rigid(brain.scan_to_brain)
    centroid = brain.mask.grid.to_world(ndimage.center_of_mass(brain.mask.array))
    assert transforms.apply(brain.scan_to_brain, centroid) == pytest.approx(0, abs=0.3)


def padded(scan):
    shift = transforms.affine(np.eye(3), (-30, 0, -7))
    array = np.pad(scan.array, ((30, 3), (0, 50), (7, 7)))
    return Volume(array, Grid(array.shape, scan.grid.affine @ shift))


SAME_SCAN = {
    "axis order and direction": (lambda scan: scan.turned(transforms.CUBE_SYMMETRIES[37]), 0.01),
    "grey scale": (lambda scan: Volume(scan.array * 0.013 - 700.0, scan.grid), 0.1),
    "zero padding": (padded, 0.01),
    "gamma": (lambda scan: Volume((scan.array / 255) ** 0.7, scan.grid), 2),
    "finer voxels": (lambda scan: resample(scan, scan.grid.resized((330, 200, 150))), 2),
    "coarser voxels": (lambda scan: coarsen(scan, 1.5), 2),
}


@pytest.mark.parametrize("change", SAME_SCAN)
def test_the_answer_does_not_depend_on(change, scan, brain):
    alter, degrees = SAME_SCAN[change]
    other = align_brain(alter(scan))
    assert transforms.angle_deg(other.scan_to_brain, brain.scan_to_brain) < degrees
    assert other.icv_ml == pytest.approx(brain.icv_ml, rel=0.01 * degrees + 1e-3)
    assert other.status == "ok"


def test_the_files_agree_with_each_other_in_other_programs(results, heads):
    case = find_dataset(heads)[0]
    folder = results / case.case
    record, mask = json.loads((folder / "result.json").read_text()), nib.load(folder / "brain_mask.nii.gz")
    assert mask.affine == pytest.approx(nib.load(case.path).affine)
    assert mask.get_fdata().sum() * np.prod(mask.header.get_zooms()) / 1000 == pytest.approx(
        record["icv_ml"], abs=0.01
    )
    aligned = sitk.ReadImage(folder / "aligned.nii.gz", sitk.sitkFloat32)
    # This is what Slicer does when the transform file is applied to the scan.
    applied = sitk.Resample(
        sitk.ReadImage(case.path, sitk.sitkFloat32),
        aligned,
        sitk.ReadTransform(folder / "scan_to_brain.tfm"),
    )
    assert aligned.GetSpacing() == pytest.approx([0.6] * 3)
    assert np.mean(np.abs(sitk.GetArrayFromImage(applied) - sitk.GetArrayFromImage(aligned)) > 0.6) < 1e-4


def test_scale_removes_size(brain):
    as_mask = replace(brain, scan=brain.mask)
    assert as_mask.aligned(1.5).occupied_ml() == pytest.approx(brain.icv_ml, rel=0.01)
    assert as_mask.aligned(1.5, scale=True).occupied_ml() == pytest.approx(216, rel=0.01)


def test_a_cut_off_head_and_an_impossible_size_need_review(scan, brain):
    box = brain.mask.occupied_box()
    cut = scan.cropped(
        (slice(None), slice(box[1].start + (box[1].stop - box[1].start) // 4, None), slice(None))
    )
    assert align_brain(cut).flags == ("cut_off",)
    assert align_brain(scan.moved(np.diag([10.0, 10, 10, 1]))).flags == ("implausible_size",)


def test_a_head_whose_edge_cannot_be_seen_needs_review(scan, brain):
    inside = filters.blur(brain.mask.array, 3)
    edge = np.clip(12 * inside * (1 - inside), 0, 1)
    smeared = scan.array + edge * (filters.blur(scan.array, 12) - scan.array)
    assert "uncertain_mask" in sonofetal.align_brain(Volume(smeared, scan.grid)).flags


def test_scans_with_no_head_are_refused(scan, tmp_path):
    rng = np.random.default_rng(0)
    holed = scan.array.astype(float)
    holed[5, 5, 5] = np.nan
    for array, message in (
        (rng.random(holed.shape), "no fetal head"),
        (np.zeros(holed.shape), "blank"),
        (holed, "NaN"),
    ):
        with pytest.raises(ScanError, match=message):
            align_brain(Volume(array, scan.grid))
    with pytest.raises(ScanError, match="2D"):
        align_brain(scan.cropped((slice(None), slice(50, 51), slice(None))))
    empty = sonofetal.simulate_brain(tmp_path / "in", 4, seed=903, headless_share=1, voxels=96)
    assert {result.status for result in sonofetal.run_brain(empty, tmp_path / "out")} == {"refused"}


def test_a_damaged_or_wrong_model_is_named(tmp_path, scan):
    folder = shutil.copytree(SHIPPED / "brain", tmp_path / "model")
    (folder / "scorer.onnx").write_bytes((folder / "scorer.onnx").read_bytes()[:-9])
    for model, message in (
        (folder, r"scorer\.onnx is damaged"),
        (tmp_path, r"model\.json"),
        (SHIPPED / "starter", "not a brain model"),
    ):
        with pytest.raises(ModelError, match=message):
            align_brain(scan, model=model)


def test_the_demo_needs_no_network_or_pytorch_and_leaves_home_empty(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    # The first scan of each kind imports all that the others would. .ci/lowest runs the whole demo.
    script = (
        "import sys\n"
        "def forbid(event, arguments):\n"
        "    assert event not in ('socket.connect', 'socket.getaddrinfo')\n"
        "    assert event != 'import' or arguments[0] not in ('torch', 'sklearn', 'onnx', 'distributed')\n"
        "sys.addaudithook(forbid)\n"
        "from sonofetal.commands import demo\n"
        "def just_one(simulate):\n"
        "    return lambda folder, count, **options: simulate(folder, 1, **options)\n"
        "demo.simulate_brain = just_one(demo.simulate_brain)\n"
        "demo.simulate_placenta = just_one(demo.simulate_placenta)\n"
        "from sonofetal.cli import main; main()"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    command = [sys.executable, "-c", script, "demo", "-o", tmp_path / "demo"]
    done = subprocess.run(
        command, env=environment | {"HOME": str(home), "TMPDIR": str(home)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "demo/report.html").read_text().count('"viewer": true') == 1
    assert (tmp_path / "demo/placenta/report.html").read_text().count('"viewer": true') == 1
    assert not list(home.iterdir())
