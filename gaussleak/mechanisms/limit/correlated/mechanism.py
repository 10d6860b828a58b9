"""Mechanisms that move rows along parallel lines."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.special import log_ndtr

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.guard import last_bits
from gaussleak.mechanisms.limit.base import ComputedMechanism, LimitMechanism
from gaussleak.mechanisms.limit.correlated.problem import CorrelatedProblem
from gaussleak.mechanisms.limit.correlated.slices import LEAST_MISSING, REACH, Slices
from gaussleak.mechanisms.limit.pairing import SIDES
from gaussleak.models.channel import Channel
from gaussleak.models.measures import Measures
from gaussleak.numerics.information import quietly
from gaussleak.numerics.normal import pdf

_NODES, _WEIGHTS = leggauss(48)


class CorrelatedMechanism(ComputedMechanism):
    _problem: CorrelatedProblem

    @property
    def _dither(self) -> FloatArray:
        return last_bits(np.maximum(abs(self.model.mu0), abs(self.model.mu1)), self.model._spreads)

    def _noisy(self, x: FloatArray, rng: np.random.Generator) -> FloatArray:
        noise = self._problem.noise
        return x + np.sqrt(noise) * rng.standard_normal(x.shape) if noise.any() else x


@dataclass(frozen=True, eq=False, repr=False)
class ProjectedMechanism(CorrelatedMechanism):
    """A mechanism on the line, applied to each row's position along the difference of the means.

    The rest of a row is independent of both that position and the label, so it is released as it is.
    """

    _problem: CorrelatedProblem
    line: LimitMechanism
    converse: Callable[[float], float]

    @property
    def distortion(self) -> float:
        return self.line.distortion and self.line.distortion + float(self._problem.noise.sum())

    @cached_property
    def _lower_bound(self) -> float:
        return self.converse(self.distortion)

    def _details(self) -> str:
        return f"columns={len(self.model.mu0)}, "

    def _equivalent(self, alpha: float | None) -> Measures:
        return self.line.released if self.distortion else self.model

    def _move(self, x: FloatArray, codes: IntArray, rng: np.random.Generator) -> FloatArray:
        if not x.size:
            return x
        x, problem = self._noisy(x, rng), self._problem
        length, normal = problem.line.mu1, problem.noisy._discriminant
        t = (x - self.model.mu0) @ normal * (length / (problem.difference @ normal))
        moves = self.line.privatize(t, codes, rng=rng, guard=False) - t
        # Rounding would show how far a row came to reach a grid point, even where no label was seen.
        dither = (moves != 0)[:, None] * self._dither * rng.standard_normal(x.shape)
        return x + np.outer(moves, problem.difference / length) + dither


@dataclass(frozen=True, eq=False, repr=False)
class SlicedMechanism(CorrelatedMechanism):
    """Rows of the two classes are paired, and each pair is released as one row. The others stay as they are.

    `forms` give a row's coordinates t and r in `slices`. Within a pair, the rows differ by the `translation`
    and by a multiple of `step`, which moves t by 1. The lines at the `knots` gain the given `shares`.
    """

    _problem: CorrelatedProblem
    forms: FloatArray
    step: FloatArray
    translation: FloatArray
    slices: Slices
    knots: FloatArray
    shares: FloatArray
    overlap: float
    distortion: float

    @cached_property
    def _lower_bound(self) -> float:
        return self._problem.converse(self.distortion)

    def _details(self) -> str:
        return f"columns={len(self.step)}, "

    def _move(self, x: FloatArray, codes: IntArray, rng: np.random.Generator) -> FloatArray:
        x, meeting, along, sides = (
            self._noisy(x, rng),
            self._problem.meeting,
            self.slices.along,
            2 * codes - 1,
        )
        t, r = self.forms @ (x - self.model.mu0).T - np.outer(self.forms @ self.translation, codes)
        with quietly():
            pairing = self.slices.pairing(r, np.interp(r, self.knots, self.shares))[0]
            depth, weight = sides * (t - along * codes), np.choose(codes, pairing.log_weights)
            gap = along + pairing.depths(pairing.rank(depth, codes))[0].sum(axis=0)
            merges = (log_ndtr(depth) + weight < pairing.log_overlap) & (gap > 0)
            # Outside the merging part of a line, the classes pair where they already overlap.
            odds = pairing.log_weights.sum(axis=0) - 2 * weight - along * (depth + along / 2)
            pairs = merges | (np.log(rng.random(len(x))) < odds)
        ways = -sides * meeting[1 - codes] * pairs
        return x + np.column_stack([ways * np.where(merges, gap, 0), ways]) @ [self.step, self.translation]

    def _equivalent(self, alpha: float | None) -> Channel:
        weights = self._problem.weights
        if alpha == (None if self.metric == "map" else math.inf):
            own, paired = weights[:, None] - self.overlap, np.zeros((2, 1))
        else:
            own, paired = self._unpaired
        # Outputs: where class 0 has unpaired rows, where class 1 has, and where there are only pairs.
        rest = [max(self.overlap - paired.sum(), 0)]
        masses = np.maximum(
            [[*own[0] + paired[0], *paired[1], *rest], [*paired[0], *own[1] + paired[1], *rest]], 0
        )
        return Channel(self.model.priors, masses / masses.sum(axis=1, keepdims=True))

    @cached_property
    def _unpaired(self) -> tuple[FloatArray, FloatArray]:
        """The masses of each class's unpaired rows at quadrature nodes, and of the pairs released there.

        A third coordinate q holds what is left of the translation, so no other says anything of the label.
        """
        problem, slices, found = self._problem, self.slices, []
        shift = self.forms @ self.translation
        leftover = (
            problem.noisy.separation**2 - (slices.along + shift[0]) ** 2 - (slices.across + shift[1]) ** 2
        )
        q = np.linspace(-REACH, REACH, 27)
        for c, side in enumerate(SIDES[:, 0]):
            ends = c * slices.across + np.array([-REACH, REACH])
            r, r_widths = map(
                np.ravel, _gauss(*np.sort([*ends, np.clip(slices.even, *ends)])[[[0, 1], [1, 2]]])
            )
            depth, widths = _gauss(np.clip(self._deepest(r)[c], -REACH, REACH), np.full(len(r), REACH))
            t, r, widths = c * slices.along + side * depth, r[:, None] + 0 * depth, widths * r_widths[:, None]
            own = np.maximum(-side * np.subtract(*self._densities(t, r)), 0) * widths
            own *= (problem.weights[c] - self.overlap) / max(own.sum(), 1e-300)
            way = side * problem.meeting[1 - c]
            paired = self._paired((t + way * shift[0]).ravel(), (r + way * shift[1]).ravel()) * widths.ravel()
            found.append(
                [np.outer(own, pdf(q)), np.outer(paired, pdf(q + way * math.sqrt(max(leftover, 0))))]
            )
        own, paired = np.reshape(found, (2, 2, -1)).swapaxes(0, 1) / pdf(q).sum()
        return own, paired

    def _densities(self, t: FloatArray, r: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The weighted densities of the two classes after the translation."""
        first, second = self._problem.weights
        return first * pdf(t) * pdf(r), second * pdf(t - self.slices.along) * pdf(r - self.slices.across)

    def _deepest(self, r: FloatArray) -> FloatArray:
        """The depth beyond which each class keeps some rows unpaired, on the lines at r."""
        with quietly():
            pairing, missing = self.slices.pairing(r, shares := np.interp(r, self.knots, self.shares))
            deepest, moves = pairing.crossing, np.flatnonzero((missing > LEAST_MISSING) & (shares > 0))
            deepest[:, moves] = pairing[moves].deepest
        return deepest

    def _paired(self, t: FloatArray, r: FloatArray) -> FloatArray:
        """The weighted density of the pairs' releases, before the translation."""
        meeting, along, deepest = self._problem.meeting, self.slices.along, self._deepest(r)
        heights = np.minimum(*self._densities(t, r))
        if (inside := np.flatnonzero((-deepest[0] + 1e-9 < t) & (t < along + deepest[1] - 1e-9))).size:
            with quietly():
                pairing = self.slices.pairing(r[inside], np.interp(r[inside], self.knots, self.shares))[0]
                merged = pairing.merged_density(t[inside] - meeting[1] * along, meeting)
            heights[inside] = self.slices.lighter(r[inside]) * merged
        return heights


def _gauss(low: FloatArray, high: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Gauss-Legendre nodes and weights for each range, along a new last axis."""
    halves = (high - low)[:, None] / 2
    return low[:, None] + halves * (_NODES + 1), halves * _WEIGHTS
