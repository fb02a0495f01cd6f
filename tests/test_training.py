import json
import shutil

import numpy as np
import pytest
import torch

import sonofetal
from sonofetal import UsageError, Volume, load, save
from sonofetal.brain.pose import Pose
from sonofetal.datasets.labelled import find_dataset
from sonofetal.geometry import transforms
from sonofetal.models.description import Design
from sonofetal.models.runtime import Runner
from sonofetal.training.core import export, loop
from sonofetal.training.core.loss import total_loss
from sonofetal.training.core.muon import Muon
from sonofetal.training.core.network import build

TINY = Design(shape=(16, 16, 16), voxel=1, widths=(16, 16), judges=True)


def blobs(rng):
    masks = (rng.random((4, 4, 4, 4)) > 0.5).repeat(4, 1).repeat(4, 2).repeat(4, 3).astype(np.float32)
    views = masks + rng.normal(0, 0.5, masks.shape).astype(np.float32)
    return {
        "view": views,
        "mask": masks,
        "correction": np.zeros((4, 7), np.float32),
        "head": np.ones(4, np.float32),
    }


def test_training_that_is_stopped_and_resumed_ends_where_an_undisturbed_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    schedule, networks, losses = loop.Schedule(12, None, 1e-2, 0), [build(TINY, 0) for _ in range(3)], []

    def stop_halfway(share, remark):
        if share > 0.5:
            raise KeyboardInterrupt

    loop.fit(
        networks[0],
        blobs,
        total_loss,
        schedule,
        tmp_path / "whole",
        lambda share, remark: losses.append(float(remark.split()[-1])),
    )
    with pytest.raises(KeyboardInterrupt):
        loop.fit(networks[1], blobs, total_loss, schedule, tmp_path / "parts", stop_halfway)
    loop.fit(networks[2], blobs, total_loss, schedule, tmp_path / "parts", lambda *_: None)
    assert losses[-1] < losses[0]
    torch.testing.assert_close(networks[2].state_dict(), networks[0].state_dict())


@pytest.mark.parametrize("shape", [(16, 50), (40, 16)])
@pytest.mark.parametrize(("precision", "tolerance"), [(torch.bfloat16, 1e-4), (torch.float32, 0.05)])
def test_muon_steps_as_pytorchs_does(shape, precision, tolerance):
    rng = np.random.default_rng(0)
    start = torch.tensor(rng.normal(size=shape), dtype=torch.float32)
    ours, theirs = start.clone(), start.clone()
    peer = torch.optim.Muon([theirs], weight_decay=0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    own = Muon([ours], precision)
    for _ in range(4):
        ours.grad = torch.tensor(rng.normal(size=shape), dtype=torch.float32)
        theirs.grad = ours.grad.clone()
        for optimiser in (own, peer):
            optimiser.param_groups[0]["lr"] = 0.01
            optimiser.step()
    assert (ours - theirs).norm() < tolerance * (theirs - start).norm()


def test_onnx_gives_pytorchs_answer_and_its_weights_back():
    network, other, view = build(TINY, 0), build(TINY, 1), blobs(np.random.default_rng(0))["view"][:1]
    torch.nn.init.normal_(network.verdict.weight, std=0.1, generator=torch.Generator().manual_seed(0))
    network(torch.tensor(view).repeat(2, 1, 1, 1))
    weights = export.to_onnx(network)
    export.load_weights(other, weights)
    assert b"/sonofetal/" not in weights
    outputs = Runner({"net": weights}, {}).run("net", view[0])
    for one in (network, other):
        for output, expected in zip(outputs, one.eval()(torch.tensor(view)), strict=True):
            assert output == pytest.approx(expected[0].detach().numpy(), abs=2e-3)


@pytest.mark.parametrize("seed", range(5))
def test_a_correction_leads_to_the_pose_it_was_taken_from(seed):
    rng = np.random.default_rng(seed)
    start, goal = (
        Pose(transforms.random_rotation(rng), rng.normal(0, 20, 3), rng.uniform(30, 70)) for _ in range(2)
    )
    correction = start.correction_to(goal)
    assert start.corrected(correction[:3], correction[3:6], correction[6]).unit_to_scan == pytest.approx(
        goal.unit_to_scan
    )


def test_every_bad_label_is_listed_before_training(heads, tmp_path):
    first, second, third = find_dataset(shutil.copytree(heads, tmp_path / "data"))
    mask = load(first.label)
    save(Volume(mask.array * 0, mask.grid), first.label)
    second.pose.write_text(
        json.dumps({"scan_to_brain": np.linalg.inv(second.truth().scan_to_brain).tolist()})
    )
    third.pose.unlink()
    with pytest.raises(UsageError, match=r"(?s)3 of 3.*empty.*other way.*no pose"):
        sonofetal.train_brain(tmp_path / "data", tmp_path / "model")


def test_a_second_export_of_a_design_has_its_own_weights():
    design = Design(shape=(16, 16, 16), voxel=1, widths=(4, 8))
    view = np.random.default_rng(0).normal(size=design.shape).astype(np.float32)
    for seed in (0, 1):
        network = build(design, seed)
        network(torch.tensor(view)[None] + seed)  # It moves the running means.
        (ours,) = Runner({"net": export.to_onnx(network)}, {"net": design}).run("net", view)
        assert ours == pytest.approx(
            network.eval()(torch.tensor(view)[None])[0][0].detach().numpy(), abs=0.01
        )
