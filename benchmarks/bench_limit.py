"""The limit for each kind of model against its peers, its gaps, and the cost of using the mechanisms."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import ot
from scipy import stats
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


def closed_form() -> Iterator[Race]:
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


def pot_curve(p: float, laws: list, budgets: np.ndarray, n: int) -> np.ndarray:
    """The accuracies from POT's partial transport between n quantiles in all."""
    sizes = round(n * p), round(n * (1 - p))
    points = [law.ppf((np.arange(size) + 0.5) / size) for law, size in zip(laws, sizes, strict=True)]
    costs = np.append(0, np.cumsum(ot.partial.partial_wasserstein_1d(*points, min(sizes), p=2)[2])) / 2 / n
    return 1 - np.interp(budgets, costs, np.arange(len(costs)) / n)


def law_curve(p: float, laws: list, budgets: np.ndarray) -> np.ndarray:
    return gl.optimal_mechanism(gl.Mixture([p, 1 - p], laws), budgets).map_accuracy()


def two_laws() -> Iterator[Race]:
    """Curves of 100 budgets, from laws to accuracies. POT gets just enough quantiles, up to 12,800."""
    for name, p, laws in [
        ("Gaussians of σ 2 and 1", 0.5, [stats.norm(-3, 2), stats.norm(3, 1)]),
        ("Student's t₃", 0.5, [stats.t(3, -1), stats.t(3, 1)]),
        ("gamma and log-normal", 0.4, [stats.gamma(2), stats.lognorm(0.5, 2)]),
    ]:
        model = gl.Mixture([p, 1 - p], laws)
        budgets = np.linspace(0, gl.optimal_mechanism(model, target=max(p, 1 - p) + 1e-3).distortion, 101)[1:]
        best, ours = gl.optimal_mechanism(model, budgets), best_time(partial(law_curve, p, laws, budgets))
        for tolerance in (1e-4, 1e-6):
            for n in 10 * np.round(20 * 2 ** np.arange(0, 6.5, 0.5)).astype(int):
                if (error := abs(pot_curve(p, laws, budgets, n) - best.map_accuracy()).max()) < tolerance:
                    break
            theirs = best_time(partial(pot_curve, p, laws, budgets, n))
            peer, note = f"POT, {n:,} quantiles", f"POT's error {error:.0e}, our gap {best.gap.max():.0e}"
            yield Race(f"100 budgets, {name}", ours, peer, theirs, goal=2, note=note)


def against_the_grid() -> Iterator[Race]:
    model, budgets = gl.GaussianMixture([0.5, 0.5], [-3, 3], [2, 1]), np.linspace(0.09, 9, 100)
    ours = best_time(lambda: gl.optimal_mechanism(model, budgets).map_accuracy())
    theirs = best_time(lambda: [gl.optimal_mixture(model, D) for D in budgets])
    yield Race("100 budgets, Gaussians of σ 2 and 1", ours, "optimal_mixture, to 1e-4", theirs, goal=20)


def correlated(rng: np.random.Generator, columns: int, freedom: int) -> gl.MultivariateGaussian:
    """A Wishart covariance, a prior from 0.2 to 0.8, and means 1 to 6 standard deviations apart."""
    draws, difference = rng.normal(size=(columns, freedom)), rng.normal(size=columns)
    cov = draws @ draws.T / freedom
    difference *= rng.uniform(1, 6) / np.sqrt(difference @ np.linalg.solve(cov, difference))
    return gl.MultivariateGaussian(rng.uniform(0.2, 0.8), 0 * difference, difference, cov)


def many_columns() -> Iterator[Race]:
    model = correlated(np.random.default_rng(0), 1000, 2000)
    budget = 0.2 * gl.optimal_mechanism(model, 1e9).distortion
    ours = best_time(lambda: gl.optimal_mechanism(gl.MultivariateGaussian(*model), budget).gap, seconds=3)
    theirs = best_time(partial(np.linalg.eigh, model.cov), seconds=3)
    yield Race("1,000 columns, with the model and the gap", ours, "one eigh", theirs, goal=1 / 3)


def gaps() -> Iterator[Reading]:
    rng, found = np.random.default_rng(1), []
    for columns in np.repeat([2, 3, 5, 20, 50, 200], 20):
        model = correlated(rng, columns, rng.choice([columns + 2, 2 * columns]))
        targets = np.interp([0.2, 0.5, 0.8], [0, 1], [model.priors.max(), model.map_accuracy()])
        found.append(gl.optimal_mechanism(model, target=targets).gap.max())
    yield Reading(
        "Worst gap of 3 targets, on 120 random correlated models",
        f"median {np.median(found):.4f}, largest {max(found):.4f}",
    )


def on_a_grid() -> Iterator[Reading]:
    for classes, options in [
        (2, {"sees_label": False}),
        (3, {}),
        (3, {"cost": "absolute"}),
        (10, {}),
        (30, {}),
    ]:
        model = gl.GaussianMixture(np.full(classes, 1 / classes), np.linspace(0, 6, classes), 1)
        solve = partial(gl.optimal_mechanism, model, 0.5, **options)
        yield Reading(f"{classes} classes, {options}", f"{duration(best_time(solve))}, gap {solve().gap:.0e}")


def in_use() -> Iterator[Reading]:
    yield Reading(
        "Limit curve, 10,000 points",
        duration(best_time(partial(curve, 0.5, 6, budgets_up_to_privacy(0.5, 6, 10_000)))),
    )
    for name, model in [
        ("two Gaussians", gl.BinaryGaussian(0.5, -3, 3, 1)),
        ("Student's t₃", gl.Mixture([0.5, 0.5], [stats.t(3, -1), stats.t(3, 1)])),
        ("two columns", gl.MultivariateGaussian(0.5, [0, 0], [2, 0], [[1, 0.9], [0.9, 1]])),
    ]:
        mechanism, rows = gl.optimal_mechanism(model, 0.5), model.sample(1_000_000, rng=0)
        yield Reading(
            f"`privatize` on 1,000,000 rows, {name}", duration(best_time(partial(mechanism.privatize, *rows)))
        )
        seconds = best_time(partial(gl.evaluate, lambda x, c: x, model))
        yield Reading(f"`evaluate` on 1,000,000 rows, {name}, without a mechanism", duration(seconds))


def run(data: Path | None) -> Iterator[Race | Reading]:
    for part in (closed_form, two_laws, against_the_grid, many_columns, gaps, on_a_grid, in_use):
        yield from part()
