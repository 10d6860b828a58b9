"""Dense layers as a stack: one set of weights for each run, so that all budgets train in one pass.

A stack of K runs takes K equal blocks of rows, one after another. Every weight and buffer has the runs on
its first axis, so a slice of the state is the state of a single run.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class NetworkLayout:
    """The sizes of a built-in network, and whether it is the paper's or the tuned one."""

    runs: int
    columns: int
    classes: int
    paper: bool
    sees_label: bool = True

    @property
    def small(self) -> bool:
        """The tuned networks for one column are small enough to learn at several times the recipe's rates."""
        return self.columns == 1 and not self.paper

    @property
    def hidden(self) -> tuple[int, int]:
        return (4, 2) if self.paper else (32, 32) if self.small else (64, 64)

    def blocks(self, rows: Tensor) -> Tensor:
        """Rows of any shape, in shape (runs, rows of a run, columns)."""
        return rows.reshape(self.runs, len(rows) // self.runs, -1)

    def one_hot(self, c: Tensor, like: Tensor) -> Tensor:
        return self.blocks(c[:, None] == torch.arange(self.classes, device=c.device)).to(like)


def precision(*modules: object) -> torch.dtype:
    """The type of the first floating-point weights among the modules, or else torch's default."""
    found = nn.ModuleList(module for module in modules if isinstance(module, nn.Module))
    types = (part.dtype for part in chain(found.parameters(), found.buffers()) if part.is_floating_point())
    return next(types, torch.get_default_dtype())


class Perceptron(nn.Module):
    """Layers of the given widths, from the input's to the output's, on blocks of rows.

    The paper's have ReLU, and weights and biases drawn from N(0, 1). The tuned ones have SiLU, and weights
    from N(0, 1/inputs).
    """

    def __init__(self, layout: NetworkLayout, widths: Sequence[int], generator: torch.Generator) -> None:
        super().__init__()
        self.activation = nn.ReLU() if layout.paper else nn.SiLU()
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for inputs, outputs in pairwise(widths):
            weight, bias = torch.randn(layout.runs, inputs + 1, outputs, generator=generator).split(inputs, 1)
            self.weights.append(weight.clone() if layout.paper else weight / math.sqrt(inputs))
            self.biases.append(bias.clone() if layout.paper else torch.zeros_like(bias))

    def forward(self, values: Tensor) -> Tensor:
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = torch.baddbmm(bias, self.activation(values) if depth else values, weight)
        return values
