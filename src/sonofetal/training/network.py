"""The one 3D architecture: an encoder, with a decoder that segments or a head that judges a pose, or both."""

from itertools import pairwise
from math import ceil, prod

import torch
from torch import Tensor, nn
from torch.nn import functional

from sonofetal.brain.pose import VERDICT_LENGTH
from sonofetal.models.description import Design


def _block(inputs: int, outputs: int, *, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv3d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


class BrainNet(nn.Module):
    """Takes views (n, x, y, z); returns mask logits of that shape, verdicts (n, 10), or both in that order.

    Each 2x2x2 block of voxels becomes eight channels on the way in and back on the way out, so that no
    convolution runs at full resolution.
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, widths = design, design.widths
        first = [_block(8, widths[0])] + ([_block(widths[0], widths[0])] if design.segments else [])
        deeper = (nn.Sequential(_block(a, b, stride=2), _block(b, b)) for a, b in pairwise(widths))
        self.down = nn.ModuleList([nn.Sequential(*first), *deeper])
        if design.segments:
            self.narrow = nn.ModuleList(_block(b, a, kernel=1) for a, b in pairwise(widths))
            self.up = nn.ModuleList(_block(width, width) for width in widths[:-1])
            self.mask = nn.Conv3d(widths[0], 8, 1)
        if design.judges:
            cells = prod(ceil(n / 2 ** len(widths)) for n in design.shape)
            channels = 32 if cells > 32 else 64
            self.squeeze = _block(widths[-1], channels, kernel=1)
            self.hidden = nn.Linear(cells * channels, 192)
            self.verdict = nn.Linear(192, VERDICT_LENGTH)
            nn.init.zeros_(self.verdict.weight)
            nn.init.zeros_(self.verdict.bias)

    def forward(self, views: Tensor) -> tuple[Tensor, ...]:
        x, y, z = (n // 2 for n in self.design.shape)
        blocks = views.reshape(-1, x, 2, y, 2, z, 2).permute(0, 1, 3, 5, 2, 4, 6).reshape(-1, x, y, z, 8)
        features, levels, outputs = blocks.permute(0, 4, 1, 2, 3), [], []
        for level in self.down:
            features = level(features)
            levels.append(features)
        if self.design.segments:
            for skip, narrow, up in zip(levels[-2::-1], self.narrow[::-1], self.up[::-1], strict=True):
                features = up(skip + functional.interpolate(narrow(features), scale_factor=2.0))
            blocks = self.mask(features).permute(0, 2, 3, 4, 1).reshape(-1, x, y, z, 2, 2, 2)
            outputs.append(blocks.permute(0, 1, 4, 2, 5, 3, 6).reshape(-1, *self.design.shape).float())
        if self.design.judges:
            summary = self.squeeze(levels[-1]).flatten(1)
            # bfloat16 would round a rotation to about a degree.
            with torch.autocast(views.device.type, enabled=False):
                outputs.append(self.verdict(functional.silu(self.hidden(summary.float()))))
        return tuple(outputs)
