"""The Muon optimiser (Jordan et al. 2024), in a precision of the caller's choice.

PyTorch's own always multiplies in bfloat16, which takes most of a training's time where that is emulated.
"""

from collections.abc import Sequence
from math import sqrt
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
WEIGHT_DECAY = 0.1
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_ADAM_RMS = 0.2
"""Updates are scaled to the usual size of AdamW's, so that one learning rate serves both."""


class Muon(torch.optim.Optimizer):
    """Nesterov momentum on matrices, with each update made nearly orthogonal."""

    def __init__(self, matrices: Sequence[Tensor], precision: torch.dtype) -> None:
        super().__init__(matrices, {"lr": 0.0})
        self._precision = precision

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            if not self.state[matrix]:
                self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
            average = self.state[matrix]["momentum_buffer"].lerp_(matrix.grad, 1 - MOMENTUM)
            update = _orthogonal(matrix.grad.lerp(average, MOMENTUM).to(self._precision))
            matrix.mul_(1 - group["lr"] * WEIGHT_DECAY)
            matrix.add_(update, alpha=-group["lr"] * _ADAM_RMS * sqrt(max(matrix.shape)))


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz iterations, which bring all singular values near to 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = _POLYNOMIAL
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, factor, matrix, beta=linear)
    return matrix
