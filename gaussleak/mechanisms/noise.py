"""The best Gaussian noise that is added without the label. The proofs are in docs/mathematics/noise.md."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, freeze, show
from gaussleak.mechanisms.allowance import ShiftBound
from gaussleak.mechanisms.budgets import meeting_goal
from gaussleak.mechanisms.continuous import ContinuousMechanism
from gaussleak.mechanisms.goals import check_goal, takes_model
from gaussleak.models.multivariate import MultivariateGaussian, cholesky

# Noise never hides the label wholly. A target is sought up to this many times the squared gap.
MOST_NOISE = 1e12
MOST_CORRELATED_COLUMNS = 2000
# The noise is this far inside the budget, so that rounding leaves it on the right side.
MARGIN = 1e-13


@dataclass(frozen=True, eq=False)
class NoiseMechanism(ContinuousMechanism):
    """Z = X + gamma·N, which needs no label.

    Parameters
    ----------
    model : MultivariateGaussian
        The law of X given C.
    gamma : array_like, shape (columns,)
        The noise's standard deviation in each column, with a sign.
    independent : bool, default False
        Whether each column has a standard normal N of its own. Otherwise they share one, so that the noise
        has rank one and lies along `gamma`.

    Examples
    --------
    >>> import gaussleak as gl
    >>> model = gl.MultivariateGaussian(0.5, [0, 0], [2, 2], [[1, 0], [0, 1]])
    >>> gl.NoiseMechanism(model, [1, 1]).released.cov
    array([[2., 1.],
           [1., 2.]])
    """

    model: MultivariateGaussian
    gamma: Real
    independent: bool = False
    sees_label = False

    def __post_init__(self) -> None:
        if not isinstance(self.model, MultivariateGaussian):
            raise ValueError(f"model must be a MultivariateGaussian, got {type(self.model).__name__}")
        gamma = checks.finite("gamma", self.gamma)
        if np.shape(gamma) != self.model.mu0.shape:
            raise ValueError(f"gamma must have shape {self.model.mu0.shape}, got {np.shape(gamma)}")
        freeze(self, gamma=gamma, independent=checks.flag("independent", self.independent))

    def __repr__(self) -> str:
        return (
            f"NoiseMechanism(columns={len(self.gamma)}, independent={self.independent}, "
            f"distortion={show(self.distortion)}, map_accuracy={show(self.map_accuracy())})"
        )

    @property
    def distortion(self) -> float:
        """E‖Z-X‖², summed over the columns."""
        return float(self.gamma @ self.gamma)

    @cached_property
    def released(self) -> MultivariateGaussian:
        """The law of Z given C."""
        model = self.model
        noise = np.diag(self.gamma**2) if self.independent else np.outer(self.gamma, self.gamma)
        return MultivariateGaussian(model.p, model.mu0, model.mu1, model.cov + noise)._with_classes(model)

    def _move(self, x: FloatArray, codes: IntArray, rng: np.random.Generator) -> FloatArray:
        return x + self.gamma * rng.standard_normal(x.shape if self.independent else (len(x), 1))

    def _bound(self) -> ShiftBound:
        assert self.model.fitted
        if self.model._underdetermined:
            return ShiftBound(self.model.fitted, math.inf)
        plain = self.model._plain
        return ShiftBound(self.model.fitted, replace(self, model=plain).released.separation, plain._rank)


@takes_model(MultivariateGaussian, tighten=False)
def optimal_noise(
    model: MultivariateGaussian,
    D: float | None = None,
    *,
    independent: bool = False,
    target: float | None = None,
    metric: str = "map",
    alpha: float | None = None,
) -> NoiseMechanism:
    """The Gaussian noise that leaks least within a budget, when the label is not known.

    The best noise of any covariance has rank one, and lies along (cov + D·I)⁻¹(mu1 - mu0). The same noise is
    best for every metric. `optimal_multivariate` may also shift each class, but needs the label.

    Parameters
    ----------
    model : MultivariateGaussian
        The law of X given C. `p, mu0, mu1, cov` may stand in its place.
    D : float, optional
        The budget for E‖Z-X‖².
    independent : bool, default False
        Whether the noise must be independent between columns. For a diagonal `cov` that is water-filling.
        Any other may have up to 2,000 columns.
    target : float, optional
        In place of `D`: the result is then the cheapest noise whose metric is at most this.
    metric : {"map", "maximal_leakage", "mutual_information", "sibson"}
        What `target` is: an accuracy for "map", and otherwise nats.
    alpha : float, optional
        The order for "sibson".

    Returns
    -------
    NoiseMechanism
        Its `privatize` takes rows without labels.

    Examples
    --------
    >>> import numpy as np
    >>> import gaussleak as gl
    >>> model = gl.MultivariateGaussian(0.5, np.zeros(20), np.ones(20), np.eye(20))
    >>> round(gl.optimal_noise(model, D=10).map_accuracy(), 3)
    0.75
    >>> round(gl.optimal_noise(model, D=10, independent=True).map_accuracy(), 3)
    0.966
    """
    goal, gap = check_goal(D, target, metric, alpha), model.mu1 - model.mu0
    direction = _rank_one
    if checks.flag("independent", independent):
        diagonal = np.count_nonzero(model.cov) == np.count_nonzero(model.cov.diagonal())
        direction = _water_filling if diagonal else _least_squares

    def best(budget: float) -> NoiseMechanism:
        if budget == 0 or not gap.any():
            return NoiseMechanism(model, np.zeros_like(gap), independent)
        along = direction(gap, model.cov, budget)
        return NoiseMechanism(
            model, along / math.hypot(*along) * math.sqrt(budget) * (1 - MARGIN), independent
        )

    return meeting_goal(best, goal, MOST_NOISE * (gap @ gap))


def _rank_one(gap: FloatArray, cov: FloatArray, budget: float) -> FloatArray:
    return cho_solve(cholesky(cov, budget), gap, check_finite=False)


def _water_filling(gap: FloatArray, cov: FloatArray, budget: float) -> FloatArray:
    """Standard deviations whose squares are max(level·|gap| - variance, 0), and add up to the budget."""
    moving = np.flatnonzero(gap)
    sizes = abs(gap[moving])
    floors = cov.diagonal()[moving] / sizes
    # Counting from the lowest floor keeps the digits of a tiny budget.
    floors, order = floors - floors.min(), np.argsort(floors)
    level = np.min((budget + np.cumsum((sizes * floors)[order])) / np.cumsum(sizes[order]))
    variances = np.zeros_like(gap)
    variances[moving] = sizes * np.maximum(level - floors, 0)
    return np.sqrt(variances)


def _least_squares(gap: FloatArray, cov: FloatArray, budget: float) -> FloatArray:
    """Standard deviations in proportion to √|b|, for the b that minimises ‖gap - b‖²_cov + ‖b‖₁²/budget."""
    from scipy.optimize import nnls

    checks.count("the number of correlated columns", len(gap), most=MOST_CORRELATED_COLUMNS)
    # A constant column stands in as one whose variance is tiny beside the budget.
    factor = cholesky(cov, 1e-12 * budget * (cov.diagonal() == 0))[0]
    whitener = solve_triangular(factor, np.eye(len(gap)), lower=True)
    design = np.vstack([np.hstack([whitener, -whitener]), np.full(2 * len(gap), budget**-0.5)])
    parts = nnls(design, np.append(whitener @ gap, 0), maxiter=50 * len(gap))[0]
    return np.sqrt(parts.reshape(2, -1).sum(axis=0))
