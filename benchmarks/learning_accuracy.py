"""How near `datadriven.fit` comes to the exact limits, at its default settings and 10,000 rows.

Run as `python -m benchmarks.learning_accuracy FOLDER`. It takes some minutes, and resumes from FOLDER.
"""

import math
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import LogisticRegression

import datadriven
import gaussleak as gl

ROWS, FRESH_ROWS, SEEDS = 10_000, 200_000, 5
# The budgets are those at which the limit has come this much of the way from the raw accuracy to chance.
PROGRESS = np.array([0.25, 0.55, 0.85])


def modes(*centres: float) -> stats.Mixture:
    return stats.Mixture([stats.Normal(mu=centre, sigma=0.4) for centre in centres])


def gaussians(covariance: np.ndarray, distance: float) -> gl.MultivariateGaussian:
    """Two classes whose means differ along a random direction, by that Mahalanobis distance."""
    gap = np.random.default_rng(1).normal(size=len(covariance))
    gap *= distance / math.sqrt(gap @ np.linalg.solve(covariance, gap))
    return gl.MultivariateGaussian(0.5, 0 * gap, gap, covariance)


def chain(columns: int, correlation: float) -> np.ndarray:
    return correlation ** abs(np.subtract.outer(np.arange(columns), np.arange(columns)))


MODELS = {
    "Gaussian": gl.BinaryGaussian(0.35, 1000, 1160, 40),
    "skewed": gl.Mixture([0.5, 0.5], [stats.gamma(1.5), stats.lognorm(0.5, scale=4)]),
    "heavy-tailed": gl.Mixture([0.45, 0.55], [stats.t(2.5), stats.t(4, 4, 1.5)]),
    "many-moded": gl.Mixture([0.5, 0.5], [modes(0, 3, 7, 10), modes(1.5, 5, 8.5, 12)]),
    "three classes": gl.GaussianMixture([0.4, 0.35, 0.25], [-4, 0, 3], [1, 1.5, 0.7]),
    "20 round": gaussians(np.eye(20), 3),
    "32 round": gaussians(np.eye(32), 5),
    "20 correlated": gaussians(chain(20, 0.7), 5),
    "32 correlated": gaussians(chain(32, 0.5), 3),
}
CASES = [
    *((model, "map", True) for model in MODELS),
    ("Gaussian", "maximal_leakage", True),
    *((model, "map", False) for model in ("skewed", "many-moded", "20 round")),
]


def told_what_moved(z: np.ndarray, c: np.ndarray, moved: np.ndarray) -> float:
    """The accuracy of a linear rule for the moved rows and another for the rest, each scored on half."""
    accuracy = 0.0
    for kind in (moved, ~moved):
        rows, labels, half = z[kind], c[kind], kind.sum() // 2
        if len(np.unique(labels[:half])) == 1:
            accuracy += kind.mean() * np.mean(labels[half:] == labels[0])
        elif half:
            rule = LogisticRegression(solver="newton-cholesky").fit(rows[:half], labels[:half])
            accuracy += kind.mean() * rule.score(rows[half:], labels[half:])
    return accuracy


def measure(model: str, metric: str, sees_label: bool, seed: int) -> list[dict]:
    """For each budget, a fresh attacker's accuracy less the limit's lower bound at the distortion spent."""
    law, rng, goal = MODELS[model], np.random.default_rng(seed), {"metric": metric, "sees_label": sees_label}
    classes = len(law.priors)

    def accuracy(source: gl.Model) -> float:
        return source.map_accuracy() if metric == "map" else math.exp(source.maximal_leakage()) / classes

    targets = accuracy(law) - PROGRESS * (
        accuracy(law) - (max(law.priors) if metric == "map" else 1 / classes)
    )
    targets = targets if metric == "map" else np.log(classes * targets)
    budgets = [gl.optimal_mechanism(law, target=target, **goal).distortion for target in targets]
    rows = []
    for learned in datadriven.fit_budgets(*law.sample(ROWS, rng=rng), budgets=budgets, rng=rng, **goal):
        if learned.shape:
            x, c = law.sample(FRESH_ROWS, rng=rng)
            z = learned.privatize(x, c, rng=rng)
            costs = np.square(z - x).sum(1)
            distortion, reached = costs.mean(), told_what_moved(z, c, costs > 1e-5)
        else:
            found = gl.evaluate(partial(learned.privatize, rng=rng), law, n=2 * FRESH_ROWS, rng=rng)
            distortion, reached = (
                found.distortion,
                found.map_accuracy if metric == "map" else found.balanced_accuracy,
            )
        best = gl.optimal_mechanism(law, distortion, **goal)
        gap = reached - accuracy(best) + best.gap
        rows.append({"model": model, **goal, "gap": float(gap), "spent": float(distortion / learned.budget)})
    return rows


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    keys = ["model", "metric", "sees_label"]
    points = [dict(zip(keys, case, strict=True), seed=seed) for seed in range(SEEDS) for case in CASES]
    runs = pd.DataFrame([row for rows in datadriven.sweep(measure, points, folder) for row in rows])
    click.echo(runs.groupby(keys, sort=False).agg(["mean", "min", "max"]).round(4).to_string())


if __name__ == "__main__":
    main()
