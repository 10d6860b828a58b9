"""Adversarial training through `fit`, on shorter runs than the default."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import datadriven
import gaussleak as gl
from datadriven import DEFAULT, Law, fit
from datadriven.smoothing import smoothed
from datadriven.training import seeded

MODEL = gl.BinaryGaussian(0.3, -3, 3, 1)


def short(rounds):
    return replace(DEFAULT, rounds=rounds)


@pytest.mark.parametrize(
    ("name", "best"), [("affine", gl.optimal_affine), ("noisy", gl.optimal_noisy_affine)]
)
def test_affine_privatizers_find_their_closed_forms(name, best, seed):
    learned = fit(*MODEL.sample(8000, rng=seed), budget=3, privatizer=name, recipe=short(400), rng=seed)
    found = gl.evaluate(partial(learned.privatize, rng=seed), MODEL, n=100_000, rng=seed + 1000)
    assert found.distortion == pytest.approx(3, rel=0.1)
    assert found.map_accuracy == pytest.approx(best(*MODEL, found.distortion).map_accuracy(), abs=0.01)
    assert found.bitwise_accuracy < found.map_accuracy + 0.01


@pytest.mark.parametrize("sees_label", [True, False])
def test_a_network_takes_over_where_one_direction_is_not_enough(sees_label, seed):
    """One class is a ring around the other, and can be told from it at 0.98."""
    rng, c = np.random.default_rng(seed), np.arange(2000) % 2
    angle = rng.uniform(0, 2 * np.pi, len(c))
    x = rng.normal(0, 0.5, (len(c), 2)) + (2.5 * c * [np.cos(angle), np.sin(angle)]).T
    learned = fit(x, c, budget=1, sees_label=sees_label, recipe=short(300), rng=seed)
    assert (learned.name, learned.distortion <= 1) == ("residual", True)
    assert learned.audit.accuracy < 0.7


def test_a_leak_through_a_rule_between_columns_is_reported(seed):
    rng, c = np.random.default_rng(seed), np.arange(3000) % 2
    height, weight = rng.normal(1.63 + 0.13 * c, 0.07), rng.normal(65 + 14 * c, 10)
    x = np.c_[height, weight, weight / height**2]
    learned = fit(x, c, budget=60, privatizer="transport", rng=seed)
    assert learned.adversary_accuracy < 0.6 < 0.75 < learned.audit.accuracy


class Code(nn.Module):
    """Images of 2 × 2 pixels to a noisy code of two numbers."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 2)

    def forward(self, x, c):
        return Law(self.layer(x.flatten(1)), torch.tensor(1.0))


def test_own_modules_keep_a_public_task_and_hide_the_label(tmp_path, seed):
    rng = np.random.default_rng(seed)
    c, y = rng.integers(2, size=(2, 2000))
    x = rng.normal(size=(2000, 2, 2)) + 2 * np.stack([c, y], 1)[:, :, None] - 1
    with seeded(seed):
        own = {"privatizer": Code(), "decoder": nn.Linear(2, 2)}
    before = own["privatizer"].layer.weight.clone()
    options = {
        "distortion": datadriven.task_loss,
        "recipe": replace(short(300), rate=0.03, adversary_rate=0.01),
    }
    (learned,) = datadriven.fit_budgets(x, c, budgets=[0.35], y=y, rng=seed, **options, **own)
    z = learned.privatize(x, c, rng=0)
    assert z.shape == (2000, 2)
    assert learned.distortion < 0.45
    assert learned.audit.accuracy < 0.62 < 0.85 < gl.audit(x, c, columns=False, rng=seed).accuracy
    assert (learned.modules.decoder(torch.tensor(z).float()).argmax(1).numpy() == y).mean() > 0.78
    assert torch.equal(before, own["privatizer"].layer.weight)

    learned.save(path := tmp_path / "own.safetensors")
    assert np.array_equal(datadriven.load(path, **own).privatize(x, c, rng=0), z)
    with pytest.raises(ValueError, match="pass one as privatizer="):
        datadriven.load(path)
    with pytest.raises(ValueError, match="must match the modules saved"):
        datadriven.load(path, privatizer=Code())


def test_an_own_distortion_is_met_in_the_datas_units(seed):
    def absolute(z, x, y):
        return (z - x).abs()

    x, c = MODEL.sample(8000, rng=seed)
    learned = fit(x[:2000], c[:2000], budget=0.5, distortion=absolute, recipe=short(30), rng=seed)
    assert 0.3 < np.abs(learned.privatize(x, c, rng=seed) - x).mean() < 0.56


def test_overspending_is_an_error(seed):
    with pytest.raises(RuntimeError, match=r"over the budget of 0\.01"):
        fit(*MODEL.sample(200, rng=seed), budget=0.01, privatizer="encoder", recipe=short(3), rng=seed)


def test_smoothing_keeps_each_classs_moments_and_its_clusters(seed):
    rng = np.random.default_rng(seed)
    c = rng.integers(2, size=400)
    x = np.where(c, rng.normal(size=400), rng.choice([-1, 1], 400) + rng.normal(0, 0.05, 400))[:, None]
    more, labels = smoothed(x, c, rng)
    assert labels.mean() == c.mean()
    assert len(np.unique(more)) > 100_000
    for label in (0, 1):
        moments = [(part.mean(), part.std()) for part in (more[labels == label], x[c == label])]
        assert moments[0] == pytest.approx(moments[1], abs=0.015)
    assert np.mean(abs(more[labels == 0]) < 0.5) < 0.001
