import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaussleak as gl

seeds, shares = st.integers(0, 10_000), st.floats(1e-4, 0.999)


def random_model(seed):
    """Up to six columns of different sizes; about half of the covariances are singular."""
    rng = np.random.default_rng(seed)
    columns = rng.integers(1, 7)
    mixing = rng.normal(size=(columns, rng.integers(1, 7))) * 10 ** rng.uniform(-1, 1, (columns, 1))
    mu0, mu1 = 3 * rng.normal(size=(2, columns))
    return gl.MultivariateGaussian(rng.uniform(0.05, 0.95), mu0, mu1, mixing @ mixing.T)


def full_budget(model):
    return model.p * (1 - model.p) * np.sum((model.mu1 - model.mu0) ** 2)


@pytest.mark.parametrize("D", [0, 0.05, 2, 7, 100])
def test_one_column_is_the_noisy_affine_optimum(D):
    best, line = gl.optimal_multivariate(0.3, [6], [0], [[1]], D), gl.optimal_noisy_affine(0.3, 6, 0, 1, D)
    assert [*best.beta0, *best.beta1, *abs(best.gamma)] == pytest.approx([line.beta0, line.beta1, line.gamma])
    assert best.sibson([1, 20]) == pytest.approx(line.sibson([1, 20]))


@given(seeds, shares)
def test_no_nearby_shift_and_noise_does_better(seed, share):
    model, rng = random_model(seed), np.random.default_rng(seed)
    D = share * full_budget(model)
    best = gl.optimal_multivariate(*model, D)
    assert D * (1 - 1e-7) <= best.distortion <= D
    for size in np.geomspace(1e-3, 1, 10) * np.sqrt(D):
        shift = best.shift + size * rng.normal(size=best.shift.shape)
        noise = np.c_[best.gamma, size * rng.normal(size=model.cov.shape)]
        scale = np.sqrt(D / (model.p * (1 - model.p) * shift @ shift + np.sum(noise**2)))
        left = model.mu1 - model.mu0 - scale * shift
        squared = left @ np.linalg.solve(model.cov + scale**2 * noise @ noise.T, left)
        assert best.released.separation**2 <= squared * (1 + 1e-6)


@given(seeds, st.floats(0.3, 0.99))
def test_target_inverts_the_budget(seed, share):
    model = random_model(seed)
    D = share * full_budget(model)
    level = gl.optimal_multivariate(*model, D).mutual_information()
    cheapest = gl.optimal_multivariate(*model, target=level, metric="mutual_information")
    assert cheapest.mutual_information() <= level
    assert cheapest.distortion == pytest.approx(D, rel=1e-5)


def test_easiest_and_hardest_targets():
    model = random_model(3)
    assert gl.optimal_multivariate(*model, target=1).distortion == 0
    private = gl.optimal_multivariate(*model, target=0, metric="maximal_leakage")
    assert (private.maximal_leakage(), private.distortion) == (0, pytest.approx(full_budget(model)))
    with pytest.raises(ValueError, match="target must be at least"):
        gl.optimal_multivariate(*model, target=0.4)


@pytest.mark.parametrize(("p", "mu1"), [(0, [1, 2]), (1, [1, 2]), (0.5, [0, 0])])
def test_nothing_to_hide_costs_nothing(p, mu1):
    best = gl.optimal_multivariate(p, [0, 0], mu1, np.eye(2), 1)
    assert (best.distortion, best.maximal_leakage()) == (0, 0)


def test_columns_of_very_different_sizes():
    best = gl.optimal_multivariate(0.5, [0, 0], [0, 6e-9], np.diag([1e18, 1e-18]), 4e-18)
    assert best.map_accuracy() == pytest.approx(gl.optimal_noisy_affine(0.5, 0, 6, 1, 4).map_accuracy())


@pytest.mark.parametrize("D", [2, 8])
def test_privatize_gives_the_released_law(D):
    best = gl.optimal_multivariate(0.4, [0, 0], [6, 1], [[1, 0.3], [0.3, 0.5]], D)
    x, c = best.model.sample(60_000, rng=0)
    z = best.privatize(x, c, rng=1)
    assert np.sum((z - x) ** 2) / len(x) == pytest.approx(D, rel=0.02)
    assert z[c == 1].mean(axis=0) == pytest.approx(best.released.mu1, abs=0.03)
    assert np.cov(z[c == 0].T) == pytest.approx(best.released.cov, abs=0.05)
    assert np.mean(best.released.map_guess(z) == c) == pytest.approx(best.map_accuracy(), abs=0.007)


def test_last_bits_do_not_name_the_class():
    best = gl.optimal_multivariate(0.5, [0], [1], [[1]], 1)
    line = gl.BinaryGaussian(0.5, 0, 1, 1)
    found = gl.evaluate(lambda x, c: best.privatize(x[:, None], c, rng=1), line, n=40_000, rng=0)
    assert found.bitwise_accuracy < 0.515


@pytest.mark.parametrize(("rows", "columns"), [(400, 3), (200, 250)])
def test_release_keeps_duplicate_and_constant_columns_silent(rows, columns):
    rng, c = np.random.default_rng(0), np.arange(rows) % 2
    x = rng.normal(size=(rows, columns)) * np.geomspace(1, 9, columns) + 2 * c[:, None]
    x = np.c_[x, 2 * x[:, 0], np.full(rows, 7), c]
    model = gl.MultivariateGaussian.fit(x, c)
    z = gl.optimal_multivariate(*model, 0.9 * full_budget(model)).privatize(x, c, rng=1)
    assert np.all(z[:, -2] == 7)
    for relation in (z[:, -3] - 2 * z[:, 0], z[:, -1]):
        assert abs(np.corrcoef(relation, c)[0, 1]) < 0.25


def test_privatize_checks_its_input():
    best = gl.optimal_multivariate(0.5, [0, 0], [1, 1], np.eye(2), 0.1)
    x, c = best.model.sample(200, rng=0)
    x[:, 1] = x[:, 1].round()
    with pytest.raises(ValueError, match="column 1 of x holds whole numbers"):
        best.privatize(x, c)
    assert best.privatize(x, c, allow_discrete=True).shape == x.shape
    with pytest.raises(ValueError, match=r"x must have shape \(rows, 2\)"):
        best.privatize(x[:, 0], c)
    with pytest.raises(ValueError, match="D must be a single number"):
        gl.optimal_multivariate(*best.model, [1, 2])
