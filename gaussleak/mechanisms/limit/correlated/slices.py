"""Parallel lines through two Gaussian classes, each of which holds a one-dimensional problem.

In whitened coordinates the lines run along t, on which the classes lie `along` apart. A line is known by r,
on which they lie `across` apart. So every line has the same separation, but its own weights for the classes.
The overlap on a line is set by its share: the part of the missing overlap that is gained.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from gaussleak.inputs.arrays import FloatArray, Real
from gaussleak.mechanisms.limit.pairing import SIDES, Pairing
from gaussleak.numerics.normal import log_pdf

REACH = 6.5
# A line that lacks less than this share of full overlap is left alone.
LEAST_MISSING = 1e-12


@dataclass(frozen=True)
class Slices:
    """`along` and `across` broadcast with the places r. The class weights `weights` have shape (2,)."""

    weights: FloatArray
    along: Real
    across: Real

    @property
    def _log_odds(self) -> float:
        return math.log(self.weights[0] / self.weights[1])

    @cached_property
    def raw_overlap(self) -> Real:
        """The overlap on all lines together when nothing moves."""
        separation = np.hypot(self.along, self.across)
        lean = self._log_odds / separation
        return self.weights[0] * ndtr(-separation / 2 - lean) + self.weights[1] * ndtr(lean - separation / 2)

    @property
    def even(self) -> Real:
        """The place of the line on which the classes weigh the same."""
        return self.across / 2 + self._log_odds / np.maximum(self.across, 1e-100)

    def knots(self, points: int) -> FloatArray:
        """An odd number of places, along the last axis, that span the lines with anything to gain."""
        reach = self.along * (REACH + self.along / 2) / np.maximum(self.across, 1e-100)
        reach = np.minimum(reach, abs(self.even - self.across / 2) + 50 / np.maximum(self.across, 1e-100))
        low, high = np.clip([self.even - reach, self.even + reach], -REACH, self.across + REACH)
        low, high = np.where(self.across > 0, low, -REACH), np.where(self.across > 0, high, REACH)
        middle = np.clip(np.clip(self.even, -1, self.across + 1), low, high)
        steps = np.linspace(-1, 1, points)
        return middle + steps * abs(steps) ** 0.5 * np.where(steps < 0, middle - low, high - middle)

    def lighter(self, r: FloatArray) -> FloatArray:
        """The weighted density of r in the class that has less of it."""
        return np.minimum(
            self.weights[0] * np.exp(log_pdf(r)), self.weights[1] * np.exp(log_pdf(r - self.across))
        )

    def pairing(self, r: FloatArray, shares: Real) -> tuple[Pairing, FloatArray]:
        """The flattened problems on the lines at r, and the share of full overlap that each lacked."""
        odds, along, shares = np.broadcast_arrays(
            self._log_odds - self.across * (r - self.across / 2), self.along, shares
        )
        full = Pairing(along.ravel(), np.maximum(-SIDES * odds.ravel(), 0), np.zeros(odds.size))
        missing = -np.expm1(full.raw_log_overlap)
        return replace(full, log_overlap=full.gaining(np.log(shares.ravel()))), missing.reshape(odds.shape)

    def figures(self, r: FloatArray, shares: Real) -> tuple[FloatArray, FloatArray]:
        """The densities in r of the overlap that is missing, and of ∫ gap² over the pairs that merge."""
        pairing, missing = self.pairing(r, shares)
        moves = np.flatnonzero((missing > LEAST_MISSING) & (shares > 0))
        costs = np.zeros(missing.shape)
        costs.flat[moves] = np.nan_to_num(np.exp(pairing[moves].log_cost())) * pairing.d[moves] ** 2
        lighter = self.lighter(r)
        return lighter * missing, lighter * costs
