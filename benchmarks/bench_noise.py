"""Noise for each class, noise without the label, and one bit, beside general solvers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
from scipy.optimize import differential_evolution

import gaussleak as gl
from benchmarks.timing import Race, Reading, best_time, duration


def by_evolution(model: gl.GaussianMixture, budget: float) -> float:
    """The least accuracy that SciPy's global search finds over the shift and both noises."""
    p = model.priors

    def accuracy(angles: np.ndarray) -> float:
        shift, noise = np.sqrt(budget) * np.array([np.cos(angles[0]), np.sin(angles[0])])
        gammas = noise * np.array([np.cos(angles[1]), np.sin(angles[1])]) / np.sqrt(p)
        return gl.PerClassMechanism(
            model, shift * np.array([p[1], -p[0]]) / p.prod() ** 0.5, gammas
        ).map_accuracy()

    return differential_evolution(accuracy, [(0, np.pi / 2)] * 2, rng=0).fun


def by_cvxpy(model: gl.MultivariateGaussian, budget: float, independent: bool) -> float:
    """The least separation, by semidefinite programming."""
    size = len(model.cov)
    noise = cp.diag(cp.Variable(size, nonneg=True)) if independent else cp.Variable((size, size), PSD=True)
    objective = cp.Minimize(cp.matrix_frac(model.mu1 - model.mu0, model.cov + noise))
    return cp.Problem(objective, [cp.trace(noise) <= budget]).solve(cp.CLARABEL) ** 0.5


def correlated(columns: int, rng: np.random.Generator) -> gl.MultivariateGaussian:
    root = rng.normal(size=(columns, 2 * columns)) / np.sqrt(2 * columns)
    return gl.MultivariateGaussian(0.5, np.zeros(columns), rng.normal(size=columns), root @ root.T)


def run(data: Path | None) -> Iterator[Race | Reading]:
    rng, unequal = np.random.default_rng(0), gl.GaussianMixture([0.5, 0.5], [-3, 3], [2, 1])
    ours, theirs = partial(gl.optimal_per_class, unequal, 1), partial(by_evolution, unequal, 1)
    assert ours().map_accuracy() < theirs() + 1e-9
    yield Race("`optimal_per_class`", best_time(ours), "SciPy's global search", best_time(theirs), goal=2)

    bits = gl.BinaryModel(0.4, 0.2)
    ours, theirs = (
        partial(gl.optimal_binary, bits, 0.1),
        partial(gl.optimal_channel, bits, 1 - np.eye(2), 0.1),
    )
    assert abs(ours().map_accuracy() - theirs().map_accuracy()) < 1e-6
    yield Race("`optimal_binary`", best_time(ours), "`optimal_channel`", best_time(theirs), goal=2)

    small, large = correlated(20, rng), correlated(1000, rng)
    names = {False: "Noise of rank one", True: "Independent noise"}
    for independent, name in names.items():
        ours = partial(gl.optimal_noise, small, 10, independent=independent)
        theirs = partial(by_cvxpy, small, 10, independent)
        assert abs(ours().released.separation / theirs() - 1) < 1e-4
        yield Race(f"{name}, 20 columns", best_time(ours), "cvxpy", best_time(theirs), goal=2)
    for independent, name in names.items():
        ours = partial(gl.optimal_noise, large, 500, independent=independent)
        yield Reading(f"{name}, 1,000 correlated columns", duration(best_time(ours)))
    for goal in ({"target": 0.8}, {"D": 1, "metric": "mutual_information"}):
        yield Reading(
            f"`optimal_per_class`, {goal}",
            duration(best_time(partial(gl.optimal_per_class, unequal, **goal))),
        )
