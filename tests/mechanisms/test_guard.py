"""`privatize` ends in a refusal or a kept promise."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import boxcox, inv_boxcox

import gaussleak as gl
from gaussleak.mechanisms import guard
from gaussleak.mechanisms.guard.batch import LEVEL, findings

MODEL = gl.BinaryGaussian(0.5, -3, 3, 1)
SHIFT = gl.optimal_affine(MODEL, 2)
X, C = MODEL.sample(2000, rng=0)
NOISE = X - 6 * C + 3


def chained(columns, correlation=0.7):
    cov = correlation ** abs(np.subtract.outer(np.arange(columns), np.arange(columns)))
    return gl.MultivariateGaussian(0.4, np.ones(columns), 1 + cov[0], cov)


def closing(x, c):
    """The shift that makes the fitted means meet."""
    if x.ndim == 1:
        return gl.optimal_affine(*gl.BinaryGaussian.fit(x, c), D=1e12)
    return gl.optimal_multivariate(*gl.MultivariateGaussian.fit(x, c), D=1e12)


@pytest.mark.parametrize("optimiser", [gl.optimal_affine, gl.optimal_noisy_affine, gl.optimal_mechanism])
@pytest.mark.parametrize(
    ("x", "c", "seen"),
    [
        (X / 100, C, "has its mean 2.97 standard deviations"),
        (X, 1 - C, r"has its mean [56]\.?\d* standard deviations"),
        (X + NOISE * C / 2, C, r"in class 1, x has 1.[45]\d* times the model's spread"),
        (X[C == 1], C[C == 1], "of the rows, and a prior of 50.0%"),
        (X - NOISE + (np.exp(NOISE / 3) - 1.057) / 0.362, C, "another shape"),
        (X.round(), C, "x holds whole numbers, so moving it by class would expose the label"),
        (np.where(np.arange(2000) % 40, X, 6 * C - 3.123), C, "repeated, rounded or clumped"),
        (X.round(2), C, "rounded"),
        (X.round(2) + 0.002 * NOISE[::-1], C, "rounded"),
        (np.arcsinh(np.sinh(X).round(1)), C, "rounded|shape"),
        (X[:199], C[:199], "too few rows to check against the model: 199"),
    ],
)
def test_other_data_are_refused_with_what_was_seen(optimiser, x, c, seen):
    with pytest.raises(ValueError, match=f"({seen}).*gaussleak.release"):
        optimiser(MODEL, 2).privatize(x, c, rng=0)


def test_a_fit_does_not_excuse_skewed_data():
    x = np.exp(10 + 0.5 * C + NOISE)
    with pytest.raises(ValueError, match="do not follow the model"):
        closing(x, C).privatize(x, C, rng=0)


def test_mild_skews_in_opposite_directions_add_up():
    law, c = stats.skewnorm(2.7), np.arange(1000) % 2
    noise = (law.ppf((np.arange(1000) // 2 + 0.5) / 500) - law.mean()) / law.std()
    with pytest.raises(ValueError, match="another shape"):
        SHIFT.privatize((2 * c - 1) * (3 + noise), c, rng=0)


def unit(x, order=2):
    return x / np.linalg.norm(x, order, axis=1, keepdims=True)


def with_column(rule):
    return lambda x, c, rng: np.c_[x, rule(x, rng)]


JOINT_FAULTS = {
    "length 1": lambda x, c, rng: unit(x),
    "length 1, with noise": lambda x, c, rng: unit(x) + 1e-3 * rng.normal(size=x.shape),
    "length 1, uneven axes": lambda x, c, rng: unit(x * np.geomspace(1, 0.2, x.shape[1]) + 0.3),
    "length 1, then rescaled": lambda x, c, rng: unit(x) * rng.uniform(1, 9, x.shape[1]) + 5,
    "sizes that add up to 1": lambda x, c, rng: unit(x, 1),
    "BMI": with_column(lambda x, rng: (70 + 10 * x[:, 0]) / (1.7 + 0.07 * x[:, 1]) ** 2),
    "a noisy product": with_column(lambda x, rng: (x[:, 0] + 8) * (x[:, 1] + 8) + rng.normal(0, 0.1, len(x))),
    "the length": with_column(lambda x, rng: np.linalg.norm(x, axis=1)),
    "a column with another's sign": with_column(lambda x, rng: x[:, 0] * np.sign(x[:, 1])),
    "opposite correlations": lambda x, c, rng: np.c_[x, (2 * c - 1) * x[:, 0] + rng.normal(0, 0.5, len(x))],
}


@pytest.mark.parametrize("columns", [4, 64])
@pytest.mark.parametrize("fault", JOINT_FAULTS)
def test_tied_columns_are_refused(fault, columns):
    rng = np.random.default_rng(0)
    x = JOINT_FAULTS[fault](rng.normal(size=(len(C), columns)) + 0.2 * (C[:, None] - 0.5), C, rng)
    with pytest.raises(ValueError, match="do not follow the model"):
        closing(x, C).privatize(x, C, rng=rng)


@pytest.mark.parametrize(("rows", "columns"), [(600, 20), (3000, 80)])
def test_a_dot_product_of_many_columns_is_refused(rows, columns):
    rng, c = np.random.default_rng(0), np.arange(rows) % 2
    x = rng.normal(size=(rows, columns)) + 0.1 * c[:, None]
    x = np.c_[x, np.sum(x[:, ::2] * x[:, 1::2], axis=1)]
    with pytest.raises(ValueError, match="do not follow the model"):
        closing(x, c).privatize(x, c, rng=rng)


@pytest.mark.parametrize("precision", [np.float64, np.float32])
@pytest.mark.parametrize(("columns", "rounded"), [(3, 3), (8, 1), (16, 16)])
def test_whole_numbers_behind_a_rotation_are_refused(columns, rounded, precision):
    rng, c = np.random.default_rng(0), C[:400]
    x = rng.normal(50 + 3 * c[:, None], 12, (len(c), columns))
    rotation = stats.ortho_group.rvs(columns, random_state=rng) / 12
    smooth = (x @ rotation).astype(precision)
    assert closing(smooth, c).privatize(smooth, c, rng=rng).shape == x.shape
    x[:, :rounded] = x[:, :rounded].round()
    x = (x @ rotation).astype(precision)
    with pytest.raises(ValueError, match="a mix of the columns of x is rounded to a grid"):
        closing(x, c).privatize(x, c, rng=rng)


def test_a_noisy_grid_that_small_batches_conceal_is_hidden():
    rng, step, c = np.random.default_rng(0), 2 / 8.5, C[:200]
    shift = gl.optimal_affine(gl.BinaryGaussian(0.5, 0, 2, 1), 1)
    batches = step * rng.normal(np.round(rng.normal(2 * c, 1, (25, 200)) / step), 0.35)

    def attack(**keywords):
        z = np.array([shift.privatize(x, c, rng=rng, **keywords) for x in batches])
        return np.mean((np.cos(2 * np.pi * (z + 1) / step) > np.cos(2 * np.pi * (z - 1) / step)) == c)

    assert attack() < 0.525 < attack(guard=False)


@pytest.mark.parametrize(
    ("cov", "seen"),
    [
        (np.eye(3), "other correlations|standard deviations|spread"),
        (np.ones((3, 3)), "breaks a linear relation"),
    ],
)
def test_other_correlations_are_refused(cov, seen):
    x, c = chained(3).sample(2000, rng=0)
    with pytest.raises(ValueError, match=seen):
        gl.optimal_multivariate(*list(chained(3))[:3], cov, 0.1).privatize(x, c, rng=0)


LOW_RANK = np.random.default_rng(0).normal(size=(6, 3))


@pytest.mark.parametrize("rows", ["stated", "unlabelled", "fitted", "fresh", "drawn from the fit"])
@pytest.mark.parametrize(
    "truth",
    [
        gl.BinaryGaussian(0.1, 1, 3, 2),
        gl.GaussianMixture([0.2, 0.3, 0.5], [0, 3, 8], [1, 0.5, 2]),
        chained(8),
        chained(210),
        gl.MultivariateGaussian(0.5, np.zeros(6), LOW_RANK[:, 0], LOW_RANK @ LOW_RANK.T),
    ],
    ids=["binary", "mixture", "8 columns", "210 columns", "singular"],
)
def test_the_models_own_data_pass_with_room_to_spare(truth, rows):
    rng = np.random.default_rng(0)
    for _ in range(1 if len(truth._spreads) > 100 else 10):
        x, c = truth.sample(200, rng=rng)
        model = truth if rows in ("stated", "unlabelled") else type(truth).fit(x, c)
        if rows in ("fresh", "drawn from the fit"):
            x, c = (truth if rows == "fresh" else model).sample(500, rng=rng)
        blur = np.full(len(model._spreads), 1e-2)
        found = list(findings(model, x, None if rows == "unlabelled" else c, blur, rng))
        assert len(found) * LEVEL < 1e-6
        assert all(finding.p > 2 * LEVEL for finding in found)


@settings(max_examples=25)
@given(
    st.integers(200, 3000), st.integers(0, 10**6), st.sampled_from([1e-6, 1, 1e6]), st.sampled_from([0, 1e3])
)
def test_the_blur_costs_next_to_nothing(n, seed, unit, offset):
    model = gl.BinaryGaussian(0.5, (offset - 3) * unit, (offset + 3) * unit, unit)
    x, c = model.sample(n, rng=seed)
    shift = gl.AffineMechanism(model, unit, unit)
    blur = shift.privatize(x, c, rng=seed + 1) - shift.privatize(x, c, guard=False)
    assert 0.75 < n * np.mean(blur**2) / shift.distortion < 2.5


def test_a_blur_that_would_outweigh_the_distortion_is_refused():
    slight = gl.optimal_affine(MODEL, 1e-4)
    with pytest.raises(ValueError, match="too few to rule out a grid"):
        slight.privatize(X[:200], C[:200])
    assert np.mean((slight.privatize(X, C, rng=1) - X) ** 2) == pytest.approx(1e-4, rel=0.01)


def test_a_wide_column_that_barely_moves_is_barely_blurred():
    best = gl.optimal_multivariate(0.5, [0, 0], [1, 1e3], np.diag([1, 1e10]), 0.1)
    x, c = best.model.sample(300, rng=0)
    assert np.sum((best.privatize(x, c, rng=1) - x) ** 2) / 300 == pytest.approx(0.1, rel=0.01)


def test_even_a_wide_blur_keeps_the_law():
    model = gl.MultivariateGaussian(
        0.5, [0, 0, 0], [1, 2, 3], [[1, 0.8, 1.8], [0.8, 1, 1.8], [1.8, 1.8, 3.6]]
    )
    x, c = model.sample(100_000, rng=0)
    blurred = model._blurred(x, c, np.array([1, 0.5, 1]), np.random.default_rng(1))
    assert np.std(blurred - x) > 0.2
    assert np.cov(blurred[c == 1].T) == pytest.approx(model.cov, rel=0.03)
    assert blurred[c == 1].mean(axis=0) == pytest.approx(model.mu1, abs=0.04)
    assert blurred[:, 0] + blurred[:, 1] == pytest.approx(blurred[:, 2], abs=1e-9)


@pytest.mark.parametrize("n", [200, 2000])
@pytest.mark.parametrize("step", np.geomspace(1e-8, 0.3, 12))
@pytest.mark.parametrize(
    ("forward", "backward"),
    [
        (lambda v: v / 2.54, lambda x: x * 2.54),
        (lambda v: boxcox(v, 0.1) - 30, lambda x: inv_boxcox(x + 30, 0.1)),
    ],
    ids=["rescaled", "Box-Cox"],
)
def test_a_grid_of_any_step_behind_any_function_is_refused_or_hidden(n, step, forward, backward):
    def lean(z):
        """How far undoing class 0's shift puts that class back on the grid: 1 if exactly, 0 if at random."""
        return np.cos(2 * np.pi * backward(z[c == 0] - SHIFT.beta0) / spacing).mean()

    spacing = backward(step - 3) - backward(-3)
    x, c = forward(np.round(backward(X[:n]) / spacing) * spacing), C[:n]
    assert lean(SHIFT.privatize(x, c, guard=False)) > 0.9
    try:
        z = SHIFT.privatize(x, c, rng=1)
    except ValueError:
        assert step > 1e-4
    else:
        assert abs(lean(z)) < 5 / n**0.5


