"""A mechanism made for a fitted model promises no more than holds under the true one."""

import copy
import pickle

import numpy as np
import pytest
from scipy.special import ndtr

import gaussleak as gl

LINE = gl.BinaryGaussian(0.4, 0, 2, 1)


def spherical(columns, separation):
    return gl.MultivariateGaussian(
        0.5, np.zeros(columns), np.full(columns, separation / columns**0.5), np.eye(columns)
    )


def test_many_columns_and_few_rows():
    truth = spherical(768, 3.7)
    fitted = gl.MultivariateGaussian.fit(*truth.sample(1000, rng=0))
    whole, unpacked = gl.optimal_multivariate(fitted, 100), gl.optimal_multivariate(*fitted, 100)
    true_accuracy = ndtr(np.linalg.norm(truth.mu1 - whole.shift) / 2)
    assert whole.released.map_accuracy() < 0.55 < 0.75 < true_accuracy
    assert true_accuracy < whole.map_accuracy() == unpacked.map_accuracy() < 0.95


@pytest.mark.parametrize("D", [0.05, 0.5, 100])
@pytest.mark.parametrize(("rows", "columns"), [(30, 1), (200, 20)])
def test_the_bound_for_shifts_covers_the_truth(rows, columns, D):
    truth, rng, covered = spherical(columns, 2), np.random.default_rng(0), []
    for _ in range(60):
        best = gl.optimal_multivariate(gl.MultivariateGaussian.fit(*truth.sample(rows, rng=rng)), D)
        true = gl.MultivariateMechanism(truth, best.shift, best.gamma)
        covered.append([best.map_accuracy() >= true.map_accuracy(), best.sibson(2) >= true.sibson(2)])
    assert np.all(np.mean(covered, axis=0) > 0.85)


@pytest.mark.parametrize("D", [0.1, 100])
def test_the_bound_for_the_limit_covers_the_truth(D):
    rng = np.random.default_rng(0)
    x, c = LINE.sample(100_000, rng=rng)
    covered = []
    for _ in range(12):
        best = gl.optimal_mechanism(gl.BinaryGaussian.fit(*LINE.sample(200, rng=rng)), D)
        bins = np.digitize(best.privatize(x, c, guard=False, rng=rng), np.linspace(-3, 5, 40))
        counts = np.array([np.bincount(bins[c == label], minlength=41) for label in (0, 1)])
        true = gl.Channel(LINE.priors, counts / counts.sum(axis=1, keepdims=True))
        orders = [0.5, 1, 2, 20, np.inf]
        covered.append(
            [best.map_accuracy() >= true.map_accuracy(), *(best.sibson(orders) >= true.sibson(orders))]
        )
    assert np.all(np.mean(covered, axis=0) > 0.8)


@pytest.mark.parametrize("optimiser", [gl.optimal_affine, gl.optimal_noisy_affine, gl.optimal_mechanism])
def test_a_target_includes_the_allowance(optimiser):
    fitted = gl.BinaryGaussian.fit(*LINE.sample(2000, rng=0))
    best = optimiser(*fitted, target=0.7)
    assert best.released.map_accuracy() < 0.699 < best.map_accuracy() <= 0.7
    assert 0.199 < optimiser(fitted, target=0.2, metric="maximal_leakage").maximal_leakage() <= 0.2
    assert optimiser(fitted, target=0.95).distortion == 0
    with pytest.raises(ValueError, match=r"target must be at least .* fitted to 2,000 rows"):
        optimiser(fitted, target=0.001, metric="maximal_leakage")


def test_the_allowance_fades_with_more_rows():
    best = gl.optimal_affine(gl.BinaryGaussian.fit(*LINE.sample(400_000, rng=0)), 0.3)
    assert 0 < best.map_accuracy() - best.released.map_accuracy() < 0.003


def test_more_columns_than_rows_promise_nothing():
    fitted = gl.MultivariateGaussian.fit(*spherical(60, 2).sample(50, rng=0))
    assert gl.optimal_multivariate(fitted, 100).map_accuracy() == 1
    with pytest.raises(ValueError, match="target must be at least 1"):
        gl.optimal_multivariate(fitted, target=0.9)


def test_only_the_fitted_numbers_carry_the_fit():
    fitted = gl.BinaryGaussian.fit(*LINE.sample(100, rng=0))
    for same in (fitted, copy.deepcopy(fitted), pickle.loads(pickle.dumps(fitted))):
        assert gl.optimal_affine(*same, 1).model.fitted == fitted.fitted
    p, mu0, _, sigma = fitted
    assert gl.optimal_affine(p, mu0, 5, sigma, 1).model.fitted is None
    assert gl.optimal_affine(gl.BinaryGaussian(*fitted), 100).maximal_leakage() == 0
