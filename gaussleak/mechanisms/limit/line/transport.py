"""Partial optimal transport between two weighted laws on the line, for every budget at once.

The excess H = w0·F0 - w1·F1 rises and falls in runs. The best transport matches the two classes, quantile by
quantile, within intervals at whose two ends H has one level. Each turning point of H starts an interval. As
the marginal cost rises they all widen, and two of them join when the run between them is used up.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.special import expit

from gaussleak.inputs.arrays import FloatArray, IntArray, Real
from gaussleak.mechanisms.limit.line.problem import LineProblem
from gaussleak.mechanisms.limit.newton import rising_roots

# Runs lower than the first are rounding. The second is left of each tail, and intervals start at the third.
LEAST_RUN, LEFT_OF_TAILS, FIRST_GAIN = 1e-9, 1e-10, 1e-13
# The shares of its way at which an interval's marginal cost is tabulated.
SHARES = np.concatenate([[0], expit(np.sinh(np.linspace(-3.9, 3.9, 400))), [1]])
# Further knots about a turning point, counted in the table's own steps.
CROWDING = np.sinh(np.linspace(-4.5, 4.5, 600)) / 2
PATH_POINTS, CUTS_PER_CELL, RANKS_AT_ONCE = 24, 2, 2**17

_NODES, _WEIGHTS = leggauss(4)


@dataclass(frozen=True)
class Interval:
    """The interval about the turning points `first` to `last`, at marginal costs from `born` to `joined`.

    Its level is interpolated from `levels`, which it has at the marginal costs `marginals`.
    """

    first: int
    last: int
    marginals: FloatArray
    levels: FloatArray
    born: float
    joined: float = np.inf

    def level(self, marginal: Real) -> Real:
        return np.interp(np.minimum(marginal, self.joined), self.marginals, self.levels)

    def lives(self, marginal: Real) -> Real:
        return (self.born < marginal) & (marginal <= self.joined)


class PartialTransport:
    """The transports of a problem with two classes. Each is named by its gain: the fall in vulnerability."""

    def __init__(self, problem: LineProblem) -> None:
        self.problem, self.classes = problem, np.flatnonzero(problem.weights)
        self.weights = problem.weights[self.classes]
        self.cells = problem.mixture._cells
        self.x, self.below = self._table()
        self.excess = self.below[0] - self.below[1]
        self.turns = _turning_points(self.excess)
        self.signs = np.sign(np.diff(self.excess[self.turns]))
        self.runs = [
            (np.maximum.accumulate(sign * self.excess[first : last + 1]), self.x[first : last + 1])
            for sign, (first, last) in zip(self.signs, pairwise(self.turns), strict=True)
        ]

    def _table(self) -> tuple[FloatArray, FloatArray]:
        """Knots that crowd towards the turning points, and the weighted distribution functions at them."""
        x, below = self.cells.table()
        below = self.weights[:, None] * below[self.classes]
        turns = np.array(_turning_points(below[0] - below[1])[1:-1], dtype=np.intp)[:, None]
        closer = np.interp((turns + CROWDING).ravel(), np.arange(len(x)), x)
        x, order = np.unique(np.append(x, closer), return_index=True)
        below = np.hstack([below, self.weights[:, None] * self.cells.cdf(closer, self.classes[:, None])])
        below[below < 1e-30] = 0  # slopes between such values could overflow
        return x, np.maximum.accumulate(below[:, order], axis=1)

    @property
    def raw(self) -> float:
        """The vulnerability of X itself."""
        return float(self.weights.sum() + abs(np.diff(self.excess)).sum()) / 2

    def cdf(self, c: int, x: Real) -> Real:
        return np.interp(x, self.x, self.below[c])

    def quantile(self, c: int, rank: Real) -> Real:
        return np.interp(rank, self.below[c], self.x)

    def places(self, interval: Interval, level: Real) -> FloatArray:
        """Where H has this level in each run of an interval. The first and the last are its ends."""
        runs = range(max(interval.first - 1, 0), min(interval.last + 1, len(self.runs)))
        return np.array([np.interp(self.signs[run] * level, *self.runs[run]) for run in runs])

    @cached_property
    def _spacing(self) -> FloatArray:
        """A coordinate along the knots that grows as the cube root of the density."""
        return np.append(0, np.cumsum(np.cbrt(np.diff(self.x) ** 2 * np.diff(self.below.sum(axis=0)))))

    def path(self, interval: Interval, levels: FloatArray, points: int) -> tuple[FloatArray, FloatArray]:
        """Pairs (x0, x1) that run through the interval, and how the marginal cost grows between them."""
        places, steps = self.places(interval, levels), np.linspace(0, 1, points)
        ends = places[[0, -1], :, None]
        first, last = np.interp(ends, self.x, self._spacing)
        x = np.hstack(
            [
                places[1:-1].T,
                ends[0] + (ends[1] - ends[0]) * steps,
                np.interp(first + (last - first) * steps, self._spacing, self.x),
            ]
        )
        x0 = np.hstack([x, self.quantile(0, self.cdf(1, x) + levels[:, None])])
        x1 = np.hstack([x, self.quantile(1, self.cdf(0, x) - levels[:, None])])
        pairs = np.sort(np.clip([x0, x1], *ends))
        gaps = pairs[1] - pairs[0]
        forces = gaps[:, 1:] + gaps[:, :-1]
        meetings = np.tensordot(self.problem.meeting, pairs, 1)
        return meetings, self.problem.unit * (
            forces if self.problem.power == 2 else np.sign(forces)
        ) * np.diff(meetings)

    def _start(self, first: int, last: int, level: float, born: float, beside: FloatArray) -> Interval:
        """An interval that is at `level` when `born`, while its neighbours are at the levels `beside`."""
        still = Interval(first, last, np.array([born]), np.array([level]), born)
        if first == 0 or last == len(self.runs) or (sign := self.signs[first - 1]) == self.signs[last]:
            return still
        room = max(min(sign * (level - beside)), 0)
        # Only under absolute cost does a small error in the marginal cost show, and only between intervals.
        levels = level - sign * room * (
            SHARES if self.problem.power == 1 and len(self.runs) > 2 else SHARES[np.r_[0:401:4, -1]]
        )
        marginals = sign * self.path(still, levels, PATH_POINTS)[1].sum(axis=1)
        # Strictly rising marginal costs can stand for the levels, even where the true ones are constant.
        rising = np.maximum.accumulate(np.maximum(marginals, born + 1e-200)) * (
            1 + 1e-6 * np.arange(len(levels))
        )
        return replace(still, marginals=rising, levels=levels)

    def _joining(self, left: Interval, right: Interval, now: float) -> float:
        """The marginal cost at which two neighbours use up the run between them."""
        knots = np.maximum(np.union1d(left.marginals, right.marginals), now)
        unused = self.signs[left.last] * (right.level(knots) - left.level(knots))
        if unused[-1] > FIRST_GAIN:
            return np.inf
        k = int(np.argmax(unused <= FIRST_GAIN))
        return float(np.interp(0, -unused[max(k - 1, 0) : k + 1], knots[max(k - 1, 0) : k + 1]))

    @cached_property
    def intervals(self) -> list[Interval]:
        """Every interval that exists at some marginal cost."""
        if len(self.runs) < 2:
            return []
        inwards = [
            LEFT_OF_TAILS * self.signs[0],
            *(-FIRST_GAIN * self.signs[:-1]),
            -LEFT_OF_TAILS * self.signs[-1],
        ]
        levels = self.excess[self.turns] + inwards
        live = [
            self._start(i, i, level, 0.0, levels[max(i - 1, 0) : i + 2 : 2]) for i, level in enumerate(levels)
        ]
        joinings, past = [self._joining(*pair, 0.0) for pair in pairwise(live)], []
        while len(live) > 2:
            i = int(np.argmin(joinings))
            now, left, right = joinings.pop(i), live.pop(i), live.pop(i)
            past += [replace(left, joined=now), replace(right, joined=now)]
            beside = np.array([other.level(now) for other in live[max(i - 1, 0) : i + 1]])
            live.insert(i, self._start(left.first, right.last, left.level(now), now, beside))
            for j in range(max(i - 1, 0), min(i + 1, len(joinings))):
                joinings[j] = self._joining(live[j], live[j + 1], now)
        # The two ends of the line count as turning points, but have no interval of their own.
        return [each for each in past + live if each.last > 0 and each.first < len(self.runs)]

    @cached_property
    def _curve(self) -> tuple[FloatArray, FloatArray]:
        """Gains, and the marginal cost at each."""
        knots = [np.minimum(each.marginals, each.joined) for each in self.intervals if len(each.levels) > 1]
        marginals = np.unique(np.concatenate(knots or [np.ones(1)]))
        return sum(
            (abs(each.level(marginals) - each.levels[0]) for each in self.intervals), 0 * marginals
        ), marginals

    @property
    def most_gain(self) -> float:
        return float(self._curve[0][-1])

    def marginal(self, gain: Real) -> Real:
        return np.interp(gain, *self._curve)

    def costs(self, gains: FloatArray) -> FloatArray:
        """The distortion of each transport, by Gauss's rule between the ranks of both classes' cell edges."""
        marginals, costs = self.marginal(gains), np.zeros(len(gains))
        edges = self.cells.edges
        edges = np.interp(np.arange(CUTS_PER_CELL * len(edges)) / CUTS_PER_CELL, np.arange(len(edges)), edges)
        for interval in self.intervals:
            living = np.flatnonzero(interval.lives(marginals) & (gains > 0))
            for first in range(0, len(living), at_once := 1 + RANKS_AT_ONCE // len(edges)):
                part = living[first : first + at_once]
                costs[part] += self._cost(interval, interval.level(marginals[part]), edges)
        return costs

    def _cost(self, interval: Interval, levels: FloatArray, edges: FloatArray) -> Real:
        places = self.places(interval, levels)
        own = self.cdf(1, places).T
        others = np.tile(self.cdf(1, edges), (len(levels), 1)), self.cdf(0, edges) - levels[:, None]
        cuts = np.sort(np.clip(np.hstack([own, *others]), own[:, :1], own[:, -1:]))
        owner, piece = np.nonzero(widths := np.diff(cuts))
        widths = widths[owner, piece]
        ranks = cuts[owner, piece, None] + widths[:, None] * (_NODES + 1) / 2
        # Where a law has no mass, a rank that is off by rounding has a quantile far outside the interval.
        pairs = self.quantile(1, ranks), self.quantile(0, ranks + levels[owner, None])
        x1, x0 = np.clip(pairs, places[0, owner, None], places[-1, owner, None])
        gaps = abs(x1 - x0)
        return self.problem.unit * np.bincount(
            owner, gaps**self.problem.power @ _WEIGHTS * widths / 2, len(levels)
        )

    def spending(self, budgets: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The gain that each budget buys, and what it spends."""
        gains, marginals = self._curve
        limits = np.array([min(LEAST_RUN, self.most_gain), self.most_gain])
        least, most = self.costs(limits)
        short = np.flatnonzero((least < budgets) & (budgets < most))

        def overspend(log_gain: FloatArray, which: IntArray) -> tuple[FloatArray, FloatArray]:
            gain = np.exp(log_gain)
            costs = self.costs(gain)
            return np.log(costs / budgets[short[which]]), self.marginal(gain) * gain / costs

        bought = np.where(budgets >= most, self.most_gain, 0)
        if short.size:
            rough = np.append(0, np.cumsum(np.diff(gains) * (marginals[1:] + marginals[:-1]) / 2))
            start = np.log(np.clip(np.interp(budgets[short], rough, gains), *limits))
            bought[short] = np.exp(rising_roots(overspend, start, *np.log(limits)[:, None] + 0 * start))
        return bought, np.where(bought > 0, np.minimum(budgets, most), 0)


def _turning_points(excess: FloatArray) -> list[int]:
    """The indices at which the runs of `excess` start and end, leaving out runs lower than `LEAST_RUN`."""
    steps = np.diff(excess)
    moving = np.flatnonzero(steps)
    turns, direction = [0], 0.0
    for i in [*moving[1:][np.diff(steps[moving] > 0)], len(steps)]:
        change = excess[i] - excess[turns[-1]]
        if change * direction > 0:
            turns[-1] = i
        elif abs(change) > LEAST_RUN:
            turns.append(i)
            direction = np.sign(change)
    return turns
