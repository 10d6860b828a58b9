"""From training rows to a transport: choose the direction, and solve for the channel along it."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtri

from datadriven.games import Rows
from datadriven.networks import NetworkLayout
from datadriven.transport.cells import LineCells, plausible_masses
from datadriven.transport.directions import directions, discriminants
from datadriven.transport.module import LearnedTransport
from datadriven.transport.plans import TransportProblem
from gaussleak.numerics.splitting import stratified_folds

# Spending the whole variance of x must lower the accuracy by this much. So a huge budget is not all spent.
LEAST_GAIN = 0.02
FEWEST_CELLS, ROWS_A_CELL = 60, 15


class Resolution(NamedTuple):
    """The most cells, bootstrap draws, Gaussian components of a class, and steps of the solver."""

    cells: int
    draws: int
    components: int
    steps: int


# The directions are compared roughly, and the best is solved finely.
ROUGH, FINE = Resolution(60, 16, 1, 60), Resolution(330, 32, 18, 140)


class TransportEstimator:
    """Transports at any budget, from rows on whitened principal axes whose `variances` are given."""

    def __init__(
        self, rows: Rows, variances: torch.Tensor, metric: str, sees_label: bool, rng: np.random.Generator
    ) -> None:
        self.x, self.c, self.variances = rows.x.numpy(), rows.c.numpy(), variances.numpy()
        self.metric, self.rng, self.sizes = metric, rng, np.bincount(self.c)
        self.layout = NetworkLayout(1, self.x.shape[1], len(self.sizes), paper=False, sees_label=sees_label)
        self.directions = directions(self.x, self.c, self.variances)
        self._problem = cache(self._formulate)
        # Without the label, a shift by class follows a guess, and each wrong guess may expose a row.
        self.guessing, self.guess_error = {}, 0.0
        if not sees_label:
            test, *others = stratified_folds(self.c, 5, rng)
            weights = discriminants(self.x[np.concatenate(others)], self.c[np.concatenate(others)])
            wrong = (self.x[test] @ weights[:-1] + weights[-1]).argmax(1) != self.c[test]
            self.guessing = {"discriminants": weights}
            self.guess_error = float(np.average(wrong, weights=self._worth(self.sizes)[self.c[test]]))

    def estimate(self, budget: float) -> tuple[LearnedTransport, float]:
        """The transport, and the accuracy that the best attacker is expected to have against it."""
        best = 0
        if len(self.directions) > 1:
            best = min(range(len(self.directions)), key=lambda index: self._solve(index, ROUGH, budget)[1])
        channel, accuracy = self._solve(best, FINE, budget)
        direction, (cells, offsets, _) = self.directions[best], self._problem(best, FINE)
        # Outputs that only the smoothing keeps alive are dropped, since they may cost a great deal.
        channel = channel.double().where(channel > 1e-9, 0).expand(len(self.sizes), -1, -1)
        moved = channel[..., :-1].cumsum(2)
        arrays = {"projection": direction.projection, "step": direction.step, "offsets": offsets}
        arrays |= {"edges": cells.edges, "codewords": cells.means}
        buffers = {name: torch.tensor(values) for name, values in (arrays | self.guessing).items()}
        gates, cumulative = moved[..., -1] / channel.sum(2), (moved / moved[..., -1:]).nan_to_num(1)
        return LearnedTransport(self.layout, gates=gates, cumulative=cumulative, **buffers), accuracy

    def _solve(self, index: int, resolution: Resolution, budget: float) -> tuple[torch.Tensor, float]:
        problem = self._problem(index, resolution)[2]
        channel = problem.solve(min(budget / self.variances.sum(), 4), LEAST_GAIN, resolution.steps)
        return channel, problem.accuracy(channel) + self.guess_error * problem.exposed

    def _worth(self, priors: np.ndarray) -> np.ndarray:
        """What a right guess of each class counts for."""
        return np.ones_like(priors) if self.metric == "map" else priors.sum(0) / priors / len(priors)

    def _formulate(
        self, index: int, resolution: Resolution
    ) -> tuple[LineCells, np.ndarray, TransportProblem]:
        """The cells, each class's shift of r, and the problem, with costs as shares of the variance."""
        _, step, offsets, t, sufficient = self.directions[index]
        most = min(len(t) / ROWS_A_CELL, resolution.cells * min(1, 2 / len(self.sizes) ** 0.5))
        cells = LineCells.of(t, max(FEWEST_CELLS, int(most)))
        masses = plausible_masses(t, self.c, cells, resolution.draws, resolution.components, self.rng)

        # The classes meet where that costs least, given the numbers in which they are moved.
        offsets = offsets - np.average(offsets, axis=0, weights=1 / self._worth(self.sizes))
        scale = self.variances / self.variances.sum()
        length, cross, shift = step**2 @ scale, offsets * step @ scale, offsets**2 @ scale
        distance = cells.means - cells.means[:, None]
        moving = length * (distance**2 + cells.variances[:, None])
        moving = moving - 2 * cross[:, None, None] * distance + shift[:, None, None]
        erasing = length * (cells.means**2 + cells.variances) + max(0, 1 - length)
        costs = np.pad(moving, ((0, 0), (0, 0), (0, 2)))
        costs[..., -2] = erasing
        if sufficient and not self.layout.sees_label:
            costs = costs[:1]

        # Each class's mean of r is known only so well, and what is left of it shows.
        errors = np.sqrt((len(step) - 1) / self.sizes)[:, None].clip(max=2)
        noise = np.exp(errors * _normal_scores(len(self.sizes), resolution.draws, self.rng))
        parts = masses, costs, self._worth(masses.sum(2)), noise / noise.mean(1, keepdims=True)
        laws, prices, weights, ratios = (torch.tensor(part, dtype=torch.float32) for part in parts)
        return cells, offsets, TransportProblem(laws, prices, weights, ratios, exposed=not sufficient)


def _normal_scores(rows: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """The normal quantiles at `count` even levels, shuffled afresh in each row."""
    return rng.permuted(np.tile(ndtri((np.arange(count) + 0.5) / count), (rows, 1)), axis=1)
