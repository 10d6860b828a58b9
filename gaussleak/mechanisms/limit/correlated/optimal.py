"""The best mechanism found for a `MultivariateGaussian`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gaussleak.mechanisms.goals import Goal
from gaussleak.mechanisms.limit.base import LimitMechanism, LimitProblem
from gaussleak.mechanisms.limit.correlated.mechanism import ProjectedMechanism
from gaussleak.mechanisms.limit.correlated.problem import CorrelatedProblem
from gaussleak.mechanisms.limit.correlated.search import best_sliced
from gaussleak.models.binary import BinaryGaussian
from gaussleak.numerics.information import quietly

# The solver for models on the line.
Solver = Callable[[LimitProblem, Goal], LimitMechanism]


def for_correlated(problem: CorrelatedProblem, goal: Goal, solve: Solver) -> LimitMechanism:
    """The mechanism for a single budget or target."""
    if goal.budget is not None:
        goal = replace(goal, budget=max(goal.budget - problem.noise.sum(), 0.0))
    rules = problem.metric, problem.cost, problem.sees_label
    line = solve(LimitProblem(problem.line, *rules), goal)

    projected = ProjectedMechanism(problem, line, partial(_converse, problem, line, solve))
    if not problem.sees_label or len(problem.difference) == 1 or line.distortion == 0:
        return projected
    with quietly():
        sliced = best_sliced(problem, goal)

    def rank(mechanism: LimitMechanism) -> tuple[float, float]:
        level = problem.measure(mechanism.released)
        return level if goal.target is None else max(level, goal.target + 1e-12), mechanism.distortion

    return min(projected, sliced, key=rank)


def _converse(problem: CorrelatedProblem, line: LimitMechanism, solve: Solver, distortion: float) -> float:
    """The best lower bound that is known for the rules of the problem."""
    if len(problem.difference) == 1 and not problem.noise.any():
        return float(line._lower_bound)
    bound = problem.converse(distortion) if problem.cost == "squared" else problem.level(0)
    if problem.sees_label or distortion == 0 or problem.noise.any():
        return bound
    # The posterior depends on a row only through its discriminant, so knowing the rest is no help.
    sigma = problem.model.separation / math.hypot(*problem.model._discriminant)
    projection = BinaryGaussian(problem.model.p, 0.0, sigma * problem.model.separation, sigma)
    return max(
        bound,
        solve(
            LimitProblem(projection, problem.metric, problem.cost, False), Goal(distortion, None, None)
        )._lower_bound,
    )
