"""Training on a GPU. All but the tests of the batches' processes are skipped without one."""

import csv

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import sonofetal
from sonofetal.datasets.labelled import find_dataset
from sonofetal.metrics.overlap import overlap
from sonofetal.models.description import Design
from sonofetal.models.runtime import Runner
from sonofetal.progress import silent
from sonofetal.runner.workers import in_parallel
from sonofetal.training.calipers.sections import simulated_sections
from sonofetal.training.calipers.train import DESIGN as CALIPERS
from sonofetal.training.calipers.train import train_calipers
from sonofetal.training.core import export, loop
from sonofetal.training.core.loss import total_loss
from sonofetal.training.core.network import build
from sonofetal.training.head.drawings import drawn_pictures
from sonofetal.training.head.pictures import simulated_pictures
from sonofetal.training.head.train import Steps, train_head
from sonofetal.training.strokes.batches import Scene
from sonofetal.training.strokes.shapes import draw_scene
from sonofetal.training.strokes.train import train_strokes

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
TINY = Design(shape=(16, 16, 16), voxel=1, widths=(16, 16))


def blobs(rng):
    masks = (rng.random((4, 4, 4, 4)) > 0.5).repeat(4, 1).repeat(4, 2).repeat(4, 3).astype(np.float32)
    return {"view": masks + rng.normal(0, 0.5, masks.shape).astype(np.float32), "mask": masks}


def first_views(workers):
    with loop.batches_from(blobs, 0, 3, workers) as batches:
        return np.array([next(batches)["view"].numpy() for _ in range(4)])


def test_batches_from_other_processes_are_those_made_here():
    assert np.array_equal(first_views(1), first_views(0))


def test_a_fold_in_a_worker_can_start_processes_for_its_batches():
    for views in in_parallel(first_views, [(1,), (1,)], workers=2):
        assert np.array_equal(views, first_views(0))


@needs_gpu
@pytest.mark.parametrize("rmsprop", [False, True])
def test_resumed_training_learns_as_much_and_exports_what_it_learned(tmp_path, monkeypatch, rmsprop):
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    schedule = loop.Schedule(120, None, 1e-2, 0, rmsprop)
    whole, stopped, resumed = (build(TINY, 0) for _ in range(3))
    shares = []

    def stop_halfway(share, remark):
        if share > 0.5:
            raise KeyboardInterrupt

    expected = loop.fit(whole, blobs, total_loss, schedule, tmp_path / "whole", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        loop.fit(stopped, blobs, total_loss, schedule, tmp_path / "parts", stop_halfway)
    state = loop.fit(resumed, blobs, total_loss, schedule, tmp_path / "parts", lambda s, _: shares.append(s))
    assert len(shares) == 60
    assert state.loss == pytest.approx(expected.loss, rel=0.02)

    unseen = blobs(np.random.default_rng(99))
    assert next(resumed.parameters()).is_cuda
    (exported,) = Runner({"net": export.to_onnx(resumed)}, {}).run("net", unseen["view"][0])
    (own,) = resumed.eval()(torch.tensor(unseen["view"][:1], device="cuda"))
    assert exported == pytest.approx(own[0].detach().cpu().numpy(), abs=0.05)
    assert overlap(exported > 0, unseen["mask"][0] > 0)["dice"] > 0.95


@needs_gpu
@pytest.mark.parametrize("method", ["volume", "slices"])
def test_a_fine_tuned_brain_model_still_finds_the_brain(tmp_path, method):
    heads = sonofetal.simulate_brain(
        tmp_path / "heads", 3, seed=911, weeks=(24, 28), voxels=112, protocol=True, workers=1
    )
    if method == "volume":
        model = sonofetal.train_brain(heads, tmp_path / "model", start_from="shipped", length=0.003)
    else:
        model = sonofetal.train_slices(heads, tmp_path / "model", start_from="shipped", steps=20)
    for case in find_dataset(heads):
        found = sonofetal.align_brain(case.path, method=method, model=model)
        assert overlap(found.mask.array, sonofetal.load(case.label).array)["dice"] > 0.9


@needs_gpu
def test_folds_share_the_gpu(tmp_path):
    heads = sonofetal.simulate_brain(tmp_path / "heads", 5, seed=912, voxels=96, protocol=True, workers=1)
    sonofetal.crossval_brain(heads, tmp_path / "out", preset="paper", width=0.05, steps=4, folds=2, workers=2)
    with (tmp_path / "out/results.csv").open(encoding="utf-8-sig") as stream:
        assert sorted(row["fold"] for row in csv.DictReader(stream)) == ["1", "2"]


@needs_gpu
def test_the_other_networks_train(heads, tmp_path):
    """The pretrained ResNet is not ours to ship, so one with random weights stands in."""
    weights = {name: tensor.contiguous() for name, tensor in build(CALIPERS, 0).state_dict().items()}
    save_file(weights, resnet := tmp_path / "resnet.safetensors")
    scans = find_dataset(heads)
    rng = np.random.default_rng(0)
    schedule = loop.Schedule(10, None, 1e-3, 0)
    sections = [section for scan in scans for section in simulated_sections(scan, rng)]
    scenes = [(([Scene.of(*draw_scene(rng)) for _ in range(4)]), 1.0)]
    pictures = drawn_pictures(8, 1), simulated_pictures(scans, 0)
    first = train_strokes(scenes, None, schedule, tmp_path / "first", silent)
    models = [
        train_strokes(scenes, first, schedule, tmp_path / "strokes", silent),
        train_head(*pictures, resnet, tmp_path / "head", steps=Steps(10, 10, 10)),
        train_calipers([(sections, 8)], resnet, schedule, [], tmp_path / "calipers", silent),
        sonofetal.train_structures(heads, tmp_path / "structures", steps=10),
    ]
    for model in models:
        for name, network in model.description.networks.items():
            assert network.steps == 10
            assert np.isfinite(network.loss)
            outputs = model.run(name, np.zeros(network.design.input_shape))
            assert all(np.isfinite(output).all() for output in outputs)
