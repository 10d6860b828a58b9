"""The partial transport behind the limit, for many problems at once and in units of σ.

Class c has weight w_c, the smaller being 1. A value's `depth` is how far it lies from its own mean, away
from the other class. For the weighted released laws to overlap by m, the pair of rank v joins the depths with

    w0·Φ(depth0) = m·Φ(-v)   and   w1·Φ(depth1) = m·Φ(v).

These two values lie d + depth0 + depth1 apart, and they merge if that gap is positive. Masses are kept as
logs, which hold the digits of both m and 1 - m. Callers silence NumPy's warnings about infinite logs.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.special import log_ndtr, ndtri_exp

from gaussleak.inputs.arrays import FloatArray, IntArray, Real
from gaussleak.mechanisms.limit.newton import rising_roots
from gaussleak.numerics.normal import log_pdf

# Ranks beyond this have probabilities below 1e-299.
LAST_RANK = 37.0
# Closer classes would lose their gap to rounding. They are solved at this separation, as a scale model.
CLOSEST = 1e-6
# The cost is integrated until the density of ranks has fallen by this many nats.
NEGLIGIBLE = 34.0
PROBLEMS_AT_ONCE = 256
SIDES = np.array([[-1.0], [1.0]])

_NODES, _WEIGHTS = leggauss(56)


@dataclass(frozen=True)
class Pairing:
    """Separations d of shape (n,), log weights (2, n), and log overlaps (n,) that are at most 0."""

    d: FloatArray
    log_weights: FloatArray
    log_overlap: FloatArray
    # Where the search for `merged_ranks` starts, as distances outwards.
    start: Real = LAST_RANK

    def __getitem__(self, which: IntArray | slice) -> Pairing:
        return Pairing(self.d[which], self.log_weights[:, which], self.log_overlap[which])

    def depths(self, rank: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The two depths of each pair, and the logs of their Φ. Ranks (..., n) give shape (..., 2, n)."""
        log_cdf = self.log_overlap - self.log_weights + log_ndtr(SIDES * rank[..., None, :])
        return ndtri_exp(log_cdf), log_cdf

    def speeds(self, rank: FloatArray, depths: FloatArray) -> FloatArray:
        """How fast the two values of a pair advance with its rank, in shape (2, n)."""
        return np.exp(self.log_overlap - self.log_weights + (depths - rank) * (depths + rank) / 2)

    def rank(self, depth: FloatArray, c: IntArray | int) -> FloatArray:
        """The rank of the pair that holds class c's value of this depth."""
        log_cdf = log_ndtr(depth) + np.choose(c, self.log_weights) - self.log_overlap
        return np.clip((2 * c - 1) * ndtri_exp(np.minimum(log_cdf, 0)), -LAST_RANK, LAST_RANK)

    @property
    def crossing(self) -> FloatArray:
        """The two depths of the point where the weighted densities cross."""
        return (self.log_weights[::-1] - self.log_weights) / self.d - self.d / 2

    @property
    def _zoom(self) -> FloatArray:
        return np.maximum(1, CLOSEST / self.d)

    @cached_property
    def _scale_model(self) -> Pairing:
        return Pairing(self.d * self._zoom, self.log_weights * self._zoom, self.log_overlap * self._zoom)

    @cached_property
    def raw_log_overlap(self) -> FloatArray:
        """The log overlap when nothing is moved."""
        model = self._scale_model
        return np.minimum(np.logaddexp(*(model.log_weights + log_ndtr(model.crossing))), 0) / self._zoom

    def gaining(self, log_share: FloatArray, which: IntArray | slice = slice(None)) -> FloatArray:
        """The log overlap once this share of the missing overlap is gained."""
        raw = self.raw_log_overlap[which]
        missing = -np.expm1(raw)
        left = np.expm1(log_share) * missing
        return np.where(left > -0.5, np.log1p(left), np.logaddexp(raw, log_share + np.log(missing)))

    @cached_property
    def merged_ranks(self) -> FloatArray:
        """The least and the greatest rank that merge, in shape (2, n)."""
        model, n = self._scale_model, len(self.d)
        owner, side = np.tile(np.arange(n), 2), np.repeat(SIDES, n)

        def overshoot(outwards: FloatArray, which: IntArray) -> tuple[FloatArray, FloatArray]:
            pairs, rank = model[owner[which]], side[which] * outwards
            depths = pairs.depths(rank)[0]
            speed0, speed1 = pairs.speeds(rank, depths)
            return -(pairs.d + depths[0] + depths[1]), side[which] * (speed0 - speed1)

        # A value at the crossing always merges. No value merges that is deeper than the whole overlap.
        inside = SIDES * model.rank(model.crossing[0], 0)
        too_deep = -model.d - ndtri_exp(model.log_overlap - model.log_weights)
        outside = np.maximum([-model.rank(too_deep[0], 1), model.rank(too_deep[1], 0)], inside)
        # The root is often at `outside` itself, so Newton's method gets room to overshoot.
        start, far = np.clip(self.start, inside, outside), np.minimum(outside + 1, LAST_RANK)
        return SIDES * rising_roots(overshoot, start.ravel(), inside.ravel(), far.ravel()).reshape(2, n)

    @cached_property
    def deepest(self) -> FloatArray:
        """The greatest depth at which each class is moved, in shape (2, n)."""
        model = self._scale_model
        depths = np.einsum("ccn->cn", model.depths(self.merged_ranks)[0]) + (model.d - self.d) / 2
        return np.where(model.log_overlap == model.log_weights, np.inf, depths)

    def merged_density(self, places: FloatArray, meeting: FloatArray) -> FloatArray:
        """The weighted density of the merged pairs, at one place for each problem.

        Pairs meet at `meeting @ (x0, x1)`, and the places count from where the two means would meet.
        """

        def miss(rank: FloatArray, which: IntArray) -> tuple[FloatArray, FloatArray]:
            depths = (pairs := self[which]).depths(rank)[0]
            return meeting @ (SIDES * depths) - places[which], meeting @ pairs.speeds(rank, depths)

        first, last = self.merged_ranks
        depths = self.depths(rising_roots(miss, np.clip(places, first, last), first, last))[0]
        return 1 / (meeting @ np.exp(-self.log_weights - log_pdf(depths)))

    def log_cost(self) -> FloatArray:
        """log ∫ (gap/d)² over the mass that merges."""
        return np.concatenate([self[part]._log_cost()[0] for part in _parts(len(self.d))])

    def _log_cost(self) -> tuple[FloatArray, FloatArray]:
        """The log cost, and its slope in the log overlap."""
        model, (first, last) = self._scale_model, self.merged_ranks
        likeliest = np.clip(0, first, last)
        reach = np.sqrt(likeliest**2 + 2 * NEGLIGIBLE)
        first, last = np.maximum(first, -reach), np.minimum(last, reach)
        rank = (first + last) / 2 + (last - first) / 2 * _NODES[:, None]
        depths, log_cdf = model.depths(rank)
        gap, density = np.maximum(1 + (depths[:, 0] + depths[:, 1]) / model.d, 0), np.exp(log_pdf(rank))
        growth = np.exp(log_cdf - log_pdf(depths)).sum(axis=1) / self.d
        total = _WEIGHTS @ (density * gap * gap)
        slope = 1 + 2 * (_WEIGHTS @ (density * gap * growth)) / total
        return self.log_overlap + np.log(total * (last - first) / 2), slope

    def spending(self, log_cost: FloatArray, full_log_cost: FloatArray) -> FloatArray:
        """The log overlaps that have these costs, which lie between nothing and the cost of full overlap."""
        parts = _parts(len(self.d))
        return np.concatenate([self[part]._spending(log_cost[part], full_log_cost[part]) for part in parts])

    def _spending(self, log_cost: FloatArray, full_log_cost: FloatArray) -> FloatArray:
        # The cost is close to a power, between 1 and 2.5, of the share of the missing overlap that is gained.
        log_missing, start = (
            np.log(-np.expm1(self.raw_log_overlap)),
            np.full(self.log_weights.shape, LAST_RANK),
        )

        def excess(log_share: FloatArray, which: IntArray) -> tuple[FloatArray, FloatArray]:
            trial = replace(self[which], log_overlap=self.gaining(log_share, which), start=start[:, which])
            value, slope = trial._log_cost()
            start[:, which] = SIDES * trial.merged_ranks
            return value - log_cost[which], slope * np.exp(log_share + log_missing[which] - trial.log_overlap)

        spent = log_cost - full_log_cost
        return self.gaining(rising_roots(excess, spent / 1.5, spent - 1, np.zeros_like(spent)))


def _parts(n: int) -> list[slice]:
    return [slice(first, first + PROBLEMS_AT_ONCE) for first in range(0, max(n, 1), PROBLEMS_AT_ONCE)]
