"""Algorithm 1 as one batch, against autograd and against single runs."""

import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from datadriven import PAPER
from datadriven.synthetic.algorithm1 import NarrowNetworks, Run, RunStack
from datadriven.synthetic.published import MODEL


def trained(runs, recipe, rows=500):
    stack = RunStack(runs)
    samples = torch.tensor(np.array([MODEL.sample(rows, rng=run.seed) for run in runs]), dtype=torch.float32)
    stack.learn(samples[:, :1], samples[:, 1:], recipe, np.random.default_rng(runs[-1].seed))
    return stack


@given(st.integers(0, 2**32))
def test_the_adversarys_gradient_is_autograds(seed):
    rng = np.random.default_rng(seed)
    networks = NarrowNetworks(rng.spawn(3), 1, 2).double()
    z, c = torch.tensor(rng.normal(size=(3, 1, 40))), torch.tensor(rng.integers(2, size=(3, 1, 40)))
    (expected,) = torch.autograd.grad(
        3 * torch.nn.functional.cross_entropy(networks(z), c[:, 0]), networks.weights
    )
    networks.learn(z, c.double(), torch.optim.SGD(networks.parameters()), steps=1)
    torch.testing.assert_close(networks.weights.grad, expected)


def test_a_run_learns_the_same_alone_as_in_a_batch():
    runs = [
        Run("affine", "log_loss", 1, 4),
        Run("noisy", "sibson", 2, 1),
        Run("encoder", "mutual_information", 3, 2),
    ]
    recipe = replace(PAPER, epochs=3)
    *_, together = trained(runs, recipe).singles()
    (alone,) = trained(runs[-1:], recipe).singles()
    torch.testing.assert_close(together.state_dict(), alone.state_dict(), atol=1e-4, rtol=0)
    assert not torch.equal(alone.decoder.weights.float(), RunStack(runs[-1:]).decoder.weights)


def test_the_code_is_the_mean_of_twelve_draws():
    (single,) = RunStack([Run("noisy", "sibson", 0, 1)]).singles()
    z, _ = single.outcomes(np.zeros(20_000), np.zeros(20_000, int), np.random.default_rng(0))
    assert z.var() == pytest.approx(float(single.shifts[0, 2]) ** 2 / 12, rel=0.06)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "1"))))
def test_shifts_bring_the_classes_together_within_the_budget(seed):
    # A narrow adversary sometimes starts dead, so it is the median of several runs that must be right.
    runs = [Run("affine", "sibson", 15 * seed + index, 4) for index in range(15)]
    stack = trained(runs, replace(PAPER, epochs=200, adversary_steps=3, rate=0.02, adversary_rate=0.02))
    shifts = stack.shifts.detach()[:, :2, 0]
    assert shifts.square().mean(1).median() < 4.2
    # The best shifts, 2 and -2, close 4 of the distance between the means.
    assert (shifts[:, 0] - shifts[:, 1]).median() > 1.5
