"""The best mechanism for a model on the line."""

import numpy as np

from gaussleak.mechanisms.goals import Goal
from gaussleak.mechanisms.limit.base import LimitMechanism
from gaussleak.mechanisms.limit.curve import Curve, one_by_one
from gaussleak.mechanisms.limit.line.intervals import IntervalMechanism
from gaussleak.mechanisms.limit.line.problem import LineProblem
from gaussleak.mechanisms.limit.line.transport import LEAST_RUN, PartialTransport

# Laws that cross more often than this go to the grid.
MOST_RUNS = 300


def for_the_line(problem: LineProblem, goal: Goal) -> LimitMechanism:
    """By transport where two continuous classes and the label allow it, and otherwise on a grid."""
    pairs = problem.sees_label and np.count_nonzero(problem.weights) == 2 and not problem.mixture.discrete
    if pairs and len((transport := PartialTransport(problem)).runs) <= MOST_RUNS:
        return _by_transport(transport, goal)
    from gaussleak.mechanisms.limit.line.grid import on_a_grid

    return one_by_one(problem, goal, lambda single: on_a_grid(problem, single))


def _by_transport(transport: PartialTransport, goal: Goal) -> LimitMechanism:
    problem, asked = transport.problem, np.asarray(goal.target if goal.budget is None else goal.budget)
    if goal.budget is None:
        needed = transport.raw - problem.vulnerability(asked.ravel())
        gains = np.where(needed > -LEAST_RUN, np.minimum(needed + 2 * LEAST_RUN, transport.most_gain), 0)
        if gains.any():
            gains[problem.measure(problem.model) <= asked.ravel()] = 0
        spent = transport.costs(gains)
    else:
        gains, spent = transport.spending(asked.ravel())
    members = [
        IntervalMechanism(transport, *each) for each in zip(gains.tolist(), spent.tolist(), strict=True)
    ]
    if not asked.ndim:
        return members[0]
    return Curve(
        problem,
        spent.reshape(asked.shape),
        problem.level(transport.raw - gains).reshape(asked.shape),
        members,
    )
