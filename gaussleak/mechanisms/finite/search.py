"""Answers for a budget and for a target, with their gaps, for the metrics that are averages."""

import math
import sys
from dataclasses import replace

from gaussleak.mechanisms.finite import highs, interior, linear
from gaussleak.mechanisms.finite.problem import NEARLY_PERFECT, Bound, ChannelProblem, Plan

# Answers stay this far inside the budget or the target, so that no rounding carries them over.
MARGIN = 1e-13
# Rounding can hold the gap above a fine tolerance. Above this too, the solver has failed.
WIDEST_GAP = 1e-4
MOST_ROUNDS = 50


def inside(problem: ChannelProblem, budget: float) -> float:
    """The budget, less what rounding could add to the distortion."""
    return max(budget * (1 - MARGIN) - 4 * math.ulp(problem.least), 0)


def require(gap: float, tolerance: float) -> None:
    if not gap <= max(tolerance, WIDEST_GAP):
        raise RuntimeError(f"the optimum could be bounded only to {gap:.2g}; a larger tolerance accepts that")


def out_of_reach(target: float, least: float) -> ValueError:
    return ValueError(f"no channel meets target={target!r}: the least feasible target is {least:.12g}")


def for_budget(problem: ChannelProblem, budget: float, tolerance: float, rough: bool) -> tuple[Plan, float]:
    """The most private plan that costs at most `budget`, and its gap in the metric."""
    budget = inside(problem, budget)
    if not budget and not problem.has_ties():
        return problem.cheapest, 0.0
    if problem.linear:
        plan, bound = linear.for_budget(problem, budget, tolerance, rough)
    else:
        plan, bound = interior.for_budget(problem, budget, tolerance)
        perfect = _perfect(problem, tolerance) if problem.metric(plan) <= tolerance else None
        if perfect and problem.cost(perfect[0]) <= budget:
            plan = perfect[0]
    plan = problem.within(plan, budget)
    gap = problem.metric(plan) - problem.to_metric(bound.vulnerability(budget))
    if not rough:
        require(gap, tolerance)
    return plan, gap


def for_target(problem: ChannelProblem, target: float, tolerance: float, rough: bool) -> tuple[Plan, float]:
    """The cheapest plan whose metric is at most `target`, and its gap in distortion."""
    free = _safest(problem, 0) if problem.has_ties() else problem.cheapest
    for plan in (problem.cheapest, free):
        if problem.metric(plan) <= target + MARGIN * (target <= problem.floor):
            return plan, 0.0
    if not problem.linear and target <= NEARLY_PERFECT and (perfect := _perfect(problem, tolerance)):
        # A class rare enough can be left exposed for less than 1e-9 nats, so the bound holds only at 0.
        return perfect[0], problem.cost(perfect[0]) if target else perfect[1]
    safest = _safest(problem)
    if target < (least := problem.metric(safest)) - NEARLY_PERFECT:
        raise out_of_reach(target, least)
    aim, lowest = problem.to_vulnerability(max(target - MARGIN, least)), problem.to_vulnerability(least)
    # Each solver aims a little lower, since the blend that would mend an overshoot can be dear.
    if problem.linear:
        plan, bound = linear.for_target(
            problem, max(aim - 3 * highs.TOLERANCE, lowest), safest, tolerance, rough
        )
    else:
        plan, bound = _over_budgets(problem, max(aim - MARGIN, (aim + lowest) / 2), safest, tolerance)
    if target - least < NEARLY_PERFECT:
        aim = problem.to_vulnerability(target + NEARLY_PERFECT / 2)
    if (reached := problem.vulnerability(plan)) > max(aim, lowest):
        plan = plan.blend(safest, (reached - aim) / (reached - lowest))
    cost = problem.cost(plan)
    gap = cost - bound.cost(problem.to_vulnerability(max(target, least)))
    if gap > 0 and not rough and gap > _negligible(problem):
        # Where the trade-off is flat, a plan can be as private as any of its cost and yet not the cheapest.
        require(
            min(gap / (problem.least + cost), target - problem.to_metric(bound.vulnerability(cost))),
            tolerance,
        )
    return plan, gap


def _negligible(problem: ChannelProblem) -> float:
    """The cost of making the cheapest move for one person in 10^18."""
    return 1e-18 * problem.excess.min(where=problem.excess > 0, initial=sys.float_info.max)


def _safest(problem: ChannelProblem, budget: float = math.inf) -> Plan:
    """A least vulnerable plan, at any cost or at none."""
    constant = problem.constant()
    if problem.linear or (constant and problem.cost(constant) <= budget):
        return linear.safest(problem, budget)
    return interior.for_budget(problem, budget, NEARLY_PERFECT)[0]


def _perfect(problem: ChannelProblem, tolerance: float) -> tuple[Plan, float] | None:
    """The cheapest plan that leaks nothing, if there is one. It is the same at every order."""
    leakage = replace(problem, alpha=math.inf)
    if leakage.metric(linear.safest(leakage)) > NEARLY_PERFECT:
        return None
    return for_target(leakage, 0, tolerance, rough=False)


def _over_budgets(
    problem: ChannelProblem, target: float, start: Plan, tolerance: float
) -> tuple[Plan, Bound]:
    """Search over budgets. Each answer's bound rules out the budgets below some point, and a blend of the
    answers on the two sides of the target reaches it, so both ends of the bracket are certain."""
    leaky, safe = problem.cheapest, start
    lowest, best, plan = problem.vulnerability(start), Bound(0, 1, 0), start
    trial, width, shrink = problem.cost(start) / 4, 1.0, 0.25
    for _ in range(MOST_ROUNDS):
        precision = max((target - lowest) * max(tolerance / 10, width**2 / 100), interior.FINEST)
        answer, bound = interior.for_budget(problem, trial, precision)
        reached = problem.vulnerability(answer)
        leaky, safe = (answer, safe) if reached > target else (leaky, answer)
        over, under = problem.vulnerability(leaky) - target, target - problem.vulnerability(safe)
        plan = min(plan, leaky.blend(safe, over / (over + under)), key=problem.cost)
        best = max(best, bound, key=lambda proof: proof.cost(target))
        lower, upper = best.cost(target), problem.cost(plan)
        slope = bound.price / bound.weight
        blurred = precision == interior.FINEST and (upper - lower) * slope < 2 * precision < upper * slope
        if upper - lower <= tolerance * (problem.least + upper) + _negligible(problem) or blurred:
            break
        # Vulnerability falls to its lowest as a square does, so Newton's method is applied to its root.
        root, wanted = math.sqrt(max(reached - lowest, 0)), math.sqrt(target - lowest)
        trial += 2 * root * (root - wanted) / slope if slope else math.inf
        if not lower < trial < upper or root < wanted / 10:
            # A rare class or a low order can put the answer many decades down.
            trial = math.sqrt(lower) * math.sqrt(upper) if lower else upper * shrink
            shrink = max(shrink**1.5, 1e-6)
        width = min(width / 2, 1 - lower / upper)
    return plan, best
