"""Train every privatizer with every loss, measure each by simulation, and write the tables and figures."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gaussleak as gl
from datadriven.fitting import fit_budgets
from datadriven.losses import LOSSES
from datadriven.privatizers import PRIVATIZERS
from datadriven.recipes import DEFAULT, Recipe
from datadriven.sweeps import sweep
from datadriven.synthetic import figures
from datadriven.synthetic.published import (
    BUDGETS,
    FAMILY_OPTIMA,
    HELD_OUT_ROWS,
    MODEL,
    TRAINING_ROWS,
    optimum,
    published,
)
from gaussleak.inputs import checks

SIMULATED_ROWS = 400_000


def reproduce(
    out: str | Path,
    *,
    recipe: Recipe = DEFAULT,
    privatizers: Sequence[str] = PRIVATIZERS,
    losses: Sequence[str] = LOSSES,
    budgets: Sequence[float] = BUDGETS,
    seeds: int = 3,
    jobs: int | None = None,
    device: str = "cpu",
) -> pd.DataFrame:
    """Write runs.csv, table.csv, synthetic.png and curves.png into the folder `out`, and return the table.

    A point of the sweep is one privatizer, loss and seed, at all budgets. Finished points are kept in
    `out/points`, and a second call runs only those that are missing.
    """
    budgets = sorted(set(checks.dimensions("budgets", checks.positive("budgets", budgets), 1).tolist()))
    points = [
        {
            "privatizer": name,
            "recipe": asdict(_fitted_to(name, loss, recipe)),
            "seed": seed,
            "budgets": budgets,
        }
        for name in dict.fromkeys(checks.choice("privatizer", name, PRIVATIZERS) for name in privatizers)
        for loss in dict.fromkeys(losses)
        for seed in range(checks.count("seeds", seeds, 1))
    ]
    results = sweep(partial(run_point, device=device), points, Path(out, "points"), jobs=jobs)
    runs = _with_optima(pd.DataFrame([row for rows in results for row in rows]))
    groups = runs.drop(columns="seed").groupby(["privatizer", "loss", "budget"], sort=False)
    means = groups.mean().assign(worst_gap=groups.gap.max()).reset_index()
    table = pd.concat([means.assign(source="measured"), _with_optima(published()).assign(source="published")])
    table = table[["source", *means.columns]].reset_index(drop=True)

    gl.write_table(runs.round(5), Path(out, "runs.csv"))
    gl.write_table(table.round(5), Path(out, "table.csv"))
    gl.plots.save(figures.comparison(table), Path(out, "synthetic.png"))
    gl.plots.save(figures.curves(table), Path(out, "curves.png"))
    return table


def run_point(
    privatizer: str, recipe: dict[str, Any], seed: int, budgets: list[float], device: str = "cpu"
) -> list[dict[str, Any]]:
    """One row for each budget. `accuracy` and `distortion` are `gaussleak.evaluate`'s, on fresh draws."""
    rng = np.random.default_rng(seed)
    x, c = MODEL.sample(TRAINING_ROWS + HELD_OUT_ROWS, rng=rng)
    options: dict[str, Any] = {"held_out": HELD_OUT_ROWS / len(x), "device": device, "progress": False}
    rows = []
    for learned in fit_budgets(
        x, c, budgets=budgets, recipe=Recipe(**recipe), privatizer=privatizer, rng=rng, **options
    ):
        found = gl.evaluate(partial(learned.privatize, rng=rng), MODEL, n=SIMULATED_ROWS, rng=rng)
        rows.append(
            {
                "privatizer": privatizer,
                "loss": recipe["loss"],
                "seed": seed,
                "budget": learned.budget,
                "distortion": found.distortion,
                "accuracy": found.map_accuracy,
                "accuracy_error": found.map_accuracy_error,
                "audited_accuracy": learned.audit.accuracy,
                "adversary_accuracy": learned.adversary_accuracy,
            }
        )
    return rows


def _fitted_to(privatizer: str, loss: str, recipe: Recipe) -> Recipe:
    # The affine privatizers have two or three numbers to learn.
    rounds = max(1, recipe.rounds // 3) if privatizer in FAMILY_OPTIMA else recipe.rounds
    return replace(recipe, loss=loss, rounds=rounds)


def _with_optima(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the least accuracy that each row's family reaches at its distortion, and the gap to that."""
    optima = list(map(optimum, rows.privatizer, rows.distortion))
    return rows.assign(optimum=optima, gap=rows.accuracy - optima)
