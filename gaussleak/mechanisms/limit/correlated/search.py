"""The choice of direction, translation and shares for the mechanism that sees the label.

With a ridge s1, the pairs are first translated by τ = s1·(Σ + s1·I)⁻¹Δ, and what is left of Δ is closed along
lines in the direction (I + Σ/s2)⁻¹(Δ - τ). Any two ridges give a valid mechanism, so the search may be rough.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.goals import Goal
from gaussleak.mechanisms.limit.correlated.mechanism import SlicedMechanism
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
UPSAMPLING = 8
# A target is overshot by this share of the gain, which covers the error of the last search.
MARGIN = 1e-6

_NODES, _WEIGHTS = leggauss(3)


@dataclass(frozen=True)
class Geometry:
    """For each candidate: linear forms for t and r, the move for a unit of t, and the translation."""

    t_form: FloatArray
    r_form: FloatArray
    step: FloatArray
    translation: FloatArray
    along: FloatArray
    across: FloatArray
    # Whether the unpaired rows keep to their own sides, so that the overlap is just that of the pairs.
    apart: np.ndarray

    @classmethod
    def of(cls, cov: FloatArray, difference: FloatArray, normal: FloatArray, t_form: FloatArray) -> Geometry:
        """The geometry that leaves Σ·`normal` of the difference to the lines. `cov` may be a diagonal."""

        def times(forms: FloatArray) -> FloatArray:
            return forms * cov if cov.ndim == 1 else forms @ cov

        def dot(first: FloatArray, second: FloatArray) -> FloatArray:
            return np.vecdot(first, second)[:, None]

        t_form = t_form / abs(t_form).max(axis=1, keepdims=True)
        t_form = t_form / np.sqrt(dot(t_form, times(t_form)))
        step, translation = times(t_form), difference - times(normal)
        # Whatever the translation does along the lines is left to them.
        absorbed = dot(translation, step) / dot(step, step)
        normal, translation = normal + absorbed * t_form, translation - absorbed * step
        translation *= dot(translation, translation) > 1e-22 * (difference @ difference)
        along = dot(normal, step)
        rest = normal - along * t_form
        across = np.sqrt(np.maximum(dot(rest, times(rest)), 0))
        across *= across > 1e-9 * along
        apart = (dot(normal, translation) >= -1e-12) & (along > 0)
        return cls(
            t_form, rest / np.where(across, across, np.inf), step, translation, along, across, apart[:, 0]
        )


class Plans:
    """For each candidate, the cheapest shares for every gain, from a table of the lines' costs."""

    def __init__(
        self, problem: CorrelatedProblem, geometry: Geometry, share: float, size: tuple[int, int]
    ) -> None:
        slices = Slices(problem.weights, geometry.along[..., None], geometry.across[..., None])
        self.knots = slices.knots(size[0])
        logits = logit(np.clip(share, 1e-9, 0.9)) - 3
        logits = logits + (9 - logits) * np.linspace(0, 1, size[1]) ** 1.5
        missing, costs = slices.figures(self.knots, expit(logits)[:, None])
        finer = np.interp(np.arange(UPSAMPLING * size[1]) / UPSAMPLING, np.arange(size[1]), logits)[
            : 1 - UPSAMPLING
        ]
        # Against the share, a line's cost is close to a power.
        costs = np.exp(
            CubicSpline(logits, np.log(np.maximum(costs / expit(logits)[:, None], 1e-300)), axis=1)(finer)
        )
        self.shares = np.append(expit(finer[:-1]), 1)
        widths = np.gradient(self.knots, axis=2)
        gains = np.diff(self.shares, prepend=0)[:, None] * missing[:, :1] * widths
        costs = np.diff(costs * self.shares[:, None], axis=1, prepend=0) * widths
        # The sum over a few lines is rough, so it is scaled to the overlap that is missing in all.
        self.raw = slices.raw_overlap.ravel()
        most = np.where(
            geometry.across > 0,
            Slices(problem.weights, np.maximum(geometry.across, 1e-100), 0.0).raw_overlap,
            problem.weights.min(),
        ).ravel()
        scale = ((most - self.raw) / np.maximum(gains.sum(axis=(1, 2)), 1e-300))[:, None]
        marginals = np.maximum.accumulate(costs / np.maximum(gains, 1e-300), axis=1).reshape(len(most), -1)
        self.order = np.argsort(marginals, axis=1, kind="stable")
        self.gains, self.costs = (
            np.pad(
                np.take_along_axis(each.reshape(len(most), -1), self.order, 1).cumsum(axis=1) * scale,
                ((0, 0), (1, 0)),
            )
            for each in (gains, np.maximum(costs, 0))
        )
        self.line_price = problem.unit * np.vecdot(geometry.step, geometry.step)
        self.pair_price = problem.unit * np.vecdot(geometry.translation, geometry.translation)
        self.costs = self.line_price[:, None] * self.costs + self.pair_price[:, None] * self.gains

    def shares_at(self, amount: float, amounts: FloatArray) -> FloatArray:
        """The shares at the knots for the first candidate, where its `gains` or `costs` reach an amount."""
        done = np.empty(self.order.shape[1])
        done[self.order[0]] = np.clip(np.nan_to_num((amount - amounts[:-1]) / np.diff(amounts)), 0, 1)
        return np.diff(self.shares, prepend=0) @ done.reshape(len(self.shares), -1)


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
