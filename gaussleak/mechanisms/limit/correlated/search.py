"""The choice of direction, translation and shares for the mechanism that sees the label.

With a ridge s1, the pairs are first translated by τ = s1·(Σ + s1·I)⁻¹Δ, and what is left of Δ is closed along
lines in the direction (I + Σ/s2)⁻¹(Δ - τ). Any two ridges give a valid mechanism, so the search may be rough.
"""

from __future__ import annotations

import math
from itertools import product

import numpy as np
from numpy.polynomial.legendre import leggauss

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.goals import Goal
from gaussleak.mechanisms.limit.correlated.mechanism import SlicedMechanism
from gaussleak.mechanisms.limit.correlated.plans import Geometry, Plans
from gaussleak.mechanisms.limit.correlated.problem import CorrelatedProblem
from gaussleak.mechanisms.limit.correlated.slices import Slices
from gaussleak.mechanisms.limit.newton import rising_roots

# The first candidates, as logs of (s1, s2) over the converse's s, and the steps of the search from there.
FIRST = np.array(
    [
        *((-np.inf, s2) for s2 in (-2, 0, 2, np.inf)),
        *((s1, np.inf) for s1 in (-2, 0, 2)),
        *product((-4, -2, -1), (0, 1.5)),
    ]
)
STEPS = (1.0, 1.0, 0.5, 0.25)
AROUND = np.array([(-1, 0), (1, 0), (0, -1), (0, 1), (1, 1), (-1, -1)])
# The lines and the shares at which costs are tabulated, in the search and for the winner.
ROUGH, FINE = (11, 6), (41, 14)
# A target is overshot by this share of the gain, which covers the error of the last search.
MARGIN = 1e-6

_NODES, _WEIGHTS = leggauss(3)


def best_sliced(problem: CorrelatedProblem, goal: Goal) -> SlicedMechanism:
    """The best mechanism found for a single budget or target, when something has to move."""
    (variances, axes, difference), weights = problem.spectrum, problem.weights
    centre = problem.hardest(goal, 1)
    # Lines along Δ always give a mechanism. Its gain shows the size of share to expect.
    raw, easy = (
        problem.overlap(problem.measure(law)) for law in (problem.line, problem.along_difference(goal))
    )
    share = (easy - raw) / (weights.min() - raw)

    def forms(logs: FloatArray) -> tuple[FloatArray, FloatArray]:
        first, second = np.exp(centre + logs).T[..., None]
        normal = difference / (variances + first)
        return normal, normal / (1 + variances / second)

    def scores(logs: FloatArray) -> FloatArray:
        geometry = Geometry.of(variances, difference, *forms(logs))
        plans = Plans(problem, geometry, share, ROUGH)
        rows = zip(
            plans.raw[:, None] + plans.gains,
            (plans.raw * plans.pair_price)[:, None] + plans.costs,
            strict=True,
        )
        return np.where(geometry.apart, [_score(problem, goal, *row) for row in rows], -np.inf)

    tried = dict(zip(map(tuple, FIRST), scores(FIRST), strict=True))
    for step in STEPS:
        best = np.array(max(tried, key=tried.__getitem__))
        near = [*best + step * AROUND, *np.nan_to_num(best, neginf=-4, posinf=2.5) + step * AROUND]
        if new := sorted(set(map(tuple, near)) - set(tried)):
            tried.update(zip(new, scores(np.array(new)), strict=True))
    best = np.array(max(tried, key=tried.__getitem__))
    normal, t_form = (form @ axes.T for form in forms(best[None]))
    if best[0] == -np.inf:
        normal = problem.noisy._discriminant[None]
    geometry = Geometry.of(
        problem.noisy.cov, problem.difference, normal, normal if best[1] == np.inf else t_form
    )
    return _settled(problem, goal, geometry, Plans(problem, geometry, share, FINE))


def _score(problem: CorrelatedProblem, goal: Goal, overlaps: FloatArray, costs: FloatArray) -> float:
    """How well a candidate with this curve meets the goal. Higher is better."""
    if goal.budget is None:
        wanted = problem.overlap(goal.target)
        return -float(np.interp(wanted, overlaps, costs)) if wanted < overlaps[-1] + 1e-12 else -math.inf
    # Among those that hide everything, the cheapest wins.
    unspent = max(1 - costs[-1] / goal.budget, 0) * (overlaps[-1] > problem.weights.min() - 1e-12)
    return float(np.interp(goal.budget, costs, overlaps, left=-math.inf) + unspent)


def _settled(problem: CorrelatedProblem, goal: Goal, geometry: Geometry, plans: Plans) -> SlicedMechanism:
    """The winner, with its shares set by exact quadrature to meet the goal."""
    slices, knots = (
        Slices(problem.weights, geometry.along.item(), geometry.across.item()),
        plans.knots.ravel(),
    )
    edges = np.union1d(knots, np.clip(slices.even, knots[0], knots[-1]))
    r = (edges[:-1, None] + np.diff(edges)[:, None] * (_NODES + 1) / 2).ravel()
    widths, fixed = (np.diff(edges)[:, None] * _WEIGHTS / 2).ravel(), plans.raw[0] * plans.pair_price[0]
    wanted = problem.overlap(goal.target) - plans.raw[0] if goal.budget is None else goal.budget - fixed
    wanted *= 1 + MARGIN * (goal.budget is None)
    amounts = plans.gains[0] if goal.budget is None else plans.costs[0]

    def figures(amount: float) -> tuple[FloatArray, float, float]:
        shares = plans.shares_at(amount, amounts)
        if not slices.across:  # all lines are then alike, and rows have no r to tell them apart
            shares[:] = np.average(shares, weights=slices.lighter(knots) * np.gradient(knots))
        shares = np.minimum(shares, 1)
        missing, costs = slices.figures(r, on_lines := np.interp(r, knots, shares))
        gain = float(widths @ (missing * on_lines))
        return shares, gain, plans.line_price[0] * (widths @ costs) + plans.pair_price[0] * gain

    def excess(log_amount: FloatArray, which: IntArray) -> tuple[FloatArray, FloatArray]:
        _, gain, cost = figures(math.exp(log_amount[0]))
        return np.log([(gain if goal.budget is None else cost) / wanted]), np.ones(1)

    shares, gain, cost = figures(math.inf if wanted > 0 else 0)
    if 0 < wanted < (gain if goal.budget is None else cost):
        start = np.log([min(wanted, amounts[-1])])
        shares, gain, cost = figures(
            math.exp(rising_roots(excess, start, start - 30, np.log(amounts[-1:]))[0])
        )
    spent = fixed + cost if goal.budget is None else min(fixed + cost, goal.budget)
    complete = shares.min() > 1 - 1e-12 and not slices.across
    overlap = problem.weights.min() if complete else plans.raw[0] + gain
    forms = np.vstack([geometry.t_form, geometry.r_form])
    return SlicedMechanism(
        problem,
        forms,
        geometry.step[0],
        geometry.translation[0],
        slices,
        knots,
        shares,
        overlap,
        spent + problem.noise.sum(),
    )
