"""Learning a privatizer from arrays: split, learn, calibrate, audit."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import ArrayLike

from datadriven.adversarial import trained_games
from datadriven.calibration import calibrate
from datadriven.coordinates import Coordinates, PrincipalAxes
from datadriven.laws import Law, as_law
from datadriven.learned import Privatizer
from datadriven.networks import precision
from datadriven.options import FitOptions
from datadriven.releases import CHUNK, Pipeline
from datadriven.samples import Sample
from datadriven.training import Game, Rows
from gaussleak.auditing import audit
from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, Seed

MOST_COLUMNS = 5000
COSTED_ROWS, DRAWS = 50_000, 4


def fit(x: ArrayLike, c: ArrayLike, *, budget: float, rng: Seed = None, **options: Any) -> Privatizer:
    """Learn to release `x` so as to hide the labels `c`, within a mean distortion of `budget`."""
    budget = checks.scalar("budget", checks.positive("budget", budget))
    (result,) = fit_budgets(x, c, budgets=[budget], rng=rng, **options)
    if result.distortion > budget + 3 * (result.distortion_error or 0):
        raise RuntimeError(
            f"training ended at a distortion of {result.distortion:.4g}, over the budget of {budget:.4g}. "
            "Raise the budget, or train for longer; fit_budgets returns such a privatizer as it is."
        )
    return result


def fit_budgets(
    x: ArrayLike, c: ArrayLike, *, budgets: Sequence[float], rng: Seed = None, **options: Any
) -> list[Privatizer]:
    """`fit` for several budgets at once, in one pass. It returns each privatizer even if it overspends."""
    chosen, source = FitOptions(**options), checks.generator(rng)
    amounts = checks.dimensions("budgets", checks.positive("budgets", budgets), 1)
    if chosen.own_modules and len(amounts) > 1:
        raise ValueError(f"modules of your own take one budget at a time, got {len(amounts)} budgets")
    sample = Sample.of(x, c, chosen.y, chosen.held_out, source)
    if chosen.network != "own":
        checks.count("the number of columns of x", sample.x[0].size, most=MOST_COLUMNS)
    coordinates = (PrincipalAxes if chosen.whitened else Coordinates).of(
        torch.tensor(sample.x[sample.training])
    )
    values = sample.x if chosen.rebuilds else coordinates.guarded(sample.x, source, chosen.allow_discrete)
    rows = Rows(
        coordinates.inside(torch.tensor(values), torch.float64), *map(torch.tensor, (sample.c, sample.y))
    )
    training, held_out = (rows.take(torch.tensor(part)) for part in (sample.training, sample.held_out))
    games = trained_games(training, held_out, coordinates, amounts, chosen, source)
    results = []
    for budget, (game, accuracy) in zip(amounts.tolist(), games, strict=True):
        pipeline = Pipeline(game.privatizer, game.decoder, coordinates, chosen.rebuilds)
        parts = [part.cast(precision(game.privatizer)) for part in (held_out, training)]
        share = 1.0 if chosen.rebuilds else _share(game, parts, budget, chosen.sees_label)
        pipeline.share.fill_(share)
        costs, labels = _costs(game, parts[0], share, chosen.sees_label), sample.c[sample.held_out]
        z = pipeline(values[sample.held_out], labels * chosen.sees_label, source)
        results.append(
            Privatizer(
                name=chosen.network,
                classes=sample.classes,
                shape=values.shape[1:],
                columns=sample.columns,
                sees_label=chosen.sees_label,
                budget=budget,
                distortion=float(costs.mean()),
                distortion_error=float(costs.std() / math.sqrt(len(costs))),
                audit=audit(z, labels, columns=False, rng=source),
                adversary_accuracy=accuracy,
                modules=pipeline,
            )
        )
    return results


@torch.no_grad()
def _costs(game: Game, rows: Rows, share: float, sees_label: bool) -> FloatArray:
    noise, costs = torch.Generator().manual_seed(0), []
    for index in torch.arange(min(len(rows.x), COSTED_ROWS)).split(CHUNK):
        chunk = rows.take(index)
        law = as_law(game.privatizer(chunk.x, chunk.c * sees_label)).restrained(chunk.x, share)
        costs.append(game.cost(*law.draw(chunk.x, DRAWS, noise), chunk))
    return torch.cat(costs).double().numpy()


@torch.no_grad()
def _share(game: Game, parts: Sequence[Rows], budget: float, sees_label: bool) -> float:
    x, c, _ = parts[0].take(torch.arange(2))
    law = as_law(game.privatizer(x, c * sees_label))
    if type(law) is not Law or law.mean.shape != x.shape:
        return 1.0
    return calibrate(lambda s: max(_costs(game, r, s, sees_label).mean() for r in parts), budget, 0, 1) or 1.0
