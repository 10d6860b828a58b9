"""Answers for a budget and for a target, from whichever solver suits the problem."""

import math

from scipy.sparse import csr_array

from gaussleak.mechanisms.finite import interior, linear, scaling
from gaussleak.mechanisms.finite.problem import Bound, Problem, blend

# Perfect privacy is an equality, which floating point can meet only this nearly.
NEARLY_PERFECT = 1e-9
# Answers stay this far inside the budget or the target, so that no rounding carries them over.
MARGIN = 1e-13
# Rounding can hold the gap above a fine tolerance. Above this too, the solver has failed.
WIDEST_GAP = 1e-4
MOST_ROUNDS = 30
# Past this many moves, with several classes, the simplex method needs minutes to finish what scaling starts.
MOST_EXACT_MOVES = 1_000_000


def default_tolerance(problem: Problem) -> float:
    """Exact for all purposes, unless the problem is so large that scaling's answer has to do."""
    large = math.prod(problem.shape) > MOST_EXACT_MOVES and len(problem.prior) > 2
    return 2e-2 if large and problem.linear and scaling.suits(problem) else 1e-7


def for_budget(problem: Problem, budget: float, tolerance: float) -> tuple[csr_array, float]:
    """The most private plan that spends at most `budget`, and its gap in the metric."""
    budget = max(budget * (1 - MARGIN) - 4 * math.ulp(problem.least), 0)
    if not budget and not problem.has_ties():
        return problem.cheapest(), 0.0
    if problem.linear:
        plan, bound = _linear_for_budget(problem, budget, tolerance)
    else:
        plan, bound = interior.least_level(problem, budget, tolerance)
        perfect = _perfect(problem, tolerance) if problem.measure(plan) <= tolerance else None
        if perfect and problem.spend(perfect[0]) <= budget:
            plan = perfect[0]
    plan = problem.within(plan, budget)
    gap = problem.measure(plan) - problem.metric_of(bound.level(budget))
    _require(gap, tolerance)
    return plan, gap


def for_target(problem: Problem, target: float, tolerance: float) -> tuple[csr_array, float]:
    """The cheapest plan whose metric is at most `target`, and its gap in distortion."""
    free = _safest(problem, 0) if problem.has_ties() else problem.cheapest()
    for plan in (problem.cheapest(), free):
        if problem.measure(plan) <= target + MARGIN * (target <= problem.floor):
            return plan, 0.0
    if not problem.linear and target <= NEARLY_PERFECT and (perfect := _perfect(problem, tolerance)):
        # A class rare enough can be left exposed for less than 1e-9 nats, so the bound holds only at 0.
        return perfect[0], problem.spend(perfect[0]) if target else perfect[1]
    safest = _safest(problem)
    if target < (least := problem.measure(safest)) - NEARLY_PERFECT:
        raise ValueError(f"no channel meets target={target!r}: the least feasible target is {least:.12g}")
    aim, lowest = problem.level_of(max(target - MARGIN, least)), problem.level_of(least)
    if problem.linear:
        # The solver may overshoot by its tolerance, and the blend that would mend that can be dear.
        level = max(aim - 3 * linear.SOLVER_TOLERANCE, lowest)
        plan, bound = _linear_for_level(problem, level, safest, tolerance)
    else:
        plan, bound = _smooth_for_level(problem, aim, safest, tolerance)
    if target - least < NEARLY_PERFECT:
        aim = problem.level_of(target + NEARLY_PERFECT / 2)
    if (reached := problem.level(plan)) > max(aim, lowest):
        plan = blend(plan, safest, min(1, (reached - aim) / (reached - lowest)))
    spend = problem.spend(plan)
    gap = spend - bound.spend(problem.level_of(max(target, least)))
    if gap > 0:
        # Where the trade-off is flat, a plan can be as private as any of its cost and yet not the cheapest.
        _require(
            min(gap / (problem.least + spend), target - problem.metric_of(bound.level(spend))), tolerance
        )
    return plan, gap


def _require(gap: float, tolerance: float) -> None:
    if not gap <= max(tolerance, WIDEST_GAP):
        raise RuntimeError(f"the optimum could be bounded only to {gap:.2g}; a larger tolerance accepts that")


def _safest(problem: Problem, budget: float = math.inf) -> csr_array:
    """A plan of the lowest level, at any cost or at none."""
    constant = problem.constant()
    if constant is not None and problem.spend(constant) <= budget:
        return constant
    if problem.linear:
        return linear.least_level(problem, budget, problem.cheapest(), NEARLY_PERFECT)[0]
    return interior.least_level(problem, budget, NEARLY_PERFECT)[0]


