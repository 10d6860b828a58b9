"""The built-in training adversaries, as stacks. Each gives a logit for each class."""

import numpy as np
import torch
from torch import Tensor, nn

from datadriven.games import Rows
from datadriven.laws import as_law
from datadriven.networks import NetworkLayout, Perceptron
from datadriven.privatizers import BuiltIn, CodeEncoder

KNOTS = 64
KNOTS_PER_BUMP = (1, 4, 16)
RATE_FACTOR = 10
SAMPLE_ROWS, ENCODED_ROWS = 50_000, 4096


class DenseAdversary(nn.Module):
    """Two hidden layers. The tuned one standardises its input by `sample`, and adds a linear term."""

    def __init__(self, layout: NetworkLayout, sample: Tensor, generator: torch.Generator) -> None:
        super().__init__()
        self.layout, sample = layout, sample.reshape(len(sample), -1)
        self.rate_factor = RATE_FACTOR if layout.small else 1
        self.body = Perceptron(layout, [sample.shape[1], *layout.hidden, layout.classes], generator)
        self.centre = nn.Buffer(sample.mean(0))
        self.spread = nn.Buffer(sample.std(0).where(sample.std(0) > 0, 1))
        linear = torch.zeros(layout.runs, sample.shape[1], layout.classes)
        self.linear = None if layout.paper else nn.Parameter(linear)

    def forward(self, z: Tensor) -> Tensor:
        rows = self.layout.blocks(z)
        if self.linear is None:
            return self.body(rows).flatten(0, 1)
        rows = (rows - self.centre) / self.spread
        return torch.baddbmm(self.body(rows), rows, self.linear).flatten(0, 1)


class PiecewiseLinear(nn.Module):
    """Piecewise-linear logits of one number, which follow a moving release within a step or two.

    The knots lie half evenly and half by the quantiles of `sample`. The table is a sum of bumps of several
    widths: the wide ones learn fast, and the narrow ones see detail.
    """

    def __init__(self, layout: NetworkLayout, sample: Tensor) -> None:
        super().__init__()
        self.layout, self.rate_factor, places = layout, RATE_FACTOR, torch.arange(KNOTS)
        ranks = torch.linspace(0.001, 0.999, KNOTS) * sample.numel()
        quantiles = sample.flatten().sort().values[ranks.long()]
        self.knots = nn.Buffer((quantiles + torch.linspace(quantiles[0], quantiles[-1], KNOTS)) / 2)
        distances = [(places - torch.arange(0, KNOTS + w, w)[:, None]).abs() / w for w in KNOTS_PER_BUMP]
        self.bumps = nn.Buffer((1 - torch.cat(distances)).clamp(min=0))
        self.heights = nn.Parameter(torch.zeros(layout.runs, layout.classes, len(self.bumps)))

    def forward(self, z: Tensor) -> Tensor:
        z = z.reshape(self.layout.runs, 1, -1).clamp(self.knots[0], self.knots[-1])
        cell = torch.bucketize(z.detach(), self.knots[1:-1])
        along = (z - self.knots.take(cell)) / self.knots.diff().take(cell)
        table, cell = self.heights @ self.bumps, cell.expand(-1, self.layout.classes, -1)
        return torch.addcmul(table.gather(2, cell), along, table.diff().gather(2, cell)).mT.flatten(0, 1)


@torch.no_grad()
def adversary_for(
    privatizer: nn.Module,
    layout: NetworkLayout,
    rows: Rows,
    pull: Tensor,
    generator: torch.Generator,
    rng: np.random.Generator,
) -> nn.Module:
    """An adversary set to the range of the release. `pull` takes each class to the overall mean."""
    x, c = rows.x[:SAMPLE_ROWS], rows.c[:SAMPLE_ROWS]
    if not isinstance(privatizer, BuiltIn):
        x, c = x[:ENCODED_ROWS], c[:ENCODED_ROWS]
        return DenseAdversary(
            layout, as_law(privatizer.cpu().eval()(x, c * layout.sees_label)).sample(x, rng), generator
        )
    if isinstance(privatizer, CodeEncoder) or not layout.small:
        return DenseAdversary(layout, x, generator)
    return PiecewiseLinear(
        layout, torch.cat([x + part * pull[c].view_as(x) for part in (0, 0, 0.25, 0.5, 0.75, 1)])
    )
