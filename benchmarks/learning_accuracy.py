"""How near `datadriven.fit` comes to the exact optima, on models that its recipe was not tuned on.

Run as `python -m benchmarks.learning_accuracy FOLDER`. It takes some minutes, and resumes from FOLDER.
"""

import math
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd

import datadriven
import gaussleak as gl
from datadriven.synthetic.published import FAMILY_OPTIMA


def twenty_dimensions() -> gl.MultivariateGaussian:
    rng = np.random.default_rng(20)
    mixing = rng.normal(size=(20, 40)) * np.geomspace(0.5, 2, 20)[:, None]
    return gl.MultivariateGaussian(0.5, np.zeros(20), rng.normal(0, 0.6, 20), mixing @ mixing.T / 40)


MODELS = {
    "p = 0.2, gap 6σ": gl.BinaryGaussian(0.2, -3, 3, 1),
    "p = 0.35, gap 2.5σ, σ = 40": gl.BinaryGaussian(0.35, 1000, 1100, 40),
    "p = 0.75, gap 10σ, σ = 0.0003": gl.BinaryGaussian(0.75, 0.002, -0.001, 0.0003),
    "three classes": gl.GaussianMixture([0.5, 0.3, 0.2], [-4, 0, 3], [1, 1.5, 0.7]),
    "20 dimensions": twenty_dimensions(),
}
# The budgets, as shares of the cost of moving all class means together.
SHARES = np.array([0.05, 0.25, 0.6])
SEEDS = 3


def measure(model: str, privatizer: str, metric: str, seed: int) -> list[dict]:
    """For each budget, the accuracy on fresh rows less the optimum's at the distortion found there."""
    law, rng = MODELS[model], np.random.default_rng(seed)
    x, c = law.sample(15_000, rng=rng)
    means = np.array([x[c == label].mean(0) for label in range(c.max() + 1)])
    budgets = SHARES * np.sum(means[c].var(0))
    options = {"privatizer": privatizer, "metric": metric, "held_out": 1 / 3, "progress": False}
    rows = []
    for learned in datadriven.fit_budgets(x, c, budgets=budgets, rng=rng, **options):
        privatize = partial(learned.privatize, rng=rng)
        if x.ndim == 2:
            fresh, labels = law.sample(30_000, rng=rng)
            z = privatize(fresh, labels)
            distortion = np.square(z - fresh).sum(1).mean()
            gap = gl.audit(z, labels, columns=False, rng=rng).accuracy
            gap -= gl.optimal_multivariate(*law, distortion).map_accuracy()
        else:
            found = gl.evaluate(privatize, law, n=400_000, rng=rng)
            distortion = found.distortion
            if privatizer in FAMILY_OPTIMA:
                gap = found.map_accuracy - FAMILY_OPTIMA[privatizer](*law, distortion).map_accuracy()
            elif metric == "map":
                gap = found.map_gap
            else:
                gap = found.balanced_accuracy - math.exp(found.leakage_limit) / len(means)
        case = {"model": model, "privatizer": privatizer, "metric": metric}
        rows.append(case | {"gap": float(gap), "spent": float(distortion / learned.budget)})
    return rows


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    skewed, *untuned, wide = MODELS
    cases = [(model, "residual", metric) for model in untuned for metric in ("map", "maximal_leakage")]
    cases += [(wide, "residual", "map"), *((skewed, name, "map") for name in FAMILY_OPTIMA)]
    keys = ["model", "privatizer", "metric"]
    points = [dict(zip(keys, case, strict=True), seed=seed) for case in cases for seed in range(SEEDS)]
    runs = pd.DataFrame([row for rows in datadriven.sweep(measure, points, folder) for row in rows])
    click.echo(runs.groupby(keys, sort=False).agg(["mean", "min", "max"]).round(4).to_string())


if __name__ == "__main__":
    main()
