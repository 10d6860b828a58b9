"""Adversarial training as `fit` sets it up: the players, their rows and their starting values."""

import copy
import math
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from datadriven.adversaries import adversary_for
from datadriven.coordinates import Coordinates
from datadriven.games import Game, Rows, players
from datadriven.laws import as_law
from datadriven.networks import NetworkLayout, precision
from datadriven.options import FitOptions
from datadriven.privatizers import BuiltIn, ClassMoments, build, unstacked
from datadriven.smoothing import smoothed
from datadriven.training import train
from gaussleak.inputs.arrays import FloatArray

# The variance of x buys full privacy, so a far larger budget would only spoil the data.
MOST_VARIANCES = 1.25
DIAGNOSTIC_ROWS = 4096
CLASSIFIER_STEPS, CLASSIFIER_BATCH, CLASSIFIER_RATE = 300, 256, 0.01


def trained_games(
    training: Rows,
    held_out: Rows,
    coordinates: Coordinates,
    budgets: FloatArray,
    options: FitOptions,
    rng: np.random.Generator,
) -> list[tuple[Game, float]]:
    """For each budget, the trained players and the adversary's accuracy on the held-out rows."""
    recipe, dtype = options.schedule, precision(options.privatizer, options.decoder, options.adversary)
    training, held_out = training.cast(dtype), held_out.cast(dtype)
    layout = NetworkLayout(
        len(budgets), training.x[0].numel(), int(training.c.max()) + 1, options.paper, options.sees_label
    )
    if options.whitened:
        budgets = np.minimum(budgets, MOST_VARIANCES * float(coordinates.costs().sum()))
    game = _players(training, coordinates, budgets, layout, options, rng)
    players(game).to(dtype)
    if options.whitened:
        x, c = map(torch.tensor, smoothed(training.x.double().numpy(), training.c.numpy(), rng))
        training = Rows(x.to(dtype), c, c)
    if isinstance(game.privatizer, BuiltIn) and game.privatizer.classifier is not None:
        _train_classifier(game.privatizer.classifier, training, layout, rng)
    train(
        game,
        *training,
        budget=budgets,
        headroom=getattr(game.privatizer, "headroom", 1.0),
        metric=options.metric,
        sees_label=options.sees_label,
        recipe=recipe,
        device=options.device,
        progress=options.progress,
        rng=rng,
    )
    players(game).cpu()
    return [
        (
            replace(game, privatizer=unstacked(game.privatizer, run), decoder=unstacked(game.decoder, run)),
            right,
        )
        for run, right in enumerate(_adversary_accuracy(game, held_out, layout, rng))
    ]


def _players(
    rows: Rows,
    coordinates: Coordinates,
    budgets: FloatArray,
    layout: NetworkLayout,
    options: FitOptions,
    rng: np.random.Generator,
) -> Game:
    """Copies of the caller's modules, and built-in ones for the rest."""
    privatizer, adversary, decoder = copy.deepcopy((options.privatizer, options.adversary, options.decoder))
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    # Under a distortion of unknown units, the built-in privatizers start as if the budget were ample.
    affordable = torch.tensor(budgets) * (math.inf if options.distortion else 1)
    moments = ClassMoments.of(rows.x, rows.c, affordable, coordinates.costs())
    if not isinstance(privatizer, nn.Module):
        privatizer, its_decoder = build(options.network, layout, generator)
        privatizer.prepare(moments)
        decoder = decoder or its_decoder
    if adversary is None:
        adversary = adversary_for(privatizer, layout, rows, moments.pull, generator, rng)
    return Game(
        privatizer, adversary, decoder or nn.Identity(), options.distortion or coordinates.squared_error
    )


@torch.enable_grad()
def _train_classifier(
    classifier: nn.Module, rows: Rows, layout: NetworkLayout, rng: np.random.Generator
) -> None:
    """Teach it the labels, and then freeze it."""
    optimizer = torch.optim.Adam(classifier.parameters(), CLASSIFIER_RATE)
    for index in torch.from_numpy(rng.integers(len(rows.x), size=(CLASSIFIER_STEPS, CLASSIFIER_BATCH))):
        x, c, _ = rows.take(index.repeat(layout.runs))
        optimizer.zero_grad()
        nn.functional.cross_entropy(classifier(layout.blocks(x)).flatten(0, 1), c).backward()
        optimizer.step()
    classifier.requires_grad_(False)


@torch.no_grad()
def _adversary_accuracy(
    game: Game, rows: Rows, layout: NetworkLayout, rng: np.random.Generator
) -> list[float]:
    x, c, _ = (torch.cat([part[:DIAGNOSTIC_ROWS]] * layout.runs) for part in rows)
    guesses = game.adversary(as_law(game.privatizer(x, c * layout.sees_label)).sample(x, rng)).argmax(1)
    return (guesses == c).view(layout.runs, -1).double().mean(1).tolist()
