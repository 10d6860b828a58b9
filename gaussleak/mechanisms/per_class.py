"""The best shift and Gaussian noise for each of two classes, whose variances may differ.

Once the ratio of the released variances is fixed, the rest has the closed form of equal variances. So one
number is left to search. The proof is in docs/mathematics/noise.md.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, freeze, show
from gaussleak.mechanisms.budgets import meeting_goal
from gaussleak.mechanisms.continuous import ContinuousMechanism
from gaussleak.mechanisms.goals import Goal, check_goal, takes_model
from gaussleak.mechanisms.guard import last_bits
from gaussleak.models.binary import BinaryGaussian
from gaussleak.models.mixture import GaussianMixture

GRID_POINTS = 6
# The search aims this far inside the budget, so that rounding leaves it on the right side.
MARGIN = 1e-14


@dataclass(frozen=True, eq=False)
class PerClassMechanism(ContinuousMechanism):
    """Z = X + shifts[C] + gammas[C]·N, for a standard normal N.

    Parameters
    ----------
    model : GaussianMixture
        The law of X given C.
    shifts, gammas : array_like, shape (classes,)
        What is added to each class, and the standard deviation of its noise.

    Examples
    --------
    >>> import gaussleak as gl
    >>> model = gl.GaussianMixture([0.5, 0.5], [-3, 3], [5, 4])
    >>> mechanism = gl.PerClassMechanism(model, shifts=[3, -3], gammas=[0, 3])
    >>> mechanism.distortion, round(mechanism.map_accuracy(), 6)
    (13.5, 0.5)
    """

    model: GaussianMixture
    shifts: Real
    gammas: Real
    sees_label = True

    def __post_init__(self) -> None:
        if not isinstance(self.model, GaussianMixture):
            raise ValueError(f"model must be a GaussianMixture, got {type(self.model).__name__}")
        for name, check in (("shifts", checks.finite), ("gammas", checks.nonnegative)):
            values = check(name, getattr(self, name))
            if np.shape(values) != self.model.priors.shape:
                raise ValueError(f"{name} must have shape {self.model.priors.shape}, got {np.shape(values)}")
            freeze(self, **{name: values})

    def __repr__(self) -> str:
        return (
            f"PerClassMechanism(shifts={show(self.shifts)}, gammas={show(self.gammas)}, "
            f"distortion={show(self.distortion)}, map_accuracy={show(self.map_accuracy())})"
        )

    @property
    def distortion(self) -> float:
        """E(Z-X)²."""
        return float(self.model.priors @ (self.shifts**2 + self.gammas**2))

    @cached_property
    def released(self) -> GaussianMixture:
        """The law of Z given C."""
        priors, means, sigmas = self.model
        moved, widened = means + self.shifts, np.hypot(sigmas, self.gammas)
        return GaussianMixture(np.asarray(priors), moved, widened)._with_classes(self.model)

    def _move(self, x: FloatArray, codes: IntArray, rng: np.random.Generator) -> FloatArray:
        return x + self.shifts[codes] + self.gammas[codes] * rng.standard_normal(len(x))

    @property
    def _dither(self) -> Real:
        return last_bits(abs(self.model.means).max(), self.model.sigmas.min())


@takes_model(GaussianMixture, BinaryGaussian, tighten=False)
def optimal_per_class(
    model: GaussianMixture | BinaryGaussian,
    D: float | None = None,
    *,
    target: float | None = None,
    metric: str = "map",
    alpha: float | None = None,
) -> PerClassMechanism:
    """The shift and Gaussian noise for each of two classes that leak least within a budget.

    This is the best of its family, found by a closed form and a search over one number. `optimal_mechanism`
    gives the best of all mechanisms.

    Parameters
    ----------
    model : GaussianMixture or BinaryGaussian
        Two classes, whose variances may differ. `priors, means, sigmas` may stand in its place.
    D : float, optional
        The budget for E(Z-X)².
    target : float, optional
        In place of `D`: the result is then the cheapest mechanism whose metric is at most this.
    metric : {"map", "maximal_leakage", "mutual_information", "sibson"}
        What is minimised: an accuracy for "map", and otherwise nats.
    alpha : float, optional
        The order for "sibson".

    Returns
    -------
    PerClassMechanism
        Its `shifts` and `gammas` have an entry for each class.

    Examples
    --------
    >>> import gaussleak as gl
    >>> model = gl.GaussianMixture([0.5, 0.5], [-3, 3], [2, 1])
    >>> round(gl.optimal_per_class(model, D=1).map_accuracy(), 4)
    0.9105
    """
    goal = check_goal(D, target, metric, alpha)
    mixture = model.mixture if isinstance(model, BinaryGaussian) else model
    if len(mixture.priors) != 2 or not mixture.priors.all():
        raise ValueError(f"model must have two classes of positive prior, got priors {show(mixture.priors)}")
    priors, means, sigmas = mixture.priors, mixture.means, mixture.sigmas
    gap = means[1] - means[0]
    alike = PerClassMechanism(
        mixture, _split(priors, gap), np.sqrt((sigmas.max() - sigmas) * (sigmas.max() + sigmas))
    )

    def best(budget: float) -> PerClassMechanism:
        return alike if budget >= alike.distortion else _searched(mixture, budget * (1 - MARGIN), goal)

    return meeting_goal(best, goal, alike.distortion)


def _split(priors: FloatArray, shift: float) -> FloatArray:
    """The cheapest shifts that narrow the gap by `shift`."""
    return shift * np.array([priors[1], -priors[0]])


def _member(model: GaussianMixture, budget: float, share: float) -> PerClassMechanism:
    """The best mechanism that first spends share² of the budget on noise for one class: 1 if share > 0."""
    priors, gap = model.priors, model.means[1] - model.means[0]
    first = share**2 * budget / priors * np.array([share < 0, share > 0])
    variances, rest, q = model.sigmas**2 + first, (1 - share**2) * budget, priors.prod()
    pooled, affordable = priors @ variances, math.sqrt(rest / q)
    shift = min((pooled + rest) / (q * abs(gap)), affordable, abs(gap)) if gap else 0.0
    # Noise in proportion to the variances keeps their ratio. Once the means meet, it is of no use.
    growth = q * (affordable - shift) * (affordable + shift) / pooled if shift < abs(gap) else 0.0
    shifts = _split(priors, math.copysign(shift, gap))
    return PerClassMechanism(model, shifts, np.sqrt(first + growth * variances))


def _searched(model: GaussianMixture, budget: float, goal: Goal) -> PerClassMechanism:
    """Refine each local minimum on a grid of shares."""
    from scipy.optimize import minimize_scalar

    if budget == 0:
        return _member(model, 0.0, 0.0)

    def leakage(share: float) -> float:
        return goal.measure(_member(model, budget, share).released)

    # The grid is even in the share and in the log of the variance, and includes equal variances.
    steps, sides = np.linspace(0, 1, GRID_POINTS + 1), []
    for prior, sigma in zip(model.priors, model.sigmas, strict=True):
        growth = budget / prior / sigma**2
        levelling = min(((model.sigmas.max() / sigma) ** 2 - 1) / growth, 1)
        sides.append(np.sqrt([*steps**2, *np.expm1(steps[:-1] * math.log1p(growth)) / growth, levelling]))
    grid = np.unique(np.hstack([-sides[0], sides[1]]).clip(-1, 1))
    values = np.array([leakage(share) for share in grid])
    found = list(zip(values, abs(grid), grid, strict=True))
    for i in range(len(grid)):
        low, high = max(i - 1, 0), min(i + 1, len(grid) - 1)
        if values[i] <= values[low : high + 1].min() < values[low : high + 1].max():
            # The best may lie at the corner that the grid has at share 0, or on either side of it.
            for ends in (
                {(grid[low], grid[i]), (grid[i], grid[high])} if grid[i] == 0 else [grid[[low, high]]]
            ):
                result = minimize_scalar(leakage, bounds=tuple(ends), options={"xatol": 1e-6 * np.ptp(ends)})
                found.append((result.fun, abs(result.x), result.x))
    return _member(model, budget, min(found)[2])
