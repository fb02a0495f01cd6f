"""The structure network's design, its first weights and its loss."""

import torch
from torch import Tensor
from torch.nn import functional

from sonofetal.brain.structure_view import NETWORK
from sonofetal.models.description import Design
from sonofetal.models.runtime import Model
from sonofetal.training.core.model_folder import start_network, with_maps
from sonofetal.training.core.network import Net

_STRIDE = 3
"""Every third block tells as much as all of them."""
_BACKGROUND, _HIDDEN = "<background>", "<hidden>"


def design_for(names: tuple[str, ...]) -> Design:
    """Its maps are the logits of the background, of each structure, and of "hidden"."""
    return Design(
        shape=(64, 80, 64), voxel=0.0175, widths=(16, 48, 96, 128), maps=len(names) + 2, tasks=names
    )


def first_network(names: tuple[str, ...], base: Model, seed: int) -> Net:
    """From a structure model, whose outputs are matched by name, or from a brain model's refiner."""
    source = NETWORK if NETWORK in base.designs else "refiner"
    known = start_network(source, base.designs[source], base, seed)
    known_maps = [_BACKGROUND, *base.designs[source].tasks, _HIDDEN] if source == NETWORK else []
    network = with_maps(known, known_maps, design_for(names), [_BACKGROUND, *names, _HIDDEN])
    if not known_maps:
        network.get_parameter("mask.bias").data[:8] = 0  # Most of a view is background.
    return network


def structure_loss(outputs: tuple[Tensor, ...], batch: dict[str, Tensor]) -> Tensor:
    """A hidden structure keeps its label, so that the network is unsure of it and still says where it is."""
    logits = outputs[0][:, ::_STRIDE].transpose(1, 2).flatten(2)
    labels, hidden = (batch[name][:, ::_STRIDE].flatten(1) for name in ("labels", "hidden"))
    log_shares = logits[:, :-1].log_softmax(1)
    is_labelled = batch["is_labelled"][..., None]
    shares = log_shares[:, 1:].exp() * is_labelled
    if not is_labelled.all():  # A structure that nobody drew in a scan may lie anywhere in its background.
        background = (1 - shares.sum(1, keepdim=True)).clamp(min=1e-6).log()
        log_shares = torch.cat([background, log_shares[:, 1:]], dim=1)
    truth = labels[:, None] == torch.arange(1, shares.shape[1] + 1, device=labels.device)[:, None]
    dice = (2 * (shares * truth).sum((0, 2)) + 20) / (shares.sum((0, 2)) + truth.sum((0, 2)) + 20)
    hiding = functional.binary_cross_entropy_with_logits(logits[:, -1], hidden.clamp(min=0), hidden >= 0)
    return 4 * functional.nll_loss(log_shares, labels.long()) + (1 - dice).mean() + hiding
