"""Learning a privatizer from arrays: split, train, calibrate, audit."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from torch import Tensor, nn

from datadriven.adversaries import Dense, Table
from datadriven.frames import Frame, Whitened
from datadriven.laws import Law, as_law
from datadriven.learned import CHUNK, Privatizer, Release, coded, column_names
from datadriven.networks import Layout
from datadriven.privatizers import PRIVATIZERS, BuiltIn, Encoder, Statistics, build
from datadriven.recipes import RECIPES, Recipe
from datadriven.smoothing import smoothed
from datadriven.training import Distortion, Game, Rows, checked_device, train
from gaussleak.data.audit import audit
from gaussleak.mechanisms import guard
from gaussleak.numerics import checks
from gaussleak.numerics.arrays import FloatArray, IntArray, Seed

FEWEST_OF_A_CLASS = 10
FEWEST_HELD_OUT = 4
MOST_COLUMNS = 5000
SAMPLE_ROWS = 50_000
CALIBRATION_DRAWS = 4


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
    values, source, device = np.asarray(checks.finite("x", x)), checks.generator(rng), checked_device(device)
    if not values.ndim or not values.size:
        raise ValueError(f"x must be a non-empty array with one row for each label, got shape {values.shape}")
    codes, classes = coded(c, len(values), least=2)
    amounts = checks.dimensions("budgets", checks.positive("budgets", budgets), 1)
    if not isinstance(recipe, Recipe):
        recipe = RECIPES[checks.choice("recipe", recipe, tuple(RECIPES))]
    paper = recipe.networks == "paper"
    privatizer, adversary, decoder = copy.deepcopy((privatizer, adversary, decoder))
    if isinstance(privatizer, nn.Module):
        name = "own"
    else:
        name = checks.choice("privatizer", privatizer or ("encoder" if paper else "residual"), PRIVATIZERS)
        checks.count("the number of columns of x", values[0].size, most=MOST_COLUMNS)
    own_modules = name == "own" or adversary is not None or decoder is not None
    if own_modules and len(amounts) > 1:
        raise ValueError(f"modules of your own take one budget at a time, got {len(amounts)} budgets")
    rebuilds = (name == "encoder" or decoder is not None) and distortion is None

    kept, held = _split(codes, held_out, source)
    if (values[kept] == values[kept[0]]).all():
        raise ValueError("x must vary, but its rows are all the same")
    whitened = not (paper or own_modules or distortion)
    frame = Whitened.of(torch.tensor(values[kept])) if whitened else Frame()
    if not rebuilds:
        values = guard.continuous(values, source, allow_discrete=allow_discrete, moved=frame.varies)
    labels = torch.tensor(codes)
    data = Rows(frame.inside(torch.tensor(values)), labels, labels if y is None else _targets(y, len(values)))
    training, testing = (data.take(torch.tensor(rows), torch.device("cpu")) for rows in (kept, held))

    lessons = training
    if whitened:
        more_x, more_c = map(torch.tensor, smoothed(training.x.double().numpy(), codes[kept], source))
        lessons = Rows(more_x.float(), more_c, more_c)
    generator = torch.Generator().manual_seed(int(source.integers(2**63)))
    layout = Layout(len(amounts), training.x[0].numel(), len(classes), paper)
    # Under a distortion of unknown units, the built-in privatizers start as if the budget were ample.
    affordable = torch.tensor(amounts) * (math.inf if distortion else 1)
    statistics = Statistics.of(training.x, training.c, affordable, frame.costs(layout.columns))
    if not isinstance(privatizer, nn.Module):
        privatizer, its_decoder = build(name, layout, generator)
        privatizer.prepare(statistics)
        decoder = decoder or its_decoder
    if adversary is None:
        adversary = _adversary(privatizer, layout, statistics, training, generator, source)
    game = Game(privatizer, adversary, decoder or nn.Identity(), distortion or frame.squared_error)
    train(
        game,
        *lessons,
        budget=amounts,
        metric=metric,
        recipe=recipe,
        device=device,
        progress=progress,
        rng=source,
    )

    game.modules().cpu()
    results, diagnostics = [], _adversary_accuracy(game, testing, len(amounts), source)
    for run, budget in enumerate(amounts.tolist()):
        single = replace(game, privatizer=_single(game.privatizer, run), decoder=_single(game.decoder, run))
        release = Release(single.privatizer, single.decoder, frame, rebuilds)
        share, costs = _calibrate(single, budget, (testing, training), not rebuilds)
        release.share.fill_(share)
        report = audit(release(values[held], codes[held], source), codes[held], columns=False, rng=source)
        figures = budget, float(costs.mean()), float(costs.std() / math.sqrt(len(costs)))
        results.append(
            Privatizer(
                name, classes, values.shape[1:], column_names(x), *figures, report, diagnostics[run], release
            )
        )
    return results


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
    values = torch.tensor(np.asarray(checks.finite("y", y)))
    if values.shape[:1] != (rows,):
        raise ValueError(
            f"y must have one entry for each of the {rows} rows of x, got shape {(*values.shape,)}"
        )
    return values.long() if np.asarray(y).dtype.kind in "biu" else values.float()


@torch.no_grad()
def _adversary(
    privatizer: nn.Module,
    layout: Layout,
    statistics: Statistics,
    rows: Rows,
    generator: torch.Generator,
    rng: np.random.Generator,
) -> nn.Module:
    """The built-in adversary, set to the range that the release will have."""
    x, c = rows.x[:SAMPLE_ROWS], rows.c[:SAMPLE_ROWS]
    if not isinstance(privatizer, BuiltIn):
        x, c = x[:CHUNK], c[:CHUNK]
        return Dense(layout, as_law(privatizer.cpu().eval()(x, c)).sample(x, rng), generator)
    if isinstance(privatizer, Encoder) or not layout.nimble:
        return Dense(layout, x, generator)
    pull = statistics.pull[c].view_as(x)
    return Table(layout, torch.cat([x + part * pull for part in (0, 0, 0.25, 0.5, 0.75, 1)]))


@torch.no_grad()
def _adversary_accuracy(game: Game, rows: Rows, runs: int, rng: np.random.Generator) -> list[float]:
    """How often each run's training adversary is right about these rows."""
    x, c, _ = (torch.cat([part[:CHUNK]] * runs) for part in rows)
    guesses = game.adversary(as_law(game.privatizer(x, c)).sample(x, rng)).argmax(1)
    return (guesses == c).view(runs, -1).double().mean(1).tolist()


