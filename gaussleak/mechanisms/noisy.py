"""The best shifts with added noise (Xiao & Khisti, section IV-G), by three independent routes."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, Real
from gaussleak.mechanisms.affine import (
    AffineMechanism,
    affordable_shift,
    check_shapes,
    shift_to,
    shifting,
    within,
)
from gaussleak.mechanisms.goals import check_goal, takes_model
from gaussleak.mechanisms.targets import meeting_target
from gaussleak.models.binary import BinaryGaussian

# A search takes p, the gap and the budget, with sigma = 1, and says how the budget is spent: it returns
# (√p·beta0, √(1-p)·beta1, gamma) / √budget, a point of the unit ball.
Search = Callable[[float, float, float], FloatArray]

PAPER_ORDER = 20.0
GRID_POINTS = 9
GRID_ZOOMS = 22


@takes_model(BinaryGaussian, tighten=False)
def optimal_noisy_affine(
    model: BinaryGaussian,
    D: ArrayLike | None = None,
    *,
    method: str = "closed_form",
    target: ArrayLike | None = None,
    metric: str = "map",
    alpha: float | None = None,
) -> AffineMechanism:
    """The shifts and noise that leak least within a distortion budget (Theorem IV.4).

    With q = p(1-p) and `Δ = |mu1 - mu0|`, the total shift is β = min((σ²+D)/(qΔ), √(D/q), Δ), and noise takes
    the rest of the budget unless β = Δ. This is the global optimum for every metric. The arguments broadcast.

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
    method : {"closed_form", "cvxpy", "grid"}, default "closed_form"
        The other two confirm the closed form for a budget, to about 1e-4 in the parameters. "cvxpy" solves a
        cone programme. "grid" searches the exact Sibson information over (beta0, beta1, gamma) as in (54), at
        the order that `metric` names, or at 20.

    Returns
    -------
    AffineMechanism
        The best mechanism. Its `distortion` is what it spends.

    Examples
    --------
    >>> import gaussleak as gl
    >>> gl.optimal_noisy_affine(gl.BinaryGaussian(0.3, -3, 3, 1), D=2)
    AffineMechanism(beta0=1.66667, beta1=0.714286, gamma=0.899735, distortion=2, map_accuracy=0.920655)
    """
    goal = check_goal(D, target, metric, alpha)
    check_shapes(model, goal)
    if checks.choice("method", method, ("closed_form", "cvxpy", "grid")) == "closed_form":
        if goal.budget is None:
            return meeting_target(model, goal, lambda d: _cheapest(model, d))
        return _closed_form(model, goal.budget)
    if goal.budget is None:
        raise ValueError(f"method={method!r} needs a budget D; a target is met by method='closed_form'")
    search = _cone_search() if method == "cvxpy" else _grid_search(goal.alpha or PAPER_ORDER)
    return _searched(model, goal.budget, search)


def _closed_form(model: BinaryGaussian, budget: Real) -> AffineMechanism:
    q = model.p * (1 - model.p)
    affordable = affordable_shift(model, budget)
    with np.errstate(all="ignore"):
        shift = np.fmin(
            np.divide(model.sigma * model.sigma + budget, q * abs(model.mu1 - model.mu0)), affordable
        )
    gamma = np.sqrt(q * (affordable - shift) * (affordable + shift))
    return shifting(model, shift, gamma, budget)


def _cheapest(model: BinaryGaussian, d: Real) -> AffineMechanism:
    """The least distortion that brings the separation down to d: minimise qβ² + (Δ-β)²/d² - σ²."""
    q = model.p * (1 - model.p)
    shift = abs(model.mu1 - model.mu0) / (1 + q * d * d)
    spread = np.where(d < model.separation, np.maximum(q * d * shift, model.sigma), model.sigma)
    gamma = np.sqrt((spread - model.sigma) * (spread + model.sigma))
    return shifting(model, np.where(gamma > 0, shift, shift_to(model, d)), gamma)


def _searched(model: BinaryGaussian, budget: Real, search: Search) -> AffineMechanism:
    """Run a search at each point. Past the budget that closes the gap, (18), there is nothing more to buy."""
    p, gap, sigma, budget = np.broadcast_arrays(model.p, model.mu1 - model.mu0, model.sigma, budget)
    spent = np.minimum(budget, p * (1 - p) * gap**2)
    parameters = np.zeros((*p.shape, 3))
    for at in np.ndindex(p.shape):
        if spent[at] > 0:
            point = search(float(p[at]), abs(gap[at]) / sigma[at], spent[at] / sigma[at] ** 2)
            parameters[at] = point / max(1.0, math.hypot(*point)) * np.sqrt(spent[at] / [p[at], 1 - p[at], 1])
    beta0, beta1, gamma = np.moveaxis(parameters, -1, 0)
    return within(model, np.copysign(beta0, gap), np.copysign(beta1, gap), gamma, budget)


def _cone_search() -> Search:
    """Minimise (Δ - β0 - β1)/s over pβ0² + (1-p)β1² + s² ≤ 1 + D and s ≥ 1, where s² = 1 + γ².

    Dividing the variables by s (Charnes and Cooper) makes this ratio linear and leaves one cone. They are
    then scaled to the unit range, so that the solver is as accurate for tiny budgets as for large ones.
    """
    import cvxpy as cp

    shifts, inverse_spread = cp.Variable(2, nonneg=True), cp.Variable(nonneg=True)
    gains, price, curvature = cp.Parameter(2), cp.Parameter(), cp.Parameter()
    cone = cp.quad_over_lin(shifts, inverse_spread) <= 1 - curvature + curvature * inverse_spread
    problem = cp.Problem(cp.Minimize(price * inverse_spread - gains @ shifts), [cone, inverse_spread <= 1])

    def search(p: float, gap: float, budget: float) -> FloatArray:
        widest = math.sqrt(1 + budget)
        room = budget / (widest + 1)  # widest/s runs from 1 to 1 + room, as `inverse_spread` runs from 0 to 1
        curvature.value = room / (2 + room)
        gains.value = np.sqrt([1 - p, p])
        price.value = math.sqrt(p * (1 - p) * room / (2 + room)) * gap / widest
        problem.solve(solver=cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-9)
        if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            raise RuntimeError(f"cvxpy ended with status {problem.status}; use method='closed_form'")
        point = np.asarray(shifts.value) * widest / (1 + room * np.asarray(inverse_spread.value))
        return np.append(point, math.sqrt(max(0, 1 - point @ point)))

    return search


def _grid_search(alpha: float) -> Search:
    """Search the budget's ellipsoid, in spherical coordinates, on a grid that closes in on its best point."""
    steps = np.stack(np.meshgrid(*[np.linspace(-1, 1, GRID_POINTS)] * 3)).reshape(3, -1)

    def search(p: float, gap: float, budget: float) -> FloatArray:
        model = BinaryGaussian(p, 0.0, gap, 1.0)
        centre = np.full((3, 1), 0.5)
        for zoom in range(GRID_ZOOMS):
            grid = np.clip(centre + steps / 2 ** (zoom + 1), 0, 1)
            split, tilt = grid[1:] * math.pi / 2
            points = grid[0] * np.stack(
                [np.cos(tilt) * np.cos(split), np.cos(tilt) * np.sin(split), np.sin(tilt)]
            )
            released = AffineMechanism(
                model, *(points * np.sqrt(budget / np.array([[p], [1 - p], [1]])))
            ).released
            leakage = released.sibson(alpha)
            # Far apart, classes leak all that they can to the last digit; the separation breaks such ties.
            best = np.argmin(np.where(leakage <= leakage.min() * (1 + 1e-10), released.separation, np.inf))
            centre = grid[:, best, None]
        return points[:, best]

    return search
