"""The six-budget sweep on the paper's model, against Algorithm 1 written plainly in torch."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

import datadriven
import gaussleak as gl
from benchmarks.timing import Race, Reading, best_time, duration
from datadriven.synthetic.published import BUDGETS, MODEL

PAPER_ROUNDS, TIMED_ROUNDS = 20_000, 200


def algorithm_1(x: np.ndarray, c: np.ndarray, budget: float, rounds: int) -> None:
    """The first rounds of the paper's 1,000 epochs: batches of 500, k = 20, S = 12, α = 20, (4, 2) nets."""

    def net(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(
            nn.Linear(inputs, 4), nn.ReLU(), nn.Linear(4, 2), nn.ReLU(), nn.Linear(2, outputs)
        )

    def release(batch: torch.Tensor, samples: int) -> torch.Tensor:
        mean, scale = encoder(pairs[batch]).chunk(2, 1)
        return mean + nn.functional.softplus(scale) * torch.randn(samples, len(batch), 1)

    pairs, labels = torch.tensor(np.c_[x, c]).float(), torch.tensor(c)
    prior = labels.bincount() / len(c)
    encoder, decoder, adversary = net(2, 2), net(1, 1), net(1, 2)
    ours = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()])
    theirs = torch.optim.Adam(adversary.parameters())
    for step in range(rounds):
        batch = torch.randint(len(x), (500,))
        for _ in range(20):
            with torch.no_grad():
                z = release(batch, 1)[0]
            theirs.zero_grad()
            nn.functional.cross_entropy(adversary(z), labels[batch]).backward()
            theirs.step()
        z = release(batch, 12)
        sibson = 20 / 19 * (((adversary(z).softmax(-1) / prior) ** 20 @ prior) ** (1 / 20)).mean().log()
        distortion = (decoder(z) - pairs[batch, :1]).square().mean()
        ours.zero_grad()
        (sibson + (1 + 10 * step / PAPER_ROUNDS) * (distortion - budget).relu()).backward()
        ours.step()


def run(data: Path | None) -> Iterator[Race | Reading]:
    x, c = MODEL.sample(15_000, rng=0)
    sweep = partial(datadriven.fit_budgets, budgets=BUDGETS, held_out=1 / 3, progress=False, rng=0)
    # Both sides first load what they load once.
    sweep(x[:300], c[:300], budgets=[1])
    algorithm_1(x, c, 3, 2)

    start = time.perf_counter()
    learned = sweep(x, c)
    ours = time.perf_counter() - start
    part = best_time(lambda: algorithm_1(x[:10_000], c[:10_000], 3, TIMED_ROUNDS))
    found = [gl.evaluate(one, MODEL, n=200_000, rng=2) for one in learned]
    worst = max(result.map_gap for result in found)
    # Algorithm 1 ends further off: its published gaps that are possible at all have a median of 0.11.
    assert -0.005 < worst < 0.03, worst
    yield Race(
        "Learn, calibrate and audit six budgets",
        ours,
        "Algorithm 1 in plain torch",
        part * PAPER_ROUNDS / TIMED_ROUNDS * len(BUDGETS),
        note=f"the peer is projected from {TIMED_ROUNDS} of its {PAPER_ROUNDS:,} rounds, at one budget",
    )
    yield Reading("Largest gap to the limit over those budgets", f"{worst:.4f}")

    rows, labels = MODEL.sample(1_000_000, rng=3)
    seconds = best_time(lambda: learned[2].privatize(rows, labels))
    yield Reading("Release 1,000,000 values with a learned privatizer", duration(seconds))
    seconds = best_time(lambda: datadriven.fit(rows, labels, budget=3, progress=False, rng=0))
    yield Reading("Fit and audit 1,000,000 values", duration(seconds))
    for count, columns in [(10_000, 1), (10_000, 32), (4000, 2000)]:
        labels = np.arange(count) % 2
        rows = np.random.default_rng(4).normal(3 * labels[:, None] / columns**0.5, size=(count, columns))
        seconds = best_time(partial(datadriven.fit, rows, labels, budget=1, progress=False, rng=0))
        yield Reading(f"Fit and audit {count:,} × {columns:,} values", duration(seconds))
