"""The limit curve against root finding over SciPy's quadrature, and the cost of using the mechanism."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import ndtri

import gaussleak as gl
from benchmarks.timing import Race, Reading, best_time, duration


def quad_curve(p: float, gap: float, budgets: np.ndarray) -> np.ndarray:
    """The accuracy 1 - m at which the cost D(m) meets each budget, with scalar calls and loose tolerances."""

    def overspend(m: float, budget: float) -> float:
        def cost(u: float) -> float:
            return max(0.0, gap + ndtri(u / (1 - p)) + ndtri((m - u) / p)) ** 2 / 2

        return quad(cost, 0, m, epsabs=1e-7, epsrel=1e-7, limit=200)[0] - budget

    return 1 - np.array([brentq(overspend, 0, min(p, 1 - p), args=(D,), xtol=1e-7) for D in budgets])


def curve(p: float, gap: float, budgets: np.ndarray) -> np.ndarray:
    return gl.optimal_mechanism(p, 0, gap, 1, budgets).map_accuracy()


def budgets_up_to_privacy(p: float, gap: float, points: int) -> np.ndarray:
    full = gl.optimal_mechanism(p, 0, gap, 1, target=max(p, 1 - p)).distortion
    return np.linspace(0, full, points + 2)[1:-1]


def run(data: Path | None) -> Iterator[Race | Reading]:
    for p, gap, points in [(0.5, 6, 100), (0.3, 6, 100), (0.5, 1, 100), (0.5, 6, 1)]:
        problem = p, gap, budgets_up_to_privacy(p, gap, points)
        error = abs(curve(*problem) - quad_curve(*problem)).max()
        assert error < 1e-6
        yield Race(
            f"Limit curve, {points} point{'s' * (points > 1)}, p = {p}, d = {gap}",
            best_time(partial(curve, *problem)),
            "brentq over quad",
            best_time(partial(quad_curve, *problem)),
            goal=50 if points > 1 else 2,
            note=f"they differ by {error:.0e}",
        )
    many = budgets_up_to_privacy(0.5, 6, 10_000)
    yield Reading("Limit curve, 10,000 points", duration(best_time(partial(curve, 0.5, 6, many))))

    mechanism = gl.optimal_mechanism(0.5, -3, 3, 1, 4)
    x, c = mechanism.model.sample(1_000_000, rng=0)
    yield Reading(
        "Best mechanism on 1,000,000 values", duration(best_time(lambda: mechanism.privatize(x, c)))
    )
    for n in (1_000_000, 10_000_000):
        seconds = best_time(partial(gl.evaluate, lambda x, c: x, mechanism.model, n=n))
        yield Reading(f"`evaluate` on {n:,} rows, without the mechanism's own time", duration(seconds))
