import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaussleak as gl

PAPER = gl.BinaryGaussian(0.5, -3, 3, 1)
OPTIMISERS = [gl.optimal_affine, gl.optimal_noisy_affine]
each_optimiser = pytest.mark.parametrize("optimiser", OPTIMISERS)

models = st.builds(
    gl.BinaryGaussian, st.floats(0.01, 0.99), st.floats(-10, 10), st.floats(-10, 10), st.floats(0.2, 5)
)


def test_the_papers_model():
    affine, noisy = (optimiser(*PAPER, np.arange(1, 7)).map_accuracy() for optimiser in OPTIMISERS)
    np.testing.assert_allclose(affine, [0.9772, 0.9436, 0.8976, 0.8413, 0.7775, 0.7090], atol=5e-5)
    np.testing.assert_allclose(noisy, [0.9693, 0.9214, 0.8682, 0.8145, 0.7602, 0.7035], atol=5e-5)


def test_the_rarer_class_moves_further():
    best = gl.optimal_affine(0.2, 0, 6, 1, 1)
    assert (best.beta0, best.beta1, best.gamma) == pytest.approx((2, 0.5, 0))
    assert gl.AffineMechanism(best.model, 0.5, 2).distortion == pytest.approx(3.25)
    assert {type(v) for v in (best.beta0, best.gamma, best.distortion, best.map_accuracy())} == {float}
    assert "beta0=2, beta1=0.5, gamma=0, distortion=1" in repr(best)


@each_optimiser
@given(models, st.floats(0, 60), st.integers(0, 10**6))
def test_no_feasible_parameters_do_better(optimiser, model, D, seed):
    best = optimiser(*model, D)
    assert best.distortion <= D
    points = np.random.default_rng(seed).normal(size=(3, 500)) * [
        [1],
        [1],
        [optimiser is not gl.optimal_affine],
    ]
    beta0, beta1, gamma = (
        points / np.linalg.norm(points, axis=0) * np.sqrt(D / np.array([[model.p], [1 - model.p], [1]]))
    )
    rivals = gl.AffineMechanism(model, beta0, beta1, abs(gamma))
    assert best.released.separation <= rivals.released.separation.min() + 1e-12


@each_optimiser
@given(models)
def test_a_large_budget_leaks_exactly_nothing_at_least_cost(optimiser, model):
    best = optimiser(*model, 1000)
    assert best.maximal_leakage() == best.gamma == 0
    assert best.distortion == pytest.approx(model.p * (1 - model.p) * (model.mu1 - model.mu0) ** 2)


@each_optimiser
@pytest.mark.parametrize("unit", [1e-6, -1, 1e6])
def test_units_and_direction_do_not_matter(optimiser, unit):
    plain, scaled = optimiser(0.3, -3, 3, 1, 2), optimiser(0.3, -3 * unit, 3 * unit, abs(unit), 2 * unit**2)
    assert (scaled.beta0 / unit, scaled.gamma / abs(unit)) == pytest.approx((plain.beta0, plain.gamma))
    assert scaled.sibson(20) == pytest.approx(plain.sibson(20), rel=1e-12)


@pytest.mark.parametrize("method", ["closed_form", "cvxpy", "grid"])
def test_edges(method):
    best = gl.optimal_noisy_affine([0.5, 0.3, 0, 1], 0, [2, 0, 2, 2], 1, [0, 1, 1, 0], method=method)
    assert best.distortion.tolist() == [0, 0, 0, 0]
    assert best.map_accuracy().tolist() == pytest.approx([mpmath.ncdf(1), 0.7, 1, 1])


@pytest.mark.parametrize("method", ["cvxpy", "grid"])
@pytest.mark.parametrize(
    "problem",
    [
        (0.5, -3, 3, 1, 2),
        (0.2, 4, -2, 1, 5),
        (0.9, 0, 1, 1, 1e-9),
        (0.3, 0, 4e7, 1e6, 3e13),
        (0.3, 0, 2, 1, 9),
    ],
)
def test_the_three_methods_agree(method, problem):
    exact, found = gl.optimal_noisy_affine(*problem), gl.optimal_noisy_affine(*problem, method=method)
    assert found.distortion <= problem[-1]
    assert found.released.separation == pytest.approx(exact.released.separation, rel=1e-7, abs=1e-7)
    scale = math.sqrt(exact.distortion)
    np.testing.assert_allclose(
        [found.beta0, found.beta1, found.gamma], [exact.beta0, exact.beta1, exact.gamma], atol=1e-3 * scale
    )


