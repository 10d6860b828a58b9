"""An estimated transport as a privatizer module."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from datadriven.laws import Law
from datadriven.networks import NetworkLayout
from datadriven.privatizers import BuiltIn

# Noise on every whitened axis of a moved row, far wider than the rounding that might show where it began.
JITTER = 1e-6


class LearnedTransport(BuiltIn):
    """Finds a row's cell along one direction, and leaves the row alone, moves it to a codeword or erases it.

    `gates` (classes, cells) is the probability of touching a row. `cumulative` (classes, cells, outputs) is
    then the distribution function of its output. The last output erases it: the release is the overall mean.
    If the label is not seen, linear `discriminants` guess it.
    """

    projection: Tensor
    step: Tensor
    offsets: Tensor
    edges: Tensor
    codewords: Tensor
    gates: Tensor
    cumulative: Tensor
    discriminants: Tensor

    def __init__(self, layout: NetworkLayout, **buffers: Tensor) -> None:
        super().__init__(layout)
        for name, values in buffers.items():
            setattr(self, name, nn.Buffer(values))

    def forward(self, x: Tensor, c: Tensor) -> "TransportLaw":
        t = x @ self.projection
        if not self.layout.sees_label:
            c = (x @ self.discriminants[:-1] + self.discriminants[-1]).argmax(1)
        cell, rest = torch.bucketize(t, self.edges), x - t[:, None] * self.step - self.offsets[c]
        row = c * len(self.codewords) + cell
        return TransportLaw(rest, x.new_tensor(JITTER), self.gates[c, cell], transport=self, row=row)


@dataclass(frozen=True, kw_only=True)
class TransportLaw(Law):
    """A `Law` whose mean also takes a random codeword, drawn from a `row` of the transport's table."""

    transport: LearnedTransport
    row: Tensor

    def draw(self, x: Tensor, samples: int, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        """One outcome from each of `samples` equally likely slices of the table's row, without the jitter."""
        levels = (torch.arange(samples)[:, None] + torch.rand(len(x), generator=generator).double()) / samples
        weight = Law(x, gate=self.gate).draw(x, 1, None)[1]
        outcomes = torch.stack([*map(self._means, levels), x], 1)
        return outcomes, torch.cat([weight[:, :1].expand(-1, samples) / samples, weight[:, 1:]], 1)

    def sample(self, x: Tensor, rng: np.random.Generator) -> Tensor:
        return Law(self._means(torch.from_numpy(rng.random(len(x)))), self.scale, self.gate).sample(x, rng)

    def _means(self, levels: Tensor) -> Tensor:
        table, codewords = self.transport.cumulative.flatten(0, 1), self.transport.codewords
        # Each row of the table is lifted by its number, so that one sorted search serves them all.
        lifted = (table + torch.arange(len(table))[:, None]).flatten()
        output = torch.searchsorted(lifted, self.row + levels, right=True) - self.row * table.shape[1]
        moved = self.mean + codewords[output.clamp(max=len(codewords) - 1), None] * self.transport.step
        return moved * (output < len(codewords))[:, None]
