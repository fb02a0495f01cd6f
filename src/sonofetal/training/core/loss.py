"""What the networks are asked to get right."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from sonofetal.brain.pose import DOUBT, GROW, HEAD, SHIFT, TURN, UPRIGHT


def total_loss(outputs: tuple[Tensor, ...], batch: dict[str, Tensor]) -> Tensor:
    """The sum of the losses that a batch has targets for."""
    loss = torch.zeros((), device=outputs[0].device)
    scored = torch.ones(len(outputs[0]), device=loss.device)
    if "correction" in batch:
        degrees = batch["correction"][:, :3].norm(dim=1).rad2deg()
        # No use is ever made of the mask or the correction of a view that is far from the true pose.
        scored = batch["head"] * (degrees < 66)
        loss = loss + _verdict_loss(outputs[-1], batch, degrees, scored)
    if "mask" in batch:
        # Every seventh voxel tells as much as all of them, and saves a fifth of a step's time.
        logits, mask = (array.flatten(1)[:, ::7].contiguous() for array in (outputs[0], batch["mask"]))
        loss = loss + 3 * (_mask_loss(logits, mask) * scored).mean()
    return loss


def structures_loss(outputs: tuple[Tensor, ...], batch: dict[str, Tensor]) -> Tensor:
    """For several maps in blocks, which vie with each other and with a background whose logit is 0."""
    logits, shares = (array[:, ::3].transpose(1, 2).flatten(2) for array in (outputs[0], batch["shares"]))
    log_all = torch.cat([torch.zeros_like(logits[:, :1]), logits], dim=1).log_softmax(1)
    wanted = torch.cat([(1 - shares.sum(1, keepdim=True)).clamp(min=0), shares], dim=1)
    probability, truth = log_all[:, 1:].exp(), shares.sum(2)
    dice = 2 * (probability * shares).sum(2) / (probability.sum(2) + truth + 1)
    return 3 * (((1 - dice) * (truth > 0)).mean() - 2 * (wanted * log_all).sum(1).mean())


def _mask_loss(logits: Tensor, mask: Tensor) -> Tensor:
    probability, truth = logits.sigmoid(), mask.sum(1)
    dice = 2 * (probability * mask).sum(1) / (probability.sum(1) + truth + 1)
    return 2 * cross_entropy(logits, mask, reduction="none").mean(1) + (1 - dice) * (truth > 0)


def _verdict_loss(verdict: Tensor, batch: dict[str, Tensor], degrees: Tensor, reachable: Tensor) -> Tensor:
    target = batch["correction"]
    upright = batch["head"] * ((70 - degrees) / 35).clamp(0, 1)
    turn = (verdict[:, TURN] - target[:, :3]).norm(dim=1)
    place = (verdict[:, SHIFT] - target[:, 3:6]).norm(dim=1) + (verdict[:, GROW] - target[:, 6]).abs()
    doubt = (verdict[:, DOUBT] - (turn.detach() + 0.005).log()).abs()
    # The square root keeps the pull on small errors, which are the ones that decide the final pose.
    regression = 4 * (turn + 0.03).sqrt() + 2 * place + 0.1 * doubt
    judgement = cross_entropy(verdict[:, HEAD], batch["head"]) + cross_entropy(verdict[:, UPRIGHT], upright)
    return judgement + (regression * reachable).mean()
