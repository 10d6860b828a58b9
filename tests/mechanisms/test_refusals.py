"""An optimiser that refuses a call says what to do in its place."""

import numpy as np
import pytest
from scipy import stats

import gaussleak as gl

UNEQUAL = gl.GaussianMixture([0.5, 0.5], [-1, 1], [1, 2])
HEAVY = gl.Mixture([0.5, 0.5], [stats.laplace(-1), stats.laplace(1)])
PLANE = gl.MultivariateGaussian(0.5, [0, 0], [2, 0], np.eye(2))
BIT = gl.BinaryModel(0.5, 0.25)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: gl.optimal_affine(UNEQUAL, 1), "use optimal_per_class"),
        (lambda: gl.optimal_affine(PLANE, 1), "use optimal_multivariate"),
        (lambda: gl.optimal_affine(BIT, 1), "use optimal_binary"),
        (lambda: gl.optimal_channel(UNEQUAL, np.eye(2), 1), "must be a Channel.*optimal_mixture"),
        (lambda: gl.optimal_mixture(HEAVY, 1), "use optimal_mechanism or.*rounded to a grid"),
        (lambda: gl.optimal_mechanism(HEAVY, 1, metric="mutual_information"), "rounded to a grid"),
        (lambda: gl.optimal_mechanism(PLANE, 1, metric="mutual_information"), "use optimal_multivariate"),
        (lambda: gl.optimal_mechanism(HEAVY, budget=1), "takes the budget as D="),
    ],
)
def test_a_refusal_names_the_alternative(call, advice):
    with pytest.raises(ValueError, match=advice):
        call()


@pytest.mark.parametrize("name", ["D", "target"])
@pytest.mark.parametrize(
    ("optimiser", "model"),
    [
        (gl.optimal_per_class, UNEQUAL),
        (gl.optimal_mixture, UNEQUAL),
        (gl.optimal_multivariate, PLANE),
        (gl.optimal_noise, PLANE),
        (gl.optimal_binary, BIT),
        (gl.optimal_mechanism, BIT),
    ],
)
def test_an_array_is_refused_with_the_remedy(optimiser, model, name):
    with pytest.raises(ValueError, match=f"{name} must be a single number.*in a loop"):
        optimiser(model, **{name: [0.6, 0.7]})
