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

    The parameters broadcast with the model's.

    Parameters
    ----------
    model : BinaryGaussian
        The law of X given C.
    beta0, beta1 : float or array_like
        What is added to class 0, and what is taken from class 1. Either may be negative.
    gamma : float or array_like, default 0
        The standard deviation of the noise.

    Examples
    --------
    >>> import gaussleak as gl
    >>> mine = gl.AffineMechanism(gl.BinaryGaussian(0.3, -3, 3, 1), beta0=1, beta1=1, gamma=1)
    >>> mine.distortion, round(mine.sibson(20), 4)
    (2.0, 0.6027)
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
        """The Sibson information of `released` to any number of digits, for a single mechanism.

        Parameters
        ----------
        alpha : float
            The order, above 0.
        digits : int, default 50
            The number of significant digits, up to 10,000.
        base : float, default e
            The base of the logarithm; 2 gives bits.

        Returns
        -------
        mpmath.mpf
            The information, in nats by default.

        Examples
        --------
        >>> import gaussleak as gl
        >>> shift = gl.AffineMechanism(gl.BinaryGaussian(0.5, 0, 4, 1), 1, 1)
        >>> print(shift.sibson_precise(20, digits=30))
        0.511623711426853934969734160086
        """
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
    """The shifts that leak least within a distortion budget (Theorems IV.1-IV.3).

    With p the probability of class 0 and q = p(1-p), the total shift is `β = min(√(D/q), |mu1 - mu0|)`,
    split as (1-p)β and pβ. The same shifts are best for every metric. The arguments broadcast.

    Parameters
    ----------
    model : BinaryGaussian
        The law of X given C. Its numbers `p, mu0, mu1, sigma` may stand in its place.
    D : float or array_like, optional
        The budget for the distortion. Give either this or `target`.
    target : float or array_like, optional
        The most that `metric` may be. The result is then the cheapest mechanism that meets it.
    metric : {"map", "maximal_leakage", "mutual_information", "sibson"}, default "map"
        What `target` refers to: an accuracy for "map", and otherwise nats.
    alpha : float, optional
        The order, for `metric="sibson"`.

    Returns
    -------
    AffineMechanism
        The best mechanism. Its `distortion` is what it spends.

    Examples
    --------
    >>> import gaussleak as gl
    >>> gl.optimal_affine(gl.BinaryGaussian(0.5, -3, 3, 1), D=1)
    AffineMechanism(beta0=1, beta1=1, gamma=0, distortion=1, map_accuracy=0.97725)
    >>> round(gl.optimal_affine(0.5, -3, 3, 1, target=0.6).distortion, 3)
    7.544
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
