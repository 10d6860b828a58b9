"""A random assignment of labelled points to cells, each of which draws equally on several classes.

It minimises squared error + multiplier × MAP accuracy, where a point may also be left untouched and so give
its label away. In the dual, each cell divides the multiplier among the classes as potentials, and a point
goes to the cell whose distance plus potential is least. Sinkhorn steps on the potentials alternate with
Lloyd steps on the centres. The cells play the part of balanced groups, for points that are still to come.
"""

import torch
from torch import Tensor, nn

from datadriven.images.problem import VARIANCE

STEPS, EXACT_STEPS, SAMPLE_ROWS = 200, 50, 15_000
# The weight of the entropy term falls from the first value to the second.
FIRST_TEMPERATURE, TEMPERATURE = 3.0, 0.7
# At this multiplier the classes are fully mixed, and a larger one would only lose precision.
MOST_MULTIPLIER = 4.0 * VARIANCE
# An untouched point pays this much more than the multiplier, since a cell's error is later reduced.
SURCHARGE = 1.35


class BalancedCells(nn.Module):
    """Cells in the leading principal components. `norms` is each whole image's squared distance from 0."""

    def __init__(self, count: int, classes: int, dimensions: int) -> None:
        super().__init__()
        self.centres: Tensor = nn.Buffer(torch.zeros(count, dimensions))
        self.potentials: Tensor = nn.Buffer(torch.zeros(classes, count))
        self.multiplier: Tensor = nn.Buffer(torch.tensor(float(VARIANCE)))
        self.temperature = TEMPERATURE

    def forward(self, u: Tensor, norms: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        """Each point's logits of the cells, and its log-odds of going to a cell at all."""
        offsets = self.centres.square().sum(1) + self.potentials
        logits = (2 * u @ self.centres.T - offsets[c]) / self.temperature
        return logits, logits.logsumexp(1) + (SURCHARGE * self.multiplier - norms) / self.temperature

    def chances(self, u: Tensor, norms: Tensor, c: Tensor) -> Tensor:
        logits, log_odds = self(u, norms, c)
        # The floor keeps the products clear of subnormal numbers, which are slow.
        shares = (logits - logits.amax(1, keepdim=True)).clamp(min=-30).softmax(1)
        return shares * log_odds.clamp(min=-20).sigmoid()[:, None]

    def learn(self, u: Tensor, norms: Tensor, c: Tensor, budget: float) -> None:
        """Fit the cells so that releasing their centres costs `budget`."""
        members = [torch.nonzero(c == label)[:, 0] for label in range(len(self.potentials))]
        # Means of several classes lie nearer to 0 than single points do.
        self.centres = 0.6 * u[torch.randperm(len(u))[: len(self.centres)]]
        moments = torch.cat([u, norms[:, None], torch.ones(len(u), 1)], 1)
        for step in range(STEPS):
            cooled = min(1, step / (STEPS - EXACT_STEPS))
            self.temperature = FIRST_TEMPERATURE * (TEMPERATURE / FIRST_TEMPERATURE) ** cooled
            share, totals = 1 if cooled == 1 else SAMPLE_ROWS / len(u), []
            for rows in members:
                some = rows[torch.randperm(len(rows))[: 1 + int(share * len(rows))]]
                weight = len(rows) / len(some) / len(u)
                totals.append(weight * self.chances(u[some], norms[some], c[some]).T @ moments[some])
            sums, squares, masses = torch.stack(totals).split([u.shape[1], 1, 1], 2)
            spent = (squares.sum() + ((masses * self.centres - 2 * sums) * self.centres).sum()).clamp(
                min=1e-9
            )
            self.multiplier *= (budget / spent).sqrt().clamp(0.5, 2)
            self.multiplier.clamp_(max=MOST_MULTIPLIER)
            self._step(sums / masses, masses[..., 0].log())
        self.temperature = TEMPERATURE

    def _step(self, means: Tensor, log_masses: Tensor) -> None:
        """Balance the classes of each cell, and move its centre halfway to their balanced mean."""
        potentials = self._on_simplex(self.potentials + self.temperature * log_masses)
        shares = (log_masses + (self.potentials - potentials) / self.temperature).softmax(0)
        centres = self.centres.lerp((shares[..., None] * means).sum(0), 0.5)
        # A class that the centre comes nearer to would flood the cell, unless its potential rose as much.
        nearer = (means - self.centres).square().sum(2) - (means - centres).square().sum(2)
        self.centres, self.potentials = centres, self._on_simplex(potentials + nearer)

    def _on_simplex(self, potentials: Tensor) -> Tensor:
        """The nearest potentials that are at least 0 and add up, in each cell, to the multiplier."""
        excess = potentials.sort(0, descending=True).values.cumsum(0) - self.multiplier
        return (potentials - (excess / torch.arange(1, len(excess) + 1)[:, None]).amax(0)).clamp(min=0)
