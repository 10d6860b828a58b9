"""`fit` is held to the exact optima, on shorter runs than the default."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import datadriven
import gaussleak as gl
from datadriven import DEFAULT, PAPER, Law, fit, fit_budgets
from datadriven.coordinates import PrincipalAxes
from datadriven.smoothing import smoothed
from datadriven.storage import save_weights
from datadriven.training import seeded

MODEL = gl.BinaryGaussian(0.3, -3, 3, 1)
X, C = MODEL.sample(8000, rng=0)
FEW_X, FEW_C = X[:200], C[:200]
TOKEN = replace(DEFAULT, rounds=3)


def short(rounds):
    return replace(DEFAULT, rounds=rounds)


def evaluated(learned):
    return gl.evaluate(partial(learned.privatize, rng=1), MODEL, n=100_000, rng=2)


@pytest.fixture(scope="module")
def table():
    """Three classes, in columns of very different sizes, one constant and one the sum of two others."""
    rng = np.random.default_rng(0)
    c = rng.integers(3, size=3000)
    a, b, small = rng.normal(size=(3, len(c))) + 2 * np.array([c, 0 * c, c == 1])
    x = pd.DataFrame(
        {"a": 1e3 * a + 1e9, "b": 1e3 * b, "sum": 1e3 * (a + b), "small": 1e-4 * small, "one": 1}
    )
    return x, np.array(["ash", "elm", "oak"])[c]


@pytest.fixture(scope="module")
def learned(table):
    return fit(table[0][:1000], table[1][:1000], budget=4e6, recipe=short(200), rng=0)


@pytest.mark.parametrize(
    ("name", "best"), [("affine", gl.optimal_affine), ("noisy", gl.optimal_noisy_affine)]
)
def test_affine_privatizers_find_their_closed_forms(name, best):
    found = evaluated(fit(X, C, budget=3, privatizer=name, recipe=short(400), rng=0))
    assert found.distortion == pytest.approx(3, rel=0.06)
    assert found.map_accuracy == pytest.approx(best(*MODEL, found.distortion).map_accuracy(), abs=0.006)
    assert found.bitwise_accuracy < found.map_accuracy + 0.005


@pytest.mark.parametrize("metric", ["map", "maximal_leakage"])
def test_the_default_nears_each_metrics_own_limit(metric):
    for learned in fit_budgets(X, C, budgets=[2, 3], metric=metric, recipe=short(500), rng=0):
        found = evaluated(learned)
        gap = found.map_gap if metric == "map" else found.balanced_accuracy - np.exp(found.leakage_limit) / 2
        # At D = 3 the other metric's optimum lies 0.07 or more above this metric's limit.
        assert -0.005 < gap < 0.03
        assert learned.distortion <= learned.budget
        assert 0.8 * learned.budget < found.distortion < learned.budget + 3 * learned.distortion_error
        low, high = learned.audit.accuracy_interval
        assert low - 0.02 < found.map_accuracy < high + 0.02


def test_columns_of_any_size_need_no_tuning(table, learned):
    x, c = table[0][1000:], table[1][1000:]
    z = learned.privatize(x, c, rng=0)
    assert gl.audit(x, c, columns=False, rng=0).accuracy > 0.85
    assert gl.audit(z, c, columns=False, rng=0).accuracy < 0.62
    assert np.square(z - x.to_numpy()).sum(1).mean() < learned.budget + 3 * learned.distortion_error
    assert np.all(z[:, 4] == 1)
    assert np.abs(z[:, 0] - 1e9 + z[:, 1] - z[:, 2]).max() < 10


def test_a_seed_repeats_the_fit_and_releases_are_fresh_by_default():
    state = torch.get_rng_state()
    a, b = (fit(FEW_X, FEW_C, budget=2, recipe=TOKEN, rng=5) for _ in range(2))
    assert np.array_equal(a.privatize(X, C, rng=0), b.privatize(X, C, rng=0))
    assert not np.array_equal(a.privatize(X, C), a.privatize(X, C))
    assert a.privatize(X[::-1], C[::-1], allow_discrete=True).shape == X.shape
    assert torch.equal(state, torch.get_rng_state())


def test_whole_numbers_are_refused_unless_the_output_is_rebuilt():
    whole = np.round(FEW_X)
    with pytest.raises(ValueError, match="x holds whole numbers"):
        fit(whole, FEW_C, budget=2, recipe=TOKEN)
    accepted = fit(whole, FEW_C, budget=2, recipe=TOKEN, allow_discrete=True, rng=0)
    with pytest.raises(ValueError, match="x holds whole numbers"):
        accepted.privatize(whole, FEW_C)
    (rebuilding,) = fit_budgets(whole, FEW_C, budgets=[2], recipe=replace(PAPER, epochs=1), rng=0)
    assert rebuilding.name == "encoder"
    assert rebuilding.privatize(whole, FEW_C).shape == whole.shape


def test_overspending_is_an_error():
    with pytest.raises(RuntimeError, match=r"over the budget of 0\.01"):
        fit(FEW_X, FEW_C, budget=0.01, privatizer="encoder", recipe=TOKEN, rng=0)


class Code(nn.Module):
    """Images of 2 × 2 pixels to a noisy code of two numbers."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 2)

    def forward(self, x, c):
        return Law(self.layer(x.flatten(1)), torch.tensor(1.0))


