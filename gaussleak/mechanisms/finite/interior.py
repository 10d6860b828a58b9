"""Sibson information of finite order, and mutual information: a primal-dual interior-point method.

With β = α/(α-1), the vulnerability of a plan is

    Σ_z max { Σ_c R[c, z] v[c] : Σ_c P(c) ψ(v[c]) ≤ 1 },   ψ(v) = (1 + v/β)^β,

where R is the joint law of the class and the output, and ψ = exp at α = 1. So the dual problem, in the scores
v, is a linear programme but for one smooth constraint at each output. That constraint is nearly linear for
large α, where the metric has kinks that stall Newton's method, and it has no singularity at α = 1.

Any scores that meet the constraints bound the optimum from below, and any plan within the budget bounds it
from above, so the reported gap does not rest on the iteration having converged.
"""

from typing import NamedTuple

import numpy as np

from gaussleak.inputs.arrays import FloatArray
from gaussleak.mechanisms.finite.newton import NewtonSystem
from gaussleak.mechanisms.finite.problem import Bound, ChannelProblem, Plan

MOST_STEPS = 200
# Dearer moves, in budgets, are left out. Below α = 1 even a probability of 1e-15 counts, so few can be.
DEAREST = 1e100
FINEST = 1e-10  # the least gap that rounding allows
LARGEST_WORKSPACE = 100_000_000
TO_BOUNDARY = 0.99