@each_optimiser
@pytest.mark.parametrize(
    ("metric", "alpha", "measure"),
    [
        ("map", None, lambda m: m.map_accuracy()),
        ("maximal_leakage", None, lambda m: m.maximal_leakage()),
        ("mutual_information", None, lambda m: m.mutual_information()),
        ("sibson", 0.5, lambda m: m.sibson(0.5)),
    ],
)
def test_a_target_gives_back_its_budget(optimiser, metric, alpha, measure):
    budgets = np.array([0.01, 1, 3, 6])
    targets = measure(optimiser(0.3, 3, -3, 1, budgets))
    least = optimiser(0.3, 3, -3, 1, target=targets, metric=metric, alpha=alpha)
    assert np.all(measure(least) <= targets)
    np.testing.assert_allclose(least.distortion, budgets, rtol=1e-8)


@each_optimiser
def test_targets_at_the_ends(optimiser):
    assert optimiser(*PAPER, target=[0.5, 0.9999, 1]).distortion.tolist() == [9, 0, 0]
    assert optimiser(*PAPER, target=[0, 5], metric="maximal_leakage").distortion.tolist() == [9, 0]


def test_privatize_reaches_the_promised_distortion_and_accuracy():
    best = gl.optimal_noisy_affine(0.3, 3, -3, 1, 2)
    x, c = best.model.sample(200_000, rng=0)
    z = best.privatize(x, c, rng=1)
    assert np.mean((z - x) ** 2) == pytest.approx(2, rel=0.01)
    assert np.mean((z < best.released.map_threshold()) == c) == pytest.approx(best.map_accuracy(), abs=0.003)
    assert np.array_equal(z, best.privatize(x, c, rng=1))
    assert not np.array_equal(best.privatize(x, c), best.privatize(x, c))


def test_high_precision_takes_the_parameters_without_rounding():
    value = gl.AffineMechanism(gl.BinaryGaussian(0.5, 0, 1, 1), 1e-30, 0, 1).sibson_precise(math.inf, 50)
    with mpmath.workdps(60):
        d = (1 - mpmath.mpf(1e-30)) / mpmath.sqrt(2)
        assert abs(value - mpmath.log(2 * mpmath.ncdf(d / 2))) < 1e-50


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gl.optimal_affine(*PAPER, -1), "D must be finite and at least 0"),
        (lambda: gl.optimal_affine(*PAPER, math.nan), "D must be"),
        (lambda: gl.optimal_affine(*PAPER), "exactly one of D"),
        (lambda: gl.optimal_affine([0.5] * 2, 0, 1, 1, [1] * 3), r"D has shape \(3,\)"),
        (lambda: gl.optimal_affine(0.3, 0, 1, 1, target=0.6), "target must be at least 0.7"),
        (lambda: gl.optimal_affine(*PAPER, target=0.1, metric="sibson"), "alpha goes with"),
        (lambda: gl.optimal_noisy_affine(*PAPER, 1, method="newton"), "method must be one of"),
        (lambda: gl.optimal_noisy_affine(*PAPER, target=0.8, method="grid"), "needs a budget"),
        (lambda: gl.AffineMechanism(PAPER, 1, 1, -1), "gamma must be"),
        (lambda: gl.AffineMechanism(0.5, 1, 1), "model must be a BinaryGaussian"),
        (lambda: gl.AffineMechanism(PAPER, 1, 1).privatize([0.1, math.nan], [0, 1]), "x must be finite"),
        (lambda: gl.AffineMechanism(PAPER, 1, 1).privatize([0.1, 0.2], [2, 2]), "c must be 0 or 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@each_optimiser
def test_a_model_stands_in_for_its_numbers(optimiser):
    calls = optimiser(PAPER, 1), optimiser(model=PAPER, D=1), optimiser(0.5, -3, mu1=3, sigma=1, D=1)
    assert {repr(found) for found in calls} == {repr(optimiser(*PAPER, 1))}
    with pytest.raises(ValueError, match="model must be a BinaryGaussian, got GaussianMixture"):
        optimiser(PAPER.mixture, 1)
    with pytest.raises(ValueError, match="needs a model, or all of p, mu0, mu1, sigma"):
        optimiser(0.5, D=1)
