"""Algorithm 1 of Xiao & Khisti, on MNIST and on the synthetic data, against plainly written loops."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, interpolate, softplus

from benchmarks.timing import Race, best_time
from datadriven.games import Rows, squared_error
from datadriven.images.data import ImageSplit
from datadriven.images.experiment import released
from datadriven.images.networks import dense
from datadriven.images.papers import PaperMnist
from datadriven.images.problem import Problem
from datadriven.recipes import PAPER
from datadriven.synthetic.algorithm1 import Run, RunStack
from datadriven.synthetic.published import BUDGETS, MODEL
from datadriven.training import seeded

# One batch is the whole set, so that both loops see the same rows.
BATCH, ROUNDS, BUDGET = PAPER.batch, 5, 20.0


def plain_loop(
    ours: nn.Module,
    adversary: nn.Module,
    encode: Callable[[], Tensor],
    error: Callable[[Tensor], Tensor],
    c: Tensor,
) -> None:
    """Every step, the adversary's too, encodes the batch; the adversary's steps do so without gradients."""
    alpha, log_prior = PAPER.alpha, (c.bincount() / len(c)).log()
    our_adam, their_adam = torch.optim.Adam(ours.parameters()), torch.optim.Adam(adversary.parameters())
    for step in range(ROUNDS):
        for _ in range(PAPER.adversary_steps):
            with torch.no_grad():
                z = encode()
            their_adam.zero_grad()
            cross_entropy(adversary(z), c).backward()
            their_adam.step()
        z = encode()
        norms = (alpha * (adversary(z).log_softmax(1) - log_prior) + log_prior).logsumexp(1) / alpha
        sibson = alpha / (alpha - 1) * (norms.logsumexp(0) - math.log(len(z)))
        our_adam.zero_grad()
        (sibson + (1 + 10 * step / ROUNDS) * (error(z).mean() - BUDGET).relu()).backward()
        our_adam.step()


def mnist_round(rows: Rows, plain: bool) -> tuple[float, float]:
    """The time of a round, and the squared error at the end."""
    x, c, y = rows
    with seeded(0):
        model = PaperMnist(Problem.of(rows, "reconstruction"))
        model.recipe = replace(model.recipe, epochs=None, rounds=ROUNDS)

        def encode() -> Tensor:
            law = model.encoder(x, c)
            return law.mean + law.scale * torch.randn_like(law.mean)

        start = time.perf_counter()
        if plain:
            plain_loop(
                model, model.adversary(), encode, lambda z: squared_error(model.decoder(z).image, x, y), c
            )
        else:
            model.learn(ImageSplit(rows, rows, rows), BUDGET, "cpu", np.random.default_rng(0))
        seconds = time.perf_counter() - start
    return seconds / ROUNDS, float(model.problem.distortion(released(model.eval(), rows, 0)[1], x, y).mean())


def synthetic_round() -> Race:
    """Sixty runs of the encoder as one batch, against one run at a time."""
    x, c = (torch.tensor(part) for part in MODEL.sample(BATCH, rng=0))
    runs = [Run("encoder", "sibson", seed, budget) for seed in range(10) for budget in BUDGETS]
    xs, cs = (part.float().expand(len(runs), 1, -1) for part in (x, c))
    batch = partial(RunStack(runs).learn, xs, cs, replace(PAPER, epochs=ROUNDS), np.random.default_rng(0))
    encoder, decoder, inputs = dense(2, 4, 2, 2), dense(1, 4, 2, 1), torch.stack([x, c], 1).float()

    def encode() -> Tensor:
        mean, spread = encoder(inputs).chunk(2, 1)
        return mean + softplus(spread) * torch.randn_like(mean) / math.sqrt(12)

    def error(z: Tensor) -> Tensor:
        return squared_error(decoder(z), inputs[:, :1], c)

    single = partial(plain_loop, encoder + decoder, dense(1, 4, 2, 2), encode, error, c.long())
    times = best_time(batch) / ROUNDS, len(runs) * best_time(single) / ROUNDS
    return Race("A round of 60 synthetic runs (k = 20)", times[0], "plain loop, run by run", times[1], 2)


def run(data: Path | None) -> Iterator[Race]:
    digits = load_digits()
    x = interpolate(torch.tensor(digits.images[:BATCH, None] / 16).float(), (28, 28), mode="bilinear")
    rows = Rows(x[:, 0], *[torch.tensor(digits.target[:BATCH])] * 2)
    mnist_round(rows.take(torch.arange(20)), plain=False)  # Torch loads much on first use.
    (ours, error), (theirs, plain_error) = (mnist_round(rows, plain) for plain in (False, True))
    assert math.isclose(error, plain_error, rel_tol=0.1), (error, plain_error)
    note = f"squared errors of {error:.0f} and {plain_error:.0f} after {ROUNDS} rounds"
    yield Race("A round of the paper's MNIST model (500 images, k = 20)", ours, "plain loop", theirs, 2, note)
    yield synthetic_round()
