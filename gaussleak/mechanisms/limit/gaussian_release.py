"""The law of what the best mechanism for two Gaussian classes releases."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, logit, ndtr

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed, plain
from gaussleak.mechanisms.limit.pairing import SIDES, Pairing
from gaussleak.mechanisms.limit.ranks import redrawn, spread_over_floats
from gaussleak.models.base import Model
from gaussleak.models.binary import BinaryGaussian
from gaussleak.numerics.envelope import KINK_WIDTHS, REACH
from gaussleak.numerics.information import quietly, sibson_by_quadrature
from gaussleak.numerics.normal import log_pdf, pdf

TAILS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False, repr=False)
class GaussianRelease(Model):
    """The law of Z given C under a `GaussianMechanism`.

    Outside `interval` the classes keep their Gaussian tails. Inside it their densities are proportional, so
    a release there says only that it is inside.
    """

    model: BinaryGaussian
    metric: str
    # Marks, in the broadcast shape, the problems in which anything moves; `pairing` holds those alone.
    moves: np.ndarray
    pairing: Pairing

    def __repr__(self) -> str:
        return f"GaussianRelease({self.model}, metric={self.metric!r})"

    @property
    def priors(self) -> Real:
        return self.model.priors

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.model.classes

    def _among_movers(self, value: Real) -> FloatArray:
        return np.broadcast_to(value, self.moves.shape)[self.moves]

    def _everywhere(self, moved: FloatArray, unmoved: Real) -> Real:
        values = np.full(self.moves.shape, unmoved, dtype=float)
        values[self.moves] = moved
        return plain(values)

    @cached_property
    def _priors(self) -> FloatArray:
        p = self._among_movers(self.model.p)
        return np.array([p, 1 - p])

    @property
    def interval(self) -> tuple[Real, Real]:
        """The ends of the range of values that move, which are equal if none does. They may be infinite."""
        _, mu0, mu1, sigma = self.model
        with quietly():
            deepest, middle = self.pairing.deepest, mu0 / 2 + mu1 / 2
            outwards = SIDES * self._among_movers(np.where(mu1 < mu0, -sigma, sigma))
            ends = [self._among_movers(mu0), self._among_movers(mu1)] + outwards * deepest
        return self._everywhere(ends.min(axis=0), middle), self._everywhere(ends.max(axis=0), middle)

    def _log_merged(self) -> FloatArray:
        """The log probability that a value moves, in each class."""
        pairs = self.pairing
        deepest = pairs.deepest
        log_cdf = log_ndtr(deepest)
        return log_cdf + np.log(-np.expm1(np.minimum(log_ndtr(-pairs.d - deepest[::-1]) - log_cdf, 0)))

    def _overlap(self, weights: FloatArray) -> FloatArray:
        """∫ min_c weights[c] · P(z|c) dz, for any weights."""
        with quietly():
            d, deepest = self.pairing.d, self.pairing.deepest
            crossing = SIDES * np.log(weights[0] / weights[1]) / d - d / 2
            # A class is the lesser one up to the crossing: in the far tail, and perhaps in part of its own.
            far = ndtr(np.minimum(crossing, -d - deepest[::-1]))
            own = np.maximum(ndtr(crossing) - ndtr(deepest), 0)
            return (weights * (far + own)).sum(axis=0) + (weights * np.exp(self._log_merged())).min(axis=0)

    def map_accuracy(self) -> Real:
        """The probability that the best guess of C from Z is right."""
        rare, blind = self._priors.min(axis=0), self._priors.max(axis=0)
        if self.metric == "map":
            accuracy = blind - rare * np.expm1(self.pairing.log_overlap)
        else:
            accuracy = 1 - self._overlap(self._priors)
        return self._everywhere(np.clip(accuracy, blind, 1), self.model.map_accuracy())

    def _sibson(self, alpha: Real) -> Real:
        shape = checks.broadcast(budgets=self.moves, alpha=alpha)
        moves = np.broadcast_to(self.moves, shape)
        which = np.broadcast_to(self.moves.cumsum().reshape(self.moves.shape) - 1, shape)[moves]
        orders = np.broadcast_to(alpha, shape)[moves]
        moved = np.empty(len(orders))
        if (infinite := orders == math.inf).any():
            moved[infinite] = self._maximal_leakage()[which[infinite]]
        finite = np.flatnonzero(~infinite)
        for first in range(0, len(finite), TAILS_AT_ONCE):
            part = finite[first : first + TAILS_AT_ONCE]
            moved[part] = self._by_quadrature(which[part], orders[part])
        nats = np.full(shape, 0.0 if moves.all() else self.model._sibson(alpha))
        nats[moves] = moved
        return nats

    def _maximal_leakage(self) -> FloatArray:
        if self.metric == "maximal_leakage":
            return np.log1p(abs(np.expm1(self.pairing.log_overlap)))
        return np.log(np.maximum(2 - self._overlap(np.ones_like(self._priors)), 1))

    def _by_quadrature(self, which: IntArray, alpha: FloatArray) -> FloatArray:
        """Sibson information on a stand-in axis: the merged block on [-1, 1], with a tail on each side."""
        priors, pairs = self._priors[:, which], self.pairing[which]
        d = pairs.d
        with quietly():
            deepest = np.minimum(self.pairing.deepest[:, which], REACH[-1])
            log_block = self._log_merged()[:, which].max(axis=0) - math.log(2)
            kinks = (SIDES * logit(priors[0]) + KINK_WIDTHS[:, None, None]) / (alpha * d) - d / 2
            marks = np.concatenate([np.nan_to_num(kinks), REACH[:, None, None] + 0 * deepest, [deepest]])
        places = SIDES * (1 + (np.clip(marks, deepest, REACH[-1]) - deepest))
        edges = np.sort(places.reshape(-1, len(d)).T)

        def densities(
            anchor: FloatArray, offset: FloatArray, owner: IntArray
        ) -> tuple[FloatArray, FloatArray]:
            c, merged = (anchor >= 1).astype(np.intp), (anchor >= -1) & (anchor < 1)
            depth = deepest[c, owner] + abs(anchor + offset) - 1
            log_ratios = np.where(c == [[0], [1]], 0, -d[owner] * (depth + d[owner] / 2))
            log_reference = np.where(merged, log_block[owner], log_pdf(depth))
            return log_reference, np.where(merged, -pairs.log_weights[:, owner], log_ratios)

        return sibson_by_quadrature(densities, priors, alpha, edges, atol=1e-300)

    def _single(self) -> tuple[FloatArray, float, FloatArray]:
        """Of a single problem: the two means, σ signed to point from mu0 to mu1, and the merging weights."""
        if self.moves.shape:
            raise ValueError(f"this needs a single model and budget, got arrays of shape {self.moves.shape}")
        p, mu0, mu1, sigma = self.model
        shares = [0.5, 0.5] if self.metric == "map" else [p, 1 - p]
        return np.array([mu0, mu1]), -sigma if mu1 < mu0 else sigma, np.array(shares)

    def densities(self, z: ArrayLike) -> FloatArray:
        """The densities of Z given C = 0 and given C = 1, in shape (2, *z.shape), for a single budget."""
        points = np.asarray(checks.finite("z", z))
        (means, unit, shares), (low, high), pairs = self._single(), self.interval, self.pairing
        with quietly():
            heights = pdf((points.ravel() - means[:, None]) / unit)
            if (inside := ((low < points) & (points < high)).ravel()).any():
                places = (points.ravel()[inside] - shares @ means) / unit
                merged = pairs[np.zeros(len(places), dtype=np.intp)].merged_density(places, shares)
                heights[:, inside] = merged / np.exp(pairs.log_weights)
        return heights.reshape(2, *points.shape) / abs(unit)

    def move(self, x: FloatArray, c: IntArray, rng: np.random.Generator) -> FloatArray:
        """The releases of checked, one-dimensional values and labels."""
        (means, unit, shares), (low, high), z = self._single(), self.interval, x.copy()
        if (inside := np.flatnonzero((low < x) & (x < high))).size:
            x, c = x[inside], c[inside]
            with quietly():
                depth = (2 * c - 1) * (x - means[c] + spread_over_floats(x, rng)) / unit
                rank = np.clip(self.pairing.rank(depth, c), *self.pairing.merged_ranks)
            depth0, depth1 = self.pairing.depths(redrawn(rank, rng))[0]
            z[inside] = shares @ means + unit * (shares[1] * depth1 - shares[0] * depth0)
        return z

    def sample(self, n: int, *, rng: Seed = None) -> tuple[FloatArray, IntArray]:
        """Draw `n` releases z and their labels c, for a single budget."""
        self._single()
        generator = checks.generator(rng)
        x, c = self.model.sample(n, rng=generator)
        return self.move(x, self.model._codes(c), generator), c
