"""The channel problem in the form that the solvers share.

A *source* is what the mechanism can tell apart: a (class, symbol) pair, or a symbol alone if it cannot see
the label. A *plan* has a row of output probabilities for each source. Its *spend* is its distortion above the
least possible, and its *level* is the metric on a scale where it is convex in the plan.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.finite.channel import least_distortion
from gaussleak.models.channel import Channel


@dataclass(frozen=True)
class Bound:
    """A proof, by weak duality, that every plan has `per_level * level + per_spend * spend >= value`."""

    per_level: float
    per_spend: float
    value: float

    @classmethod
    def in_units(cls, per_level: float, per_unit: float, value: float, unit: float) -> "Bound":
        """The same, from a price for each `unit` of spend. With a unit of 0 it covers only free plans."""
        return cls(per_level, per_unit / unit if unit else 0.0, value)

    def level(self, spend: float) -> float:
        """No plan within this spend has a lower level."""
        if not self.per_level:
            return -math.inf
        return (self.value - (self.per_spend * spend if self.per_spend else 0)) / self.per_level

    def spend(self, level: float) -> float:
        """No plan that reaches this level spends less."""
        return max(0.0, (self.value - self.per_level * level) / self.per_spend) if self.per_spend else 0.0


class Problem:
    """Sources of positive mass, and their costs. `alpha` is None for MAP accuracy."""

    def __init__(self, joint: FloatArray, cost: FloatArray, alpha: float | None, sees_label: bool) -> None:
        self.joint, self.cost, self.alpha, self.sees_label = joint, cost, alpha, sees_label
        self.linear = alpha is None or alpha == math.inf
        self.least = least_distortion(joint, cost)
        self.excess = cost - cost.min(axis=1, keepdims=True)
        # A symbol that only one class has gives its class away.
        self.knows_class = sees_label or np.count_nonzero(joint, axis=0).max() == 1
        seen = joint if self.knows_class else joint.sum(axis=0, keepdims=True)
        self.groups, self.symbols = np.nonzero(seen)
        self.mass = seen[self.groups, self.symbols]
        self.homes = self.excess.argmin(axis=1)[self.symbols]
        self.shape = (len(self.mass), cost.shape[1])
        # The sources of one class (all sources, if the class is unknown) lie together.
        starts = np.unique(np.searchsorted(self.groups, np.arange(len(seen) + 1)))
        self.blocks = [slice(*ends) for ends in pairwise(starts)]

        present = np.flatnonzero(joint.any(axis=1))
        self.prior = joint[present].sum(axis=1)
        # masses[s, c] = P(source s, class c), over the classes that occur.
        self.masses = joint[present].T[self.symbols]
        if self.knows_class:
            self.masses *= self.groups[:, None] == present
        # A linear level is offset + Σ_z max_c (loads.T @ plan)[c, z].
        self.loads: FloatArray = self.masses if alpha is None else self.masses / self.prior
        self.offset = 0.0 if alpha is None else -1.0

    def in_units(self, unit: float) -> FloatArray:
        """Excess costs over `unit`. A unit of 0 leaves only free moves, and inf frees every allowed one."""
        if 0 < unit < math.inf:
            with np.errstate(over="ignore"):
                return self.excess / unit
        return np.where(np.isfinite(self.excess) & (self.excess <= unit), 0.0, math.inf)

    def sending(self, outputs: IntArray) -> csr_array:
        """The plan that sends each source to one output."""
        return csr_array((np.ones(len(outputs)), outputs, np.arange(len(outputs) + 1)), shape=self.shape)

    def cheapest(self) -> csr_array:
        """A plan that spends nothing."""
        return self.sending(self.homes)

    def has_ties(self) -> bool:
        """Whether more than one plan spends nothing."""
        return np.count_nonzero(self.excess == 0, axis=1)[self.symbols].max() > 1

    def constant(self) -> csr_array | None:
        """The cheapest plan that sends everything to one output, if any is allowed."""
        marginal = self.joint.sum(axis=0)
        spends = marginal[marginal > 0] @ self.excess[marginal > 0]
        best = spends.argmin()
        return self.sending(np.full(self.shape[0], best)) if spends[best] < math.inf else None

    def spend(self, plan: csr_array) -> float:
        moves = plan.tocoo()
        return float(self.mass[moves.row] * moves.data @ self.excess[self.symbols[moves.row], moves.col])

    def measure(self, plan: csr_array | FloatArray) -> float:
        released = Channel(self.prior, (self.masses / self.prior).T @ plan)
        return released.map_accuracy() if self.alpha is None else released.sibson(self.alpha)

    def level(self, plan: csr_array) -> float:
        return self.level_of(self.measure(plan))

    @property
    def bend(self) -> float:
        """(α-1)/α. Sibson information I is quasiconvex in the plan, and expm1(bend · I)/bend is convex."""
        return 0.0 if self.alpha is None else 1 - 1 / self.alpha

    def level_of(self, metric: float) -> float:
        return math.expm1(self.bend * metric) / self.bend if self.bend else metric

    def metric_of(self, level: float) -> float:
        level = max(level, self.floor)
        # Below α = 1 the levels have a ceiling, too near which they have lost their digits.
        return math.log1p(max(self.bend * level, -1 + 1e-9)) / self.bend if self.bend else level

    @property
    def floor(self) -> float:
        """The level of a release that says nothing."""
        return float(self.prior.max()) if self.alpha is None else 0.0

    def within(self, plan: csr_array, budget: float) -> csr_array:
        """The plan, with just enough of the cheapest one mixed in to spend at most `budget`."""
        spend = self.spend(plan)
        return plan if spend <= budget else blend(self.cheapest(), plan, budget / spend)

    def matrix(self, plan: csr_array) -> FloatArray:
        """P(z | c, x), or P(z | x) without the label, with rows for the sources of mass 0 too.

        Those go to their cheapest output among the ones in use: an output of their own would expose them.
        """
        in_use = np.where(self.mass @ plan > 0, self.excess, math.inf)
        fallback = np.where(np.isinf(in_use).all(axis=1), self.excess.argmin(axis=1), in_use.argmin(axis=1))
        matrix = np.zeros((len(self.joint) if self.sees_label else 1, *self.cost.shape))
        matrix[:, np.arange(len(fallback)), fallback] = 1
        groups = self.groups if self.sees_label else np.zeros_like(self.groups)
        matrix[groups, self.symbols, fallback[self.symbols]] = 0
        moves = plan.tocoo()
        matrix[groups[moves.row], self.symbols[moves.row], moves.col] = moves.data
        return matrix if self.sees_label else matrix[0]


def blend(first: csr_array, second: csr_array, share: float) -> csr_array:
    """Follow the second plan with probability `share`. Spend is linear in the share, and level convex."""
    return (1 - share) * first + share * second
