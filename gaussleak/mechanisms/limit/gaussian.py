"""The best mechanism for two Gaussian classes of one variance, in closed form."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, freeze, plain, show
from gaussleak.mechanisms.goals import Goal
from gaussleak.mechanisms.limit.base import LimitMechanism, LimitProblem
from gaussleak.mechanisms.limit.gaussian_release import GaussianRelease
from gaussleak.mechanisms.limit.pairing import SIDES, Pairing
from gaussleak.mechanisms.targets import check_reachable
from gaussleak.numerics.information import quietly

# A model whose overlap is this close to complete gives nothing away.
NO_LEAK = 1e-200
# Beyond this separation, σ no longer shows in any figure.
FARTHEST = 1e150


@dataclass(frozen=True, eq=False, repr=False)
class GaussianMechanism(LimitMechanism):
    """Values outside `interval` are released as they are. Inside it the classes are paired by rank.

    Each pair is released as one value: its midpoint for "map", and p·x0 + (1-p)·x1 for "maximal_leakage".
    """

    _problem: LimitProblem
    _law: GaussianRelease
    distortion: Real

    def __post_init__(self) -> None:
        freeze(self, distortion=self.distortion)

    @property
    def released(self) -> GaussianRelease:
        """The law of Z given C; it has `densities` and `sample`."""
        return self._law

    @property
    def interval(self) -> tuple[Real, Real]:
        """The ends of the range of values that move, which are equal if none does. They may be infinite."""
        return self._law.interval

    @property
    def _lower_bound(self) -> Real:
        return self._problem.measure(self._law)

    def _details(self) -> str:
        return "interval=({}, {}), ".format(*map(show, self.interval))

    def _moves(self, x: FloatArray, codes: IntArray) -> np.ndarray:
        low, high = self.interval
        return (low < x) & (x < high)

    def _move(self, x: FloatArray, codes: IntArray, rng: np.random.Generator) -> FloatArray:
        return self._law.move(x, codes, rng)


def for_two_gaussians(problem: LimitProblem, goal: Goal) -> GaussianMechanism:
    """The best mechanism for a `BinaryGaussian`. Its parameters broadcast with the budgets or targets."""
    model, metric = problem.model, problem.metric
    checks.broadcast(**model.parameters, D=goal.budget, target=goal.target)
    asked = goal.target if goal.budget is None else goal.budget
    arrays = np.broadcast_arrays(*model, asked)
    shape, (p, mu0, mu1, sigma, asked) = arrays[0].shape, map(np.ravel, arrays)
    with quietly():
        full, log_unit = _full_overlap(p, mu0, mu1, sigma, metric)
        moves = (log_unit > -np.inf) & (full.raw_log_overlap < -NO_LEAK)
        if goal.budget is None:
            check_reachable(model.p, goal)
            moves &= np.ravel(goal.measure(model) > goal.target)
            pairing = replace(full, log_overlap=_log_overlap_for(asked, p, metric))[np.flatnonzero(moves)]
            spent = np.exp(pairing.log_cost() + log_unit[moves])
        else:
            moves &= asked > 0
            pairing, spent = _spend(full[np.flatnonzero(moves)], asked[moves], log_unit[moves])
    distortion = np.zeros(len(moves))
    distortion[moves] = spent
    law = GaussianRelease(model, metric, moves.reshape(shape), pairing)
    return GaussianMechanism(problem, law, plain(distortion.reshape(shape)))


def _full_overlap(p: Real, mu0: Real, mu1: Real, sigma: Real, metric: str) -> tuple[Pairing, FloatArray]:
    """The pairing that hides everything, and the log of the distortion that a cost of 1 stands for."""
    gap = abs(mu1 - mu0)
    log_weights = np.maximum(-SIDES * (logit(p) if metric == "map" else np.zeros_like(p)), 0)
    price = np.minimum(p, 1 - p) / 2 if metric == "map" else p * (1 - p)
    pairing = Pairing(np.minimum(gap / sigma, FARTHEST), log_weights, np.zeros_like(gap))
    return pairing, np.log(price) + 2 * np.log(gap)


def _spend(full: Pairing, budget: FloatArray, log_unit: FloatArray) -> tuple[Pairing, FloatArray]:
    """The pairing that each budget buys, and what it spends."""
    # The budgets of a curve share one model, and so one cost of full privacy.
    models = full.d + 1j * (full.log_weights[0] - full.log_weights[1])
    _, distinct, copies = np.unique(models, return_index=True, return_inverse=True)
    log_budget, log_full = np.log(budget) - log_unit, full[distinct].log_cost()[copies]
    short = np.flatnonzero(log_budget < log_full - 1e-12)
    log_overlap = np.zeros_like(budget)
    log_overlap[short] = full[short].spending(log_budget[short], log_full[short])
    return replace(full, log_overlap=log_overlap), np.minimum(budget, np.exp(log_full + log_unit))


def _log_overlap_for(target: FloatArray, p: FloatArray, metric: str) -> FloatArray:
    """The log overlap at which the metric equals the target, rounded to the private side."""
    missing = (target - np.maximum(p, 1 - p)) / np.minimum(p, 1 - p) if metric == "map" else np.expm1(target)
    return np.log1p(-np.clip(missing, 0, 1) * (1 - 4 * math.ulp(1)))
