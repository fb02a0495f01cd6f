"""The slice method: its geometry on an analytic head, its network, and the shipped model."""

import json
import shutil
from itertools import product

import numpy as np
import pytest
import torch
from studies import rows, with_false_skull

import sonofetal
from sonofetal import Grid, ModelError, ScanError, Volume, align_brain, load, save
from sonofetal.brain.pose import Pose
from sonofetal.brain.slices import extract, factors, stacks
from sonofetal.brain.slices.falx import fit_falx
from sonofetal.brain.slices.labels import derive_labels
from sonofetal.brain.slices.tasks import Eye, Facing, Level, Stack
from sonofetal.datasets.labelled import find_dataset
from sonofetal.evaluation.slices import summarise_slices, tally_slices
from sonofetal.geometry import transforms
from sonofetal.geometry.resample import resample
from sonofetal.io.digests import voxel_digest
from sonofetal.metrics.overlap import overlap
from sonofetal.models.runtime import SHIPPED
from sonofetal.training.core import loop
from sonofetal.training.core.network import build
from sonofetal.training.slices.loss import slice_loss
from sonofetal.training.slices.train import SliceOptions

RADII_MM, EYES_MM, EYE_DEG = np.array([33.0, 41, 30]), np.array([[-13.0, 33, -23], [13, 33, -23]]), -34.875
DESIGN = SliceOptions().design()


class Phantom:
    """An ellipsoid with a falx and speckle, on an oblique grid, and a network that is always right."""

    def __init__(self, signs=(1, 1), seed=0, tilt_deg=14):
        rng = np.random.default_rng(seed)
        probe = transforms.affine(transforms.random_rotation(rng), (9, -20, 70))
        front, top = np.eye(3)[:2] * np.array(signs)[:, None]
        tilt = transforms.rotation(transforms.random_direction(rng) * np.radians(tilt_deg))
        to_scan = probe @ transforms.affine(
            tilt @ np.stack([np.cross(front, top), front, top], 1), (3, -2, 4)
        )
        grid, self.scan_to_brain = (
            Grid.centred((120, 90, 130), (1, 1.2, 0.8)).moved(probe),
            np.linalg.inv(to_scan),
        )
        points = np.moveaxis(grid.moved(self.scan_to_brain).points_mm(), 0, -1)
        inside = np.linalg.norm(points / RADII_MM, axis=-1) < 1
        echo = np.where(inside, 0.2 + 0.5 * np.exp(-(points[..., 0] ** 2)), 0.5)
        self.grey = stacks.standardise(Volume(echo * rng.rayleigh(1, grid.shape), grid))
        self.mask, self.eyes = Volume(inside, grid), transforms.apply(to_scan, EYES_MM)
        self.pose = Pose.of_mask(self.mask, to_scan[:3, :3])

    def ask(self, grid):
        return derive_labels(grid, self.mask, self.pose, self.eyes)

    def stack(self):
        frame = extract.axial_frame(self.ask, extract.locate(self.ask, self.grey.grid))
        return self.ask(
            stacks.dense_grid(frame, *extract.axial_range(extract.cross_stacks(self.ask, frame)[0], frame))
        )

    def solve(self, stack):
        brain = Volume(extract.stack_brain([stack], stack.grid).array > 0.5, stack.grid)
        return factors.solve(stack, stacks.cut_slices(self.grey, DESIGN, stack.grid), brain, EYE_DEG)


@pytest.fixture(scope="module")
def phantom():
    return Phantom()


@pytest.mark.parametrize(("seed", "signs"), list(enumerate(product((1, -1), repeat=2))))
def test_given_perfect_labels_the_geometry_recovers_the_pose(seed, signs):
    head = Phantom(signs, seed)
    found = head.solve(stack := head.stack())
    assert transforms.is_rigid(found.scan_to_brain)
    assert transforms.angle_deg(found.scan_to_brain, head.scan_to_brain) < 2
    assert transforms.apply(found.scan_to_brain, head.pose.centre_mm) == pytest.approx(0, abs=0.3)
    # The stack ends with the skull. Where that cuts an eye short, its centre moves, by under half a slice.
    is_cut = stack.answers["eye"][..., [0, -1]].any()
    assert np.linalg.norm(head.eyes - found.eye_mm, axis=1).min() < (0.6 if is_cut else 0.2)
    for reflection in (found.m_s, found.m_a):
        assert reflection @ reflection == pytest.approx(np.eye(4), abs=1e-9)


def test_slices_lie_a_multiple_of_the_papers_voxel_apart_and_span_the_skull(phantom):
    stack = phantom.stack()
    assert stack.grid.spacing_mm[2] == pytest.approx(1.2)
    assert not stack.answers["skull"][..., [0, -1]].any()
    fine = Volume(np.random.default_rng(0).random((60, 60, 20)), Grid.centred((60, 60, 20), (0.2, 0.3, 0.9)))
    assert stacks.standardise(fine).grid.spacing_mm == pytest.approx((0.6, 0.6, 0.9))


