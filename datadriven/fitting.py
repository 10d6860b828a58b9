"""Learning a privatizer from arrays: split, train, calibrate, audit."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from datadriven.adversaries import adversary_for
from datadriven.calibration import affordable_share, row_costs
from datadriven.frames import Frame, Whitened
from datadriven.laws import as_law
from datadriven.learned import CHUNK, Privatizer, Release, as_rows, coded, column_names
from datadriven.networks import Layout
from datadriven.privatizers import PRIVATIZERS, Statistics, build, unstacked
from datadriven.recipes import DEFAULT, RECIPES, Recipe
from datadriven.smoothing import smoothed
from datadriven.training import Distortion, Game, Rows, checked_device, train
from gaussleak.auditing import audit
from gaussleak.inputs import checks
from gaussleak.inputs.arrays import IntArray, Seed

FEWEST_OF_A_CLASS = 10
FEWEST_HELD_OUT = 4
MOST_COLUMNS = 5000
MOST_VARIANCES = 1.25
# The second attempt, for a run of the default recipe that stalls.
GENTLE = replace(DEFAULT, rate=DEFAULT.rate / 3)


def fit(
    x: ArrayLike,
    c: ArrayLike,
    *,
    budget: float,
    metric: str = "map",
    recipe: str | Recipe = "default",
    rng: Seed = None,
    **options: Any,
) -> Privatizer:
    """Learn to release `x` so as to hide the labels `c`, within a mean distortion of `budget`.

    `x` has a number, a vector or an image for each row, in any units, and `c` has two or more labels of any
    type. The distortion is the squared error summed over a row. `metric` is "map" or "maximal_leakage", and
    `recipe` is "default", "paper" or a `Recipe`. The `options` are those of `fit_budgets`.

    Nothing here bounds the leak from above: read `.audit`, which bounds it from below. Raises RuntimeError
    if training diverges, or ends over the budget by more than sampling error.
    """
    budget = checks.scalar("budget", checks.positive("budget", budget))
    (result,) = fit_budgets(x, c, budgets=[budget], metric=metric, recipe=recipe, rng=rng, **options)
    if result.distortion > budget + 3 * result.distortion_error:
        raise RuntimeError(
            f"training ended at a distortion of {result.distortion:.4g}, over the budget of {budget:.4g}. "
            "Raise the budget, or train for longer; fit_budgets returns such a privatizer as it is."
        )
    return result


def fit_budgets(
    x: ArrayLike,
    c: ArrayLike,
    *,
    budgets: Sequence[float],
    metric: str = "map",
    recipe: str | Recipe = "default",
    privatizer: str | nn.Module | None = None,
    adversary: nn.Module | None = None,
    decoder: nn.Module | None = None,
    distortion: Distortion | None = None,
    y: ArrayLike | None = None,
    held_out: float = 0.25,
    allow_discrete: bool = False,
    device: str | torch.device = "cpu",
    progress: bool = True,
    rng: Seed = None,
) -> list[Privatizer]:
    """`fit` for several budgets at once, in one pass. It returns each privatizer even if it overspends.

    :param privatizer: "residual" (the default), "affine", "noisy", "encoder" (the paper recipe's default),
        or a module as in `Game`. Modules are copied, see x in its own units, and take one budget at a time.
    :param adversary: a module from Z to logits, for the labels in sorted order.
    :param decoder: a module that learns with the privatizer. Under the squared error its output is the
        release. Under a `distortion` of your own the release is Z, and the decoder only serves to score it.
    :param distortion: a function of (the decoder's output or Z, x, y) with a cost for each row, such as
        `task_loss`.
    :param y: what the distortion needs for each row besides x, such as a public label coded from 0.
    :param held_out: the share of each class that is kept from training, for the calibration and the audit.
    :param allow_discrete: accept whole numbers and repeated values, whose label a shift exposes.
    """
    values, source, device = as_rows("x", x), checks.generator(rng), checked_device(device)
    codes, classes = coded(c, len(values), least=2)
    amounts = checks.dimensions("budgets", checks.positive("budgets", budgets), 1)
    if not isinstance(recipe, Recipe):
        recipe = RECIPES[checks.choice("recipe", recipe, tuple(RECIPES))]
    paper = recipe.networks == "paper"
    if not all(isinstance(module, nn.Module | None) for module in (adversary, decoder)):
        raise ValueError("adversary and decoder must each be a torch module or None")
    privatizer, adversary, decoder = copy.deepcopy((privatizer, adversary, decoder))
    if isinstance(privatizer, nn.Module):
        name = "own"
    else:
        name = checks.choice("privatizer", privatizer or ("encoder" if paper else "residual"), PRIVATIZERS)
        checks.count("the number of columns of x", values[0].size, most=MOST_COLUMNS)
    own_modules = name == "own" or adversary is not None or decoder is not None
    if own_modules and len(amounts) > 1:
        raise ValueError(f"modules of your own take one budget at a time, got {len(amounts)} budgets")
    if y is not None and distortion is None:
        raise ValueError("y goes with a distortion that uses it, such as distortion=datadriven.task_loss")
    rebuilds = (name == "encoder" or decoder is not None) and distortion is None

    kept, held = _split(codes, held_out, source)
    whitened = not (paper or own_modules or distortion)
    frame = (Whitened if whitened else Frame).of(torch.tensor(values[kept]))
    if not rebuilds:
        values = frame.guarded(values, source, allow_discrete)
    labels = torch.tensor(codes)
    data = Rows(frame.inside(torch.tensor(values)), labels, labels if y is None else _targets(y, len(values)))
    training, testing = (data.take(torch.tensor(rows)) for rows in (kept, held))

    lessons = training
    if whitened:
        more_x, more_c = map(torch.tensor, smoothed(training.x.double().numpy(), codes[kept], source))
        lessons = Rows(more_x.float(), more_c, more_c)
    generator = torch.Generator().manual_seed(int(source.integers(2**63)))
    layout = Layout(len(amounts), training.x[0].numel(), len(classes), paper)
    # The variance of x buys full privacy, so a far larger budget would only spoil the data.
    aims = np.minimum(amounts, MOST_VARIANCES * values[kept].var(axis=0).sum()) if whitened else amounts
    # Under a distortion of unknown units, the built-in privatizers start as if the budget were ample.
    affordable = torch.tensor(aims) * (math.inf if distortion else 1)
    statistics = Statistics.of(training.x, training.c, affordable, frame.costs())
    if not isinstance(privatizer, nn.Module):
        privatizer, its_decoder = build(name, layout, generator)
        privatizer.prepare(statistics)
        decoder = decoder or its_decoder
    if adversary is None:
        adversary = adversary_for(privatizer, layout, training, statistics.pull, generator, source)
    game = Game(privatizer, adversary, decoder or nn.Identity(), distortion or frame.squared_error)
    train(
        game,
        *lessons,
        budget=aims,
        headroom=getattr(privatizer, "headroom", 1.0),
        metric=metric,
        recipe=recipe,
        device=device,
        progress=progress,
        rng=source,
    )

    game.modules().cpu()
    results, diagnostics = [], _adversary_accuracy(game, testing, len(amounts), source)
    for run, budget in enumerate(amounts.tolist()):
        single = replace(
            game, privatizer=unstacked(game.privatizer, run), decoder=unstacked(game.decoder, run)
        )
        release = Release(single.privatizer, single.decoder, frame, rebuilds)
        share = 1.0 if rebuilds else affordable_share(single, (testing, training), budget)
        costs = row_costs(single, testing, share)
        release.share.fill_(share)
        report = audit(release(values[held], codes[held], source), codes[held], columns=False, rng=source)
        figures = budget, float(costs.mean()), float(costs.std() / math.sqrt(len(costs)))
        results.append(
            Privatizer(
                name, classes, values.shape[1:], column_names(x), *figures, report, diagnostics[run], release
            )
        )
    for run, result in enumerate(results):
        if whitened and name == "residual" and recipe == DEFAULT and _stalled(result, metric):
            (results[run],) = fit_budgets(
                x, c, budgets=[result.budget], metric=metric, recipe=GENTLE, held_out=held_out,
                allow_discrete=allow_discrete, device=device, progress=progress, rng=source,
            )  # fmt: skip
    return results


def _stalled(result: Privatizer, metric: str) -> bool:
    """Whether most of the budget is unspent though the label shows: the classes have lost their overlap."""
    report = result.audit
    leaks = report.accuracy_interval[0] > report.chance_accuracy if metric == "map" else report.leak_found
    return leaks and result.distortion < result.budget / 2


def _split(codes: IntArray, held_out: float, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
    """The rows to train on and the rows held out, each in a random order, with every class in both."""
    checks.numbers("held_out", held_out, "above 0 and at most 0.8", lambda v: (v > 0) & (v <= 0.8))
    sizes = np.bincount(codes)
    if sizes.min() < FEWEST_OF_A_CLASS:
        raise ValueError(
            f"c must have at least {FEWEST_OF_A_CLASS} rows of each label, but the label at index "
            f"{np.argmax(codes == sizes.argmin())} has {sizes.min()}"
        )
    order, held = rng.permutation(len(codes)), np.zeros(len(codes), bool)
    for members in np.split(np.argsort(codes[order], kind="stable"), sizes.cumsum()[:-1]):
        held[members[: max(FEWEST_HELD_OUT, round(held_out * len(members)))]] = True
    return order[~held], order[held]


def _targets(y: ArrayLike, rows: int) -> Tensor:
    values = torch.tensor(as_rows("y", y))
    if values.shape[:1] != (rows,):
        raise ValueError(
            f"y must have one entry for each of the {rows} rows of x, got shape {(*values.shape,)}"
        )
    return values.long() if np.asarray(y).dtype.kind in "biu" else values.float()


@torch.no_grad()
def _adversary_accuracy(game: Game, rows: Rows, runs: int, rng: np.random.Generator) -> list[float]:
    """How often each run's training adversary is right about these rows."""
    x, c, _ = (torch.cat([part[:CHUNK]] * runs) for part in rows)
    guesses = game.adversary(as_law(game.privatizer(x, c)).sample(x, rng)).argmax(1)
    return (guesses == c).view(runs, -1).double().mean(1).tolist()
