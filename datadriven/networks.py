"""The built-in networks. Each is a stack: one set of weights for each run, all trained in one pass.

A stack of K runs takes K equal blocks of rows, one after another. Every weight and buffer has the runs on
its first axis, so a slice of the state is the state of a single run.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

PAPER_WIDTHS = (4, 2)


class Perceptron(nn.Module):
    """Dense layers of the given widths, the first being the input's. Weights start as N(0, 1/inputs)."""

    def __init__(
        self,
        runs: int,
        widths: Sequence[int],
        generator: torch.Generator,
        activation: Callable[[Tensor], Tensor] = nn.functional.silu,
        last_gain: float = 1.0,
    ) -> None:
        super().__init__()
        self.runs, self.activation = runs, activation
        weights = [torch.randn(runs, m, n, generator=generator) / math.sqrt(m) for m, n in pairwise(widths)]
        self.weights = nn.ParameterList([*weights[:-1], weights[-1] * last_gain])
        self.biases = nn.ParameterList(torch.zeros(runs, 1, n) for n in widths[1:])

    def forward(self, inputs: Tensor) -> Tensor:
        values = inputs.reshape(self.runs, len(inputs) // self.runs, -1)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = torch.baddbmm(bias, self.activation(values) if depth else values, weight)
        return values.flatten(0, 1)
