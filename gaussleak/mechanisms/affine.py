"""Shifting each class towards the other, with or without noise (Xiao & Khisti, section IV)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, freeze, plain, show
from gaussleak.mechanisms.allowance import ShiftBound
from gaussleak.mechanisms.continuous import ContinuousMechanism
from gaussleak.mechanisms.goals import Goal, check_goal, takes_model
from gaussleak.mechanisms.guard import last_bits
from gaussleak.mechanisms.targets import meeting_target
from gaussleak.models.binary import BinaryGaussian

if TYPE_CHECKING:
    from mpmath import mpf


@dataclass(frozen=True, eq=False)
class AffineMechanism(ContinuousMechanism):
    """Z = X + (1-C)·beta0 - C·beta1 + gamma·N for a standard normal N, equations (10) and (50).

    The shifts may have either sign, and the parameters broadcast with the model's.
    """

    model: BinaryGaussian
    beta0: Real
    beta1: Real
    gamma: Real = 0.0
    sees_label = True

    def __post_init__(self) -> None:
        if not isinstance(self.model, BinaryGaussian):
            raise ValueError(f"model must be a BinaryGaussian, got {type(self.model).__name__}")
        fields = {
            "beta0": checks.finite("beta0", self.beta0),
            "beta1": checks.finite("beta1", self.beta1),
            "gamma": checks.nonnegative("gamma", self.gamma),
        }
        checks.broadcast(**self.model.parameters, **fields)
        freeze(self, **fields)

    def __repr__(self) -> str:
        return (
            f"AffineMechanism(beta0={show(self.beta0)}, beta1={show(self.beta1)}, gamma={show(self.gamma)}, "
            f"distortion={show(self.distortion)}, map_accuracy={show(self.map_accuracy())})"
        )

    @property
    def distortion(self) -> Real:
        """E(Z-X)² = p·beta0² + (1-p)·beta1² + gamma². The paper's (15) has the two weights swapped."""
        return plain(_distortion(self.model.p, self.beta0, self.beta1, self.gamma))

    @cached_property
    def released(self) -> BinaryGaussian:
        """The law of Z given C."""
        p, mu0, mu1, sigma = self.model
        moved = mu0 + self.beta0
        # Shifts that add up to the gap leave equal means, whatever the rounding of each.
        closed = self.beta0 + self.beta1 == mu1 - mu0
        law = BinaryGaussian(p, moved, np.where(closed, moved, mu1 - self.beta1), np.hypot(sigma, self.gamma))
        return law._with_classes(self.model)

    def _scalars(self) -> tuple[float, ...]:
        return tuple(checks.scalar(name, getattr(self, name)) for name in ("beta0", "beta1", "gamma"))

    def sibson_precise(self, alpha: float, digits: int = 50, *, base: float = math.e) -> mpf:
        """`sibson` to `digits` significant digits, as an mpmath number, for a single mechanism."""
        return self.model._sibson_precise(alpha, digits, base, *self._scalars())

    def _move(self, x: FloatArray, codes: IntArray, rng: np.random.Generator) -> FloatArray:
        z = x + np.array([self.beta0, -self.beta1])[codes]
        return rng.normal(z, self.gamma) if self.gamma else z

    @property
    def _reach(self) -> Real:
        return abs(self.beta0 + self.beta1)

    @property
    def _dither(self) -> Real:
        return last_bits(max(abs(self.model.mu0), abs(self.model.mu1)), self.model.sigma) * (self._reach > 0)

    def _bound(self) -> ShiftBound:
        assert self.model.fitted
        return ShiftBound(self.model.fitted, self.released.separation)


@takes_model(BinaryGaussian, tighten=False)
def optimal_affine(
    model: BinaryGaussian,
    D: ArrayLike | None = None,
    *,
    target: ArrayLike | None = None,
    metric: str = "map",
    alpha: float | None = None,
) -> AffineMechanism:
    """The shifts that leak least within the distortion budget D (Theorems IV.1-IV.3).

    The total shift is `β = min(√(D/q), |mu1 - mu0|)` with q = p(1-p), split as (1-p)β and pβ. The same
    shifts are best for MAP accuracy and for Sibson information of every order.

    With `target` in place of D, the result is the cheapest mechanism whose `metric` is at most the target,
    and its `distortion` is the least budget. `metric` is "map" (an accuracy), "maximal_leakage",
    "mutual_information" or "sibson" with `alpha` (nats). The arguments broadcast.
    """
    goal = check_goal(D, target, metric, alpha)
    check_shapes(model, goal)
    if goal.budget is None:
        return meeting_target(model, goal, lambda d: shifting(model, shift_to(model, d)))
    return shifting(model, affordable_shift(model, goal.budget), budget=goal.budget)


def check_shapes(model: BinaryGaussian, goal: Goal) -> None:
    checks.broadcast(**model.parameters, D=goal.budget, target=goal.target)


def affordable_shift(model: BinaryGaussian, budget: Real) -> Real:
    """The total shift that the whole budget buys, up to closing the gap."""
    with np.errstate(all="ignore"):
        return np.fmin(np.sqrt(np.divide(budget, model.p * (1 - model.p))), abs(model.mu1 - model.mu0))


def shift_to(model: BinaryGaussian, d: Real) -> Real:
    """The total shift that brings the separation down to d."""
    return np.where(d < model.separation, np.maximum(abs(model.mu1 - model.mu0) - d * model.sigma, 0), 0)


def shifting(model: BinaryGaussian, shift: Real, gamma: Real = 0.0, budget: Real = None) -> AffineMechanism:
    """Split a total shift between the classes at least cost, rounding so as to stay within `budget`."""
    p, gap = model.p, model.mu1 - model.mu0
    signed = np.copysign(shift, gap)
    beta0, beta1 = (1 - p) * signed, p * signed
    if np.any(closed := signed == gap):
        # Taking the larger part from the gap is exact, so these two add up to it exactly.
        beta0 = np.where(closed & (p > 0.5), gap - beta1, beta0)
        beta1 = np.where(closed & (p <= 0.5), gap - beta0, beta1)
    return within(model, beta0, beta1, gamma, budget)


def within(model: BinaryGaussian, beta0: Real, beta1: Real, gamma: Real, budget: Real) -> AffineMechanism:
    """The mechanism with these parameters, shrunk by a few last digits where rounding overspends."""
    shrink = 1.0 if budget is None else 1 - 1e-15 * (_distortion(model.p, beta0, beta1, gamma) > budget)
    return AffineMechanism(model, beta0 * shrink, beta1 * shrink, gamma * shrink)


def _distortion(p: Real, beta0: Real, beta1: Real, gamma: Real) -> Real:
    return p * beta0 * beta0 + (1 - p) * beta1 * beta1 + gamma * gamma
