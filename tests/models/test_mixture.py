import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import gaussleak as gl
from tests.references import sibson_of_gaussians

THREE = gl.GaussianMixture([0.25, 0.25, 0.5], [0, 1, 3], [1, 2, 0.5])


@pytest.mark.parametrize("alpha", [0.25, 1, 3])
def test_sibson_is_its_defining_integral(alpha):
    expected = sibson_of_gaussians(*THREE, alpha, [-24, -8, -4, -2, 0, 1, 2, 3, 4, 5, 8, 26], digits=25)
    assert THREE.sibson(alpha) == pytest.approx(float(expected), rel=1e-12)
    assert abs(THREE.sibson_precise(alpha, 22) - expected) < 1e-21


@given(st.integers(1, 7), st.integers(0, 10**6))
def test_accuracy_and_maximal_leakage_match_a_fine_grid(classes, seed):
    rng = np.random.default_rng(seed)
    # Few distinct values, so that ties and shared crossings come up.
    means, sigmas = rng.integers(-3, 4, classes), rng.choice([0.5, 1, 2], classes)
    model = gl.GaussianMixture(rng.dirichlet(np.ones(classes)), means, sigmas)
    z, step = np.linspace(-20, 20, 20001, retstep=True)
    densities = norm.pdf(z[:, None], means, sigmas)
    assert model.map_accuracy() == pytest.approx((densities * model.priors).max(1).sum() * step, abs=1e-6)
    assert model.maximal_leakage() == pytest.approx(math.log(densities.max(1).sum() * step), abs=1e-6)
    assert model.maximal_leakage() == pytest.approx(float(model.sibson_precise(math.inf, 15)), rel=1e-11)


@pytest.mark.parametrize(
    "model",
    [
        gl.GaussianMixture([0.5, 0.5], [0, 0], [1, 1 + 1e-8]),
        gl.GaussianMixture([0.3, 0.7], [0, 1e3], [1e-6, 1e3]),
    ],
)
@pytest.mark.parametrize("alpha", [0.01, 1, 1e9])
def test_nearly_equal_and_wildly_different_classes(model, alpha):
    assert model.sibson(alpha) == pytest.approx(float(model.sibson_precise(alpha, 13)), rel=1e-10, abs=0)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_units_and_classes_of_prior_zero_do_not_matter(unit):
    other = gl.GaussianMixture(
        [0, *THREE.priors], np.append(9, THREE.means) * unit, np.append(1, THREE.sigmas) * unit
    )
    orders = [0.5, 1, 20, math.inf]
    np.testing.assert_allclose(other.sibson(orders), THREE.sibson(orders), rtol=1e-11)
    assert other.map_accuracy() == pytest.approx(THREE.map_accuracy(), rel=1e-12)


def test_samples_follow_the_model():
    x, c = THREE.sample(100_000, rng=0)
    moments = [(np.mean(c == k), x[c == k].mean(), x[c == k].std()) for k in range(3)]
    np.testing.assert_allclose(np.transpose(moments), list(THREE), atol=0.04)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0.5, 0.6], [0, 1], 1), "priors must sum to 1"),
        (([0.5, 0.5], [0, 1, 2], 1), "means must have the shape of priors"),
        (([0.5, 0.5], [0, math.nan], 1), "means must be finite"),
        (([0.5, 0.5], [0, 1], [1, 0]), "sigmas must be finite and above 0"),
        (([0.5, 0.5], [0, 1e20], 1), "means and sigmas must span at most"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        gl.GaussianMixture(*arguments)


def test_fit_recovers_the_model_and_names_a_class_that_it_cannot_estimate():
    model = gl.GaussianMixture([0.2, 0.3, 0.5], [5, -1, 2], [1, 0.3, 2])
    x, c = model.sample(50_000, rng=0)
    np.testing.assert_allclose(list(gl.GaussianMixture.fit(x, c)), list(model), rtol=0.03)
    np.testing.assert_array_equal(list(gl.GaussianMixture.fit(x, c + 1)), list(gl.GaussianMixture.fit(x, c)))
    with pytest.raises(ValueError, match="does not in that of index 0"):
        gl.GaussianMixture.fit(x, np.r_[7, c[1:]])
