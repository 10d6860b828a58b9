"""The best mechanism that sees the label, for two continuous laws on the line."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.limit.base import ComputedMechanism
from gaussleak.mechanisms.limit.line.converse import Dual
from gaussleak.mechanisms.limit.line.problem import LineProblem
from gaussleak.mechanisms.limit.line.transport import LEFT_OF_TAILS, Interval, PartialTransport
from gaussleak.mechanisms.limit.ranks import RANK_CELL, redrawn, spread_over_floats
from gaussleak.models.channel import Channel

ATTACKER_POINTS = 200
# The converse is integrated over cells that hold this many of the attacker's knots.
KNOTS_PER_CELL = 8


@dataclass(frozen=True, eq=False, repr=False)
class IntervalMechanism(ComputedMechanism):
    """Within each of `intervals` the classes are paired by rank, and a pair is released as one value.

    Values elsewhere are released as they are. `gain` is how far that lowers the vulnerability.
    """

    transport: PartialTransport
    gain: float
    distortion: float

    @property
    def _problem(self) -> LineProblem:
        return self.transport.problem

    @cached_property
    def _live(self) -> list[tuple[Interval, float]]:
        """The transport's intervals and their levels."""
        marginal = self.transport.marginal(self.gain)
        return [(each, each.level(marginal)) for each in self.transport.intervals if each.lives(marginal)]

    def _cdf(self, x: FloatArray) -> FloatArray:
        """Every class's probability below each x."""
        return self.transport.cells.cdf(x, np.arange(len(self.model.priors))[:, None])

    @cached_property
    def intervals(self) -> FloatArray:
        """The two ends of each range of values that move, in shape (ranges, 2)."""
        transport, found = self.transport, [np.empty((0, 2))]
        for interval, level in self._live if self.gain > 0 else []:
            # The table's interpolation leaves the two masses slightly unequal, which a few steps correct.
            aims = np.full(2, level)
            for _ in range(3):
                ends = transport.places(interval, aims)[[0, -1], [0, 1]]
                excess = transport.weights * [1, -1] @ self._cdf(ends)[transport.classes]
                aims += level - excess
            if np.diff(transport.cdf(0, ends)) > LEFT_OF_TAILS:
                found.append(ends[None])
        # Neighbours that are about to join must not overlap.
        return np.maximum.accumulate(np.concatenate(sorted(found[1:], key=np.min) or found).ravel()).reshape(
            -1, 2
        )

    def _details(self) -> str:
        return f"intervals={len(self.intervals)}, "

    def _equivalent(self, alpha: float | None) -> Channel:
        # The likelihood ratio is constant within an interval, so each counts as one output.
        edges = self.intervals.ravel()
        kept, masses = np.resize([1.0, 0.0], len(edges) + 1), np.maximum(np.diff(self._cdf(edges))[:, ::2], 0)
        return self._problem.channel(alpha, edges, kept, np.full(len(edges) // 2, np.nan), masses)

    def _moves(self, x: FloatArray, codes: IntArray) -> np.ndarray:
        return self.intervals.ravel().searchsorted(x, side="right") % 2 == 1

    def _move(self, x: FloatArray, codes: IntArray, rng: np.random.Generator) -> FloatArray:
        transport, ends = self.transport, self.intervals
        which = ends[:, 0].searchsorted(x, side="right") - 1
        low, high = self._cdf(ends[:, 0])[codes, which], self._cdf(ends[:, 1])[codes, which]
        below = self.transport.cells.cdf(x, codes, spread_over_floats(x, rng))
        shares = redrawn(np.clip((below - low) / np.maximum(high - low, 1e-300), 0, 1 - RANK_CELL), rng)
        z = np.zeros(len(x))
        for c, share in enumerate(self._problem.meeting):
            first, last = transport.cdf(c, ends.T)[:, which]
            z += share * np.clip(transport.quantile(c, first + (last - first) * shares), *ends[which].T)
        return z

    @cached_property
    def _lower_bound(self) -> float:
        problem, transport = self._problem, self.transport
        if not 0 < self.gain < transport.most_gain:
            return problem.level(problem.raw if self.distortion == 0 == self.gain else 0)
        live, knots, chances = sorted(self._live, key=lambda pair: pair[0].first), [], []
        paths = [transport.path(interval, np.array([level]), ATTACKER_POINTS) for interval, level in live]
        price = 1 / min(
            abs(path[1].sum()) for (each, _), path in zip(live, paths, strict=True) if len(each.levels) > 1
        )
        for (interval, _), ((z,), (rises,)) in zip(live, paths, strict=True):
            # The chance of guessing the first class falls as fast as it pays a pair to move.
            chance = np.append(0, np.cumsum(-price * rises))
            sure = (transport.signs[[interval.first - 1, interval.last % len(transport.signs)]] + 1) / 2
            if interval.first == 0:
                chance += sure[1] - chance[-1]
            elif interval.last == len(transport.signs):
                chance += sure[0]
            else:
                travelled = np.append(0, np.cumsum(abs(rises) + 1e-300))
                chance += sure[0] + (sure[1] - sure[0] - chance[-1]) * travelled / travelled[-1]
            knots.append(z)
            chances.append(np.clip(chance, 0, 1))
        z, places = np.unique(np.concatenate(knots), return_index=True)
        guesses = np.zeros((len(problem.weights), len(z)))
        guesses[transport.classes] = (chance := np.concatenate(chances)[places]), 1 - chance
        cells = transport.cells.cut(np.append(z[::KNOTS_PER_CELL], self.intervals))
        return problem.level(Dual(z, guesses, price).bound(problem, cells, self.distortion))
