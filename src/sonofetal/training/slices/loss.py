"""The multi-task network's loss, for labels that may be partial."""

import torch
from torch import Tensor
from torch.nn import functional

from sonofetal.brain.slices.tasks import CLASSIFIERS

_PAPER_WEIGHTS = {"level": 3.0, "facing": 3.0, "eye_present": 3.0, "eye": 1.0, "skull": 1.0}
_WEIGHTS = {"level": 1.0, "facing": 1.5, "eye_present": 0.5, "eye": 0.008, "skull": 0.005}
"""A map's loss is a sum over its 3072 pixels."""
_SURE = 0.9


def slice_loss(
    tasks: tuple[str, ...], paper: bool, outputs: tuple[Tensor, ...], batch: dict[str, Tensor]
) -> Tensor:
    """The weighted negative log-likelihood of the paper's equation 2, and by default two more terms."""
    total = torch.zeros((), device=outputs[0].device)
    for task, logits in zip(tasks, outputs, strict=True):
        label = batch[task]
        if task in CLASSIFIERS:
            losses = logits.logsumexp(1) - (logits + label.log()).logsumexp(1)
        else:
            pixels = functional.binary_cross_entropy_with_logits(logits, label.clamp(0, 1), reduction="none")
            losses = (pixels * (label >= 0)).sum((1, 2))
        total = total + (_PAPER_WEIGHTS if paper else _WEIGHTS)[task] * losses.mean()
        if task == "eye" and not paper:  # Eyes are too few pixels for the likelihood alone to find soon.
            found, truth = logits.sigmoid() * (label >= 0), label.clamp(0, 1)
            total = total + 0.5 * (1 - (2 * (found * truth).sum() + 1) / (found.sum() + truth.sum() + 1))
        if task == "facing" and not paper:
            total = total + _mirror_loss(logits[:, 1:], batch["twin"].long())
    return total


def _mirror_loss(logits: Tensor, twin: Tensor) -> Tensor:
    """A real image has no label of direction, but its mirror image must face the other way."""
    sureness, direction = logits.detach().softmax(1)[twin].flip(1).max(1)
    taught = (twin != torch.arange(len(twin), device=twin.device)) & (sureness > _SURE)
    return (functional.cross_entropy(logits, direction, reduction="none") * taught).mean()
