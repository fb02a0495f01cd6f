"""The first stages of a ResNet-18 (He et al. 2016) on one grey channel, to start from pretrained weights."""

from itertools import pairwise
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from sonofetal.models.description import Design

_FIXED = ("conv1", "bn1", "layer1")
"""Edges and textures need no fine-tuning, and leaving them halves the time that it takes."""


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(outputs))

    def forward(self, features: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return (self.downsample(features) + change).relu_()


class ResNet(nn.Module):
    """Takes flat views (n, *shape). Returns mask logits if it segments, and a number a task if it judges.

    The encoder's layers have the names that they have in timm's weights.
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, widths = design, design.widths
        self.conv1 = nn.Conv2d(1, widths[0], 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(widths[0])
        for number, (inputs, outputs) in enumerate(pairwise((widths[0], *widths)), 1):
            stage = nn.Sequential(_Block(inputs, outputs), _Block(outputs, outputs))
            self.add_module(f"layer{number}", stage)
        self.top = self.make_top(design)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def make_top(self, design: Design) -> nn.Module:
        return (_Decoder if design.segments else _Classifier)(design)

    def start_from(self, weights: Path) -> Self:
        """Take the encoder from a colour network's safetensors file."""
        stored = load_file(weights)
        stored["conv1.weight"] = stored["conv1.weight"].sum(1, keepdim=True)
        own = self.state_dict()
        self.load_state_dict({name: own[name] if name.startswith("top.") else stored[name] for name in own})
        self.fix_first_layers()
        return self

    def fix_first_layers(self) -> None:
        for name in _FIXED:
            self.get_submodule(name).requires_grad_(False)

    def forward(self, views: Tensor) -> tuple[Tensor, ...]:
        levels = [self.bn1(self.conv1(views[:, None])).relu_()]
        features = functional.max_pool2d(levels[0], 3, 2, 1)
        for number in range(len(self.design.widths)):
            features = self.get_submodule(f"layer{number + 1}")(features)
            levels.append(features)
        return tuple(output.float() for output in self.top(levels))


class _Classifier(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        self.classes = nn.Linear(2 * design.widths[-1], len(design.tasks))

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, ...]:
        # A head is in the middle of its view, and the rest is its surroundings.
        whole, middle = levels[-1], levels[-1][..., 1:-1, 1:-1]
        return (self.classes(torch.cat([whole.mean((2, 3)), middle.mean((2, 3))], dim=1)),)


class _Decoder(nn.Module):
    """For an encoder of two stages: one narrow level deeper, and then back up as in a U-Net."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        first, second = design.widths
        self.deeper = nn.Sequential(layer(second, 96, stride=2), layer(96, 96))
        self.narrow = layer(96, 64, kernel=1)
        self.skips = nn.ModuleList(layer(a, b, kernel=1) for a, b in ((second, 64), (first, 32), (first, 16)))
        self.up = nn.ModuleList(layer(a, b) for a, b in ((64, 32), (32, 16), (16, 16)))
        self.mask = nn.Conv2d(16, 4, 1)
        self.verdict = nn.Linear(96, len(design.tasks)) if design.judges else None

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, ...]:
        deepest = self.deeper(levels[-1])
        features = self.narrow(deepest)
        for level, skip, up in zip(levels[::-1], self.skips, self.up, strict=True):
            features = up(functional.interpolate(features, scale_factor=2.0) + skip(level))
        logits = functional.pixel_shuffle(self.mask(features), 2)[:, 0]
        return (logits, self.verdict(deepest.mean((2, 3)))) if self.verdict else (logits,)


def layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