def test_own_modules_keep_a_public_task_and_hide_the_label(tmp_path):
    rng = np.random.default_rng(0)
    c, y = rng.integers(2, size=(2, 2000))
    x = rng.normal(size=(2000, 2, 2)) + 2 * np.stack([c, y], 1)[:, :, None] - 1
    with seeded(0):
        own = {"privatizer": Code(), "decoder": nn.Linear(2, 2)}
    before = own["privatizer"].layer.weight.clone()
    recipe = replace(DEFAULT, rounds=200, rate=0.03, adversary_rate=0.01)
    learned = fit(x, c, budget=0.35, distortion=datadriven.task_loss, y=y, recipe=recipe, rng=0, **own)
    z = learned.privatize(x, c, rng=0)
    assert z.shape == (2000, 2)
    assert learned.audit.accuracy < 0.6 < 0.85 < gl.audit(x, c, columns=False, rng=0).accuracy
    assert (learned.modules.decoder(torch.tensor(z).float()).argmax(1).numpy() == y).mean() > 0.8
    assert torch.equal(before, own["privatizer"].layer.weight)

    learned.save(path := tmp_path / "own.safetensors")
    assert np.array_equal(datadriven.load(path, **own).privatize(x, c, rng=0), z)
    with pytest.raises(ValueError, match="pass one as privatizer="):
        datadriven.load(path)
    with pytest.raises(ValueError, match="must match the modules saved"):
        datadriven.load(path, privatizer=Code())


def test_an_own_distortion_is_met_in_the_datas_units():
    def absolute(z, x, y):
        return (z - x).abs()

    learned = fit(X[:2000], C[:2000], budget=0.5, distortion=absolute, recipe=short(30), rng=0)
    assert np.abs(learned.privatize(X, C, rng=0) - X).mean() < 0.5 + 3 * learned.distortion_error


