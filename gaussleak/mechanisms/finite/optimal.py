"""The best channel for a budget or for a target."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from gaussleak.mechanisms.base import ask
from gaussleak.mechanisms.finite import linear, scaling
from gaussleak.mechanisms.finite.channel import ChannelMechanism, check_alphabets
from gaussleak.mechanisms.finite.problem import Bound, Problem, blend
from gaussleak.numerics import checks

# Answers stay this far inside the budget or the target, so that no rounding carries them over.
MARGIN = 1e-13
# Perfect privacy is an equality, which floating point can meet only this nearly.
NEARLY_PERFECT = 1e-9
# Scaling is quicker than the simplex method from this many moves, and down to this tolerance.
FEWEST_TO_SCALE, FINEST_TO_SCALE = 10_000, 1e-3


def optimal_channel(
    joint: ArrayLike,
    cost: ArrayLike,
    D: float | None = None,
    *,
    target: float | None = None,
    metric: str = "map",
    alpha: float | None = None,
    sees_label: bool = True,
    tolerance: float = 1e-7,
) -> ChannelMechanism:
    """The mechanism on a finite alphabet that leaks least within the distortion budget `D`.

    `joint[c, x]` is P(c, x), for any number of classes. `cost[x, z]` is the distortion of releasing output z
    for symbol x, in any unit; inf forbids the move. `metric` is "map", "maximal_leakage",
    "mutual_information", or "sibson" with any order `alpha` in (0, ∞]. With `sees_label=False` the mechanism
    is P(z | x), and can be applied where the label is unknown.

    The result never exceeds the budget, and spends no more than perfect privacy needs. Given a `target`
    (an accuracy for "map", else nats) in place of `D`, it has the least distortion that keeps the metric at or
    below the target; a target within 1e-9 of the lowest possible value is met to 1e-9. A budget or target
    that no channel meets raises a ValueError that gives the least feasible one.

    The result's `gap` bounds its distance from the optimum, by a dual solution. The search stops once that is
    below `tolerance`: in accuracy or nats for a budget, and as a share of the distortion for a target.
    """
    question = ask(D, target, metric, alpha)
    tolerance = checks.numbers("tolerance", tolerance, "from 1e-9 to 1", lambda v: (v >= 1e-9) & (v <= 1))
    tolerance = checks.scalar("tolerance", tolerance)
    if not isinstance(sees_label, bool | np.bool_):
        raise ValueError(f"sees_label must be True or False, got {sees_label!r}")
    problem = Problem(*check_alphabets(joint, cost), question.alpha, sees_label)
    if target is None:
        plan, gap = _for_budget(problem, checks.scalar("D", question.budget), tolerance)
    else:
        plan, gap = _for_target(problem, checks.scalar("target", question.target), tolerance)
    return ChannelMechanism(np.asarray(joint), problem.cost, problem.matrix(plan), max(gap, 0.0))


def _for_budget(problem: Problem, D: float, tolerance: float) -> tuple[csr_array, float]:
    if D < problem.least:
        raise ValueError(f"no channel meets D={D!r}: the least feasible budget is {problem.least!r}")
    budget = D - problem.least
    plan, bound = linear.least_level(problem, budget, tolerance)
    if bound.per_spend * budget <= NEARLY_PERFECT:
        # The budget does not bind, so a cheaper plan may do as well.
        plan, _ = linear.least_spend(problem, problem.level(plan), plan, tolerance)
    plan = problem.within(plan, max(budget - MARGIN * D, 0))
    return plan, problem.metric_of(problem.level(plan)) - problem.metric_of(bound.level(budget))


def _for_target(problem: Problem, target: float, tolerance: float) -> tuple[csr_array, float]:
    # No release leaks more than -log of the least prior, and levels overflow far above that.
    level = problem.level_of(min(target, 1 - math.log(problem.prior.min())))
    if problem.level(problem.cheapest()) <= level:
        return problem.cheapest(), 0.0
    safest = problem.constant()
    if safest is None:
        safest, _ = linear.least_level(problem, math.inf, NEARLY_PERFECT)
    lowest = problem.level(safest)
    if level < lowest - NEARLY_PERFECT:
        least = problem.metric_of(lowest)
        raise ValueError(f"no channel meets target={target!r}: the least feasible target is {least:.12g}")
    plan, bound = _least_spend(problem, max(level, lowest), safest, tolerance)
    reached, aim = problem.level(plan), max(level - MARGIN, lowest + NEARLY_PERFECT / 2)
    if reached > aim:
        plan = blend(plan, safest, (reached - aim) / (reached - lowest))
    return plan, problem.spend(plan) - bound.spend(level)


def _least_spend(
    problem: Problem, level: float, start: csr_array, tolerance: float
) -> tuple[csr_array, Bound]:
    if math.prod(problem.shape) >= FEWEST_TO_SCALE and scaling.applies(problem) and problem.spend(start):
        start, bound = scaling.least_spend(problem, level, start, max(tolerance, FINEST_TO_SCALE))
        spend = problem.spend(start)
        if spend - bound.spend(level) <= tolerance * (problem.least + spend):
            return start, bound
    return linear.least_spend(problem, level, start, tolerance)
