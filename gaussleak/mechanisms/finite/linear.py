"""The quickest route through a linear problem.

Small problems with two classes are solved whole, by `pairs`. Others go to `columns`, with a guess at the
moves from `scaling` or `multiscale`. The plan from `scaling` comes with a bound, and may be the answer.
"""

import math

from gaussleak.mechanisms.finite import highs, multiscale, pairs, scaling
from gaussleak.mechanisms.finite.columns import ColumnGeneration
from gaussleak.mechanisms.finite.problem import NEARLY_PERFECT, Bound, ChannelProblem, Plan

LEAST_GUESSED_SHARE = 0.01
# A guess needs no more than this.
COARSE_TOLERANCE = 1e-5


def safest(problem: ChannelProblem, budget: float = math.inf) -> Plan:
    """A least vulnerable plan, at any cost or at none."""
    constant = problem.constant()
    if constant and problem.cost(constant) <= budget:
        return constant
    return _solve(problem, budget, None, problem.cheapest, None, NEARLY_PERFECT)[0]


def for_budget(
    problem: ChannelProblem, budget: float, tolerance: float, rough: bool = False
) -> tuple[Plan, Bound]:
    """The least vulnerable plan within `budget`. If `rough`, a small share of the gain may be given up."""
    if (constant := problem.constant()) and problem.cost(constant) <= budget:
        return for_target(problem, problem.floor, constant, tolerance, rough)[0], Bound(1, 0, problem.floor)
    guess = None
    if budget and scaling.suits(problem):
        plan, bound = scaling.for_budget(problem, budget, tolerance)
        reached = problem.metric(plan)
        if problem.to_vulnerability(reached) <= problem.floor + NEARLY_PERFECT and not rough:
            return _cheapest(problem, problem.floor, plan, plan, tolerance)[0], bound
        tolerance = max(tolerance, rough * scaling.ROUGH * (problem.metric(problem.cheapest) - reached))
        if reached - problem.to_metric(bound.vulnerability(budget)) <= tolerance:
            return plan, bound
        main = plan.shares >= LEAST_GUESSED_SHARE
        guess = Plan(plan.sources[main], plan.outputs[main], plan.shares[main])
    guess = guess or multiscale.guess(
        problem, budget, lambda coarse: for_budget(coarse, budget, COARSE_TOLERANCE)[0]
    )
    plan, bound = _solve(problem, budget, None, problem.cheapest, guess, tolerance)
    if bound.price * budget <= NEARLY_PERFECT:
        # The budget does not bind, so a cheaper plan may do as well.
        plan, _ = for_target(problem, problem.vulnerability(plan), plan, tolerance, rough)
    return plan, bound


def for_target(
    problem: ChannelProblem, target: float, start: Plan, tolerance: float, rough: bool = False
) -> tuple[Plan, Bound]:
    """The cheapest plan whose vulnerability is `target`, up to rounding, given a `start` that reaches it."""
    guess: Plan | None
    if (unit := problem.cost(start)) and scaling.suits(problem):
        start, bound = scaling.for_target(problem, target, start, tolerance)
        guess, unit = start, problem.cost(start)
        if unit - bound.cost(target) <= max(tolerance * (problem.least + unit), rough * scaling.ROUGH * unit):
            return start, bound
        tolerance = max(tolerance, rough * scaling.ROUGH)
    else:
        guess = multiscale.guess(
            problem, unit, lambda coarse: for_target(coarse, target, safest(coarse), COARSE_TOLERANCE)[0]
        )
    return _cheapest(problem, target, start, guess, tolerance)


def _cheapest(
    problem: ChannelProblem, target: float, start: Plan, guess: Plan | None, tolerance: float
) -> tuple[Plan, Bound]:
    """Solve for the target. Tolerances are relative to the start, so a far cheaper answer starts anew."""
    plan, bound, unit = start, Bound(0, 1, 0), math.inf
    while 0 < problem.cost(plan) <= 1e-3 * unit:
        unit = problem.cost(plan)
        try:
            answer = _solve(problem, unit, target, plan, guess, tolerance)
        except highs.NoSolution:
            break  # the plan reaches the target only up to rounding, and is judged by the bound so far
        if plan is not start and problem.vulnerability(answer[0]) > target + highs.TOLERANCE:
            break
        plan, bound = answer
        guess = plan
    return plan, bound


def _solve(
    problem: ChannelProblem,
    unit: float,
    target: float | None,
    start: Plan,
    guess: Plan | None,
    tolerance: float,
) -> tuple[Plan, Bound]:
    """The best plan within a cost of `unit`, or the cheapest for a `target`. `start` is feasible."""
    if pairs.suits(problem):
        plan, bound = pairs.solve(problem, unit, target)
    else:
        plan, bound = ColumnGeneration(problem, unit, target).solve(start, guess, tolerance)
    return problem.within(plan, unit) if target is None else plan, bound
