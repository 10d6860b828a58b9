"""The three optima of the two-class Gaussian model side by side."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.mechanisms.affine import optimal_affine
from gaussleak.mechanisms.base import Mechanism, ask
from gaussleak.mechanisms.limit import optimal_mechanism
from gaussleak.mechanisms.noisy import optimal_noisy_affine
from gaussleak.models.binary import BinaryGaussian
from gaussleak.numerics import checks
from gaussleak.numerics.arrays import FloatArray

OPTIMISERS: dict[str, Callable[..., Mechanism]] = {
    "affine": optimal_affine,
    "noisy": optimal_noisy_affine,
    "limit": optimal_mechanism,
}
CURVE_POINTS = 201


def optima(
    model: BinaryGaussian, D: ArrayLike | None = None, *, target: ArrayLike | None = None, metric: str = "map"
) -> dict[str, Mechanism]:
    """The best shift ("affine"), the best shift with noise ("noisy"), and the best of all ("limit")."""
    return {name: best(*model, D, target=target, metric=metric) for name, best in OPTIMISERS.items()}


def full_privacy_budget(model: BinaryGaussian) -> float:
    """p(1-p)(mu1 - mu0)², from which nothing leaks, (18). Where that is 0, sigma² sets a scale instead."""
    if not isinstance(model, BinaryGaussian) or model.shape:
        raise ValueError(
            f"model must be a BinaryGaussian with a single value of each parameter, got {model!r}"
        )
    return model.p * (1 - model.p) * (model.mu1 - model.mu0) ** 2 or model.sigma**2


def curves(
    model: BinaryGaussian, budgets: ArrayLike | None = None, *, metric: str = "map"
) -> tuple[FloatArray, dict[str, FloatArray]]:
    """Sorted budgets, and the metric's exact value along them for each of the `optima`."""
    # Every curve starts like a square root, so the points crowd towards 0.
    smooth = full_privacy_budget(model) * np.linspace(0, 1, CURVE_POINTS) ** 2
    grid = smooth if budgets is None else np.sort(checks.nonnegative("budgets", budgets), axis=None)
    measure = ask(grid, None, metric).measure
    return grid, {name: measure(best) for name, best in optima(model, grid, metric=metric).items()}


def round_budgets(model: BinaryGaussian) -> FloatArray:
    """About ten budgets in round steps, from 0 to full privacy."""
    full = full_privacy_budget(model)
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(full / 12))
    step = steps[steps >= full / 12][0]
    return np.append(step * np.arange(np.ceil(full / step - 1e-9)), full)
