"""Train the caliper network: on simulated planes first, and then with real images among them."""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from sonofetal.geometry.filters import one_thread
from sonofetal.head.calipers import FACING, FIELD, NETWORK
from sonofetal.models.description import Design, TrainingData
from sonofetal.models.runtime import Model
from sonofetal.progress import Progress
from sonofetal.training.calipers.batches import Mix, caliper_batch
from sonofetal.training.core import loop
from sonofetal.training.core.caliper_net import CaliperNet, cell_centres
from sonofetal.training.core.model_folder import in_progress, start_network, write_model

DESIGN = Design(kind="calipers", shape=(160, 112), voxel=FIELD / 160, widths=(64, 128, 256))
_SPREAD_PX = 1.6


def train_calipers(
    mix: Mix,
    start: Path | Model,
    schedule: loop.Schedule,
    history: list[TrainingData],
    output: Path,
    progress: Progress,
) -> Model:
    """From a pretrained ResNet-18's weights, or an earlier model. Calling it again resumes."""
    options = {"schedule": vars(schedule), "mix": [[len(pool), count] for pool, count in mix]}
    with in_progress(output, [], options, {}) as work, one_thread():
        network = start_network(NETWORK, DESIGN, start if isinstance(start, Model) else None, schedule.seed)
        assert isinstance(network, CaliperNet)
        if isinstance(start, Path):
            network.start_from(start)
        network.fix_first_layers()
        make_batch = partial(caliper_batch, mix, DESIGN)
        checkpoint = work / f"{NETWORK}.safetensors"
        state = loop.fit(network, make_batch, _loss, schedule, checkpoint, partial(progress, NETWORK))
        return write_model(output, NETWORK, {NETWORK: (network, state)}, history)


def _loss(outputs: tuple[Tensor, ...], batch: dict[str, Tensor]) -> Tensor:
    ends, seen, doubt, verdict, log_shares = outputs
    true_ends = batch["ends"]
    cells = cell_centres(DESIGN.shape).to(ends.device)
    squares = torch.cdist(true_ends.flatten(0, 2), cells).square().view_as(log_shares)
    target = (-squares / (2 * _SPREAD_PX**2)).clamp(min=-30).softmax(3)
    mapping = -(target * log_shares).sum(3).mean(2)
    error = (ends.diff(dim=2).norm(dim=3) - true_ends.diff(dim=2).norm(dim=3))[..., 0].abs()
    doubting = (doubt - (error.detach() + 0.3).log()).abs()
    placing = (mapping + 2 * (error + 1).log() + 0.3 * doubting) * (batch["seen"] > 0)

    naming = -(verdict[:, :FACING].log_softmax(1) + (batch["planes"] + 0.01).log()).logsumexp(1)
    judging = _where_known(seen, batch["seen"]).sum(1) + _where_known(verdict[:, FACING], batch["facing"])
    return (0.5 * placing.sum(1) + judging + naming).mean()


def _where_known(logits: Tensor, truth: Tensor) -> Tensor:
    return cross_entropy(logits, truth.clamp(min=0), reduction="none") * (truth >= 0)
