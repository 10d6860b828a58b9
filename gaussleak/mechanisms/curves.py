"""Privacy against distortion: the optima of a Gaussian model side by side."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray
from gaussleak.mechanisms.affine import optimal_affine
from gaussleak.mechanisms.base import ExactMechanism, ask
from gaussleak.mechanisms.limit import EXACT_METRICS, optimal_mechanism
from gaussleak.mechanisms.noisy import optimal_noisy_affine
from gaussleak.models.binary import BinaryGaussian
from gaussleak.models.mixture import GaussianMixture

CURVE_POINTS = 201
# Each point of a mixture's curve is a programme to solve.
MIXTURE_CURVE_POINTS = 13
MIXTURE_GRID_POINTS = 120


def optima(
    model: BinaryGaussian,
    D: ArrayLike | None = None,
    *,
    target: ArrayLike | None = None,
    metric: str = "map",
    alpha: float | None = None,
) -> dict[str, ExactMechanism]:
    """The best shift ("affine"), shift with noise ("noisy") and, where known, best of all ("limit")."""
    found: dict[str, ExactMechanism] = {
        "affine": optimal_affine(**model.parameters, D=D, target=target, metric=metric, alpha=alpha),
        "noisy": optimal_noisy_affine(**model.parameters, D=D, target=target, metric=metric, alpha=alpha),
    }
    if metric in EXACT_METRICS:
        found["limit"] = optimal_mechanism(**model.parameters, D=D, target=target, metric=metric)
    return found


def full_privacy_budget(model: BinaryGaussian) -> float:
    """p(1-p)(mu1 - mu0)², from which nothing leaks, (18). Where that is 0, sigma² sets a scale instead."""
    if not isinstance(model, BinaryGaussian) or model.shape:
        raise ValueError(
            f"model must be a BinaryGaussian with a single value of each parameter, got {model!r}"
        )
    return model.p * (1 - model.p) * (model.mu1 - model.mu0) ** 2 or model.sigma**2


def curves(
    model: BinaryGaussian | GaussianMixture,
    budgets: ArrayLike | None = None,
    *,
    metric: str = "map",
    alpha: float | None = None,
) -> tuple[FloatArray, dict[str, FloatArray]]:
    """Sorted budgets, and the metric's exact value along them for each of the `optima`.

    A mixture has one curve, "grid": that of `optimal_mixture`, a little above the limit.
    """
    measure = ask(0, None, metric, alpha).measure
    if isinstance(model, GaussianMixture):
        from gaussleak.mechanisms.finite import optimal_mixture

        best = partial(optimal_mixture, model.priors, model.means, model.sigmas, points=MIXTURE_GRID_POINTS)
        blind = model.priors.max() if metric == "map" else 0
        full = best(target=blind, metric=metric, alpha=alpha).distortion or model.sigmas.max() ** 2
        grid = _budgets(budgets, full, MIXTURE_CURVE_POINTS)
        return grid, {"grid": np.array([measure(best(D=D, metric=metric, alpha=alpha)) for D in grid])}
    grid = _budgets(budgets, full_privacy_budget(model), CURVE_POINTS)
    found = optima(model, grid, metric=metric, alpha=alpha)
    return grid, {name: measure(mechanism) for name, mechanism in found.items()}


def _budgets(given: ArrayLike | None, full: float, points: int) -> FloatArray:
    if given is None:
        # Every curve starts like a square root, so the points crowd towards 0.
        return full * np.linspace(0, 1, points) ** 2
    return np.sort(checks.nonnegative("budgets", given), axis=None)


def round_budgets(model: BinaryGaussian) -> FloatArray:
    """About ten budgets in round steps, from 0 to full privacy."""
    full = full_privacy_budget(model)
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(full / 12))
    step = steps[steps >= full / 12][0]
    return np.append(step * np.arange(np.ceil(full / step - 1e-9)), full)