def test_the_largest_component_is_kept_and_gives_the_ellipsoid(phantom):
    stack = phantom.stack()
    stack.answers["skull"][:4, :4, 5:20] = 1
    ellipsoid, dice = extract.ellipsoid_fit(
        Volume(extract.stack_brain([stack], stack.grid).array > 0.5, stack.grid)
    )
    assert ellipsoid.radii_mm == pytest.approx(np.sort(RADII_MM), abs=0.3)
    assert dice > 0.98


def test_labels_name_the_level_and_direction_and_ignore_other_cuts(phantom):
    axial = phantom.ask(stacks.stack_grid(phantom.pose, -0.8, 0.8, 5))
    assert axial.classes("level").tolist() == [0, Level.INFERIOR, 0, Level.SUPERIOR, 0]
    assert axial.classes("facing")[2] == Facing.FORWARD
    assert axial.classes("eye_present").tolist() == [0, Eye.PRESENT, Eye.ABSENT, Eye.ABSENT, 0]
    coronal = phantom.ask(stacks.stack_grid(phantom.pose.turned(extract.ARRANGEMENTS[1]), -0.4, 0.4, 5))
    assert not any(coronal.classes(task).any() for task in ("level", "facing", "eye_present"))
    unmarked = derive_labels(axial.grid, phantom.mask, phantom.pose, None)
    assert "eye" not in unmarked.answers
    assert unmarked.answers["eye_present"].all()


def test_a_fifth_of_the_votes_may_be_wrong_and_a_false_eye_is_left_out(phantom):
    stack = phantom.stack()
    clean = phantom.solve(stack)
    for task in ("level", "facing"):
        stack.answers[task][::5] = stack.answers[task][::5][:, [0, 2, 1]]
    stack.answers["eye"][30:36, 20:26, 30] = 1
    noisy = phantom.solve(stack)
    assert noisy.scan_to_brain == pytest.approx(clean.scan_to_brain)
    stack.answers["eye_present"][:] = (0, 1, 0)
    assert phantom.solve(stack).eye_mm is None


@pytest.mark.parametrize("seed", range(5))
def test_ransac_finds_the_plane_of_most_lines(seed):
    rng = np.random.default_rng(seed)
    lines = np.array([[(0, -25, z), (0, 25, z)] for z in np.linspace(-20, 20, 15)]) + rng.normal(
        0, 0.2, (15, 2, 3)
    )
    lines[rng.permutation(15)[:5], :, 0] += rng.uniform(4, 9, (5, 2))
    turn = transforms.random_rotation(rng)
    falx = fit_falx(lines @ turn.T, 55, rng)
    assert abs(falx.normal @ turn[:, 0]) > np.cos(np.radians(1))
    assert falx.support == pytest.approx(2 / 3)
    assert fit_falx(lines[:2], 55, rng) is None


def test_slice_measures_on_known_mistakes(phantom):
    truth = phantom.ask(stacks.stack_grid(phantom.pose, -0.3, 0.3, 5))
    answers = truth.answers | {"skull": np.roll(truth.answers["skull"], 2, axis=0)}
    answers["level"] = np.array([(0.6, 0.3, 0.1), (0, 1, 0), (1, 0, 0), (0, 0.2, 0.8), (0, 0.6, 0.4)])
    summary = summarise_slices([tally_slices(Stack(truth.grid, answers), truth)])
    assert [summary[f"slice_level_{name}"] for name in ("3way", "2way", "roc")] == [0.6, 0.75, 1]
    assert summary["slice_skull_centre_mm"] == pytest.approx(2 * truth.grid.spacing_mm[0], abs=1e-3)


def test_network_e_is_the_papers_size_and_shape():
    with torch.device("meta"):
        network = build(SliceOptions(preset="paper").design(), 0)
        shapes = [tuple(output.shape) for output in network(torch.zeros(2, 256, 192))]
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(29.6e6, rel=0.1)
    assert shapes == [(2, 3)] * 3 + [(2, 64, 48)] * 2


