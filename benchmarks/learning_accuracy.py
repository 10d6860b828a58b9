"""How near `datadriven.fit` comes to the exact limits, at its default settings and 10,000 rows.

Run as `python -m benchmarks.learning_accuracy FOLDER`. It takes some minutes, and resumes from FOLDER.
"""

import math
from functools import cache
from pathlib import Path

import click
import numpy as np
import pandas as pd
import torch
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
    "24 of unequal scales": gaussians(np.diag(np.geomspace(0.01, 10, 24)), 4),
}
CASES = [
    *((model, "map", True) for model in MODELS),
    ("Gaussian", "maximal_leakage", True),
    *((model, "map", False) for model in ("skewed", "many-moded", "20 round")),
]


def informed_attack(learned: datadriven.Privatizer, z: np.ndarray, c: np.ndarray, moved: np.ndarray) -> float:
    """The accuracy of an attacker who knows the transport's direction, and is told which rows moved.

    For each kind of row it counts the labels in narrow bins along that direction, and fits a logistic model
    to the bin's log-odds and to z. Half the rows train it, and the other half score it.
    """
    t = (
        learned.modules.coordinates.inside(torch.tensor(z), torch.float64)
        @ learned.modules.privatizer.projection
    )
    bins, right = np.unique(t.numpy().round(2), return_inverse=True)[1], 0
    training = np.arange(len(z)) < len(z) // 2
    for kind in (moved, ~moved):
        known, new = kind & training, kind & ~training
        ones, zeros = (np.bincount(bins[known], c[known] == label, bins.max() + 1) + 1 for label in (1, 0))
        features = np.c_[np.log(ones / zeros)[bins], z]
        rule = LogisticRegression(solver="newton-cholesky").fit(features[known], c[known])
        right += np.sum(rule.predict(features[new]) == c[new])
    return right / np.sum(~training)


def accuracy(source: gl.Model | gl.Mechanism, metric: str, classes: int) -> float:
    """The best attacker's accuracy, which for maximal leakage is balanced."""
    return source.map_accuracy() if metric == "map" else math.exp(source.maximal_leakage()) / classes


@cache
def budgets_for(model: str, metric: str, sees_label: bool) -> list[float]:
    law = MODELS[model]
    raw, chance = (
        accuracy(law, metric, len(law.priors)),
        max(law.priors) if metric == "map" else 1 / len(law.priors),
    )
    targets = raw - PROGRESS * (raw - chance)
    targets = targets if metric == "map" else np.log(targets / chance)
    return [
        gl.optimal_mechanism(law, target=t, metric=metric, sees_label=sees_label).distortion for t in targets
    ]


def measure(model: str, metric: str, sees_label: bool, seed: int) -> list[dict]:
    """For each budget, a fresh attacker's accuracy less the limit's lower bound at the distortion spent."""
    law, rng, goal = MODELS[model], np.random.default_rng(seed), {"metric": metric, "sees_label": sees_label}
    budgets, rows = budgets_for(model, metric, sees_label), []
    fitted = datadriven.fit_budgets(*law.sample(ROWS, rng=rng), budgets=budgets, rng=rng, **goal)
    for progress, learned in zip(PROGRESS.tolist(), fitted, strict=True):
        if learned.shape:
            x, c = law.sample(FRESH_ROWS, rng=rng)
            z = learned.privatize(x, c, rng=rng)
            costs = np.square(z - x).sum(1)
            distortion, best = costs.mean(), gl.optimal_mechanism(law, costs.mean(), **goal)
            gap = informed_attack(learned, z, c, costs > 1e-5) - best.map_accuracy() + best.gap
        else:
            found = gl.evaluate(learned, law, n=FRESH_ROWS, rng=rng)
            balanced_limit = math.exp(found.leakage_limit) / len(law.priors)
            distortion = found.distortion
            gap = found.map_gap if metric == "map" else found.balanced_accuracy - balanced_limit
        spent = float(distortion / learned.budget)
        rows.append({"model": model, **goal, "progress": progress, "gap": float(gap), "spent": spent})
    return rows


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    keys = ["model", "metric", "sees_label"]
    points = [dict(zip(keys, case, strict=True), seed=seed) for seed in range(SEEDS) for case in CASES]
    runs = pd.DataFrame([row for rows in datadriven.sweep(measure, points, folder) for row in rows])
    table = runs.pivot_table("gap", keys, "progress", sort=False).add_prefix("mean gap at ")
    extremes = runs.groupby(keys).agg(
        largest_gap=("gap", "max"), least_spent=("spent", "min"), most_spent=("spent", "max")
    )
    click.echo(table.join(extremes).round(4).to_string())


if __name__ == "__main__":
    main()