def _perfect(problem: Problem, tolerance: float) -> tuple[csr_array, float] | None:
    """The cheapest plan that leaks nothing, if there is one. It is the same at every order."""
    leakage = Problem(problem.joint, problem.cost, math.inf, problem.sees_label)
    if leakage.measure(_safest(leakage)) > NEARLY_PERFECT:
        return None
    return for_target(leakage, 0, tolerance)


def _linear_for_level(
    problem: Problem, level: float, start: csr_array, tolerance: float
) -> tuple[csr_array, Bound]:
    if scaling.suits(problem) and problem.spend(start):
        start, bound = scaling.least_spend(problem, level, start, tolerance)
        spend = problem.spend(start)
        if spend - bound.spend(level) <= tolerance * (problem.least + spend):
            return start, bound
    return linear.least_spend(problem, level, start, tolerance)


def _linear_for_budget(problem: Problem, budget: float, tolerance: float) -> tuple[csr_array, Bound]:
    start = problem.cheapest()
    # Two classes make a network, on which the simplex method needs no head start.
    if budget and scaling.suits(problem) and len(problem.prior) > 2:
        start, bound = _scaled_for_budget(problem, budget, tolerance)
        if problem.spend(start) < budget and problem.level(start) <= problem.floor + NEARLY_PERFECT:
            return _linear_for_level(problem, problem.floor, start, tolerance)[0], bound
        if problem.measure(start) - problem.metric_of(bound.level(budget)) <= tolerance:
            return start, bound
    plan, bound = linear.least_level(problem, budget, start, tolerance)
    if bound.per_spend * budget <= NEARLY_PERFECT:
        # The budget does not bind, so a cheaper plan may do as well.
        plan, _ = _linear_for_level(problem, problem.level(plan), plan, tolerance)
    return plan, bound


def _scaled_for_budget(problem: Problem, budget: float, tolerance: float) -> tuple[csr_array, Bound]:
    """A good plan within the budget: one of perfect privacy, if the bound does not rule that out."""
    safest = _safest(problem)
    if not (unit := problem.spend(safest)):
        return safest, Bound(1, 0, problem.floor)
    plan, bound = scaling.least_level(problem, budget, unit, final=tolerance >= scaling.FINEST)
    if bound.level(budget) <= problem.floor:
        perfect = scaling.least_spend(problem, problem.floor, safest, scaling.ROUGH)[0]
        plan = min(problem.within(perfect, budget), plan, key=problem.level)
    return plan, bound


def _smooth_for_level(
    problem: Problem, level: float, start: csr_array, tolerance: float
) -> tuple[csr_array, Bound]:
    """Search over budgets. Each answer's bound rules out the budgets below some point, and a blend of the
    answers on the two sides of the level reaches it, so both ends of the bracket are certain."""
    leaky, safe = problem.cheapest(), start
    lowest, best, plan = problem.level(start), Bound(0, 1, 0), start
    trial, width = problem.spend(start) / 4, 1.0
    for _ in range(MOST_ROUNDS):
        precision = max((level - lowest) * max(tolerance / 10, width**2 / 100), interior.FINEST)
        answer, bound = interior.least_level(problem, trial, precision)
        reached = problem.level(answer)
        leaky, safe = (answer, safe) if reached > level else (leaky, answer)
        over, under = problem.level(leaky) - level, level - problem.level(safe)
        plan = min(plan, blend(leaky, safe, over / (over + under)), key=problem.spend)
        best = max(best, bound, key=lambda proof: proof.spend(level))
        lower, upper = best.spend(level), problem.spend(plan)
        slope = bound.per_spend / bound.per_level
        blurred = precision == interior.FINEST and (upper - lower) * slope < 2 * precision < upper * slope
        if upper - lower <= tolerance * (problem.least + upper) or blurred:
            break
        # The level falls to its lowest as a square does, so Newton's method is applied to its root.
        root, wanted = math.sqrt(max(reached - lowest, 0)), math.sqrt(level - lowest)
        trial += 2 * root * (root - wanted) / slope if slope else math.inf
        if not lower < trial < upper or root < wanted / 10:
            trial = (lower + upper) / 2 if lower else upper / 4
        width = min(width / 2, 1 - lower / upper)
    return plan, best