def for_budget(problem: ChannelProblem, budget: float, tolerance: float) -> tuple[Plan, Bound]:
    """The most private plan that costs at most `budget`, which may be 0 or inf."""
    sources, outputs = problem.shape
    widest = max(block.stop - block.start for block in problem.blocks)
    links = outputs if problem.knows_class else outputs * len(problem.prior)
    if sources * (widest + links + 10 * outputs) + outputs**2 > LARGEST_WORKSPACE:
        raise ValueError(
            f"{len(problem.prior)} classes, {len(problem.costs):,} symbols and {outputs:,} outputs are "
            "too many for this metric: merge symbols, or use 'maximal_leakage', which bounds all orders"
        )
    path = CentralPath(problem, budget)
    best, bound = path.cheapest, Bound(1, 0, 0)
    upper = problem.metric(problem.cheapest)
    for step in range(MOST_STEPS):
        plan = path.plan()
        if (metric := problem.leakage(problem.likelihoods.T @ plan)) < upper:
            best, upper = plan, metric
        bound = max(bound, path.bound(), key=lambda proof: proof.vulnerability(budget))
        if upper - problem.to_metric(bound.vulnerability(budget)) <= tolerance:
            break
        # Keeping pace with the gap can itself stall a run, so a long one does so less and less.
        pace = 0.9 ** max(step - MOST_STEPS // 3, 0)
        if not path.advance(pace * (problem.to_vulnerability(upper) - bound.vulnerability(budget))):
            break
    rows, columns = best.nonzero()
    return Plan(rows, columns, best[rows, columns]), bound


class Side(NamedTuple):
    """The primal or the dual half of each pair of complementary variables. All stay above 0."""

    moves: FloatArray  # the plan; the moves' reduced costs
    budget: FloatArray  # the unspent share of the budget; its price
    outputs: FloatArray  # the multiplier of each output's constraint; its slack
    edges: FloatArray  # the multiplier of the edge of ψ's domain; the distance to it, 1 + exponent · v

    def plus(self, length: float, change: "Side") -> "Side":
        return Side(*(x + length * dx for x, dx in zip(self, change, strict=True)))

    def times(self, other: "Side") -> "Side":
        return Side(*(x * y for x, y in zip(self, other, strict=True)))

    def reach(self, change: "Side") -> float:
        """How far the change can go, up to 2, before some variable is 0."""
        return 1 / max(0.5, *(-(dx / (x + 1e-300)).min() for x, dx in zip(self, change, strict=True)))


class CentralPath:
    """The iterate of Mehrotra's predictor-corrector method. Cost is counted in budgets."""

    def __init__(self, problem: ChannelProblem, budget: float) -> None:
        self.problem, self.unit = problem, budget
        sources, outputs = problem.shape
        self.all_costs = problem.mass[:, None] * problem.in_units(budget)[problem.symbols]
        self.allowed = self.all_costs < DEAREST
        self.costs = np.where(self.allowed, self.all_costs, 0)
        self.weights = problem.prior[:, None] * (problem.masses.T @ np.isfinite(self.all_costs) > 0)
        # Below α = 1/2 the scores are magnified, so that the edge of ψ's domain stays 1 away from 0.
        self.scale = max(1.0, abs(problem.exponent))
        self.exponent = problem.exponent / self.scale
        self.count = self.allowed.sum() + 1 + outputs + self.weights.size

        reduced = 1 + sources * self.costs
        plan = self.allowed / (outputs * reduced)
        self.cheapest = 1.0 * (problem.cheapest.outputs[:, None] == np.arange(outputs))
        plan += self.cheapest * (1 - plan.sum(axis=1, keepdims=True))
        self.scores = np.full_like(self.weights, -0.5)
        if self.exponent > 0:
            # A rare class can count for much at a high order, so all start with equal terms.
            logs = -np.log(2 * len(problem.prior) * np.maximum(problem.prior, 1e-100))
            self.scores[:] = np.expm1(self.exponent * logs)[:, None] / self.exponent
        edges = 1 + self.exponent * self.scores
        slack = -self._constraints(self.scores, edges)[0]
        self.primal = Side(plan, np.array([1 / sources]), 1 / (outputs * slack), 1 / (outputs * edges))
        self.dual = Side(reduced, np.array([float(sources)]), slack, edges)

    def plan(self) -> FloatArray:
        """The iterate, made into a plan within the budget."""
        plan = self.primal.moves / self.primal.moves.sum(axis=1, keepdims=True)
        share = 1 / max(1, np.vdot(plan, self.costs))
        return share * plan + (1 - share) * self.cheapest

    def complementarity(self) -> float:
        return sum(float(np.vdot(x, s)) for x, s in zip(self.primal, self.dual, strict=True))

    def _log_psi(self, scores: FloatArray, edges: FloatArray) -> FloatArray:
        if not self.exponent:
            return scores
        near = abs(self.exponent * scores) < 0.5
        return np.where(near, np.log1p(self.exponent * scores * near), np.log(edges)) / self.problem.exponent

    def _constraints(self, scores: FloatArray, edges: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each output's constraint, which must be at most 0, and its slope in each score."""
        terms = self.weights * np.exp(np.minimum(self._log_psi(scores, edges), 300))
        return self.scale * (terms.sum(axis=0) - 1), terms / edges

    def bound(self) -> Bound:
        """The bound from the scores, once each output's are moved onto its constraint."""
        surplus = self._constraints(self.scores, self.dual.edges)[0] / self.scale
        logs = self._log_psi(self.scores, self.dual.edges) - np.log1p(np.maximum(surplus, -0.5))
        scores = (
            np.expm1(np.minimum(self.problem.exponent * logs, 600)) / self.exponent if self.exponent else logs
        )
        price = self.dual.budget[0]
        value = (self.problem.masses @ scores + price * self.all_costs).min(axis=1).sum()
        return Bound.in_units(self.scale, price, value, self.unit)

    def advance(self, gap: float) -> bool:
        """Take one step, and say whether another is worth trying."""
        primal, dual = self.primal, self.dual
        value, slope = self._constraints(self.scores, dual.edges)
        curvature = slope / dual.edges * (1 / self.scale - self.exponent)
        stiffness = (
            self.exponent**2 * primal.edges / dual.edges + primal.outputs * curvature + (self.weights == 0)
        )
        corner = np.append(-dual.outputs / primal.outputs, primal.budget / dual.budget)
        theta = primal.moves / dual.moves
        try:
            system = NewtonSystem(self.problem, theta, self.costs, stiffness, slope, corner)
        except np.linalg.LinAlgError:
            return False

        def direction(aim: Side) -> tuple[Side, Side, FloatArray]:
            """The Newton step that meets the constraints and brings the product of each pair to `aim`."""
            moves, unspent, edges = aim.moves / dual.moves, aim.budget / dual.budget, aim.edges / dual.edges
            u, v, outer = system.solve(
                1 - moves.sum(axis=1),
                (self.problem.masses.T @ moves + self.exponent * edges - primal.outputs * slope)
                * (self.weights > 0),
                np.append(-value - aim.outputs / primal.outputs, np.vdot(self.costs, moves) + unspent - 1),
            )
            reduced = (self.problem.masses @ v + outer[-1] * self.costs - u[:, None]) * self.allowed
            slack = (aim.outputs - dual.outputs * outer[:-1]) / primal.outputs - dual.outputs
            primal_change = Side(
                moves - primal.moves - theta * reduced,
                unspent - primal.budget - corner[-1] * outer[-1],
                outer[:-1],
                edges - primal.edges * (1 + self.exponent * v / dual.edges),
            )
            return primal_change, Side(reduced, outer[-1:], slack, self.exponent * v), v

        primal_change, dual_change, _ = direction(Side(*map(np.zeros_like, primal)))
        length = min(1, primal.reach(primal_change), dual.reach(dual_change))
        # The products must not outrun the true gap, or rounding ends the run before the scores settle.
        centre = max((1 - length) ** 2 * self.complementarity(), self.scale * gap / 10) / self.count
        aim = Side(*(centre - second for second in primal_change.times(dual_change)))
        primal_change, dual_change, v = direction(aim._replace(moves=aim.moves * self.allowed))
        length = min(1, TO_BOUNDARY * min(primal.reach(primal_change), dual.reach(dual_change)))
        # The constraints curve, so the step stops where their linear model is still a fair one.
        while length > 1e-8:
            new, _ = self._constraints(self.scores + length * v, dual.edges + length * dual_change.edges)
            if (new - value - length * (slope * v).sum(axis=0)).max() <= 0.5:
                self.primal, self.dual = primal.plus(length, primal_change), dual.plus(length, dual_change)
                self.scores = self.scores + length * v
                return True
            length *= 0.7
        return False
