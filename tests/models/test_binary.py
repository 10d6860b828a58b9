import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaussleak as gl
from tests.references import sibson_of_gaussians

# p, d, α and nats, from an independent high-precision quadrature.
KNOWN = [
    (0.5, 0.5, 0.5, "0.0155029346542303793534109178983"),
    (0.5, 2.0, 1.0, "0.336830820346831612004804799983"),
    (0.5, 2.0, 20.0, "0.511623711426853934969734160086"),
    (0.9, 0.5, 1000.0, "0.179141499427665203647509916454"),
    (0.9, 6.0, 0.5, "0.196015346971218051461756287714"),
    (0.3, 1e-06, 20.0, "2.0999999999437197655333122205e-12"),
    (0.3, 40.0, 3.0, "0.664465920559102121205474047268"),
    (1e-09, 2.0, 5.0, "0.00165807920366316954669228913048"),
    (0.3, 2.0, 1 + 2**-27, "0.291857519137529456919981493161"),
    (0.3, 2.0, 1e9, "0.520393401276564947268798648055"),
]


def decades(low, high):
    return st.floats(low, high).map(lambda exponent: 10**exponent)


priors = st.one_of(decades(-9, -0.3), decades(-9, -0.3).map(lambda p: 1 - p), st.floats(0.01, 0.99))
separations = st.one_of(decades(-8, 1.78), st.floats(0.05, 10))
orders = st.one_of(decades(-2, 9), decades(-2, 2), st.sampled_from([1 - 1e-9, 1.0, 1 + 1e-9, math.inf]))


@pytest.mark.parametrize(("p", "d", "alpha", "nats"), KNOWN)
def test_known_values(p, d, alpha, nats):
    model = gl.BinaryGaussian(p, 0, d, 1)
    assert model.sibson(alpha) == pytest.approx(float(nats), rel=1e-10, abs=0)
    with mpmath.workdps(40):
        assert abs(model.sibson_precise(alpha, 30) / mpmath.mpf(nats) - 1) < 1e-28


@given(priors, separations, orders)
def test_floats_agree_with_high_precision_over_the_whole_range(p, d, alpha):
    model = gl.BinaryGaussian(p, 0, d, 1)
    expected = pytest.approx(float(model.sibson_precise(alpha, 13)), rel=1e-10, abs=0)
    assert model.sibson(alpha) == expected
    assert model.sibson([alpha])[0] == expected


def test_every_route_agrees_with_general_quadrature():
    rng = np.random.default_rng(0)
    p = np.concatenate([10 ** rng.uniform(-9, 0, 150), rng.random(150)])
    d, alpha = 10 ** rng.uniform(-3, 1.7, 300), np.append(10 ** rng.uniform(-2, 4, 260), np.ones(40))
    expected = [
        gl.GaussianMixture([q, 1 - q], [0, gap], 1).sibson(a) for q, gap, a in zip(p, d, alpha, strict=True)
    ]
    np.testing.assert_allclose(gl.BinaryGaussian(p, 0, d, 1).sibson(alpha), expected, rtol=1e-10)


def test_the_series_gives_a_hundred_digits():
    value = gl.BinaryGaussian(0.25, 0, 1, 1).sibson_precise(2, 100)
    expected = sibson_of_gaussians([0.25, 0.75], [0, 1], [1, 1], 2, [-24, -6, -2, 0, 2, 6, 24], digits=105)
    assert abs(value - expected) < 1e-99
    assert isinstance(value, mpmath.mpf)
    assert str(value) == mpmath.nstr(expected, 100)
    assert mpmath.mp.dps == 15


@given(priors, separations, orders, orders)
def test_measures_are_ordered_and_bounded(p, d, alpha, beta):
    model = gl.BinaryGaussian(p, 0, d, 1)
    low, high = model.sibson(sorted([alpha, beta]))
    assert 0 < low <= high * (1 + 1e-10) <= model.maximal_leakage() * (1 + 2e-10) <= math.log(2) + 1e-9
    blind = max(p, 1 - p)
    assert blind <= model.map_accuracy() <= min(1, blind * math.exp(model.maximal_leakage()) + 1e-15)


@given(st.floats(0.01, 0.99), st.floats(0.01, 10), orders, st.sampled_from([1e-6, -1, 1e6]))
def test_units_and_the_names_of_classes_do_not_matter(p, d, alpha, unit):
    model = gl.BinaryGaussian(p, 0, d, 1)
    other = gl.BinaryGaussian(1 - p, (3 + d) * unit, 3 * unit, abs(unit))
    assert other.sibson(alpha) == pytest.approx(model.sibson(alpha), rel=1e-9)
    assert other.map_accuracy() == pytest.approx(model.map_accuracy(), rel=1e-12)


@pytest.mark.parametrize(("p", "mu1"), [(0, 2), (1, 2), (0.3, 0), (0.5, 0), (0, 0)])
def test_nothing_leaks_with_one_class_or_equal_means(p, mu1):
    model = gl.BinaryGaussian(p, 0, mu1, 1)
    assert model.map_accuracy() == max(p, 1 - p)
    for alpha in (0.5, 1, 20, math.inf):
        assert model.sibson(alpha) == model.sibson_precise(alpha) == 0


