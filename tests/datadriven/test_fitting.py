"""What `fit` accepts and refuses, and what a privatizer keeps when it is saved."""

import stat
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import datadriven
import gaussleak as gl
from datadriven import DEFAULT, PAPER, fit, fit_budgets
from datadriven.calibration import calibrate
from datadriven.coordinates import PrincipalAxes
from datadriven.storage import save_weights

MODEL = gl.BinaryGaussian(0.3, -3, 3, 1)
X, C = MODEL.sample(2000, rng=0)
FEW_X, FEW_C = X[:200], C[:200]
TOKEN = replace(DEFAULT, rounds=3)


@pytest.fixture(scope="module")
def table(seed):
    """Three classes, in columns of very different sizes, one constant and one the sum of two others."""
    rng = np.random.default_rng(seed)
    c = rng.integers(3, size=3000)
    a, b, small = rng.normal(size=(3, len(c))) + 2 * np.array([c, 0 * c, c == 1])
    x = pd.DataFrame(
        {"a": 1e3 * a + 1e9, "b": 1e3 * b, "sum": 1e3 * (a + b), "small": 1e-4 * small, "one": 1}
    )
    return x, np.array(["ash", "elm", "oak"])[c]


@pytest.fixture(scope="module")
def learned(table, seed):
    return fit(table[0][:1000], table[1][:1000], budget=4e6, recipe=replace(DEFAULT, rounds=200), rng=seed)


def test_columns_of_any_size_need_no_tuning(table, learned):
    x, c = table[0][1000:], table[1][1000:]
    z = learned.privatize(x, c, rng=0)
    assert gl.audit(x, c, columns=False, rng=0).accuracy > 0.85
    assert gl.audit(z, c, columns=False, rng=0).accuracy < 0.62
    assert np.square(z - x.to_numpy()).sum(1).mean() < learned.budget + 4 * learned.distortion_error
    assert np.all(z[:, 4] == 1)
    assert np.abs(z[:, 0] - 1e9 + z[:, 1] - z[:, 2]).max() < 10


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


def test_saving_and_loading(table, learned, tmp_path):
    learned.save(path := tmp_path / "p.safetensors")
    loaded = datadriven.load(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert np.array_equal(loaded.privatize(*table, rng=0), learned.privatize(*table, rng=0))
    assert (repr(loaded), str(loaded.audit)) == (repr(learned), str(learned.audit))

    whole = path.read_bytes()
    for damaged, message in [
        (whole[:-100], "is damaged, or is not"),
        (whole[:-1] + bytes([whole[-1] ^ 1]), "do not match its checksum"),
        (whole.replace(b'"datadriven":"2"', b'"datadriven":"9"'), "has format '9'"),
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
        ({"budget": None, "D": 1}, "fit needs budget="),
        ({"budget": [1, 2]}, "budget must be a single number"),
        ({"recipe": "fast"}, "recipe must be one of"),
        ({"privatizer": "linear"}, "privatizer must be one of"),
        ({"adversary": "dense"}, "must each be a torch module"),
        ({"privatizer": "transport", "recipe": "paper"}, "the transport takes no modules"),
        ({"sees_label": "no"}, "sees_label must be True or False"),
        ({"held_out": 1}, "held_out must be"),
        ({"y": FEW_C}, "y goes with a distortion"),
        ({"y": [1, 2], "distortion": datadriven.task_loss}, "y must have one entry"),
    ],
)
def test_fit_refuses_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        fit(**{"x": FEW_X, "c": FEW_C, "budget": 1} | change)


def test_the_budget_is_asked_for_by_name():
    for learn in (fit, fit_budgets):
        with pytest.raises(ValueError, match=r"needs budgets?="):
            learn(FEW_X, FEW_C, D=1)


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_a_flat_array_and_a_column_stand_for_each_other(shape):
    learned = fit(X.reshape(shape), C, budget=2, privatizer="transport", rng=0)
    flat, column = (learned.privatize(x, C, rng=0) for x in (X, X[:, None]))
    assert flat.shape == X.shape
    assert np.array_equal(flat[:, None], column)
    with pytest.raises(ValueError, match=r"one number a row|shape \(rows, 1\)"):
        learned.privatize(np.c_[X, X], C)


