from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaussleak as gl

MODEL = gl.BinaryGaussian(0.5, -3, 3, 1)
SHIFT = gl.optimal_affine(*MODEL, 2)
X, C = MODEL.sample(2000, rng=0)


@pytest.mark.parametrize(
    ("x", "fault"),
    [
        (np.round(X * 1e6), "holds whole numbers"),
        (np.where(np.arange(2000) % 20, X, 0.123), "has heavily repeated values"),
        (np.round(X, 1), "has heavily repeated values"),
        (np.round(X[:40], 3), "is rounded to a grid"),
        (np.arange(50) * np.pi, "is rounded to a grid"),
    ],
)
def test_data_that_would_expose_the_label_is_refused(x, fault):
    c = C[: len(x)]
    with pytest.raises(ValueError, match=f"x {fault}, so moving it by class would expose the label"):
        SHIFT.privatize(x, c)
    np.testing.assert_allclose(abs(SHIFT.privatize(x, c, allow_discrete=True) - x), 2**0.5)


@given(
    st.integers(1, 3000), st.integers(0, 10**6), st.sampled_from([1e-6, 1, 1e6]), st.sampled_from([0, 1e3])
)
def test_continuous_data_is_only_shifted(n, seed, unit, offset):
    model = gl.BinaryGaussian(0.5, (offset - 3) * unit, (offset + 3) * unit, unit)
    x, c = model.sample(n, rng=seed)
    blur = gl.AffineMechanism(model, unit, 0).privatize(x, c, rng=seed + 1) - x - unit * (c == 0)
    assert abs(blur).max() < unit * (1e-9 + 1e-3 / n**2 if n >= 10 else 0.06)


def test_a_single_rounded_value_is_refused():
    with pytest.raises(ValueError, match="is rounded to a grid"):
        SHIFT.privatize(2.71, 1)


@pytest.mark.parametrize(("n", "digits"), [(30, 3), (200, 4), (2000, 6), (2000, 9)])
@pytest.mark.parametrize(
    ("forward", "backward"),
    [
        (lambda v: v * 2.54 + 0.1 * np.pi, lambda x: (x - 0.1 * np.pi) / 2.54),
        (np.arcsinh, np.sinh),
        (lambda v: np.log(v + 9), lambda x: np.exp(x) - 9),
    ],
)
def test_a_grid_that_was_transformed_is_refused_or_hidden(n, digits, forward, backward):
    def lean(z):
        """How far undoing class 0's shift puts that class back on the grid: 1 if exactly, 0 if at random."""
        return np.cos(2 * np.pi * 10**digits * backward(z[C[:n] == 0] - SHIFT.beta0)).mean()

    x = forward(X[:n].round(digits))
    assert lean(SHIFT.privatize(x, C[:n], allow_discrete=True)) > 0.8
    with suppress(ValueError):
        assert abs(lean(SHIFT.privatize(x, C[:n], rng=1))) < 4 / n**0.5


@pytest.mark.parametrize("n", [20, 300, 2000])
def test_rescaled_single_precision_is_hidden(n):
    x, c = X[:n].astype(np.float32).astype(float) * 2.54, C[:n]

    def attack(z):
        undone = (z - SHIFT.beta0) / 2.54
        return np.mean((abs(undone - undone.astype(np.float32)) > 1e-10) == c)

    assert attack(SHIFT.privatize(x, c, allow_discrete=True)) > 0.95
    assert attack(SHIFT.privatize(x, c, rng=1)) < 0.5 + 2 / n**0.5


@pytest.mark.parametrize(
    "rounding",
    [
        lambda x: np.round(x, 6),
        lambda x: x.astype(np.float32).astype(float),
        lambda x: np.array([float(f"{value:.7g}") for value in x]),
    ],
)
def test_fine_rounding_does_not_give_the_label_away(rounding):
    def attack(z):
        """Undo class 0's shift, and see whether the result is a rounded value."""
        undone = z - SHIFT.beta0
        return np.mean((abs(undone - rounding(undone)) > 1e-10) == C)

    x = rounding(X)
    assert attack(SHIFT.privatize(x, C, allow_discrete=True)) > 0.95
    z = SHIFT.privatize(x, C, rng=0)
    assert attack(z) < 0.55
    assert np.mean((z - x) ** 2) == pytest.approx(2, rel=1e-5)


def test_a_mechanism_that_ignores_the_label_takes_any_data():
    assert gl.optimal_affine(*MODEL, 0).privatize([1, 2, 2], [0, 1, 1]).tolist() == [1, 2, 2]


def test_the_last_bits_do_not_give_the_label_away():
    def attack(z):
        """A value near 0 that came from subtracting 1 ends in zeros."""
        return np.mean((z * 2**53 % 1 == 0) == c)

    shift = gl.AffineMechanism(gl.BinaryGaussian(0.5, 0, 1, 0.05), 0, 1)
    x, c = shift.model.sample(2000, rng=0)
    assert attack(x - c) > 0.9
    assert attack(shift.privatize(x, c, rng=0)) < 0.55
