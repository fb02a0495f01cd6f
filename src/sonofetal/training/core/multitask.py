"""The multi-task network of Namburete 2018."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from sonofetal.brain.slices.tasks import CLASSIFIERS, MAP_SHAPE
from sonofetal.models.description import Design

_CELLS = (4, 3)
"""What a classifier pools its features to. Front or back is a matter of position, so it is not one cell."""


def _layer(design: Design, inputs: int, outputs: int) -> nn.Sequential:
    # On so few channels, batch norm would cost several times the convolution.
    normed = design.batch_norm and outputs > 8
    convolution = nn.Conv2d(inputs, outputs, design.kernel, padding=design.kernel // 2, bias=not normed)
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
    return nn.Sequential(convolution, *[nn.BatchNorm2d(outputs)] * normed, nn.ReLU(inplace=True))


class _Block(nn.Module):
    """Two convolutions, and a third on their concatenated outputs."""

    def __init__(self, design: Design, inputs: int, width: int) -> None:
        super().__init__()
        self.first, self.second = _layer(design, inputs, width), _layer(design, width, width)
        self.fuse = _layer(design, 2 * width, width)

    def forward(self, features: Tensor) -> Tensor:
        first = self.first(features)
        return self.fuse(torch.cat([first, self.second(first)], dim=1))


class _Decoder(nn.Module):
    """Learned upsampling to `MAP_SHAPE`. With `skips` it also takes the encoder's features."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.skips = design.skips
        widths = design.widths[(design.shape[0] // MAP_SHAPE[0]).bit_length() - 1 :][::-1]
        self.up = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, 2) for a, b in pairwise(widths))
        self.after = nn.ModuleList(_layer(design, width, width) for width in widths[1:])
        self.logits = nn.Conv2d(widths[-1], 1, 1)

    def forward(self, features: Tensor, levels: list[Tensor]) -> Tensor:
        for up, after, skip in zip(self.up, self.after, levels[-2::-1], strict=False):
            features = after(up(features) + skip if self.skips else up(features).relu())
        return self.logits(features)[:, 0]


def _classifier(design: Design) -> nn.Sequential:
    width, stride = design.widths[-1], 2 ** (len(design.widths) - 1)
    return nn.Sequential(
        _layer(design, width, width),
        nn.AvgPool2d(design.shape[0] // stride // _CELLS[0]),
        nn.Flatten(),
        nn.Linear(width * _CELLS[0] * _CELLS[1], width),
        nn.ReLU(),
        nn.Linear(width, 3),
    )


class MultiTaskNet(nn.Module):
    """Takes slices (n, *shape). Returns logits for each of `design.tasks`: (n, 3) or (n, *MAP_SHAPE)."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, widths = design, design.widths
        self.blocks = nn.ModuleList(_Block(design, a, b) for a, b in pairwise((1, *widths)))
        self.shared = _layer(design, widths[-1], widths[-1])
        # A network with batch norm is a narrow one, which has no capacity to spare.
        self.dropout = nn.Dropout(0.1 if design.batch_norm else 0.5)
        self.streams = nn.ModuleDict(
            {task: _classifier(design) if task in CLASSIFIERS else _Decoder(design) for task in design.tasks}
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, views: Tensor) -> tuple[Tensor, ...]:
        levels: list[Tensor] = []
        for block in self.blocks:
            levels.append(block(functional.max_pool2d(levels[-1], 2) if levels else views[:, None]))
        features = self.dropout(self.shared(levels[-1]))
        return tuple(
            (stream(features) if task in CLASSIFIERS else stream(features, levels)).float()
            for task, stream in self.streams.items()
        )
