"""Each loss, given the true posterior on the whole law, equals the exact measure."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gaussleak as gl
from datadriven import losses

ORDERS = [0.3, 1, 1.5, 20, 500]
seeds = st.integers(0, 2**32 - 1)


def guesses(channel, posterior=None):
    """Every pair (c, z) as one draw, weighted by its probability."""
    joint = channel.prior[:, None] * channel.matrix
    posterior = joint / joint.sum(0) if posterior is None else posterior
    labels, z = np.indices(joint.shape).reshape(2, -1)
    parts = np.log(posterior[:, z]), labels, joint.ravel(), np.log(channel.prior)[:, None]
    return losses.Guesses(*map(torch.tensor, parts))


def random_channel(seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(2, 5)
    return gl.Channel(rng.dirichlet([3] * classes), rng.dirichlet([1] * 6, classes))


@given(seeds, st.sampled_from(ORDERS))
def test_the_true_posterior_gives_the_exact_measures(seed, alpha):
    channel = random_channel(seed)
    exact = {
        losses.sibson: channel.sibson(alpha),
        losses.sibson_bound: channel.sibson(alpha),
        losses.arimoto_bound: channel.arimoto(alpha),
        losses.mutual_information: channel.mutual_information(),
        losses.log_loss: channel.mutual_information(),
    }
    for loss, value in exact.items():
        assert loss(guesses(channel), alpha).item() == pytest.approx(value, abs=1e-9), loss.__name__


@given(seeds, st.sampled_from(ORDERS[:-1]))
def test_any_other_posterior_gives_lower_bounds(seed, alpha):
    channel = random_channel(seed)
    wrong = guesses(channel, np.random.default_rng(seed).dirichlet([1] * len(channel.prior), 6).T)
    assert losses.sibson_bound(wrong, alpha) < channel.sibson(alpha)
    assert losses.arimoto_bound(wrong, alpha) < channel.arimoto(alpha)
    assert losses.log_loss(wrong) < channel.mutual_information()


def test_high_orders_reach_each_metric():
    channel = random_channel(1)
    advantage = math.log(channel.map_accuracy() / channel.prior.max())
    assert losses.sibson(guesses(channel), math.inf).item() == pytest.approx(channel.maximal_leakage())
    assert losses.BOUNDS["map"](guesses(channel), 1e6).item() == pytest.approx(advantage, abs=1e-5)
    leakage = losses.BOUNDS["maximal_leakage"](guesses(channel), 1e6).item()
    assert leakage == pytest.approx(channel.maximal_leakage(), abs=1e-5)


def test_a_gaussian_sample_in_single_precision():
    model = gl.BinaryGaussian(0.3, -1, 1, 1)
    x, c = model.sample(200_000, rng=0)
    log_prior = torch.tensor([[0.3], [0.7]]).log()
    logits = torch.tensor(np.stack([-x, x])).float() + log_prior
    sample = losses.Guesses(
        logits.log_softmax(0), torch.tensor(c), torch.full(x.shape, 1 / len(x)), log_prior
    )
    for alpha in (2, 20, 1000):
        for loss in (losses.sibson, losses.sibson_bound):
            assert loss(sample, alpha).item() == pytest.approx(model.sibson(alpha), abs=0.005)


def test_the_papers_estimate_is_fooled_by_a_confident_adversary_and_the_bound_is_not():
    silent = gl.Channel([0.5, 0.5], [[0.5, 0.5], [0.5, 0.5]])
    confident = guesses(silent, np.array([[0.99, 0.01], [0.01, 0.99]]))
    assert losses.sibson(confident, 20) > 0.6
    assert losses.sibson_bound(confident, 20) < 0
