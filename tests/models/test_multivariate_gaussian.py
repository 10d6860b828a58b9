import math

import numpy as np
import pytest

import gaussleak as gl


def chained(columns, separation, correlation=0.9, p=0.5):
    """Neighbouring columns are correlated, and the gap points in a random direction."""
    cov = correlation ** abs(np.subtract.outer(np.arange(columns), np.arange(columns)))
    direction = np.random.default_rng(0).normal(size=columns)
    gap = np.linalg.cholesky(cov) @ direction * separation / np.linalg.norm(direction)
    return gl.MultivariateGaussian(p, np.zeros(columns), gap, cov)


def test_measures_are_those_of_the_mahalanobis_distance():
    model, line = chained(6, 1.5, p=0.3), gl.BinaryGaussian(0.3, 0, 1.5, 1)
    assert model.separation == pytest.approx(1.5)
    assert model.sibson([1, 2, math.inf]) == pytest.approx(line.sibson([1, 2, math.inf]))
    x, c = model.sample(50_000, rng=0)
    assert np.cov(x[c == 1].T) == pytest.approx(model.cov, abs=0.03)
    assert np.mean(model.map_guess(x) == c) == pytest.approx(model.map_accuracy(), abs=0.007)


def test_units_of_columns_do_not_matter():
    (p, mu0, mu1, cov), units = chained(4, 2), np.array([1e-40, 1, 1e9, 1e40])
    scaled = gl.MultivariateGaussian(p, mu0, mu1 * units, cov * np.outer(units, units))
    assert scaled.separation == pytest.approx(2)
    x, c = chained(4, 2).sample(60, rng=0)
    fits = gl.MultivariateGaussian.fit(x, c), gl.MultivariateGaussian.fit(x * units, c)
    assert fits[0].separation == pytest.approx(fits[1].separation)


@pytest.mark.parametrize(("gap", "accuracy"), [([2, 2, 0], 0.841345), ([2, 2.01, 0], 1), ([0, 0, 1e-9], 1)])
def test_singular_covariance(gap, accuracy):
    model = gl.MultivariateGaussian(0.5, [0, 0, 0], gap, [[1, 1, 0], [1, 1, 0], [0, 0, 0]])
    assert model.map_accuracy() == pytest.approx(accuracy)
    x, c = model.sample(5000, rng=0)
    assert np.mean(model.map_guess(x) == c) == pytest.approx(accuracy, abs=0.02)


def test_fit_does_not_take_noise_for_leakage():
    rng, c = np.random.default_rng(0), np.arange(50) % 2
    tables = rng.normal(size=(30, 50, 200))
    accuracies = [gl.MultivariateGaussian.fit(x, c).map_accuracy() for x in tables]
    assert np.mean(accuracies) < 0.52
    assert np.quantile(accuracies, 0.9) < 0.55
    groups = tables[0, c == 0], tables[0, c == 1]
    pooled = sum(np.cov(group.T) for group in groups) / 2
    assert gl.MultivariateGaussian(0.5, *np.mean(groups, axis=1), pooled).map_accuracy() == 1


@pytest.mark.parametrize(
    ("rows", "columns", "separation", "correlation"),
    [(50, 200, 4, 0), (50, 200, 5, 0.9), (110, 100, 3, 0.9), (200, 5, 2, 0.5), (2000, 10, 1, 0.9999)],
)
def test_fit_predicts_its_accuracy_on_fresh_rows(rows, columns, separation, correlation):
    truth, rng = chained(columns, separation, correlation), np.random.default_rng(1)
    fits = [gl.MultivariateGaussian.fit(*truth.sample(rows, rng=rng)) for _ in range(15)]
    x, c = truth.sample(4000, rng=rng)
    fresh = np.mean([fit.map_guess(x) == c for fit in fits])
    assert fresh > 0.65
    assert np.mean([fit.map_accuracy() for fit in fits]) == pytest.approx(fresh, abs=0.04)


def test_fit_recovers_the_model_from_many_rows():
    truth = chained(3, 2, p=0.3)
    for fitted, true in zip(gl.MultivariateGaussian.fit(*truth.sample(50_000, rng=0)), truth, strict=True):
        assert fitted == pytest.approx(true, abs=0.03)


@pytest.mark.parametrize(("rows", "columns"), [(300, 3), (30, 60)])
def test_constant_and_duplicate_columns_add_nothing_unless_they_hold_the_label(rows, columns):
    x, c = chained(columns, 3, 0).sample(rows, rng=0)
    plain = gl.MultivariateGaussian.fit(x, c).map_accuracy()
    padded = gl.MultivariateGaussian.fit(np.c_[x, -3 * x[:, 0], np.full(rows, 0.1)], c)
    assert padded.map_accuracy() == pytest.approx(plain, abs=0.02)
    for telling in (c / 10, x[:, 0] + c / 100):
        assert gl.MultivariateGaussian.fit(np.c_[x, telling], c).map_accuracy() == 1


def test_all_columns_constant():
    assert gl.MultivariateGaussian.fit(np.ones((6, 2)), [0, 1] * 3).map_accuracy() == 0.5


@pytest.mark.parametrize(
    ("mu1", "cov", "message"),
    [
        ([1], np.eye(2), "mu1 must have the shape"),
        ([1, 1], np.eye(3), "cov must have shape"),
        ([1, 1], [[1, 0.5], [0, 1]], "symmetric"),
        ([1, 1], [[1, 2], [2, 1]], "positive semidefinite"),
        ([1, 1], [[0, 0.1], [0.1, 1]], "positive semidefinite"),
        ([1, 1], [[-1, 0], [0, 1]], "diagonal of cov"),
        ([1, np.nan], np.eye(2), "mu1 must be finite"),
    ],
)
def test_bad_parameters(mu1, cov, message):
    with pytest.raises(ValueError, match=message):
        gl.MultivariateGaussian(0.5, [0, 0], mu1, cov)


def test_fit_needs_rows_of_both_classes():
    with pytest.raises(ValueError, match="each class at least twice"):
        gl.MultivariateGaussian.fit(np.eye(4), [0, 0, 0, 1])
    with pytest.raises(ValueError, match="2-dimensional"):
        gl.MultivariateGaussian.fit(np.ones(4), [0, 0, 1, 1])


@pytest.mark.parametrize(("columns", "rank"), [(3, 1), (50, 5), (300, 40)])
def test_a_covariance_that_is_semidefinite_in_single_precision(columns, rank):
    factors = np.random.default_rng(columns).normal(size=(columns, rank)).astype(np.float32)
    model = gl.MultivariateGaussian(0.5, np.zeros(columns), 2 * factors[:, 0], factors @ factors.T)
    assert model.separation == pytest.approx(2, rel=1e-3)
    c, latent = np.arange(400) % 2, np.random.default_rng(0).normal(size=(400, rank)).astype(np.float32)
    latent[:, 0] += 2 * c
    assert gl.optimal_multivariate(model, columns / 2).privatize(latent @ factors.T, c).shape == (
        400,
        columns,
    )