@pytest.mark.parametrize("means", [(1, 4), (4, 1)])
def test_threshold_is_where_the_weighted_densities_cross(means):
    z = gl.BinaryGaussian(0.2, *means, 2).map_threshold()
    assert 0.2 * mpmath.npdf(z, means[0], 2) == pytest.approx(0.8 * mpmath.npdf(z, means[1], 2))


def test_threshold_is_infinite_when_one_guess_always_wins():
    assert gl.BinaryGaussian([0.8, 0.2, 0.5], 1, 1, 1).map_threshold().tolist() == [math.inf, -math.inf, 1]


def test_error_rate_far_into_the_tail():
    assert gl.BinaryGaussian(0.5, 0, 60, 1).map_error() == pytest.approx(float(mpmath.ncdf(-30)), 1e-12, 0)
    assert gl.BinaryGaussian(0.5, 0, 600, 1).log_map_error() == pytest.approx(mpmath.log(mpmath.ncdf(-300)))
    assert gl.q_function(30) == pytest.approx(float(mpmath.ncdf(-30)), rel=1e-12, abs=0)


def test_the_approximation_is_a_lower_bound_that_can_go_negative():
    model = gl.BinaryGaussian(0.5, 0, np.linspace(0, 6, 25), 1)
    approximation = model.sibson_max_approximation(20)
    assert np.all(approximation < model.sibson(20))
    assert approximation[0] == pytest.approx(-math.log(2) / 19)
    np.testing.assert_allclose(model.sibson_max_approximation(math.inf), model.maximal_leakage(), atol=1e-15)


def test_broadcasting_scalars_and_bits():
    model = gl.BinaryGaussian([[0.2], [0.5]], 0, [1, 2, 3], 1)
    single = gl.BinaryGaussian(0.5, 0, 3, 1)
    assert model.sibson([1, 2, math.inf])[1, 2] == single.maximal_leakage()
    assert model.map_accuracy().shape == model.maximal_leakage().shape == model.shape == (2, 3)
    assert model.sample(4)[0].shape == (4, 2, 3)
    assert {type(v) for v in (single.map_accuracy(), single.sibson(2), single.maximal_leakage())} == {float}
    assert single.sibson(2, base=2) == pytest.approx(single.sibson(2) / math.log(2))
    assert single.sibson_precise(2, base=2) == pytest.approx(single.sibson(2, base=2))


def test_a_model_keeps_its_own_copy_of_arrays():
    p = np.array([0.2, 0.5])
    model = gl.BinaryGaussian(p, 0, 1, 1)
    p[0] = 7
    assert model.p[0] == 0.2


def test_fit_recovers_the_model_that_was_sampled():
    truth = gl.BinaryGaussian(0.3, 5, 2, 1.5)
    x, c = truth.sample(200_000, rng=0)
    np.testing.assert_allclose(list(gl.BinaryGaussian.fit(x, c.astype(bool))), list(truth), atol=0.02)
    assert np.mean((x < truth.map_threshold()) == c) == pytest.approx(truth.map_accuracy(), abs=0.003)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gl.BinaryGaussian(1.2, 0, 1, 1), "p must be between 0 and 1, got 1.2"),
        (lambda: gl.BinaryGaussian([0.5, math.nan], 0, 1, 1), "p must .* nan at index 1"),
        (lambda: gl.BinaryGaussian(0.5, math.nan, 1, 1), "mu0 must be finite"),
        (lambda: gl.BinaryGaussian(0.5, 0, "1", 1), "mu1 must be a real number"),
        (lambda: gl.BinaryGaussian(0.5, 0, 1, 0), "sigma must be finite and above 0"),
        (lambda: gl.BinaryGaussian([0.5] * 2, 0, [1] * 3, 1), r"p has shape \(2,\), mu1 has shape \(3,\)"),
        (lambda: gl.BinaryGaussian([0.5] * 2, 0, 1, 1).sibson([1, 2, 3]), "alpha has shape"),
        (lambda: gl.BinaryGaussian(0.5, 0, 1, 1).sibson(0), "alpha must be above 0"),
        (lambda: gl.BinaryGaussian(0.5, 0, 1, 1).sibson(2, base=1), "base must be"),
        (lambda: gl.BinaryGaussian(0.5, 0, 1, 1).sibson_precise(2, 0), "digits must be"),
        (lambda: gl.BinaryGaussian([0.5], 0, 1, 1).sibson_precise(2), "p must be a single number"),
        (lambda: gl.BinaryGaussian(0.5, 0, 1, 1).sample(2.5), "n must be a whole number"),
        (lambda: gl.BinaryGaussian.fit([1, 2, 3], [0, 0, 0]), "c must have at least 2 different labels"),
        (lambda: gl.BinaryGaussian.fit([1, 2, 3], [0, 1, 2]), "c must have 2 different labels"),
        (lambda: gl.BinaryGaussian.fit([1, 2, 3], [0, 1]), "c must have one label for each"),
        (lambda: gl.BinaryGaussian.fit([1, 1, 3], [0, 0, 1]), "x must vary"),
        (lambda: gl.q_function(math.nan), "x must be a number"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
