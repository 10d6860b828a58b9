"""The channel from cells to outputs that leaks least, on average over plausible laws, within a budget.

The best guess's accuracy is a sum over outputs of a maximum over classes, so it is convex in the channel.
The maximum is smoothed to a norm of growing order, and lowered by accelerated mirror descent (Tseng, 2008).
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

FIRST_ORDER, LAST_ORDER, STEP = 8, 100, 8
# Exponents stop here, since arithmetic on subnormal numbers is many times slower.
LEAST_EXPONENT = -30
MOST_COST = 1e7
# The log-odds by which a row starts out left alone, so that it is not moved where that gains nothing.
HEAD_START = 6


@dataclass(frozen=True)
class TransportProblem:
    """Where each class's rows may go from each cell. The last two outputs are: erased, and left untouched.

    `masses` has shape (classes, draws, cells), and holds plausible joint laws. `costs` has shape
    (classes, cells, outputs), with a single class if the label is not seen. `weights` and `noise` have shape
    (classes, draws): what a right guess of the class is worth, and a likelihood ratio for what the rest of a
    row shows unless it is erased. If `exposed`, an untouched row is taken to give its label away.
    """

    masses: Tensor
    costs: Tensor
    weights: Tensor
    noise: Tensor
    exposed: bool

    def solve(self, budget: float, least_price: float, steps: int) -> Tensor:
        """The channel, in the shape of `costs`. A unit of distortion must gain `least_price` of accuracy."""
        usage = self._as_seen(self.masses.mean(1))
        constraint = _Constraint((self.costs / budget).clamp(max=MOST_COST), usage, least_price * budget)
        gradients, total, spent = torch.zeros_like(self.costs), 0.0, 0.0
        gradients[..., -1] = -HEAD_START
        channel = latest = constraint.closest(gradients, 10, 1)[0]
        for step in range(steps):
            rate, order = 2 / (step + 2), FIRST_ORDER * (LAST_ORDER / FIRST_ORDER) ** (step / steps)
            size = STEP / order / rate
            gradients += self._gradient(channel.lerp(latest, rate), order) * (size / usage[..., None])
            total += size
            # The answer is a running average, so each step makes up for what the earlier ones misspent.
            aim = min(max((1 - (1 - rate) * spent) / rate, 0.8), 1.25)
            latest, cost = constraint.closest(gradients, total, aim)
            channel, spent = channel.lerp(latest, rate), spent + rate * (cost - spent)
        return channel

    def accuracy(self, channel: Tensor) -> float:
        """The best guess's accuracy, as the mean over the plausible laws."""
        moved, untouched = self._outputs(channel)
        right = moved.amax(0).sum() + (untouched if self.exposed else untouched.amax(0)).sum()
        return float(right) / self.masses.shape[1]

    def _outputs(self, channel: Tensor) -> tuple[Tensor, Tensor]:
        """The weighted mass of each class at each output, and of its untouched rows in each cell."""
        weighted = self.masses * self.weights[..., None]
        moved = weighted @ channel[..., :-1]
        moved[..., :-1] *= self.noise[..., None]
        return moved, weighted * self.noise[..., None] * channel[:, None, :, -1]

    def _gradient(self, channel: Tensor, order: float) -> Tensor:
        weighted = self.masses * (self.weights[..., None] / self.masses.shape[1])
        moved, untouched = (_smooth_argmax(part, order) for part in self._outputs(channel))
        moved[..., :-1] *= self.noise[..., None]
        staying = (weighted * self.noise[..., None] * (1 if self.exposed else untouched)).sum(1)
        return self._as_seen(torch.cat([weighted.mT @ moved, staying[..., None]], 2))

    def _as_seen(self, by_class: Tensor) -> Tensor:
        """Classes that the channel cannot tell apart are added up."""
        return by_class if len(self.costs) > 1 else by_class.sum(0, keepdim=True)


class _Constraint:
    """The budget, in whose units the `costs` are. Its Lagrange multiplier is followed by Newton's method."""

    def __init__(self, costs: Tensor, usage: Tensor, least_price: float) -> None:
        self.costs, self.usage, self.least_price = costs, usage, least_price
        self.price = max(0.1, least_price)

    def closest(self, gradients: Tensor, total: float, aim: float) -> tuple[Tensor, float]:
        """The channel ∝ exp(-gradients - total·price·costs) whose cost is near `aim`, and that cost."""
        reach, miss = 0.5, 0.0
        for _ in range(30):
            logits = torch.add(gradients, self.costs, alpha=self.price * total).neg_()
            channel = (logits - logits.amax(2, keepdim=True)).clamp_(min=LEAST_EXPONENT).exp_()
            channel /= channel.sum(2, keepdim=True)
            paid = channel * self.costs
            means = paid.sum(2)
            cost = float((self.usage * means).sum())
            variance = float((self.usage * ((paid * self.costs).sum(2) - means.square())).sum())
            last_miss, miss = miss, math.log(cost / aim + 1e-9)
            # The cost can jump as the price changes, so each overshoot halves the longest step.
            reach /= 2 if miss * last_miss < 0 else 1
            # Far from the aim, the slope says little.
            change = miss if abs(miss) > 1 else miss * cost / max(self.price * total * variance, 1e-9)
            self.price = max(self.price * math.exp(min(max(change, -reach), reach)), self.least_price)
            if abs(miss) < 0.1 or self.price == self.least_price:
                break
        return channel, cost


def _smooth_argmax(masses: Tensor, order: float) -> Tensor:
    """The gradient of the norm of that order across the classes."""
    ratios = (masses + 1e-30) / (masses.amax(0) + 1e-30)
    powers = (ratios.log() * (order - 1)).clamp_(min=LEAST_EXPONENT).exp_()
    return powers * ((powers * ratios).sum(0).log_() * (1 / order - 1)).exp_()
