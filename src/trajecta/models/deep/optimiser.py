"""AdamW, with or without the one-cycle schedule, on torch's fused kernel.

For networks this small, `torch.optim` spends several times as long in Python as in that kernel,
and its first use imports the whole compiler.
"""

from collections.abc import Iterator
from math import cos, pi

import torch
from torch import Tensor, nn

MOMENTUM = 0.9


def one_cycle(rate: float, steps: int) -> Iterator[tuple[float, float]]:
    """Each step's learning rate and momentum, as `OneCycleLR` gives them by default."""
    peak = 0.3 * steps - 1
    for step in range(steps):
        rising = step < peak
        distance = (peak - step) / peak if rising else (step - peak) / (steps - 1 - peak)
        height, lowest = (1 + cos(pi * distance)) / 2, rate / (25 if rising else 250_000)
        yield lowest + (rate - lowest) * height, 0.95 - 0.1 * height


class AdamW:
    """Biases and normalisation layers do not decay."""

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        ordered = sorted(network.parameters(), key=lambda parameter: parameter.ndim <= 1)
        self._parameters: list[Tensor] = [*ordered]
        matrices = sum(parameter.ndim > 1 for parameter in ordered)
        self._groups = [(slice(matrices), weight_decay), (slice(matrices, None), 0.0)]
        self._moments = [[torch.zeros_like(each) for each in ordered] for _ in range(2)]
        self._steps = torch.zeros((), device=ordered[0].device)

    def step(self, loss: Tensor, rate: float, momentum: float) -> None:
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        # The kernel reads a gradient in its parameter's order in memory.
        lists = self._parameters, [each.contiguous() for each in gradients], *self._moments
        self._steps += 1
        with torch.no_grad():
            for group, decay in self._groups:
                parameters, gradient, first, second = (each[group] for each in lists)
                torch._fused_adamw_(
                    *(parameters, gradient, first, second, [], [self._steps] * len(parameters)),
                    lr=rate,
                    beta1=momentum,
                    beta2=0.999,
                    weight_decay=decay,
                    eps=1e-8,
                    amsgrad=False,
                    maximize=False,
                )