def test_the_papers_loss_and_schedule_and_that_a_missing_label_costs_nothing():
    outputs = (torch.zeros(1, 3), torch.zeros(1, 64, 48))
    known = {"level": torch.tensor([[0.0, 1, 0]]), "skull": torch.ones(1, 64, 48)}
    assert slice_loss(("level", "skull"), True, outputs, known) == pytest.approx(
        3 * np.log(3) + 64 * 48 * np.log(2)
    )
    unknown = {"level": torch.ones(1, 3), "skull": -known["skull"]}
    assert slice_loss(("level", "skull"), True, outputs, unknown) == 0
    schedule = SliceOptions(preset="paper").schedule(599, 1)
    assert schedule == loop.Schedule(36 * 599 * 16 // 32, None, 1e-3, 0, rmsprop=True)
    assert [schedule.rate(0, epoch / 36) for epoch in (9, 11, 35)] == pytest.approx([1e-3, 1e-4, 1e-6])


@pytest.fixture(scope="module")
def axial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("axial")
    return sonofetal.simulate_brain(folder, 5, seed=904, weeks=(22, 30), voxels=112, protocol=True)


def test_the_shipped_model_aligns_axial_scans_and_reports_its_factors(axial, tmp_path, cli):
    assert cli("brain", axial, "-o", tmp_path, "--method", "slices")[0] == 0
    summary = sonofetal.evaluate(tmp_path, axial).groups["all"]
    assert summary["up_right"] == summary["front_right"] == 1
    assert summary["jaccard"] > 0.88
    assert summary["skull_error_mm"] < 5
    assert summary["slice_level_2way"] > 0.9
    for path in tmp_path.glob("*/result.json"):
        record = json.loads(path.read_text())
        product = np.linalg.multi_dot([record["factors"][name] for name in ("M_e", "M_o", "M_s", "M_a")])
        assert product == pytest.approx(np.array(record["scan_to_brain"]))
        assert (record["eye_mm"] is None) == ("no_eye" in record["flags"])
        assert "slice_votes.jpg" in record["files"]


def test_array_order_does_not_matter_but_a_head_at_45_degrees_is_not_ok(axial):
    scan = load(find_dataset(axial)[0].path)
    first, second = (
        align_brain(one, method="slices") for one in (scan, scan.turned(transforms.CUBE_SYMMETRIES[37]))
    )
    assert second.scan_to_brain == pytest.approx(first.scan_to_brain, abs=1e-3)
    turn = transforms.affine(transforms.rotation(np.radians(60) * np.ones(3) / np.sqrt(3)))
    moved = scan.moved(turn)
    oblique = resample(moved, Grid.centred((130,) * 3, scan.grid.spacing_mm, moved.grid.centre_mm))
    assert align_brain(oblique, method="slices").status == "review"
    with pytest.raises(ScanError, match="no fetal head"):
        align_brain(Volume(np.random.default_rng(0).random(scan.grid.shape), scan.grid), method="slices")
    with pytest.raises(ModelError, match="`method=`"):
        align_brain(scan, model=SHIPPED / "brain-slices")


def test_cross_validation_resumes_holds_its_scans_out_and_gives_the_papers_measures(axial, tmp_path, cli):
    def stop_in_the_second_fold(stage, share, remark):
        if "fold 2" in stage:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sonofetal.crossval_brain(
            axial, tmp_path, start_from="shipped", steps=2, folds=2, progress=stop_in_the_second_fold
        )
    (description,) = tmp_path.rglob("model.json")
    first = sonofetal.Model(description.parent)
    unseen = [scan.case for scan in find_dataset(axial) if not first.has_seen(voxel_digest(scan.load()))]
    code, printed = cli(
        "crossval", "brain", axial, "-o", tmp_path, "--from", "shipped", "--steps", 2, "--folds", 2
    )
    assert code == 0 and "fold 2" in printed and "fold 1" not in printed, printed
    tested = sorted(rows(tmp_path).values(), key=lambda row: row["fold"])
    assert [row["fold"] for row in tested] == ["1", "2"] and [tested[0]["case"]] == unseen
    summary = json.loads((tmp_path / "summary.json").read_text())["networks"]["slices"]
    assert summary["jaccard"] == pytest.approx(np.mean([float(row["jaccard"]) for row in tested]), abs=1e-3)
    assert summary["jaccard"] > 0.8
    assert summary["slice_level_3way"] > 0.7 and summary["slice_level_roc"] > 0.9
    assert summary["slice_skull_centre_mm"] < 3 and summary["skull_hausdorff_mm"] < 10


def test_fine_tuning_teaches_it_a_kind_of_scan_that_it_got_wrong(axial, tmp_path):
    *known, unseen = find_dataset(shutil.copytree(axial, tmp_path / "data"))[:4]
    for scan in (*known, unseen):
        save(with_false_skull(scan), scan.path)
    lines = [f"{scan.path},{scan.label},{scan.pose}" for scan in known]
    (tmp_path / "list.csv").write_text("\n".join(["file,label,pose", *lines]))
    model = sonofetal.train_slices(tmp_path / "list.csv", tmp_path / "model", start_from="shipped", steps=30)
    before, after = (
        overlap(align_brain(unseen.path, method="slices", model=one).mask.array, load(unseen.label).array)
        for one in (None, model)
    )
    assert before["dice"] < 0.8
    # Batch norm's statistics give much of the gain with no learning at all, so the bound lies above that.
    assert after["dice"] > 0.89


def test_a_single_task_of_the_papers_network_trains_but_cannot_align(axial, tmp_path, cli):
    options = ("--preset", "paper", "--variant", "a", "--width", 0.05, "--task", "skull", "--steps", 1)
    assert cli("train", "brain", axial, "-o", tmp_path / "model", "--method", "slices", *options)[0] == 0
    assert sonofetal.Model(tmp_path / "model").designs["slices"].widths == (8, 8, 8, 16)
    with pytest.raises(ModelError, match="five tasks"):
        align_brain(find_dataset(axial)[0].path, method="slices", model=tmp_path / "model")
