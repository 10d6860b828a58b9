"""One point of a trade-off curve: learn a privatizer, release the images, and audit the release."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import torch
from torch import Tensor

from datadriven.images.attackers import attack, panels
from datadriven.images.base import Output, Problem, apply
from datadriven.images.baselines import BASELINES, raw
from datadriven.images.data import Split
from datadriven.images.saved import MODELS, save
from datadriven.training import seeded, squared_error, task_loss

Row = dict[str, Any]


def run_model(
    data: Split,
    out: Path,
    device: str,
    *,
    model: str,
    variant: str,
    budget: float,
    changes: dict[str, Any],
    seed: int,
    digest: str,
) -> Row:
    """Learn, save and audit a model. `changes` alters a preset's recipe, and `digest` stands for the data."""
    rng, problem = np.random.default_rng(seed), Problem.of(data, variant)
    with seeded(rng):
        privatizer = MODELS[model](problem)
        if privatizer.preset:
            privatizer.preset = replace(privatizer.preset, **changes)
        diagnostic = privatizer.learn(data, budget, device, rng)
    privatizer.cpu().eval()
    file = f"privatizers/{model}-{budget:g}-{joblib.hash([variant, budget, changes, seed, digest])[:8]}"
    save(privatizer, model, out / f"{file}.safetensors")

    images = data.joined()
    output = apply(privatizer, images.x, images.c, rng)
    row = measure(output, data, device, rng, learned=True)
    if output.code is not None and output.code is not output.released:
        row["code_accuracy"] = _best_attack(output.code, data, device, rng, learned=True)["accuracy"]
    distortion = problem.distortion(_tested(output, data), data.test.x, data.test.y)
    return row | {
        "distortion": float(distortion.mean()),
        "training_adversary": diagnostic,
        "file": f"{file}.safetensors",
    }


def run_baseline(
    data: Split, device: str, *, model: str, budget: float, seed: int, digest: str
) -> Row | None:
    """Audit a baseline, or the "raw" images. None if the baseline does not apply at this budget."""
    rng, images = np.random.default_rng(seed), data.joined()
    privatizer = BASELINES.get(model, raw)(data, budget, rng)
    if privatizer is None:
        return None
    output = apply(privatizer, images.x, images.c, rng)
    return measure(output, data, device, rng, learned=model.startswith("optimal"))


def _tested(output: Output, data: Split) -> Output:
    return Output(*(None if part is None else part[-len(data.test.x) :] for part in output))


def measure(output: Output, data: Split, device: str, rng: np.random.Generator, learned: bool) -> Row:
    """Privacy, distortion and utility, all on the test rows."""
    (x, _, y), (_, image, logits), z = data.test, _tested(output, data), output.released
    row = {"released": "image" if z.ndim == 3 else "Z", **_best_attack(z, data, device, rng, learned)}
    if image is not None:
        errors = squared_error(image, x, y)
        row |= {"squared_error": float(errors.mean()), "untouched": float((errors == 0).float().mean())}
    if logits is not None:
        row["cross_entropy"] = float(task_loss(logits, x, y).mean())
    if y.any():
        public = attack(z, torch.cat([part.y for part in data]), len(y), panels(z, device)[0], rng)
        row["public_accuracy"] = public.accuracy
        row["public_low"], row["public_high"] = public.accuracy_interval
    return row


def _best_attack(z: Tensor, data: Split, device: str, rng: np.random.Generator, learned: bool) -> Row:
    """The best of the audits that train on all rows but the test's, or on the spare rows alone.

    A privatizer may treat the rows that it learned from unlike new ones, and so mislead the first kind.
    """
    c, tested = torch.cat([part.c for part in data]), len(data.test.c)
    starts = [0, len(data.fit.c)] if learned else [0]
    reports = [
        attack(z[start:], c[start:], tested, panel, rng)
        for start in starts
        for panel in panels(z[start:], device)
    ]
    best = max(reports, key=lambda report: report.accuracy)
    low, high = best.accuracy_interval
    return {
        "accuracy": best.accuracy,
        "low": low,
        "high": high,
        "chance": best.chance_accuracy,
        "attacker": best.attacker,
    }
