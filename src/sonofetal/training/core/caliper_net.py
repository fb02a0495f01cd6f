"""A ResNet that names an axial section's plane, and finds the ends of its calipers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sonofetal.head.calipers import FACING
from sonofetal.head.lengths import LENGTHS
from sonofetal.models.description import Design
from sonofetal.training.core.resnet import ResNet, layer

CELL = 2
"""The side of a cell of the maps, in the view's pixels."""


def cell_centres(shape: tuple[int, ...]) -> Tensor:
    """From the middle of a view, in its pixels; shape (cells, 2)."""
    axes = [torch.arange(0, n, CELL) + (CELL - n) / 2 for n in shape]
    return torch.cartesian_prod(*axes)


class CaliperNet(ResNet):
    """Takes flat views (n, *shape), and returns:

    - the ends (n, length, 2, 2), in pixels from the view's middle;
    - for each length, the logit that it is seen, and the log of the error expected in it, in pixels;
    - the verdict of `head.calipers`;
    - the log probability of each end's being in each cell, (n, length, 2, cells).
    """

    def make_top(self, design: Design) -> nn.Module:
        return _Top(design)


class _Top(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        first, second, third = design.widths
        # As buffers they are exported ready made, which older ONNX Runtimes need.
        self.centres = nn.Buffer(cell_centres(design.shape), persistent=False)
        self.own_length = nn.Buffer(torch.eye(len(LENGTHS)), persistent=False)
        self.narrow = layer(third, 64, kernel=1)
        self.skips = nn.ModuleList(layer(a, b, kernel=1) for a, b in ((second, 64), (first, 48), (first, 24)))
        self.up = nn.ModuleList(layer(a, b) for a, b in ((64, 48), (48, 24), (24, 24)))
        self.ends = nn.Conv2d(24, 2 * len(LENGTHS), 1)
        self.trust = nn.Sequential(nn.Linear(64 + 48 + 24, 64), nn.ReLU(), nn.Linear(64, 2 * len(LENGTHS)))
        self.verdict = nn.Sequential(nn.Dropout(0.2), nn.Linear(2 * third, FACING + 1))

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, ...]:
        deepest = levels[-1]
        stages = [self.narrow(deepest)]
        for level, skip, up in zip(levels[-2::-1], self.skips, self.up, strict=True):
            stages.append(up(functional.interpolate(stages[-1], scale_factor=2.0) + skip(level)))
        maps = self.ends(stages[-1]).float()
        log_shares = maps.flatten(2).log_softmax(2).unflatten(1, (len(LENGTHS), 2))
        shares = log_shares.exp()
        with torch.autocast(maps.device.type, enabled=False):
            ends = shares @ self.centres
        # Whether a length can be trusted is judged from the features under its own calipers.
        under = shares.detach().mean(2).unflatten(2, maps.shape[2:])
        pooled = []
        for stage in (stages[0], stages[1], stages[3]):
            step = under.shape[2] // stage.shape[2]
            weights = functional.avg_pool2d(under, step) * step**2
            pooled.append(weights.flatten(2) @ stage.flatten(2).transpose(1, 2))
        trust = self.trust(torch.cat(pooled, dim=2)).unflatten(2, (2, len(LENGTHS)))
        seen, doubt = (trust * self.own_length[:, None]).sum(1).unbind(1)
        halves = [half.mean((2, 3)) for half in deepest.chunk(2, dim=2)]
        return ends, seen, doubt, self.verdict(torch.cat(halves, dim=1)), log_shares
