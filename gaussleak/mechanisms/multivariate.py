"""The best shifts and Gaussian noise for two classes in many dimensions.

The semidefinite programme has a one-parameter family of solutions. For s > 0 and v = (Σ + sI)⁻¹Δ, the total
shift is μv with μ = min(s, 1/(q‖v‖²)), and noise of variance s - μ is added along it. Where there is noise, s
is the budget itself. A few Cholesky factors then take the place of a solver.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.linalg import cho_solve

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, freeze, show
from gaussleak.mechanisms.allowance import ShiftBound
from gaussleak.mechanisms.continuous import ContinuousMechanism
from gaussleak.mechanisms.goals import check_goal, takes_model
from gaussleak.mechanisms.guard import last_bits
from gaussleak.mechanisms.targets import meeting_target
from gaussleak.models.multivariate import MultivariateGaussian, cholesky

# Searches aim this far inside the budget or target, so that rounding leaves them on the right side.
MARGIN = 1e-12
MOST_STEPS = 100


@dataclass(frozen=True, eq=False)
class MultivariateMechanism(ContinuousMechanism):
    """Z = X + (1-C)·beta0 - C·beta1 + N·gamma in many dimensions, for one standard normal number N.

    Parameters
    ----------
    model : MultivariateGaussian
        The law of X given C.
    shift : array_like of shape (columns,)
        beta0 + beta1, which is split between the classes at least cost.
    gamma : array_like of shape (columns,)
        The direction and size of the noise, which has rank one.

    Examples
    --------
    >>> import gaussleak as gl
    >>> model = gl.MultivariateGaussian(0.5, mu0=[0, 0], mu1=[2, 0], cov=[[1, 0.9], [0.9, 1]])
    >>> gl.MultivariateMechanism(model, shift=[2, 0], gamma=[0, 0])
    MultivariateMechanism(columns=2, distortion=1, map_accuracy=0.5)
    """

    model: MultivariateGaussian
    shift: Real
    gamma: Real
    sees_label = True

    def __post_init__(self) -> None:
        if not isinstance(self.model, MultivariateGaussian):
            raise ValueError(f"model must be a MultivariateGaussian, got {type(self.model).__name__}")
        for name in ("shift", "gamma"):
            vector = checks.finite(name, getattr(self, name))
            if np.shape(vector) != self.model.mu0.shape:
                raise ValueError(f"{name} must have shape {self.model.mu0.shape}, got {np.shape(vector)}")
            freeze(self, **{name: vector})

    def __repr__(self) -> str:
        return (
            f"MultivariateMechanism(columns={len(self.shift)}, distortion={show(self.distortion)}, "
            f"map_accuracy={show(self.map_accuracy())})"
        )

    @property
    def beta0(self) -> FloatArray:
        """What is added to the rows of class 0."""
        return (1 - self.model.p) * self.shift

    @property
    def beta1(self) -> FloatArray:
        """What is taken from the rows of class 1."""
        return self.model.p * self.shift

    @property
    def distortion(self) -> float:
        """E‖Z-X‖², summed over the columns."""
        return _distortion(self.model.p, self.shift, self.gamma)

    @cached_property
    def released(self) -> MultivariateGaussian:
        """The law of Z given C."""
        p, mu0, mu1, cov = self.model
        gap, moved = mu1 - mu0, mu0 + self.beta0
        left = np.where(abs(gap - self.shift) <= 4 * np.spacing(abs(gap)), 0, gap - self.shift)
        noisy = cov + np.outer(self.gamma, self.gamma) if self.gamma.any() else cov
        return MultivariateGaussian(p, moved, moved + left, noisy)._with_classes(self.model)

    def _move(self, x: FloatArray, codes: IntArray, rng: np.random.Generator) -> FloatArray:
        z = x + np.array([self.beta0, -self.beta1]).take(codes, axis=0)
        return z + rng.standard_normal((len(z), 1)) * self.gamma if self.gamma.any() else z

    @property
    def _reach(self) -> FloatArray:
        return abs(self.shift)

    @property
    def _dither(self) -> FloatArray:
        sizes = np.maximum(abs(self.model.mu0), abs(self.model.mu1))
        return last_bits(sizes, self.model._spreads) * (self.shift != 0)

    def _bound(self) -> ShiftBound:
        assert self.model.fitted
        if self.model._underdetermined:
            return ShiftBound(self.model.fitted, math.inf)
        plain = self.model._plain
        return ShiftBound(self.model.fitted, replace(self, model=plain).released.separation, plain._rank)


@takes_model(MultivariateGaussian, tighten=False)
def optimal_multivariate(
    model: MultivariateGaussian,
    D: float | None = None,
    *,
    target: float | None = None,
    metric: str = "map",
    alpha: float | None = None,
) -> MultivariateMechanism:
    """The shifts and Gaussian noise, of any covariance, that leak least with E‖Z-X‖² ≤ D.

    The same mechanism is best for every metric. Other families can do better: see `optimal_mechanism`.

    Parameters
    ----------
    model : MultivariateGaussian
        The law of X given C. Its numbers `p, mu0, mu1, cov` may stand in its place.
    D : float, optional
        The budget for the distortion. Give either this or `target`.
    target : float, optional
        The most that `metric` may be. The result is then the cheapest mechanism that meets it.
    metric : {"map", "maximal_leakage", "mutual_information", "sibson"}, default "map"
        What `target` refers to: an accuracy for "map", and otherwise nats.
    alpha : float, optional
        The order, for `metric="sibson"`.

    Returns
    -------
    MultivariateMechanism
        The best mechanism. Its `distortion` is what it spends, summed over the columns in their own units.

    Examples
    --------
    >>> import gaussleak as gl
    >>> model = gl.MultivariateGaussian(0.5, mu0=[0, 0], mu1=[2, 0], cov=[[1, 0.9], [0.9, 1]])
    >>> gl.optimal_multivariate(model, D=0.25)
    MultivariateMechanism(columns=2, distortion=0.25, map_accuracy=0.791919)
    """
    goal = check_goal(D, target, metric, alpha)
    if goal.budget is None:
        goal.single()
        return meeting_target(model.projected, goal, lambda d: _reaching(model, float(d)))
    return _spending(model, goal.single())


def _distortion(p: float, shift: FloatArray, gamma: FloatArray) -> float:
    return float(p * (1 - p) * (shift @ shift) + gamma @ gamma)


def _shifting(model: MultivariateGaussian, shift: FloatArray) -> MultivariateMechanism:
    return MultivariateMechanism(model, shift, np.zeros_like(shift))


def _member(model: MultivariateGaussian, s: float) -> tuple[MultivariateMechanism, float]:
    """The optimal mechanism with parameter s, and the separation that it leaves."""
    gap, q = model.mu1 - model.mu0, model.p * (1 - model.p)
    v = cho_solve(cholesky(model.cov, s), gap, check_finite=False)
    length = math.hypot(*v)
    multiplier = min(s, 1 / q / length / length)
    gamma = math.sqrt(s - multiplier) * (v / length)
    separation = math.sqrt(max(v @ model.cov @ v, 0) + (gamma @ v) ** 2)
    return MultivariateMechanism(model, multiplier * v, gamma), separation


def _spending(model: MultivariateGaussian, budget: float) -> MultivariateMechanism:
    gap = model.mu1 - model.mu0
    if (closed := _shifting(model, gap)).distortion <= budget:
        return closed
    if budget == 0:
        return _shifting(model, 0 * gap)
    if (noisy := _member(model, budget * (1 - MARGIN))[0]).gamma.any():
        return noisy
    # Without noise the shift is (I + νΣ)⁻¹Δ. One over its length is concave in ν = 1/s, so Newton's method
    # climbs from ν = 0 to the budget without passing it (as in Moré & Sorensen's trust-region step).
    radius = math.sqrt(budget / (model.p * (1 - model.p))) * (1 - MARGIN)
    nu, shift, solved_twice = 0.0, gap, gap
    for _ in range(MOST_STEPS):
        length = math.hypot(*shift)
        nu += (length / radius - 1) / ((shift / length) @ model.cov @ (solved_twice / length))
        factor = cholesky(model.cov, 1 / nu)
        shift = cho_solve(factor, gap, check_finite=False) / nu
        if (mechanism := _shifting(model, shift)).distortion <= budget:
            return mechanism
        solved_twice = cho_solve(factor, shift, check_finite=False) / nu
    raise RuntimeError("the search for the best shift did not converge")


def _reaching(model: MultivariateGaussian, separation: float) -> MultivariateMechanism:
    """The cheapest mechanism that leaves this separation."""
    gap = model.mu1 - model.mu0
    if separation >= model.projected.separation:
        return _shifting(model, 0 * gap)
    if separation == 0:
        return _shifting(model, gap)
    from scipy.optimize import brentq

    member = cache(lambda log_s: _member(model, math.exp(log_s)))

    def slack(log_s: float) -> float:
        return 1 - 100 * MARGIN - member(log_s)[1] / separation

    # The squared separation is below ‖Δ‖²/s.
    high = 2 * math.log(math.hypot(*gap) / separation) + 1
    for _ in range(MOST_STEPS):
        if slack(high - 4) < 0:
            return member(brentq(slack, high - 4, high, xtol=10 * MARGIN))[0]
        high -= 4
    return member(high)[0]