def test_saving_and_loading(table, learned, tmp_path):
    learned.save(path := tmp_path / "p.safetensors")
    loaded = datadriven.load(path)
    assert np.array_equal(loaded.privatize(*table, rng=0), learned.privatize(*table, rng=0))
    assert (repr(loaded), str(loaded.audit)) == (repr(learned), str(learned.audit))

    whole = path.read_bytes()
    for damaged, message in [
        (whole[:-100], "is damaged, or is not"),
        (whole[:-1] + bytes([whole[-1] ^ 1]), "do not match its checksum"),
        (whole.replace(b'"datadriven":"1"', b'"datadriven":"9"'), "has format '9'"),
    ]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=message):
            datadriven.load(path)
    save_weights(path, {}, {})
    with pytest.raises(ValueError, match="was not written by Privatizer"):
        datadriven.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.r_[np.nan, FEW_X[1:]]}, "x must be finite, got nan at index 0"),
        ({"x": []}, "x must be a non-empty array"),
        ({"x": np.full(200, 0.5)}, "x must vary"),
        ({"c": FEW_C[1:]}, "one entry for each of the 200 rows"),
        ({"c": np.zeros(200)}, "at least 2 different labels"),
        ({"c": [None, *FEW_C[1:]]}, "no label at index 0"),
        ({"c": np.arange(200) < 3}, "at least 10 rows of each label"),
        ({"budget": 0}, "budget must be finite and above 0"),
        ({"budget": [1, 2]}, "budget must be a single number"),
        ({"recipe": "fast"}, "recipe must be one of"),
        ({"privatizer": "linear"}, "privatizer must be one of"),
        ({"adversary": "dense"}, "must each be a torch module"),
        ({"held_out": 1}, "held_out must be"),
        ({"y": FEW_C}, "y goes with a distortion"),
        ({"y": [1, 2], "distortion": datadriven.task_loss}, "y must have one entry"),
    ],
)
def test_fit_refuses_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        fit(**{"x": FEW_X, "c": FEW_C, "budget": 1} | change)


def test_privatize_refuses_other_rows_than_were_fitted(table, learned):
    x, c = table
    for rows, labels, message in [
        (x.iloc[:, :3], c, r"rows of shape \(5,\)"),
        (x.iloc[:, ::-1], c, "must have the columns"),
        (x, np.r_[c[:-1], ["yew"]], "the label at index 2999 is not"),
    ]:
        with pytest.raises(ValueError, match=message):
            learned.privatize(rows, labels)


@given(st.integers(0, 2**32 - 1), st.integers(1, 6))
def test_the_whitened_frame_keeps_distances_and_inverts(seed, columns):
    rng = np.random.default_rng(seed)
    scales = 10 ** rng.uniform(-6, 6, columns)
    x = torch.tensor((rng.normal(size=(50, columns)) @ rng.normal(size=(columns, columns)) + 5) * scales)
    frame = PrincipalAxes.of(x)
    inside = frame.inside(x)
    assert np.allclose(frame.outside(inside) / torch.tensor(scales), x / torch.tensor(scales), atol=1e-4)
    assert np.allclose(
        frame.squared_error(inside[:1], inside[1:2], None), (x[0] - x[1]).square().sum(), 1e-3, 0
    )


def test_smoothing_keeps_each_classs_moments_and_its_clusters():
    rng = np.random.default_rng(0)
    c = rng.integers(2, size=400)
    x = np.where(c, rng.normal(size=400), rng.choice([-1, 1], 400) + rng.normal(0, 0.05, 400))[:, None]
    more, labels = smoothed(x, c, rng)
    assert labels.mean() == c.mean()
    assert len(np.unique(more)) > 100_000
    for label in (0, 1):
        moments = [(part.mean(), part.std()) for part in (more[labels == label], x[c == label])]
        assert moments[0] == pytest.approx(moments[1], abs=0.01)
    assert np.mean(abs(more[labels == 0]) < 0.5) < 0.001


def test_a_needlessly_large_budget_does_not_spoil_the_data():
    learned = fit(X, C, budget=1e4, recipe=short(300), rng=0)
    assert learned.distortion < 1.5 * X.var()
    assert evaluated(learned).map_accuracy < 0.71


def test_a_file_in_format_1_still_opens_and_hides():
    learned = datadriven.load(Path(__file__).with_name("privatizer_v1.safetensors"))
    assert (learned.budget, learned.classes) == (2, (0, 1))
    assert learned.audit.accuracy == pytest.approx(0.79, abs=0.001)
    found = evaluated(learned)
    assert found.distortion == pytest.approx(1.94, abs=0.03)
    assert found.map_gap < 0.02
