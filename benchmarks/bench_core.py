"""The two-class model against SciPy, mpmath and cvxpy, and the cost of importing."""

import math
import subprocess
import sys
import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import mpmath
import numpy as np
from scipy.integrate import IntegrationWarning, quad

import gaussleak as gl
from benchmarks.timing import Race, Reading, best_time, duration

PEER_POINTS = 300


def quad_sibson(p: float, d: float, alpha: float) -> float:
    """The integral as a careful user would write it: scalar `math` calls, logs, and the crossing given."""
    log_p, log_q = math.log(p), math.log1p(-p)

    def integrand(z: float) -> float:
        a, b = log_p - alpha * z * z / 2, log_q - alpha * (z - d) ** 2 / 2
        log_sum = max(a, b) + math.log1p(math.exp(-abs(a - b)))
        if alpha == 1:
            return math.exp(a) * (a - log_p - log_sum) + math.exp(b) * (b - log_q - log_sum)
        return math.exp(log_sum / alpha)

    crossing = min(max(d / 2 + (log_p - log_q) / (alpha * d), -8), d + 8)
    total = quad(integrand, -9, d + 9, points=[crossing], epsabs=0, epsrel=1e-12, limit=200)[0]
    total /= math.sqrt(2 * math.pi)
    return total if alpha == 1 else alpha / (alpha - 1) * math.log(total)


def mpmath_sibson(p: float, d: float, alpha: float) -> mpmath.mpf:
    with mpmath.workdps(52):
        prior, order = mpmath.mpf(p), mpmath.mpf(alpha)

        def integrand(z: mpmath.mpf) -> mpmath.mpf:
            powers = prior * mpmath.exp(-order * z**2 / 2) + (1 - prior) * mpmath.exp(
                -order * (z - d) ** 2 / 2
            )
            return powers ** (1 / order)

        crossing = d / mpmath.mpf(2) + mpmath.log(prior / (1 - prior)) / (order * d)
        total = mpmath.quad(integrand, [-16, crossing, d + 16]) / mpmath.sqrt(2 * mpmath.pi)
        return order / (order - 1) * mpmath.log(total)


def sibson(p: object, d: object, alpha: object) -> object:
    return gl.BinaryGaussian(p, 0.0, d, 1.0).sibson(alpha)


def sibson_rows() -> Iterator[Race]:
    rng = np.random.default_rng(0)
    n = 100_000
    p, d = rng.uniform(0.05, 0.95, n), rng.uniform(0.1, 8, n)
    orders = {"α = 20": 20.0, "α from 1.5 to 50": rng.uniform(1.5, 50, n), "α = 1": 1.0, "α = 0.5": 0.5}
    for name, alpha in orders.items():
        some = np.column_stack(np.broadcast_arrays(p, d, alpha))[:PEER_POINTS].tolist()
        np.testing.assert_allclose(sibson(p, d, alpha)[:PEER_POINTS], [quad_sibson(*at) for at in some], 1e-7)
        theirs = best_time(lambda some=some: [quad_sibson(*at) for at in some]) / PEER_POINTS
        ours = best_time(partial(sibson, p, d, alpha)) / n
        yield Race(
            f"`sibson`, 100,000 points, {name}", ours, "`scipy.integrate.quad`", theirs, 200, "a point"
        )
        ours = best_time(lambda some=some: [sibson(*at) for at in some]) / PEER_POINTS
        yield Race(
            f"`sibson`, one scalar call, {name}", ours, "`scipy.integrate.quad`", theirs, 2, "model included"
        )


def whole_range_row() -> Race:
    """Points that are log-uniform over the tested range. Where little leaks, `quad` is the less accurate."""
    points = 10 ** np.random.default_rng(1).uniform([-9, -8, -2], [0, 1.78, 9], (100_000, 3))
    some = points[:PEER_POINTS].tolist()
    with warnings.catch_warnings(action="ignore", category=IntegrationWarning):
        np.testing.assert_allclose(sibson(*np.transpose(some)), [quad_sibson(*at) for at in some], 1e-5, 1e-9)
        theirs = best_time(lambda: [quad_sibson(*at) for at in some]) / PEER_POINTS
    job = "`sibson`, 100,000 points, p ≥ 1e-9, d of 1e-8 to 60, α of 0.01 to 1e9"
    ours = best_time(partial(sibson, *points.T)) / len(points)
    return Race(job, ours, "`scipy.integrate.quad`", theirs, 100, "a point")


def precise_rows() -> Iterator[Race]:
    for p, d, alpha in [(0.3, 2.0, 20.0), (0.5, 0.5, 2.0), (0.9, 6.0, 5.0)]:
        ours = partial(gl.BinaryGaussian(p, 0, d, 1).sibson_precise, alpha, 50)
        theirs = partial(mpmath_sibson, p, d, alpha)
        assert abs(ours() - theirs()) < 1e-48
        job = f"`sibson_precise`, 50 digits, p = {p}, d = {d:g}, α = {alpha:g}"
        yield Race(job, best_time(ours), "`mpmath.quad`", best_time(theirs), 10)


def noisy_row() -> Race:
    budgets = np.random.default_rng(0).uniform(0, 8, 100_000)
    ours = partial(gl.optimal_noisy_affine, 0.3, -3, 3, 1, budgets)
    theirs = partial(gl.optimal_noisy_affine, 0.3, -3, 3, 1, budgets[:PEER_POINTS], method="cvxpy")
    np.testing.assert_allclose(ours().map_accuracy()[:PEER_POINTS], theirs().map_accuracy(), atol=1e-7)
    times = best_time(ours) / len(budgets), "cvxpy, compiled once", best_time(theirs) / PEER_POINTS
    return Race("`optimal_noisy_affine`, 100,000 budgets", *times, 10_000, "a point")


def start_up(code: str) -> float:
    return best_time(partial(subprocess.run, [sys.executable, "-c", code], check=True), seconds=3)


def run(data: Path | None) -> Iterator[Race | Reading]:
    yield from sibson_rows()
    yield whole_range_row()
    yield from precise_rows()
    yield noisy_row()
    ours = start_up("import gaussleak; gaussleak.optimal_affine(0.5, -3, 3, 1, 1).sibson(20)")
    yield Race(
        "`import gaussleak` and a first answer",
        ours,
        "`import scipy.special`",
        start_up("import scipy.special"),
        1 / 1.3,
    )

    rng = np.random.default_rng(1)
    million = partial(sibson, rng.random(10**6), rng.uniform(0, 10, 10**6), 20.0)
    tracemalloc.start()
    million()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield Reading(
        "`sibson`, a million points", f"{duration(best_time(million))}, {peak / 1e6:.0f} MB", "500 MB"
    )
