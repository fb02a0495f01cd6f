"""A 3D U-Net as 2D operations on a batch of planes, which ONNX Runtime runs in two thirds of the time.

Its blocked convolutions and its quick upsampling exist only in 2D. The weights keep their names and shapes.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sonofetal.training.core.network import UNet


class _Convolution(nn.Module):
    """A `Conv3d` on features (x, channels, y, z): each plane takes its neighbours as further channels."""

    def __init__(self, layer: nn.Conv3d) -> None:
        super().__init__()
        self.weight, self.bias, self.stride = layer.weight, layer.bias, layer.stride[0]

    def forward(self, planes: Tensor) -> Tensor:
        kernel = self.weight.shape[-1]
        if kernel > 1:
            starts = range(0, len(planes), self.stride)
            index = torch.tensor([start + step for start in starts for step in range(kernel)])
            padded = functional.pad(planes, (0,) * 6 + (kernel // 2,) * 2)
            planes = padded.index_select(0, index).reshape(len(starts), -1, *planes.shape[2:])
        weight = self.weight.transpose(1, 2).flatten(1, 2)
        return functional.conv2d(planes, weight, self.bias, self.stride, kernel // 2)


def make_planewise(network: UNet) -> None:
    """In place. The network then takes one view at a time, and cannot be trained."""
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Conv3d):
                setattr(parent, name, _Convolution(layer))
            elif isinstance(layer, nn.BatchNorm3d):
                norm = nn.BatchNorm2d(layer.num_features).eval()
                norm.load_state_dict(layer.state_dict())
                setattr(parent, name, norm)
    network.planewise = True
