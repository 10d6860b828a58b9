"""From a target for a metric to the separation of two Gaussian classes that meets it."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy.special import erfinv

from gaussleak.inputs.arrays import Real, plain
from gaussleak.mechanisms.allowance import unreachable
from gaussleak.mechanisms.continuous import ContinuousMechanism
from gaussleak.mechanisms.goals import Goal
from gaussleak.models.binary import BinaryGaussian
from gaussleak.numerics.two_gaussians import APART

AnyMechanism = TypeVar("AnyMechanism", bound=ContinuousMechanism)
HALVINGS = 16


def check_reachable(p: Real, goal: Goal) -> None:
    """Refuse an accuracy below that of a blind guess."""
    blind, target = np.broadcast_arrays(np.maximum(p, 1 - p), goal.target)
    if goal.alpha is None and np.any(too_low := target < blind - 1e-15):
        raise ValueError(
            f"target must be at least {blind[too_low][0]:.6g}, the accuracy of always guessing the likelier "
            f"class, got {target[too_low][0]}"
        )


def separation_for(p: Real, goal: Goal) -> Real:
    """The largest separation d at which the metric is within the target; inf if every d is."""
    p, target = np.broadcast_arrays(p, goal.target)
    if goal.alpha == math.inf:
        d = math.sqrt(8) * erfinv(np.minimum(np.expm1(np.minimum(target, 1)), 1))
        return plain(np.where((p > 0) & (p < 1), d, np.inf))
    check_reachable(p, goal)
    from scipy.optimize.elementwise import find_root

    def excess(d: Real, p: Real, target: Real) -> Real:
        return goal.measure(BinaryGaussian(p, 0.0, d, 1.0)) - target

    apart = APART / math.sqrt(min(goal.alpha or 1, 1))
    root = find_root(excess, (0.0, apart), args=(p, target), tolerances={"xrtol": 1e-14}).x
    return plain(np.select([excess(apart, p, target) <= 0, excess(0.0, p, target) >= 0], [np.inf, 0], root))


def meeting_target(
    model: BinaryGaussian, goal: Goal, reaching: Callable[[Real], AnyMechanism]
) -> AnyMechanism:
    """The mechanism `reaching` the target's separation, moved past any rounding to the private side."""
    d = np.minimum(separation_for(model.p, goal), model.separation)
    for step in np.geomspace(1e-15, 1, 16):
        mechanism = reaching(d)
        over = (goal.measure(mechanism) > goal.target) & (d > 0)
        if mechanism.model.fitted:
            return _allowing_for_fit(goal, reaching, d)
        if not np.any(over):
            return mechanism
        d = np.where(over, d * (1 - step), d)
    return reaching(d)


def _allowing_for_fit(goal: Goal, reaching: Callable[[Real], AnyMechanism], high: Real) -> AnyMechanism:
    """Bisect for the greatest separation, up to `high`, at which a fitted model's bound meets the target."""
    least = goal.measure(closed := reaching(0 * high))
    if np.any(least > goal.target):
        raise unreachable(closed.model, least)
    low = np.where(goal.measure(reaching(high)) <= goal.target, high, 0)
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        met = goal.measure(reaching(middle)) <= goal.target
        low, high = np.where(met, middle, low), np.where(met, high, middle)
    return reaching(low)
