"""Small problems with two classes, as partial optimal transport.

Each source favours one class, by the difference of its two loads. Vulnerability falls by whatever load meets
an opposite one at some output, and two sources meet where that is cheapest. So the programme needs a row for
each source and none for the outputs, and HiGHS solves it in less than half the time.
"""

import math

import numpy as np

from gaussleak.mechanisms.finite import highs
from gaussleak.mechanisms.finite.problem import Bound, ChannelProblem, Plan

# Beyond these, it is quicker to generate columns than to list every pair at every output.
MOST_SOURCES, MOST_OUTPUTS = 100, 400


def suits(problem: ChannelProblem) -> bool:
    sources, outputs = problem.shape
    small = sources <= MOST_SOURCES and outputs <= MOST_OUTPUTS
    return small and problem.is_transport and len(problem.prior) == 2


def solve(problem: ChannelProblem, unit: float, target: float | None) -> tuple[Plan, Bound]:
    """The least vulnerable plan that costs at most `unit`, or the cheapest that reaches a `target`."""
    count = problem.shape[0]
    difference = problem.loads[:, 0] - problem.loads[:, 1]
    sizes, left, right = abs(difference), (difference > 0).nonzero()[0], (difference < 0).nonzero()[0]
    unpaired = problem.offset + problem.loads.max(axis=1).sum()
    with np.errstate(over="ignore"):
        rates = problem.mass / np.maximum(sizes, 1e-300)
        costs = rates[:, None] * problem.in_units(unit)[problem.symbols]
        meetings = costs[left, None] + costs[right]
    pair_costs = meetings.min(axis=2)
    i, j = (pair_costs < highs.DEAREST).nonzero()
    if not len(i):
        return problem.cheapest, Bound.in_units(1, 1 / highs.DEAREST, unpaired, unit)

    # The last row limits the cost, or the vulnerability. Scaling by `count` makes a typical flow 1.
    rows, values = np.full((len(i), 3), count), np.ones((len(i), 3))
    rows[:, 0], rows[:, 1] = left[i], right[j]
    weights = pair_costs[i, j]
    objective, values[:, 2] = (-1, weights) if target is None else (weights, -1)
    upper = count * np.concatenate([sizes, [1 if target is None else target - unpaired]])
    units = highs.column_units(weights)
    programme = highs.LinearProgramme(np.full(count + 1, -math.inf), upper)
    programme.add_columns(objective * units, rows, values * units[:, None])
    flows, duals = programme.solve(highs.PRIMAL)

    potentials = np.maximum(-duals, 0)
    weight, price = (1.0, potentials[-1] + 1 / highs.DEAREST) if target is None else (potentials[-1], 1.0)
    # Any potentials on the right give a bound, with the least on the left that leave no pair a profit.
    potentials[left] = (weight - price * pair_costs - potentials[right]).max(axis=1, initial=0)
    bound = Bound.in_units(weight, price, weight * unpaired - sizes @ potentials[:-1], unit)

    used = (flows > 0).nonzero()[0]
    sources = rows[used, :2].ravel()
    outputs = meetings[i[used], j[used]].argmin(axis=1).repeat(2)
    flows = (flows[used] * units[used] / count).repeat(2)
    moved = np.bincount(sources, flows, count)
    totals = np.maximum(np.maximum(sizes, moved), 1e-300)
    staying = (moved < totals).nonzero()[0]
    plan = Plan(
        np.concatenate([sources, staying]),
        np.concatenate([outputs, problem.cheapest.outputs[staying]]),
        np.concatenate([flows / totals[sources], (1 - moved / totals)[staying]]),
    )
    return plan, bound
