"""The least budget at which a family of mechanisms meets a target."""

import math
from collections.abc import Callable
from typing import TypeVar

from gaussleak.mechanisms.base import ExactMechanism
from gaussleak.mechanisms.goals import Goal

AnyMechanism = TypeVar("AnyMechanism", bound=ExactMechanism)

# The search for a budget steps down by this factor until it has passed the least.
STEP = 1e3
ROUNDING = 1e-14


def meeting_goal(best: Callable[[float], AnyMechanism], goal: Goal, most: float) -> AnyMechanism:
    """The `best` mechanism for the goal's budget, or for the least one up to `most` that meets its target."""
    if goal.budget is not None:
        return best(goal.single())
    from scipy.optimize import brentq

    target, meeting = goal.single(), []
    if goal.measure(unchanged := best(0.0)) <= target:
        return unchanged
    # The least that a metric can be is reached only to within rounding.
    if (least := goal.measure(best(most))) > target + ROUNDING:
        raise ValueError(f"target must be at least {least:.9g}, the least that these mechanisms reach")

    def excess(log_budget: float) -> float:
        mechanism = best(most * math.exp(log_budget))
        if (over := goal.measure(mechanism) - max(target, least)) <= 0:
            meeting.append(mechanism)
        # Where the metric is flat at the target, the search must go on to where it first gets there.
        return over or -ROUNDING

    high = 0.0
    while excess(high - math.log(STEP)) < 0:
        high -= math.log(STEP)
    brentq(excess, high - math.log(STEP), high, xtol=1e-9)
    return min(meeting, key=lambda mechanism: mechanism.distortion)
