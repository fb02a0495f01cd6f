"""The training of the 2D head model, with small networks on phantoms."""

import pytest
from phantoms import (
    BPD_MM,
    HC_MM,
    OFD_MM,
    PIXEL_MM,
    head_image,
    speckled_tissue,
    write_fetal_planes,
    write_hc18,
)
from safetensors.torch import save_file

from sonofetal import Grid, ScanError, Volume, measure_head
from sonofetal.datasets import public_sets
from sonofetal.training.core.network import build
from sonofetal.training.head import train
from sonofetal.training.head.pictures import real_pictures


@pytest.fixture
def resnet(tmp_path, monkeypatch):
    """Random weights stand for the pretrained ones, so the networks are narrow and learn at a high rate."""
    for name in ("LOCATOR", "TRACER", "JUDGE"):
        usual = getattr(train, name)
        widths = (16, 24, 32)[: len(usual.widths)]
        monkeypatch.setattr(train, name, usual.model_copy(update={"widths": widths}))
    monkeypatch.setattr(train, "_LEARNING_RATES", dict.fromkeys(train._LEARNING_RATES, 0.04))
    monkeypatch.setattr(train, "_DRAWINGS", 8)
    weights = {name: tensor.contiguous() for name, tensor in build(train.JUDGE, 1).state_dict().items()}
    save_file(weights, tmp_path / "resnet.safetensors")
    return tmp_path / "resnet.safetensors"


def image(pixels):
    return Volume(pixels.T[..., None], Grid.centred((*pixels.T.shape, 1), PIXEL_MM))


def test_train_head_learns_to_measure_a_head_and_to_refuse_other_tissue(resnet, tmp_path):
    heads = public_sets.hc18(write_hc18(tmp_path, 4))
    others = [one for one in public_sets.fetal_planes(write_fetal_planes(tmp_path)) if not one.is_head]
    steps = train.Steps(locator=30, tracer=60, judge=50)
    model = train.train_head(real_pictures(heads + others), [], resnet, tmp_path / "model", steps=steps)
    history = model.description.training_data
    assert [(data.kind, data.scans) for data in history] == [("real", 5), ("simulated", 8)]
    head = measure_head(image(head_image(20, angle=-0.4)), model=model)
    # The locator's own ellipse can be 3% off.
    assert head.hc_mm == pytest.approx(HC_MM, rel=0.02)
    assert (head.bpd_mm, head.ofd_mm) == pytest.approx((BPD_MM, OFD_MM), abs=2)
    with pytest.raises(ScanError, match="no fetal skull"):
        measure_head(image(speckled_tissue(22)), model=model)
