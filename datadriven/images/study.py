"""A whole experiment: the sweep over models and budgets and its table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from datadriven.images.baselines import BASELINES
from datadriven.images.data import Split
from datadriven.images.experiment import run_baseline, run_model
from datadriven.images.saved import MODELS
from datadriven.sweeps import sweep
from gaussleak.files import replacing

COLUMNS = (
    *("model", "budget", "distortion", "accuracy", "low", "high", "chance", "attacker", "released"),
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
    baselines: bool
    seed: int

    def entrants(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """Each curve's name, its model, and the changes to that model's recipe."""
        for model in self.models:
            preset = MODELS[model].preset
            if preset is None:
                yield model, model, {}
                continue
            for loss in self.losses or [preset.loss]:
                for alpha in self.alphas if loss == "sibson" else [preset.alpha]:
                    name = f"{model} {loss}" + (f" {alpha:g}" if loss == "sibson" else "")
                    yield name, model, {"loss": loss, "alpha": alpha, "first_alpha": None, **self.schedule}

    def run(self, data: Split, out: Path, device: str, jobs: int) -> pd.DataFrame:
        """Write the privatizers and results.csv to `out`. Points that are already there are not run again."""
        (out / "privatizers").mkdir(parents=True, exist_ok=True)
        digest = joblib.hash([array.numpy() for part in data for array in part])
        shared, names, points = {"seed": self.seed, "digest": digest}, [], []
        for name, model, changes in self.entrants():
            for budget in self.budgets:
                names.append(name)
                points.append({"model": model, "variant": self.variant, "budget": budget, "changes": changes})
        rows = sweep(
            partial(run_model, data, out, device), [p | shared for p in points], out / "points", jobs=jobs
        )

        if self.baselines:
            budgets = self.budgets
            if self.variant != "reconstruction":
                budgets = [float(f"{share * data.variance:.2g}") for share in SHARES]
            simple = [{"model": model, "budget": budget} for model in BASELINES for budget in budgets]
            simple.append({"model": "raw", "budget": 0})
            rows += sweep(
                partial(run_baseline, data, device), [p | shared for p in simple], out / "points", jobs=jobs
            )
            names, points = names + [str(point["model"]) for point in simple], points + simple

        found = zip(names, points, rows, strict=True)
        records = [{"model": name, "budget": point["budget"], **row} for name, point, row in found if row]
        table = pd.DataFrame(records, columns=COLUMNS)
        if self.variant == "reconstruction":
            table["distortion"] = table.squared_error
        with replacing(out / "results.csv") as scratch:
            table.to_csv(scratch, index=False, float_format="%.4g")
        return table
