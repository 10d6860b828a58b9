"""Certifying the candidates, and choosing a mixture of them.

Every candidate in the grid is paid for, whether or not it is built. So the search may look at all rows, at
the budget and at the target, and any mixture that it picks is covered.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing import certificate
from gaussleak.releasing.channel import Lottery, WordChannel
from gaussleak.releasing.grid import Grid
from gaussleak.releasing.rows import Rows
from gaussleak.tables.schema import Schema

FITTING_SHARE = 0.5
# One fixed row can buy any certificate above chance, but a table made mostly of it is no release.
MOST_CONSTANT = 0.5
# A larger codebook that gains less than this ends the search.
LEAST_GAIN = 1e-4
# Beyond the tolerance of the linear programme.
SLACK = 2e-7


@dataclass(frozen=True, eq=False)
class Candidate:
    """A channel, its rows' cells, its certificate, and its cost.

    Under a budget, the cost is a distortion that a draw is unlikely to exceed; else it is the expected one.
    """

    channel: WordChannel
    cells: IntArray
    bound: float
    cost: float


@dataclass(frozen=True, eq=False)
class Choice:
    """A mixture of channels with its certificate."""

    channels: list[WordChannel]
    lottery: Lottery
    bound: float


class Search:
    """One split of a table, with the candidates certified so far. `tick` is called for each new one.

    `by_budget` says whether the limit to come is a budget, or a target for the certificate.
    """

    def __init__(
        self, rows: Rows, by_budget: bool, rng: np.random.Generator, tick: Callable[[], object] = lambda: None
    ) -> None:
        self.labels, self.by_budget, self.tick = rows.labels, by_budget, tick
        self.fitting, self.held_out = split(rows.labels, rng)
        self.counts = np.bincount(rows.labels[self.held_out])
        fitted = Schema.fit(rows.table.iloc[self.fitting], dict(zip(rows.table, rows.weights, strict=True)))
        self.values = fitted.values(rows.table)
        # Distortion is reported in the whole table's standard deviations, which no candidate sees.
        self.schema = fitted.measured_on(self.values)
        seeded = np.random.default_rng(rng.integers(2**63))
        self.grid = Grid(fitted, self.values[self.fitting], self.labels[self.fitting], self.counts, seeded)
        # The chance of a draw over budget. It is charged to the bounds on this table, which need no margin.
        self.redraw = min(0.05, certificate.margin(self.counts) / 2) if by_budget else 0.0
        self.constant = self._certify(self.grid.constant(), risk=1)
        self.candidates: dict[tuple[int, int], Candidate] = {}

    def choose(self, limit: float) -> Choice:
        """The mixture with the lowest certificate within a budget, or the cheapest within a target."""
        self._explore(limit)
        return self._for_budget(limit) if self.by_budget else self._for_target(limit)

    def budget_range(self) -> tuple[float, float]:
        """The least budget that can be met, and one past which little more is hidden."""
        plain = (self.candidate(size, len(self.grid.levels) - 1) for size in range(len(self.grid.sizes)))
        least = min(candidate.cost for candidate in plain)
        return least, max(least, self.candidate(max(0, len(self.grid.sizes) - 5), 0).cost)

    def candidate(self, size: int, level: int) -> Candidate:
        if (size, level) not in self.candidates:
            channel = self.grid.channel(size, level)
            self.candidates[size, level] = self._certify(channel, certificate.RISK / len(self.grid))
            self.tick()
        return self.candidates[size, level]

    def _certify(self, channel: WordChannel, risk: float) -> Candidate:
        cells = channel.cells.find(self.grid.schema, self.values, self.labels)
        lottery = Lottery(self.schema, self.values, [channel], [cells], np.ones(1))
        bound = max(
            certificate.population_bound(lottery.law(self.labels, self.held_out), self.counts, risk),
            certificate.table_bound(lottery.law(self.labels, self.fitting), self.redraw),
            certificate.table_bound(lottery.law(self.labels), self.redraw),
        )
        cost = lottery.ceiling(self.redraw) if self.by_budget else lottery.expected_distortion
        return Candidate(channel, cells.astype(np.int32), bound, cost)

    def _explore(self, limit: float) -> None:
        """Build the two levels around the limit at each size, until a larger size stops helping."""

        def too_private(size: int, level: int) -> bool:
            candidate = self.candidate(size, level)
            return candidate.cost > limit if self.by_budget else candidate.bound <= limit

        top = len(self.grid.levels) - 1
        level, record = top if self.by_budget else 0, math.inf
        for size in range(len(self.grid.sizes)):
            rising = too_private(size, level)
            while level != (top if rising else 0) and too_private(size, level) == rising:
                level += 1 if rising else -1
            self.candidate(size, level)
            value, _ = self._best(limit, size)
            # A budget out of reach needs a larger codebook, but a target out of reach does not.
            if value >= record * (1 - LEAST_GAIN) and (value < math.inf or (size and not self.by_budget)):
                return
            record = value

    def _best(self, limit: float, largest: float = math.inf) -> tuple[float, dict[Candidate, float]]:
        """The least certificate or cost of a mixture that keeps the other within `limit`, and its shares."""
        options = [self.constant, *(one for (size, _), one in self.candidates.items() if size <= largest)]
        bounds, costs = np.array([(option.bound, option.cost) for option in options]).T
        aims, limited = (bounds, costs) if self.by_budget else (costs, bounds)
        solved = linprog(
            # Of equal answers, take the one that uses least of the limit.
            aims + 1e-6 * limited,
            A_ub=[limited],
            b_ub=[limit if self.by_budget else limit - SLACK],
            A_eq=np.ones((1, len(options))),
            b_eq=[1],
            bounds=[(0, MOST_CONSTANT)] + [(0, 1)] * (len(options) - 1),
        )
        if not solved.success:
            return math.inf, {}
        return float(aims @ solved.x), {one: x for one, x in zip(options, solved.x, strict=True) if x > 1e-9}

    def _for_budget(self, budget: float) -> Choice:
        cheapest = min(self.candidates.values(), key=lambda candidate: candidate.cost)
        if cheapest.cost > budget:
            raise ValueError(
                f"a budget of {budget:g} cannot be met. Each released row stands for many, so that no "
                "one's own values pass through, and on this table that alone needs about "
                f"{_round_up(cheapest.cost)}"
            )
        aim = budget
        # Mixing adds chance of its own, so the mixture is checked as a whole.
        while aim > cheapest.cost:
            choice = self._mix(self._best(aim)[1])
            if (excess := choice.lottery.ceiling(self.redraw) - budget) <= 0:
                return choice
            aim -= 1.1 * excess + 1e-3 * budget
        return self._mix({cheapest: 1.0})

    def _for_target(self, target: float) -> Choice:
        if (shares := self._best(target)[1]) and (choice := self._mix(shares)).bound <= target:
            return choice
        lowest = min(candidate.bound for candidate in self.candidates.values())
        reach = MOST_CONSTANT * self.constant.bound + (1 - MOST_CONSTANT) * lowest
        raise ValueError(
            f"a balanced accuracy of {target:g} cannot be certified: about {_round_up(reach)} can be "
            f"reached, and chance is {1 / len(self.counts):.3g}. More rows bring the two closer; the "
            f"smallest class has {np.bincount(self.labels).min():,}"
        )

    def _mix(self, shares: dict[Candidate, float]) -> Choice:
        weights: FloatArray = np.array(list(shares.values())) / sum(shares.values())
        channels = [one.channel for one in shares]
        lottery = Lottery(self.schema, self.values, channels, [one.cells for one in shares], weights)
        # The best attacker's accuracy is convex in the channel.
        return Choice(channels, lottery, float(weights @ [one.bound for one in shares]))


def split(labels: IntArray, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
    """The fitting rows, in random order, and the certifying rows: a random share of each class."""
    order = rng.permutation(len(labels))
    fits = np.zeros(len(labels), dtype=bool)
    for label in range(labels.max() + 1):
        members = order[labels[order] == label]
        fits[members[: max(1, int(FITTING_SHARE * len(members)))]] = True
    return order[fits[order]], np.flatnonzero(~fits)


def _round_up(value: float) -> str:
    step = 10.0 ** (math.floor(math.log10(value)) - 2)
    return f"{math.ceil(value / step) * step:.3g}"
