"""One point of a trade-off curve: learn a privatizer, release the images, and attack the release."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import torch
from scipy.stats import binomtest
from torch import Tensor

from datadriven.coordinates import Coordinates
from datadriven.games import Rows, squared_error, task_loss
from datadriven.images.attackers import MOST_AUDITED_ROWS, Draw, attack, public_accuracy, within
from datadriven.images.baselines import BASELINES, ImageMap, balanced_groups
from datadriven.images.data import ImageSet, ImageSplit
from datadriven.images.problem import Decoded, Problem
from datadriven.images.saved import build, describe
from datadriven.learned import Privatizer
from datadriven.releases import CHUNK, Pipeline
from datadriven.training import seeded
from gaussleak.inputs.arrays import Seed

Record = dict[str, Any]
MOST_MISTAKES = 10


def run_point(
    images: ImageSet,
    out: Path,
    device: str,
    *,
    model: str,
    variant: str,
    budget: float,
    changes: dict[str, Any],
    narrower: int,
    seed: int,
    code_only: bool,
    digest: str,
) -> Record:
    """Learn, save and attack a model or a baseline.

    `changes` alters a preset's recipe, and `digest` stands for the images in the name of the point.
    """
    data, rng = images.split(seed), np.random.default_rng([seed, 1])
    problem = Problem.of(data.training, variant, narrower)
    if model in BASELINES:
        problem = replace(problem, variant="reconstruction")
        return measure(BASELINES[model](data.training.x, budget), problem, data, seed, device)
    with seeded(rng):
        module = build(model, problem)
        if changes:
            module.recipe = replace(module.recipe, **changes)
        diagnostic = module.learn(data, budget, device, rng)
    record = measure(module.cpu().eval(), problem, data, seed, device, code_only)
    key = joblib.hash([variant, budget, changes, narrower, seed, digest])[:8]
    file = f"privatizers/{model}-{budget:g}-{key}.safetensors"
    figures = {name: record[name] for name in ("distortion", "distortion_error")}
    as_privatizer(model, module, budget=budget, adversary_accuracy=diagnostic, **figures).save(out / file)
    return record | {"training_adversary": diagnostic, "file": file}


def as_privatizer(name: str, model: Any, **figures: Any) -> Privatizer:
    """A trained model as a mechanism, with any of a `Privatizer`'s figures."""
    description = describe(name, model.problem)
    modules = Pipeline(model, None, Coordinates(description["shape"]), rebuilds=True)
    return Privatizer(**description, **figures, modules=modules)


def run_groups(images: ImageSet, *, seed: int, digest: str) -> list[Record]:
    """The exact trade-off of balanced groups on the test rows."""
    return balanced_groups(images.split(seed).test, seed)


@torch.no_grad()
def released(model: ImageMap, rows: Rows, rng: Seed) -> tuple[Tensor, Decoded]:
    """One code for each row, and what is decoded from it."""
    rng, parts = np.random.default_rng(rng), []
    for x, c in zip(rows.x.split(CHUNK), rows.c.split(CHUNK), strict=True):
        law = model(x, c)
        code = law.code(rng)
        parts.append((code, *law.decode(code)))
    codes, *rest = zip(*parts, strict=True)
    return torch.cat(codes), Decoded(*(None if part[0] is None else torch.cat(part) for part in rest))


def measure(
    model: ImageMap,
    problem: Problem,
    data: ImageSplit,
    seed: int,
    device: str = "cpu",
    code_only: bool = False,
) -> Record:
    """Privacy, distortion and utility, all on one release of the test rows."""
    (x, c, y), rng = data.test, np.random.default_rng([seed, 2])
    code, decoded = released(model, data.test, seed)
    record = _distortions(problem, decoded, x, y)

    def codes(x: Tensor, c: Tensor) -> Draw:
        return model(x, c).code

    def images(x: Tensor, c: Tensor) -> Draw:
        return partial(model(x, c).sample, x)

    encode, z = codes, code
    if decoded.image is not None and decoded.logits is None and not code_only:
        encode, z = images, decoded.image
    if code_only:
        data = within(data, MOST_AUDITED_ROWS)
    scores, guesses = attack(encode, data, z, device, rng, audit=not code_only)
    if z.shape != code.shape:
        record["code_accuracy"] = max(attack(codes, data, code, device, rng, audit=False)[0].values())
    if y.any():
        public = public_accuracy(encode, data, z, rng)
        record |= _with_interval(public, len(y), "public_")
    attacker = max(scores, key=scores.__getitem__)
    return (
        record
        | _with_interval(scores[attacker], len(c))
        | {
            "attacker": attacker,
            "chance": int(c.bincount().max()) / len(c),
            "released": "image" if z.ndim == 3 else "Z",
            "mistakes": torch.nonzero(guesses != c)[:MOST_MISTAKES, 0].tolist(),
        }
    )


def _distortions(problem: Problem, decoded: Decoded, x: Tensor, y: Tensor) -> Record:
    costs = problem.distortion(decoded, x, y)
    record = {"distortion": costs.mean(), "distortion_error": costs.std() / math.sqrt(len(x))}
    if decoded.image is not None:
        errors = squared_error(decoded.image, x, y)
        record |= {"squared_error": errors.mean(), "untouched": (errors == 0).float().mean()}
    if decoded.logits is not None:
        record["cross_entropy"] = task_loss(decoded.logits, x, y).mean()
    return {name: float(value) for name, value in record.items()}


def _with_interval(accuracy: float, rows: int, prefix: str = "") -> Record:
    """An accuracy with its 95% Clopper-Pearson interval."""
    low, high = binomtest(round(accuracy * rows), rows).proportion_ci()
    return {f"{prefix}accuracy": accuracy, f"{prefix}low": low, f"{prefix}high": high}
