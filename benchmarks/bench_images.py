"""A training round of the paper's MNIST model, against Algorithm 1 written plainly."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import Tensor
from torch.nn.functional import cross_entropy, interpolate

from benchmarks.timing import Race
from datadriven.images.base import Problem, apply
from datadriven.images.data import Images, Split
from datadriven.images.papers import PaperMnist
from datadriven.training import seeded

# One batch is the whole set, so that both loops see the same rows.
BATCH = PaperMnist.preset.batch
ROUNDS = 5
BUDGET = 20.0


def plain_loop(model: PaperMnist, x: Tensor, c: Tensor, rounds: int) -> None:
    """Every step, the adversary's too, encodes the batch; the adversary's steps do so without gradients."""
    adversary, recipe, log_prior = model.adversary(), model.preset, (c.bincount() / len(c)).log()
    ours, theirs = torch.optim.Adam(model.parameters()), torch.optim.Adam(adversary.parameters())

    def encode(rows: Tensor) -> Tensor:
        law = model.encoder(x[rows], c[rows])
        return law.mean + law.scale * torch.randn_like(law.mean)

    for step in range(rounds):
        rows = torch.randperm(len(x))[: recipe.batch]
        for _ in range(recipe.adversary_steps):
            with torch.no_grad():
                z = encode(rows)
            theirs.zero_grad()
            cross_entropy(adversary(z), c[rows]).backward()
            theirs.step()
        z, alpha = encode(rows), recipe.alpha
        norms = (alpha * (adversary(z).log_softmax(1) - log_prior) + log_prior).logsumexp(1) / alpha
        sibson = alpha / (alpha - 1) * (norms.logsumexp(0) - math.log(len(z)))
        error = (model.decoder(z).image - x[rows]).square().sum((1, 2)).mean()
        ours.zero_grad()
        (sibson + (1 + 10 * step / rounds) * (error - BUDGET).relu()).backward()
        ours.step()


def trained(images: Images, rounds: int, plain: bool) -> tuple[float, float]:
    """The time of a round, and the squared error at the end."""
    x, c, _ = images
    data = Split(images, images, images)
    with seeded(0):
        model = PaperMnist(Problem.of(data, "reconstruction"))
        model.preset = replace(model.preset, epochs=None, rounds=rounds)
        start = time.perf_counter()
        if plain:
            plain_loop(model, x, c, rounds)
        else:
            model.learn(data, BUDGET, "cpu", np.random.default_rng(0))
        seconds = time.perf_counter() - start
    return seconds / rounds, float((apply(model.eval(), x, c, 0).image - x).square().sum((1, 2)).mean())


def run(data: Path | None) -> Iterator[Race]:
    digits = load_digits()
    x = interpolate(torch.tensor(digits.images[:BATCH] / 16).float()[:, None], (28, 28), mode="bilinear")[
        :, 0
    ]
    images = Images(x, *[torch.tensor(digits.target[:BATCH])] * 2)
    trained(images, 1, plain=False)  # Torch prepares its kernels on first use.
    (ours, error), (theirs, plain_error) = (trained(images, ROUNDS, plain) for plain in (False, True))
    assert math.isclose(error, plain_error, rel_tol=0.1), (error, plain_error)
    note = f"squared errors of {error:.0f} and {plain_error:.0f} after {ROUNDS} rounds"
    yield Race("A round of the paper's MNIST model (500 images, k = 20)", ours, "plain loop", theirs, 2, note)
