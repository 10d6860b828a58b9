"""A whole experiment: the sweep over models and budgets and its tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from datadriven.images.baselines import BASELINES
from datadriven.images.data import FOLDS, ImageSet
from datadriven.images.experiment import run_groups, run_point
from datadriven.images.saved import MODELS
from datadriven.images.statistics import differences, summary
from datadriven.sweeps import sweep
from gaussleak.files import replacing

COLUMNS = (
    *("model", "budget", "seed", "distortion", "accuracy", "low", "high", "chance", "attacker", "released"),
    *("code_accuracy", "training_adversary", "public_accuracy", "public_low", "public_high"),
    *("squared_error", "cross_entropy", "untouched", "file"),
)
# Where the budget is no squared error, the baselines spend these shares of the variance.
SHARES = (0.3, 0.6, 0.9)


@dataclass(frozen=True)
class Study:
    """What to run. `losses`, `alphas` and the recipe's fields in `schedule` apply to the papers' presets."""

    models: Sequence[str]
    budgets: Sequence[float]
    losses: Sequence[str]
    alphas: Sequence[float]
    schedule: dict[str, Any]
    variant: str
    seeds: Sequence[int]
    baselines: bool
    code_only: bool
    narrower: int

    def curves(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """Each curve's name, its model, and the changes to that model's recipe."""
        for model in self.models:
            preset = getattr(MODELS[model], "recipe", None)
            if preset is None:
                yield model, model, {}
                continue
            for loss in self.losses or [preset.loss]:
                for alpha in self.alphas if loss == "sibson" else [preset.alpha]:
                    name = f"{model} {loss}" + (f" {alpha:g}" if loss == "sibson" else "")
                    yield name, model, {"loss": loss, "alpha": alpha, "first_alpha": None, **self.schedule}

    def points(self, images: ImageSet) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each point's curve, and its arguments for `run_point`."""
        for seed in self.seeds:
            shared = {
                "variant": self.variant,
                "seed": seed,
                "code_only": self.code_only,
                "narrower": self.narrower,
            }
            for (name, model, changes), budget in product(self.curves(), self.budgets):
                yield name, {"model": model, "budget": budget, "changes": changes, **shared}
            budgets = self.budgets
            if self.variant != "reconstruction":
                budgets = [float(f"{share * images.rows.x.var(0).sum():.2g}") for share in SHARES]
            for model in BASELINES if self.baselines else ():
                for budget in [0] if model == "raw" else budgets:
                    yield model, {"model": model, "budget": budget, "changes": {}, **shared}

    def run(self, images: ImageSet, out: Path, device: str, jobs: int) -> tuple[pd.DataFrame, ...]:
        """Every run, the means over seeds and the learned models' differences, which go to `out`.

        Points found there are not run again.
        """
        (out / "privatizers").mkdir(parents=True, exist_ok=True)
        digest = joblib.hash([images.sizes, *(part.numpy() for part in images.rows)])
        names, points = zip(
            *((name, point | {"digest": digest}) for name, point in self.points(images)), strict=True
        )
        results = sweep(partial(run_point, images, out, device), points, out / "points", jobs=jobs)
        records = [
            point | result | {"model": name}
            for name, point, result in zip(names, points, results, strict=True)
        ]
        if self.baselines and self.variant == "reconstruction":
            first = {"seed": self.seeds[0], "digest": digest}
            (groups,) = sweep(partial(run_groups, images), [first], out / "points")
            records += [record | first | {"model": "balanced groups"} for record in groups]
        runs = pd.DataFrame(records, columns=[*COLUMNS, "mistakes"])
        if self.variant != "reconstruction":
            # The baselines' squared error is not what this budget limits.
            runs.loc[runs.file.isna(), "distortion"] = np.nan
        means, gaps = summary(runs, 1 if images.sizes else FOLDS), differences(runs.dropna(subset="file"))
        for name, table in (("results", runs[[*COLUMNS]]), ("summary", means), ("differences", gaps)):
            with replacing(out / f"{name}.csv") as scratch:
                table.to_csv(scratch, index=False, float_format="%.4g")
        return runs, means, gaps
