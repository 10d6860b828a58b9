"""Pointwise maximal leakage: a limit that every output keeps, and not only their average.

No output leaks more than ε if P(z | c) ≤ e^ε P(z) for every class and output. For a given ε that is linear in
the plan, so the cheapest plan is a linear programme, and the least ε for a budget is a search over those.
"""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from gaussleak.inputs.arrays import FloatArray
from gaussleak.mechanisms.finite import linear, search
from gaussleak.mechanisms.finite.problem import NEARLY_PERFECT, ChannelProblem, Plan
from gaussleak.numerics.channels import pointwise_maximal_leakage


@dataclass(eq=False)
class PointwiseProblem(ChannelProblem):
    """The problem whose vulnerability is Σ_z max(0, max_c P(z | c) - ratio · P(z)), and must be 0."""

    ratio: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.loads = self.likelihoods - self.ratio * self.mass[:, None]
        # A rare class can make the ratio huge. The root shares it between the entries and the row bounds.
        self.sizes = np.maximum(self.likelihoods.sum(axis=1), math.sqrt(self.ratio) * self.mass)
        self.floor = 0.0

    @property
    def is_transport(self) -> bool:
        return False

    def leakage(self, released: FloatArray) -> float:
        return float(np.maximum(released.max(axis=0) - self.ratio * self.prior @ released, 0).sum())


def for_target(problem: ChannelProblem, target: float, tolerance: float) -> tuple[Plan, float]:
    """The cheapest plan in which no output leaks more than `target`, and its gap in distortion."""
    plan, lower = _cheapest(problem, target, tolerance)
    if plan is None:
        plan, _ = for_budget(problem, math.inf, NEARLY_PERFECT)
        if (least := _worst(problem, plan)) > target + NEARLY_PERFECT:
            raise search.out_of_reach(target, least)
        lower = 0.0
    return plan, problem.cost(plan) - lower


def for_budget(problem: ChannelProblem, budget: float, tolerance: float) -> tuple[Plan, float]:
    """The plan within `budget` whose worst output leaks least, and its gap in nats."""
    from scipy.optimize import brentq

    budget = search.inside(problem, budget)
    if not budget and not problem.has_ties():
        return problem.cheapest, 0.0
    best, least, safe = problem.cheapest, 0.0, None
    ceiling = _worst(problem, best)

    @cache
    def overspend(target: float) -> float:
        """From -1 to 1, and above 0 if the target costs more than the budget."""
        nonlocal best, least, safe
        plan, lower = _cheapest(problem, target, NEARLY_PERFECT, safe)
        cost = problem.cost(plan) if plan else math.inf
        if plan is None or lower > budget:
            least = max(least, target)
        if plan is None or cost > budget:
            safe = plan
            return 1 - 2 * math.sqrt(budget) / (math.sqrt(cost) + math.sqrt(budget)) + 1e-300 if plan else 1
        best = min(best, plan, key=lambda plan: _worst(problem, plan))
        return 1 - 2 / (1 + math.sqrt(cost / budget)) - 1e-300 if cost else -1

    if ceiling > tolerance and overspend(0.0) > 0:
        brentq(overspend, 0.0, ceiling, xtol=tolerance / 4, disp=False)
        # So close to the root, a plan can be over the budget while its bound is not.
        for step in (tolerance * 0.9, search.WIDEST_GAP * 0.9):
            if _worst(problem, best) - step > least + step / 9:
                overspend(_worst(problem, best) - step)
    gap = _worst(problem, best) - least
    search.require(gap, tolerance)
    return best, gap


def _worst(problem: ChannelProblem, plan: Plan) -> float:
    return float(pointwise_maximal_leakage(problem.prior, problem.released(plan)).max())


def _cheapest(
    problem: ChannelProblem, target: float, tolerance: float, start: Plan | None = None
) -> tuple[Plan | None, float]:
    """A plan that meets the target, if there is one, and a lower bound on the cost of all that do."""
    if _worst(problem, problem.cheapest) <= target:
        return problem.cheapest, 0.0
    # The programme aims a little lower, which leaves each output room for rounding.
    aim = max(target - NEARLY_PERFECT, 0)
    if aim:
        limited: ChannelProblem = PointwiseProblem(
            problem.joint, problem.costs, None, problem.sees_label, math.exp(aim)
        )
    else:
        limited = replace(problem, alpha=math.inf)
    start = start or linear.safest(limited)
    if limited.vulnerability(start) > NEARLY_PERFECT:
        return None, math.inf
    plan, bound = linear.for_target(limited, max(limited.vulnerability(start), 0), start, tolerance)
    limit = target - search.MARGIN if aim else target + NEARLY_PERFECT / 2
    # A plan that meets the target is over the aim by at most this share of Σ_z max_c P(z | c).
    over = min(math.exp(target), len(problem.prior)) * (target - aim)
    return _merge_exposed(problem, plan, math.exp(limit)), bound.cost(over)


def _merge_exposed(problem: ChannelProblem, plan: Plan, ratio: float) -> Plan | None:
    """Merge each output that is over the ratio into one with room for it, if the costs allow.

    The solver cannot see probabilities below its tolerance, yet an output counts however rare it is.
    """
    while True:
        released = problem.released(plan)
        room = ratio * problem.prior @ released - released
        if room.min() >= 0:
            return plan
        exposed = room.min(axis=0).argmin()
        moves = plan.outputs == exposed
        sources, hosts = plan.sources[moves], released.any(axis=0) & (np.arange(room.shape[1]) != exposed)
        costs = np.where(hosts, problem.excess[problem.symbols[sources]], math.inf)
        if np.isinf(costs).all(axis=1).any():
            return None
        # The moves stay together if some host is open to all, since their loads then nearly cancel.
        together = np.maximum(problem.mass[sources] * plan.shares[moves], 1e-300) @ costs
        costs = together[None] if together.min() < math.inf else costs
        shortfall = np.maximum(-(room + room[:, exposed, None]).min(axis=0), 0)
        outputs = plan.outputs.copy()
        outputs[moves] = np.lexsort([costs, np.where(np.isinf(costs), math.inf, shortfall)])[:, 0]
        plan = plan._replace(outputs=outputs)