def _single(stack: nn.Module, run: int) -> nn.Module:
    """One run of a stack."""
    single = copy.deepcopy(stack).cpu()
    if isinstance(single, BuiltIn):
        single.layout = replace(single.layout, runs=1)
        for values in (*single.parameters(), *single.buffers()):
            values.data = values.data[run : run + 1].clone()
    return single


@torch.no_grad()
def _calibrate(game: Game, budget: float, parts: Sequence[Rows], movable: bool) -> tuple[float, FloatArray]:
    """The largest share (see `Law.restrained`) that keeps every part within the budget; the first's costs."""

    def costs(rows: Rows, share: float) -> Tensor:
        noise, chunks = torch.Generator().manual_seed(0), []
        for chunk in map(
            Rows._make,
            zip(*(part[:SAMPLE_ROWS].split(CHUNK // CALIBRATION_DRAWS) for part in rows), strict=True),
        ):
            law = as_law(game.privatizer(chunk.x, chunk.c)).restrained(chunk.x, share)
            chunks.append(game.cost(*law.draw(chunk.x, CALIBRATION_DRAWS, noise), chunk).double())
        return torch.cat(chunks)

    def excess(share: float) -> float:
        return max(float(costs(rows, share).mean()) for rows in parts) / budget - (1 - 1e-6)

    x, c, _ = (part[:2] for part in parts[0])
    law = as_law(game.privatizer(x, c))
    movable = movable and type(law) is Law and law.mean.shape == x.shape
    share = brentq(excess, 0, 1, rtol=1e-6, xtol=1e-30) if movable and excess(1) > 0 > excess(0) else 1.0
    return share, costs(parts[0], share).numpy()