def test_single_precision_is_accepted_and_hidden():
    def attack(z):
        undone = z - SHIFT.beta0
        return np.mean((abs(undone - undone.astype(np.float32)) > 1e-10) == c)

    x, c = MODEL.sample(200_000, rng=0)
    assert attack(SHIFT.privatize(x.astype(np.float32), c, guard=False)) > 0.95
    assert attack(SHIFT.privatize(x.astype(np.float32), c, rng=1)) < 0.51


def test_the_last_bits_do_not_give_the_label_away():
    def attack(z):
        """A value near 0 that came from subtracting 1 ends in zeros."""
        return np.mean((z * 2**53 % 1 == 0) == c)

    shift = gl.AffineMechanism(gl.BinaryGaussian(0.5, 0, 1, 0.05), 0, 1)
    x, c = shift.model.sample(2000, rng=0)
    assert attack(x - c) > 0.9
    assert attack(shift.privatize(x, c, rng=0)) < 0.55


@pytest.mark.parametrize("keyword", [{"guard": False}, {"allow_discrete": True}])
def test_one_keyword_gives_the_plain_shift(keyword):
    assert gl.optimal_affine(MODEL, 1).privatize([1, 2, 2], [0, 1, 0], **keyword).tolist() == [2, 1, 3]


def test_no_budget_changes_nothing():
    np.testing.assert_array_equal(gl.optimal_affine(MODEL, 0).privatize(X, C), X)


