"""The best channel for a budget or for a target."""

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.mechanisms.base import ask
from gaussleak.mechanisms.finite import search
from gaussleak.mechanisms.finite.channel import ChannelMechanism, check_alphabets
from gaussleak.mechanisms.finite.problem import Problem

MOST_ENTRIES = 200_000_000


def optimal_channel(
    joint: ArrayLike,
    cost: ArrayLike,
    D: float | None = None,
    *,
    target: float | None = None,
    metric: str = "map",
    alpha: float | None = None,
    sees_label: bool = True,
    tolerance: float | None = None,
) -> ChannelMechanism:
    """The mechanism on a finite alphabet that leaks least within the distortion budget `D`.

    `joint[c, x]` is P(c, x), for any number of classes. `cost[x, z]` is the distortion of releasing output z
    for symbol x, in any unit; inf forbids the move. `metric` is "map", "maximal_leakage",
    "mutual_information", or "sibson" with any order `alpha` in (0, ∞]. With `sees_label=False` the mechanism
    is P(z | x), and can be applied where the label is unknown.

    The result never exceeds the budget, and spends no more than perfect privacy needs. Given a `target`
    (an accuracy for "map", else nats) in place of `D`, it has the least distortion that keeps the metric at
    or below the target. A target within 1e-9 of the lowest possible value stands for that value, and is met
    to 1e-9. A budget or target that no channel meets raises a ValueError that gives the least feasible one.

    The result's `gap` bounds its distance from the optimum, by a dual solution. The search stops once that is
    below `tolerance`: in accuracy or nats for a budget, and as a share of the distortion for a target. The
    default is 1e-7. That takes minutes for "map" and "maximal_leakage" with the label, more than two classes
    and over a million moves (classes × symbols × outputs), so there it is 0.02, and the gap for a budget is
    usually about 1e-3. If rounding stops the search short, the wider gap is reported, and beyond 1e-4 in the
    metric a RuntimeError is raised.
    """
    question = ask(D, target, metric, alpha)
    law, prices = check_alphabets(joint, cost)
    if checks.flag("sees_label", sees_label):
        checks.count("classes × symbols × outputs", len(law) * prices.size, most=MOST_ENTRIES)
    problem = Problem(law, prices, question.alpha, sees_label)
    if tolerance is None:
        tolerance = search.default_tolerance(problem)
    tolerance = checks.numbers("tolerance", tolerance, "from 1e-9 to 1", lambda v: (v >= 1e-9) & (v <= 1))
    tolerance = checks.scalar("tolerance", tolerance)
    if target is None:
        budget = checks.scalar("D", question.budget) - problem.least
        if budget < 0:
            raise ValueError(f"no channel meets D={D}: the least feasible budget is {problem.least!r}")
        plan, gap = search.for_budget(problem, budget, tolerance)
    else:
        plan, gap = search.for_target(problem, checks.scalar("target", question.target), tolerance)
    return ChannelMechanism(np.asarray(joint), prices, problem.matrix(plan), float(max(gap, 0)))
