"""The network architectures."""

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


class VolumeNet(nn.Module):
    """A 3D encoder, with a decoder that segments or a head that judges a pose, or both.

    Takes views (n, x, y, z); returns mask logits of that shape, verdicts (n, 10), or both in that order.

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
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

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


class SliceNet(nn.Module):
    """The 23 layers of Oguz 2018: batch norm, 15 convolutions, 3 strided, 3 transposed, and the sigmoid.

    Takes slices (n, x, z) and returns logits; the caller applies the sigmoid. The paper has no `skips`.
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, widths = design, design.widths

        def plain(*channels: int) -> nn.Sequential:
            return nn.Sequential(
                *(layer for a, b in pairwise(channels) for layer in (nn.Conv2d(a, b, 3, 1, 1), nn.ReLU()))
            )

        self.norm = nn.BatchNorm2d(1)
        self.before = nn.ModuleList(plain(w if level else 1, w, w) for level, w in enumerate(widths[:-1]))
        self.down = nn.ModuleList(nn.Conv2d(a, b, 3, 2, 1) for a, b in pairwise(widths))
        self.bottom = plain(*[widths[-1]] * 4)
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 3, 2, 1, 1) for a, b in pairwise(widths))
        self.after = nn.ModuleList(plain(*[w] * (3 if level else 2)) for level, w in enumerate(widths[:-1]))
        self.mask = nn.Conv2d(widths[0], 1, 3, 1, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                # With no normalisation inside, PyTorch's default weights let the signal die out.
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, views: Tensor) -> tuple[Tensor, ...]:
        features, levels = self.norm(views[:, None]), []
        for before, down in zip(self.before, self.down, strict=True):
            levels.append(before(features))
            features = down(levels[-1]).relu()
        features = self.bottom(features)
        for skip, up, after in zip(levels[::-1], self.up[::-1], self.after[::-1], strict=True):
            features = up(features).relu()
            features = after(features + skip if self.design.skips else features)
        return (self.mask(features)[:, 0].float(),)


Net = VolumeNet | SliceNet


def build(design: Design, seed: int) -> Net:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return SliceNet(design) if design.kind == "slices" else VolumeNet(design)