@pytest.mark.parametrize(
    ("x", "fault"),
    [
        (np.round(X * 1e6), "holds whole numbers"),
        (np.where(np.arange(2000) % 20, X, 0.123), "has heavily repeated values"),
        (X.round(2) + 1e-6 * NOISE[::-1], "is rounded to a grid"),
    ],
)
def test_discrete_data_are_refused_without_a_model(x, fault):
    with pytest.raises(ValueError, match=f"x {fault}, so moving it by class would expose the label"):
        guard.continuous(x, np.random.default_rng(0), allow_discrete=False)


def test_any_smooth_law_is_blurred_without_a_model():
    x = np.c_[X, np.exp(NOISE), NOISE + 1e3 * C, NOISE.astype(np.float32), C]
    blurred = guard.continuous(x, np.random.default_rng(1), allow_discrete=False, moved=np.arange(5) < 4)
    assert np.std(blurred - x, axis=0) / x.std(axis=0) == pytest.approx([1e-4] * 4 + [0], rel=0.1)


@pytest.mark.parametrize("spare", [0, 1e-8])
def test_a_label_in_a_relation_that_the_model_calls_tight_is_refused(spare):
    cov = [[1, 0, 0], [0, 1, 1], [0, 1, 1 + spare]]
    best = gl.optimal_multivariate(0.5, [0, 0, 0], [1, 0, 0], cov, 1)
    x, c = best.model.sample(500, rng=0)
    assert best.privatize(x.astype(np.float32), c).shape == x.shape
    with pytest.raises(ValueError, match="do not follow the model"):
        best.privatize(x + np.outer(c, [0, 0, 1e-3]), c)


def test_values_that_overflow_are_refused():
    with pytest.raises(ValueError, match="do not follow the model"):
        SHIFT.privatize(np.r_[1e308, X[1:]], C)


@pytest.mark.parametrize("sees_label", [True, False])
def test_any_laws_take_their_own_data_and_no_other(sees_label):
    best = gl.optimal_mechanism(
        gl.Mixture([0.4, 0.6], [stats.uniform(0, 2), stats.gamma(3)]), 0.1, sees_label=sees_label
    )
    x, c = best.model.sample(5000, rng=0)
    labels = c if sees_label else None
    assert np.mean((best.privatize(x, labels, rng=1) - x) ** 2) == pytest.approx(0.1, rel=0.2)
    with pytest.raises(ValueError, match="do not follow the model"):
        best.privatize(1.2 * x, labels)
