"""Train every privatizer with every loss, measure each by simulation, and write the tables and figures."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import stats

import gaussleak as gl
from datadriven.fitting import fit_budgets
from datadriven.losses import LOSSES
from datadriven.privatizers import PRIVATIZERS
from datadriven.recipes import DEFAULT, PAPER, Recipe
from datadriven.sweeps import sweep
from datadriven.synthetic import figures
from datadriven.synthetic.algorithm1 import ENCODERS, Run, RunStack
from datadriven.synthetic.published import (
    BUDGETS,
    FAMILY_OPTIMA,
    HELD_OUT_ROWS,
    MODEL,
    TRAINING_ROWS,
    optimum,
    published,
)
from datadriven.training import checked_device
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
    """Repeat section VI-A of Xiao & Khisti, and set each result against the exact optimum.

    Parameters
    ----------
    out : str or Path
        The folder for runs.csv, table.csv, synthetic.png and curves.png. Finished runs are kept in
        `out/points`, and a second call runs only those that are missing.
    recipe : Recipe
        How to train. With `PAPER`, at any number of epochs, the paper's three privatizers train as one batch.
    privatizers, losses, budgets : sequences
        Every combination of them is run.
    seeds : int
        The number of repeats, each on data of its own.
    jobs : int, optional
        joblib's `n_jobs`. None follows `joblib.parallel_config`.
    device : str
        "cpu" or "cuda".

    Returns
    -------
    pandas.DataFrame
        The means over seeds, then the published Table I. `gap` is the accuracy less the optimum of the
        privatizer's family, and `gap_margin` is half the width of its 95% interval.

    Examples
    --------
    >>> from dataclasses import replace
    >>> from datadriven import PAPER
    >>> one_run = {"privatizers": ["affine"], "losses": ["sibson"], "budgets": [2], "seeds": 1}
    >>> table = reproduce("out", recipe=replace(PAPER, epochs=1), **one_run)
    >>> table.source.value_counts().to_dict()
    {'published': 31, 'measured': 1}
    """
    budgets = sorted(set(checks.dimensions("budgets", checks.positive("budgets", budgets), 1).tolist()))
    names = [checks.choice("privatizer", name, PRIVATIZERS) for name in dict.fromkeys(privatizers)]
    losses = [checks.choice("loss", loss, LOSSES) for loss in dict.fromkeys(losses)]
    repeats, folder = range(checks.count("seeds", seeds, 1)), Path(out, "points")
    device = str(checked_device(device))
    batched = [name for name in names if name in ENCODERS and replace(recipe, epochs=PAPER.epochs) == PAPER]
    batches = (
        [{"runs": [*product(batched, losses, repeats, budgets)], "epochs": recipe.epochs}] if batched else []
    )
    points = [
        {
            "privatizer": name,
            "recipe": asdict(_fitted_to(name, loss, recipe)),
            "seed": seed,
            "budgets": budgets,
        }
        for name, loss, seed in product(names, losses, repeats)
        if name not in batched
    ]
    results = sweep(partial(run_algorithm1, device=device), batches, folder)
    results += sweep(partial(run_point, device=device), points, folder, jobs=jobs)
    runs = _with_optima(pd.DataFrame([row for rows in results for row in rows]))
    groups = runs.drop(columns="seed").groupby(["privatizer", "loss", "budget"], sort=False)
    margin = stats.t.ppf(0.975, seeds - 1) * groups.gap.sem()
    means = groups.mean().assign(gap_margin=margin, worst_gap=groups.gap.max()).reset_index()
    printed = _with_optima(published()).assign(source="published")
    table = pd.concat([means.assign(source="measured"), printed])
    table = table[["source", *means.columns]].reset_index(drop=True)

    gl.write_table(runs.round(5), Path(out, "runs.csv"))
    gl.write_table(table.round(5), Path(out, "table.csv"))
    gl.plots.save(
        figures.comparison(pd.concat([runs.assign(source="measured"), printed])), Path(out, "synthetic.png")
    )
    gl.plots.save(figures.curves(table), Path(out, "curves.png"))
    return table


def run_point(
    privatizer: str, recipe: dict[str, Any], seed: int, budgets: list[float], device: str = "cpu"
) -> list[dict[str, Any]]:
    """One row for each budget."""
    rng = np.random.default_rng(seed)
    x, c = MODEL.sample(TRAINING_ROWS + HELD_OUT_ROWS, rng=rng)
    options: dict[str, Any] = {"held_out": HELD_OUT_ROWS / len(x), "device": device, "progress": False}
    fitted = fit_budgets(
        x, c, budgets=budgets, recipe=Recipe(**recipe), privatizer=privatizer, rng=rng, **options
    )
    return [
        _measured(Run(privatizer, recipe["loss"], seed, budget), partial(learned.privatize, rng=rng), rng)
        | {"audited_accuracy": learned.audit and learned.audit.accuracy}
        | {"adversary_accuracy": learned.adversary_accuracy}
        for budget, learned in zip(budgets, fitted, strict=True)
    ]


def run_algorithm1(
    runs: list[tuple[str, str, int, float]], epochs: int | None, device: str
) -> list[dict[str, Any]]:
    """One row for each run. The adversary's accuracy is on the validation rows, as the paper reports it."""
    stack, rng = RunStack([Run(*run) for run in runs]).to(device), np.random.default_rng(0)
    samples = [MODEL.sample(TRAINING_ROWS + HELD_OUT_ROWS, rng=run.seed) for run in stack.runs]
    training = torch.tensor(np.array(samples)[:, :, None, :TRAINING_ROWS], dtype=torch.float32, device=device)
    stack.learn(training[:, 0], training[:, 1], replace(PAPER, epochs=epochs), rng)
    rows = []
    for single, (x, c) in zip(stack.singles(), samples, strict=True):
        right = single.outcomes(x, c, rng)[1] == c
        row = _measured(single.runs[0], partial(_release, single, rng), rng)
        rows.append(row | {"adversary_accuracy": right[TRAINING_ROWS:].mean()})
    return rows


def _release(single: RunStack, rng: np.random.Generator, x: np.ndarray, c: np.ndarray) -> np.ndarray:
    return single.outcomes(x, c, rng)[0]


def _measured(run: Run, privatize: Callable[..., Any], rng: np.random.Generator) -> dict[str, Any]:
    """A run with its distortion and its fresh attacker's accuracy, on new draws from the model."""
    found = gl.evaluate(privatize, MODEL, n=SIMULATED_ROWS, rng=rng)
    figures = {"distortion": found.distortion, "accuracy": found.map_accuracy}
    return run._asdict() | figures | {"accuracy_error": found.map_accuracy_error}


def _fitted_to(privatizer: str, loss: str, recipe: Recipe) -> Recipe:
    # The affine privatizers have two or three numbers to learn.
    rounds = max(1, recipe.rounds // 3) if privatizer in FAMILY_OPTIMA else recipe.rounds
    return replace(recipe, loss=loss, rounds=rounds)


def _with_optima(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the least accuracy that each row's family reaches at its distortion, and the gap to that."""
    optima = list(map(optimum, rows.privatizer, rows.distortion))
    return rows.assign(optimum=optima, gap=rows.accuracy - optima)
