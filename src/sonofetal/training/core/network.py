"""The network architectures."""

from itertools import pairwise
from math import ceil, prod

import torch
from torch import Tensor, nn
from torch.nn import functional

from sonofetal.brain.pose import VERDICT_LENGTH
from sonofetal.models.description import Design
from sonofetal.training.core.caliper_net import CaliperNet
from sonofetal.training.core.multitask import MultiTaskNet
from sonofetal.training.core.resnet import ResNet

EMPTY_LOGIT = -3.0
_LAST_GAIN = 4.0


class UNet(nn.Module):
    """A 2D or 3D encoder, with a decoder that segments or a head that judges, or both.

    Takes views (n, *shape); returns mask logits of that shape, verdicts (n, 10), or both in that order.

    Each block of two voxels a side becomes channels on the way in and back on the way out, so that no
    convolution runs at full resolution. Several maps stay in blocks, as (n, block, map, corner).
    """

    planewise = False
    """Whether the first axis of a volume stands in for the batch; see `training.planewise`."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, widths, flat = design, design.widths, len(design.shape) == 2
        convolution, norm = (nn.Conv2d, nn.BatchNorm2d) if flat else (nn.Conv3d, nn.BatchNorm3d)
        corners = 2 ** len(design.shape)

        def block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
            layer = convolution(inputs, outputs, kernel, stride, kernel // 2, bias=False)
            return nn.Sequential(layer, norm(outputs), nn.ReLU(inplace=True))

        first = [block(design.channels * corners, widths[0])] + (
            [block(widths[0], widths[0])] if design.segments else []
        )
        deeper = (nn.Sequential(block(a, b, stride=2), block(b, b)) for a, b in pairwise(widths))
        self.down = nn.ModuleList([nn.Sequential(*first), *deeper])
        if design.segments:
            self.narrow = nn.ModuleList(block(b, a, kernel=1) for a, b in pairwise(widths))
            self.up = nn.ModuleList(block(width, width) for width in widths[:-1])
            self.mask = convolution(widths[0], design.maps * corners, 1)
            if design.maps > 1:
                self.start_empty()
        if design.judges:
            cells = prod(ceil(n / 2 ** len(widths)) for n in design.shape[flat:])
            channels = 32 if cells > 32 else 64
            self.squeeze = block(widths[-1], channels, kernel=1)
            self.hidden = nn.Linear(cells * channels, 192)
            self.verdict = nn.Linear(192, VERDICT_LENGTH)
            nn.init.zeros_(self.verdict.weight)
            nn.init.zeros_(self.verdict.bias)
        self.to(memory_format=torch.channels_last if flat else torch.channels_last_3d)  # type: ignore[call-overload]

    def start_empty(self) -> None:
        """Once, for a new network. A short run is otherwise spent on learning that most is background."""
        nn.init.constant_(self.get_parameter("mask.bias"), EMPTY_LOGIT)
        nn.init.constant_(self.get_parameter("up.0.1.weight"), _LAST_GAIN)
        self.mask.weight.data /= _LAST_GAIN

    def forward(self, views: Tensor) -> tuple[Tensor, ...]:
        halves = [n // 2 for n in self.design.shape]
        split = [n for half in halves for n in (half, 2)]
        order = [0, *range(1, len(split), 2), *range(2, len(split) + 1, 2)]
        blocks = views.reshape(-1, *split, self.design.channels).permute(*order, -1).flatten(len(halves) + 1)
        features, levels, outputs = (blocks[0] if self.planewise else blocks).movedim(-1, 1), [], []
        for level in self.down:
            features = level(features)
            levels.append(features)
        if self.design.segments:
            for skip, narrow, up in zip(levels[-2::-1], self.narrow[::-1], self.up[::-1], strict=True):
                wider = functional.interpolate(narrow(features), scale_factor=2.0)
                if self.planewise:
                    wider = wider.index_select(0, torch.tensor([n // 2 for n in range(len(skip))]))
                features = up(skip + wider)
            blocks = self.mask(features).movedim(1, -1)
            if self.design.maps > 1:
                return (blocks.reshape(-1, prod(halves), self.design.maps, 2 ** len(halves)).float(),)
            back = [order.index(axis) for axis in range(len(order))]
            blocks = blocks.reshape(-1, *halves, *[2] * len(halves)).permute(back)
            outputs.append(blocks.reshape(-1, *self.design.shape).float())
        if self.design.judges:
            summary = self.squeeze(levels[-1])
            summary = summary.transpose(0, 1)[None] if self.planewise else summary
            # A flat view that is judged is an unrolled one, where no ray is special.
            summary = (summary.mean(2) if len(halves) == 2 else summary).flatten(1)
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
        nn.init.normal_(self.mask.weight, std=0.01)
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


Net = UNet | SliceNet | MultiTaskNet | ResNet
_KINDS: dict[str, type[Net]] = {
    "volume": UNet,
    "slices": SliceNet,
    "multitask": MultiTaskNet,
    "resnet": ResNet,
    "calipers": CaliperNet,
}


def build(design: Design, seed: int) -> Net:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return _KINDS[design.kind](design)
