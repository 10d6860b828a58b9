"""How the optimisers of noise and of bit flips behave. Their mathematics is checked in `verification/`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaussleak as gl

UNEQUAL = gl.GaussianMixture([0.3, 0.7], [3, -1], [2, 1])
CORRELATED = gl.MultivariateGaussian(0.4, [0, 0, 1], [2, 1, 1], [[1, 0.6, 0], [0.6, 2, 0.3], [0, 0.3, 1]])
OPTIMISERS = {
    "per class": lambda **goal: gl.optimal_per_class(UNEQUAL, **goal),
    "rank one": lambda **goal: gl.optimal_noise(CORRELATED, **goal),
    "independent": lambda **goal: gl.optimal_noise(CORRELATED, independent=True, **goal),
    "bit": lambda D=None, **goal: gl.optimal_binary(0.4, 0.1, D and D / 10, **goal),
}


@pytest.mark.parametrize("name", OPTIMISERS)
def test_a_target_inverts_a_budget(name):
    optimise = OPTIMISERS[name]
    spent = optimise(D=1.0)
    met = optimise(target=spent.map_accuracy())
    assert met.map_accuracy() <= spent.map_accuracy()
    assert met.distortion == pytest.approx(spent.distortion, rel=1e-6)
    assert optimise(target=1).distortion == optimise(D=0).distortion == 0
    with pytest.raises(ValueError, match="target must be at least"):
        optimise(target=0.5)


@settings(max_examples=15)
@given(st.floats(0.02, 0.98), st.floats(-8, 8), st.floats(-6, 1), st.floats(-1, 1), st.floats(-4, 4))
def test_noise_for_each_class_does_no_worse_than_one_noise_at_any_scale(
    p, gap, log_budget, log_ratio, log_unit
):
    unit, budget = 10**log_unit, 10 ** (log_budget + 2 * log_unit)
    model = gl.BinaryGaussian(p, 0, gap * unit, unit)
    best = gl.optimal_per_class(model, budget)
    assert best.map_accuracy() <= gl.optimal_noisy_affine(model, budget).map_accuracy() + 1e-12
    unequal = gl.GaussianMixture([p, 1 - p], [0, gap * unit], [unit, unit * 10**log_ratio])
    best = gl.optimal_per_class(unequal, budget)
    assert best.distortion <= budget
    assert best.map_accuracy() <= unequal.map_accuracy() + 1e-12


def test_each_metric_has_its_own_best_noise_for_each_class():
    by_accuracy, by_information = (
        gl.optimal_per_class(UNEQUAL, 2, metric=metric) for metric in ("map", "mutual_information")
    )
    assert by_accuracy.map_accuracy() < by_information.map_accuracy()
    assert by_information.mutual_information() < by_accuracy.mutual_information()


def test_perfect_privacy_closes_the_gap_and_levels_the_variances():
    cost = 0.21 * 16 + 0.7 * 3
    assert gl.optimal_per_class(UNEQUAL, 100).distortion == pytest.approx(cost)
    assert gl.optimal_per_class(UNEQUAL, target=0, metric="maximal_leakage").distortion == pytest.approx(cost)
    # Accuracy falls to that of a blind guess sooner.
    assert gl.optimal_per_class(UNEQUAL, target=0.7).distortion < cost - 0.1


@pytest.mark.parametrize("independent", [False, True])
@pytest.mark.parametrize(
    "cov", [np.diag([1.0, 0, 2]), np.ones((3, 3)), [[1, 0, 0.5], [0, 0, 0], [0.5, 0, 1]]]
)
@pytest.mark.parametrize("budget", [1e-9, 1.0, 1e9])
def test_noise_spends_its_budget_on_a_singular_covariance(independent, cov, budget):
    model = gl.MultivariateGaussian(0.5, [0, 0, 0], [1, 2, 0], cov)
    best = gl.optimal_noise(model, budget, independent=independent)
    assert budget * (1 - 1e-9) < best.distortion <= budget
    even = gl.NoiseMechanism(model, np.full(3, np.sqrt(budget / 3)), independent=True)
    assert best.released.separation <= even.released.separation


def test_a_fitted_model_keeps_its_labels_and_its_allowance():
    for model, optimise in ((UNEQUAL, gl.optimal_per_class), (CORRELATED, gl.optimal_noise)):
        x, codes = model.sample(4000, rng=0)
        c = np.array(["no", "yes"])[codes]
        best = optimise(type(model).fit(x, c), target=0.8)
        assert best.released.map_accuracy() < best.map_accuracy() <= 0.8
        assert best.released.classes == ("no", "yes")
        assert best.privatize(x, c, rng=0).shape == x.shape
        with pytest.raises(ValueError, match="do not follow the model"):
            best.privatize(x * 3, c)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gl.optimal_per_class([0.2, 0.3, 0.5], [0, 1, 2], 1, 1), "two classes of positive prior"),
        (lambda: gl.optimal_per_class(UNEQUAL, [1, 2]), "D must be"),
        (lambda: gl.PerClassMechanism(UNEQUAL, [0, 0], [1]), "gammas must have shape"),
        (lambda: gl.optimal_noise(UNEQUAL, 1), "model must be a MultivariateGaussian"),
        (lambda: gl.NoiseMechanism(CORRELATED, [1, 1]), "gamma must have shape"),
        (lambda: gl.optimal_binary(gl.Channel([0.5, 0.5], np.eye(2, 3)), 0.1), "2 classes and 2 symbols"),
        (lambda: gl.BinaryModel(0.5, 1.5), "q must be"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
