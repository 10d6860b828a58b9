"""Privacy against distortion: a model's optima side by side."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray
from gaussleak.mechanisms.affine import optimal_affine
from gaussleak.mechanisms.base import ExactMechanism
from gaussleak.mechanisms.goals import check_goal
from gaussleak.mechanisms.limit import EXACT_METRICS, optimal_mechanism
from gaussleak.mechanisms.limit.optimal import cost_matrix
from gaussleak.mechanisms.multivariate import optimal_multivariate
from gaussleak.mechanisms.noisy import optimal_noisy_affine
from gaussleak.models.binary import BinaryGaussian
from gaussleak.models.channel import Channel
from gaussleak.models.mixture import GaussianMixture
from gaussleak.models.multivariate import MultivariateGaussian

# The points on a curve in closed form, and on one whose every point is a programme to solve.
MANY_POINTS, FEW_POINTS = 201, 21
MIXTURE_GRID_POINTS = 120
# The steps of a bound between budgets, and the error that it allows in each value that it starts from.
BOUND_STEPS, VALUE_ERROR = 1500, 1e-6


def optima(
    model: BinaryGaussian,
    D: ArrayLike | None = None,
    *,
    target: ArrayLike | None = None,
    metric: str = "map",
    alpha: float | None = None,
) -> dict[str, ExactMechanism]:
    """The best shift ("affine"), shift with noise ("noisy") and, where known, best of all ("limit")."""
    optimisers = _optimisers(model, metric, alpha, True, "squared")
    return {name: best(D=D, target=target) for name, best in optimisers.items()}


def _optimisers(
    model: Any, metric: str, alpha: float | None, sees_label: bool, cost: Any
) -> dict[str, Callable[..., Any]]:
    """The optimisers that suit a model and a metric, weakest first."""
    found: dict[str, Callable[..., Any]] = {}
    squared = isinstance(cost, str) and cost == "squared"
    if sees_label and squared and isinstance(model, BinaryGaussian):
        found = {
            "affine": partial(optimal_affine, alpha=alpha),
            "noisy": partial(optimal_noisy_affine, alpha=alpha),
        }
    elif sees_label and squared and isinstance(model, MultivariateGaussian):
        found = {"noisy": partial(optimal_multivariate, alpha=alpha)}
    if metric in EXACT_METRICS:
        found["limit"] = partial(optimal_mechanism, sees_label=sees_label, cost=cost)
    elif isinstance(model, Channel):
        from gaussleak.mechanisms.finite import optimal_channel

        found["limit"] = partial(
            optimal_channel, cost=cost_matrix(model, cost), alpha=alpha, sees_label=sees_label
        )
    elif squared and not found and isinstance(model, GaussianMixture | BinaryGaussian):
        from gaussleak.mechanisms.finite import optimal_mixture

        found["grid"] = partial(
            optimal_mixture, alpha=alpha, sees_label=sees_label, points=MIXTURE_GRID_POINTS
        )
    if not found:
        raise ValueError(f"metric must be 'map' or 'maximal_leakage' for this model and cost, got {metric!r}")
    return {name: partial(best, model, metric=metric) for name, best in found.items()}


def curves(
    model: Any,
    budgets: ArrayLike | None = None,
    *,
    metric: str = "map",
    alpha: float | None = None,
    sees_label: bool = True,
    cost: Any = "squared",
) -> tuple[FloatArray, dict[str, FloatArray], FloatArray | None]:
    """Sorted budgets, the metric along them for each optimum, and the converse, where one is known.

    A fitted model is taken as exact.
    """
    model = type(model)(*model) if model.fitted else model
    measure, optimisers = (
        check_goal(0, None, metric, alpha).measure,
        _optimisers(model, metric, alpha, sees_label, cost),
    )
    closed_form = "affine" in optimisers
    if budgets is None:
        least, full = (
            (0, full_privacy_budget(model))
            if closed_form
            else _span(model, [*optimisers.values()][-1], metric, measure)
        )
        # Every curve starts like a square root, so the points crowd towards 0.
        grid = least + (full - least) * np.linspace(0, 1, MANY_POINTS if closed_form else FEW_POINTS) ** 2
    else:
        grid = checks.dimensions("budgets", np.sort(checks.nonnegative("budgets", budgets), axis=None), 1)
    values, converse = {}, None
    for name, best in optimisers.items():
        broadcasts = closed_form or (name == "limit" and not isinstance(model, Channel))
        found = [best(D=grid)] if broadcasts else [best(D=D) for D in grid]
        values[name] = np.hstack([measure(each) for each in found])
        if name == "limit":
            converse = values[name] - np.hstack([each.gap for each in found])
    return grid, values, converse


def lower_bound_between(
    budgets: FloatArray, reached: FloatArray, converse: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Finer budgets, and a lower bound on the limit at each, and so at every smaller budget.

    At the given `budgets` the limit lies between `converse` and `reached`. For every metric, exp(limit) falls
    and is convex. So it lies below each chord, but above the same line continued past the chord's ends.
    """
    budgets, distinct = np.unique(budgets, return_index=True)
    low, high, widths = np.exp(converse[distinct]), np.exp(reached[distinct] + VALUE_ERROR), np.diff(budgets)
    onward = np.append(-np.inf, (low[1:] - high[:-1]) / widths)
    backward = np.append(np.minimum((high[1:] - low[:-1]) / widths, 0), 0)
    finer = np.interp(np.linspace(0, len(widths), BOUND_STEPS), np.arange(len(budgets)), budgets)
    offsets = finer[:, None] - budgets
    return finer, np.log((low + np.where(offsets > 0, onward, backward) * offsets).max(axis=1))


def _span(
    model: Any, best: Callable[..., Any], metric: str, measure: Callable[..., Any]
) -> tuple[float, float]:
    """The least budget, and that of full privacy, unless heavy tails make the last of it far dearer."""
    floor = model.priors.max() if metric == "map" else 0.0
    full = best(target=floor).distortion
    if isinstance(model, Channel):
        least = best(target=1.0 if metric == "map" else np.log(len(model.priors))).distortion * (1 + 1e-9)
        return least, full if full > least else least + 1
    nearly = best(target=floor + 0.05 * max(measure(model) - floor, 0)).distortion
    return 0.0, min(full, 3 * nearly) or 1.0


def full_privacy_budget(model: BinaryGaussian) -> float:
    """p(1-p)(mu1 - mu0)², from which nothing leaks, (18). Where that is 0, sigma² sets a scale instead."""
    return model.p * (1 - model.p) * (model.mu1 - model.mu0) ** 2 or model.sigma**2


def round_budgets(model: BinaryGaussian) -> FloatArray:
    """About ten budgets in round steps, from 0 to full privacy."""
    full = full_privacy_budget(model)
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(full / 12))
    step = steps[steps >= full / 12][0]
    return np.append(step * np.arange(np.ceil(full / step - 1e-9)), full)
