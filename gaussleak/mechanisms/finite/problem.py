"""The channel problem in the form that the solvers share.

A *source* is what the mechanism can tell apart: a (class, symbol) pair, or a symbol alone if it cannot see
the label. As in optimal transport, a *plan* says where each source goes, and its *cost* is its distortion
above the least possible. Its *vulnerability* is the metric on a scale where it is convex in the plan.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.numerics import channels

# Perfect privacy is an equality, which floating point can meet only this nearly.
NEARLY_PERFECT = 1e-9


class Plan(NamedTuple):
    """A list of moves: source `sources[k]` goes to `outputs[k]` with probability `shares[k]`."""

    sources: IntArray
    outputs: IntArray
    shares: FloatArray

    @classmethod
    def sending(cls, outputs: IntArray) -> "Plan":
        """The plan that sends each source to one output."""
        return cls(np.arange(len(outputs)), outputs, np.ones(len(outputs)))

    def blend(self, other: "Plan", share: float) -> "Plan":
        """Follow `other` with probability `share`. Cost is linear in the share, and vulnerability convex."""
        if not 0 < share < 1:
            return other if share > 0 else self
        shares = np.append((1 - share) * self.shares, share * other.shares)
        return Plan(np.append(self.sources, other.sources), np.append(self.outputs, other.outputs), shares)


class Bound(NamedTuple):
    """A proof, by weak duality, that every plan has `weight * vulnerability + price * cost >= value`."""

    weight: float
    price: float
    value: float

    @classmethod
    def in_units(cls, weight: float, price: float, value: float, unit: float) -> "Bound":
        """The same, from a price for each `unit` of cost. With a unit of 0 it covers only free plans."""
        return cls(weight, price / unit if unit else 0.0, value)

    def vulnerability(self, cost: float) -> float:
        """No plan within this cost is less vulnerable."""
        if not self.weight:
            return -math.inf
        return (self.value - (self.price * cost if self.price else 0)) / self.weight

    def cost(self, vulnerability: float) -> float:
        """No plan that is at most this vulnerable costs less."""
        return max(0.0, (self.value - self.weight * vulnerability) / self.price) if self.price else 0.0


def least_distortion(joint: FloatArray, cost: FloatArray) -> float:
    """The distortion of sending each symbol to its cheapest output."""
    return float(joint.sum(axis=0) @ cost.min(axis=1))


@dataclass(eq=False)
class ChannelProblem:
    """Sources of positive mass, and the costs of their moves. `alpha` is None for MAP accuracy.

    For MAP accuracy and maximal leakage, vulnerability is `offset` + Σ_z max_c (loads.T @ plan)[c, z].
    """

    joint: FloatArray
    costs: FloatArray
    alpha: float | None
    sees_label: bool

    def __post_init__(self) -> None:
        self.linear = self.alpha is None or self.alpha == math.inf
        # Sibson information I is only quasiconvex in the plan, but expm1(exponent · I)/exponent is convex.
        self.exponent = 0.0 if self.alpha is None else 1 - 1 / self.alpha
        self.least = least_distortion(self.joint, self.costs)
        self.excess = self.costs - self.costs.min(axis=1, keepdims=True)

        self.present = np.flatnonzero(self.joint.any(axis=1))
        joint = self.joint[self.present]
        self.prior = joint.sum(axis=1)
        # A symbol that only one class has gives its class away.
        self.knows_class = self.sees_label or (joint > 0).sum(axis=0).max() == 1
        seen = joint if self.knows_class else joint.sum(axis=0, keepdims=True)
        self.groups, self.symbols = np.nonzero(seen)
        self.mass = seen[self.groups, self.symbols]
        self.shape = (len(self.mass), self.costs.shape[1])
        self.cheapest = Plan.sending(self.excess.argmin(axis=1)[self.symbols])

        # masses[s, c] = P(source s, class c), over the classes that occur.
        self.masses = joint.T[self.symbols]
        if self.knows_class:
            self.masses *= self.groups[:, None] == np.arange(len(joint))
        self.likelihoods = self.masses / self.prior
        self.loads = self.masses if self.alpha is None else self.likelihoods
        self.sizes = self.loads.sum(axis=1)
        self.offset = 0.0 if self.alpha is None else -1.0
        # The vulnerability of a release that says nothing.
        self.floor = float(self.prior.max()) if self.alpha is None else 0.0

    @property
    def is_transport(self) -> bool:
        """Whether each class loads only itself, so that moving the classes together is all that counts."""
        return self.linear

    @cached_property
    def blocks(self) -> list[slice]:
        """The sources of each class, or all sources if the class is unknown."""
        return [slice(*ends) for ends in pairwise(np.searchsorted(self.groups, range(self.groups[-1] + 2)))]

    def in_units(self, unit: float) -> FloatArray:
        """Excess costs over `unit`. A unit of 0 leaves only free moves, and inf frees every allowed one."""
        if 0 < unit < math.inf:
            with np.errstate(over="ignore"):
                return self.excess / unit
        return np.where(np.isfinite(self.excess) & (self.excess <= unit), 0.0, math.inf)

    def has_ties(self) -> bool:
        """Whether more than one plan costs nothing."""
        return np.count_nonzero(self.excess == 0, axis=1)[self.symbols].max() > 1

    def constant(self) -> Plan | None:
        """The cheapest plan that sends everything to one output, if any is allowed."""
        marginal = self.joint.sum(axis=0)
        costs = marginal[marginal > 0] @ self.excess[marginal > 0]
        best = costs.argmin()
        return Plan.sending(np.full(self.shape[0], best)) if costs[best] < math.inf else None

    def cost(self, plan: Plan) -> float:
        excess = self.excess[self.symbols[plan.sources], plan.outputs]
        return float(self.mass[plan.sources] * plan.shares @ excess)

    def released(self, plan: Plan) -> FloatArray:
        """P(z | c)."""
        classes, outputs = len(self.prior), self.shape[1]
        if not self.knows_class:
            flows = self.likelihoods[plan.sources].T * plan.shares
            return np.array([np.bincount(plan.outputs, flow, outputs) for flow in flows])
        groups = self.groups[plan.sources]
        flows = self.likelihoods[plan.sources, groups] * plan.shares
        cells = np.bincount(groups * outputs + plan.outputs, flows, classes * outputs)
        return np.asarray(cells, float).reshape(classes, -1)

    def leakage(self, released: FloatArray) -> float:
        """The metric for a given P(z | c)."""
        if self.alpha is None:
            return channels.map_accuracy(self.prior, released)
        return channels.sibson(self.prior, released, self.alpha)

    def metric(self, plan: Plan) -> float:
        return self.leakage(self.released(plan))

    def vulnerability(self, plan: Plan) -> float:
        return self.to_vulnerability(self.metric(plan))

    def to_vulnerability(self, metric: float) -> float:
        return math.expm1(self.exponent * metric) / self.exponent if self.exponent else metric

    def to_metric(self, vulnerability: float) -> float:
        vulnerability = max(vulnerability, self.floor)
        if not self.exponent:
            return vulnerability
        # Below α = 1 vulnerability has a ceiling, too near which it has lost its digits.
        return math.log1p(max(self.exponent * vulnerability, -1 + 1e-9)) / self.exponent

    def within(self, plan: Plan, budget: float) -> Plan:
        """The plan, with just enough of the cheapest one mixed in to cost at most `budget`."""
        cost = self.cost(plan)
        return plan if cost <= budget else self.cheapest.blend(plan, budget / cost)

    def matrix(self, plan: Plan) -> FloatArray:
        """P(z | c, x), or P(z | x) without the label, with rows for the sources of mass 0 too.

        Those go to their cheapest output among the ones in use: an output of their own would expose them.
        """
        matrix = np.zeros((len(self.joint) if self.sees_label else 1, *self.costs.shape))
        groups = self.present[self.groups[plan.sources]] * self.sees_label
        np.add.at(matrix, (groups, self.symbols[plan.sources], plan.outputs), plan.shares)
        if self.shape[0] < math.prod(matrix.shape[:2]):
            groups, symbols = np.nonzero(~matrix.any(axis=2))
            in_use = np.where(np.bincount(plan.outputs, plan.shares, self.shape[1]), self.excess, math.inf)
            stuck = np.isinf(in_use).all(axis=1)
            fallback = np.where(stuck, self.excess.argmin(axis=1), in_use.argmin(axis=1))
            matrix[groups, symbols, fallback[symbols]] = 1
        return matrix if self.sees_label else matrix[0]
