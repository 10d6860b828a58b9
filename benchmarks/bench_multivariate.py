"""The multivariate optimum against cvxpy's semidefinite programme, and against one eigendecomposition."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np

import gaussleak as gl
from benchmarks.timing import Race, Reading, best_time, duration

P = 0.3


def problem(columns: int, share: float) -> tuple[np.ndarray, np.ndarray, float]:
    """A gap, a covariance, and the given share of the budget that closes the gap."""
    rng = np.random.default_rng(columns)
    mixing, gap = rng.normal(size=(columns, 2 * columns)), rng.normal(size=columns)
    return gap, mixing @ mixing.T / (2 * columns), share * P * (1 - P) * gap @ gap


def ours(gap: np.ndarray, cov: np.ndarray, budget: float) -> float:
    return gl.optimal_multivariate(P, 0 * gap, gap, cov, budget).released.separation


def semidefinite(gap: np.ndarray, cov: np.ndarray, budget: float, solver: str) -> float:
    shift, noise = cp.Variable(len(gap)), cp.Variable(cov.shape, PSD=True)
    spent = P * (1 - P) * cp.sum_squares(shift) + cp.trace(noise)
    programme = cp.Problem(cp.Minimize(cp.matrix_frac(gap - shift, cov + noise)), [spent <= budget])
    return math.sqrt(programme.solve(solver=solver))


def run(data: Path | None) -> Iterator[Race | Reading]:
    for columns, share, solver in [(5, 0.5, "CLARABEL"), (40, 0.3, "SCS"), (40, 0.95, "SCS")]:
        given = problem(columns, share)
        error = abs(ours(*given) - semidefinite(*given, solver))
        assert error < 2e-3
        yield Race(
            f"Multivariate optimum, {columns} columns, {share:.0%} of the full budget",
            best_time(partial(ours, *given)),
            f"cvxpy with {solver}",
            best_time(partial(semidefinite, *given, solver)),
            goal=30 if columns == 40 else 2,
            note=f"separations differ by {error:.0e}",
        )
    for share, regime in [(0.3, "with noise"), (0.999, "shift only")]:
        gap, cov, budget = problem(2000, share)
        yield Race(
            f"Multivariate optimum, 2,000 columns, {regime}",
            best_time(partial(ours, gap, cov, budget)),
            "one numpy eigh",
            best_time(partial(np.linalg.eigh, cov)),
            goal=1 / 1.5,
        )
    for rows, columns in [(50, 200), (200, 2000), (100_000, 100)]:
        x, c = np.random.default_rng(0).normal(size=(rows, columns)), np.arange(rows) % 2
        seconds = best_time(partial(gl.MultivariateGaussian.fit, x, c))
        yield Reading(f"`MultivariateGaussian.fit`, {rows:,} rows of {columns:,} columns", duration(seconds))