def test_privatize_refuses_other_rows_than_were_fitted(table, learned):
    x, c = table
    for rows, labels, message in [
        (x.iloc[:, :3], c, r"must have shape \(rows, 5\)"),
        (x, None, "c is needed"),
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


@pytest.mark.parametrize("name", ["transport", "residual"])
def test_the_same_rng_repeats_the_fit_and_releases_are_fresh_by_default(name):
    state = torch.get_rng_state()
    a, b = (fit(FEW_X, FEW_C, budget=2, privatizer=name, recipe=TOKEN, rng=5) for _ in range(2))
    assert isinstance(a, gl.Mechanism)
    assert np.array_equal(a.privatize(X, C, rng=0), b.privatize(X, C, rng=0))
    assert not np.array_equal(a.privatize(X, C), a.privatize(X, C))
    assert a.privatize(X[::-1], C[::-1], allow_discrete=True).shape == X.shape
    assert torch.equal(state, torch.get_rng_state())


def test_frames_and_tensors_are_read_as_arrays_are():
    x, c = np.c_[X[:200], X[200:400]], FEW_C
    options = {"budget": 2, "privatizer": "transport", "rng": 0}
    expected = fit(x, c, **options).privatize(x, c, rng=0)
    for rows, labels in [
        (pl.DataFrame(x), pl.Series(c)),
        (torch.tensor(x, requires_grad=True), torch.tensor(c)),
        (pd.DataFrame(x, index=np.arange(200) + 1), pd.Series(c, index=np.arange(200) + 1)[::-1]),
    ]:
        assert np.array_equal(fit(rows, labels, **options).privatize(rows, labels, rng=0), expected)
    narrow = torch.tensor(x).bfloat16()
    assert (
        fit(narrow, c, allow_discrete=True, **options).privatize(narrow, c, allow_discrete=True).shape
        == x.shape
    )


@pytest.mark.parametrize("sees_label", [True, False])
@pytest.mark.parametrize("name", ["transport", "residual", "noisy", "encoder"])
def test_a_fit_in_double_precision_serves_and_reloads_in_single(name, sees_label, tmp_path):
    torch.set_default_dtype(torch.float64)
    try:
        options = {"privatizer": name, "sees_label": sees_label, "recipe": TOKEN}
        (learned,) = fit_budgets(FEW_X, FEW_C, budgets=[2], rng=0, **options)
    finally:
        torch.set_default_dtype(torch.float32)
    learned.save(path := tmp_path / "p.safetensors")
    labels = C if sees_label else None
    assert np.array_equal(datadriven.load(path).privatize(X, labels, rng=0), learned.privatize(X, C, rng=0))


def test_a_file_in_format_1_still_opens_and_hides():
    learned = datadriven.load(Path(__file__).with_name("privatizer_v1.safetensors"))
    assert (learned.budget, learned.classes, learned.sees_label) == (2, (0, 1), True)
    assert learned.audit.accuracy == pytest.approx(0.79, abs=0.001)
    found = gl.evaluate(learned, MODEL, n=100_000, rng=2)
    assert found.distortion == pytest.approx(1.94, abs=0.05)
    assert found.map_gap < 0.02


def test_the_leading_axes_are_those_of_the_covariance():
    x = np.random.default_rng(0).normal(size=(30, 50)) * np.geomspace(1, 100, 50)
    for rows in (x, x.T):
        variances = PrincipalAxes.of(torch.tensor(rows), most=5).variances
        assert np.allclose(variances, np.linalg.eigvalsh(np.cov(rows.T, bias=True))[::-1][:5])


@given(st.floats(1e-6, 1e3))
def test_calibration_lands_just_within_the_budget_or_at_an_end(budget):
    setting = calibrate(lambda setting: setting**2, budget, 0.01, 10)
    assert setting == pytest.approx(np.clip(budget**0.5, 0.01, 10), rel=1e-4)
    assert setting**2 <= budget or setting == 0.01
