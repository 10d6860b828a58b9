import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaussleak as gl
from tests.references import sibson_of_channel

ORDERS = [1e-4, 0.01, 0.3, 0.5, 1 - 1e-9, 1, 1 + 1e-9, 2, 7.5, 200, 1e9]


@st.composite
def channels(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    classes, outputs = rng.integers(2, 6, 2)
    matrix = rng.random((classes, outputs)) * (rng.random((classes, outputs)) < 0.8)
    matrix[:, 0] += 0.01
    return gl.Channel(rng.dirichlet(np.ones(classes)), matrix / matrix.sum(1, keepdims=True))


@given(channels(), st.sampled_from(ORDERS))
def test_sibson_is_its_definition(channel, alpha):
    expected = sibson_of_channel(channel.prior, channel.matrix, alpha)
    assert channel.sibson(alpha) == pytest.approx(expected, rel=1e-10, abs=1e-25)


@given(channels(), st.sampled_from([0.01, 0.5, 2, 200, 1e5]))
def test_arimoto_is_renyi_entropy_less_conditional_entropy(channel, alpha):
    def norm(values):
        return mpmath.fsum(mpmath.mpf(value) ** alpha for value in values) ** (1 / mpmath.mpf(alpha))

    joint = channel.prior[:, None] * channel.matrix
    expected = alpha / (alpha - 1) * mpmath.log(sum(map(norm, joint.T)) / norm(channel.prior))
    assert channel.arimoto(alpha) == pytest.approx(float(expected), abs=1e-12)


@given(channels())
def test_the_measures_at_infinity(channel):
    joint = channel.prior[:, None] * channel.matrix
    assert channel.map_accuracy() == pytest.approx(joint.max(0).sum())
    assert channel.arimoto(math.inf) == pytest.approx(channel.arimoto(1e12), abs=1e-9)
    assert channel.maximal_leakage() == pytest.approx(math.log(channel.matrix.max(0).sum()))
    pointwise = channel.pointwise_maximal_leakage()
    assert math.log(joint.sum(0) @ np.exp(pointwise)) == pytest.approx(channel.maximal_leakage())


@given(channels(), st.integers(0, 10**6))
def test_processing_the_output_never_adds_leakage(channel, seed):
    after = np.random.default_rng(seed).dirichlet(np.ones(3), channel.matrix.shape[1])
    processed = gl.Channel(channel.prior, channel.matrix @ after)
    assert np.all(processed.sibson(ORDERS) <= channel.sibson(ORDERS) + 1e-12)
    assert np.all(np.diff(channel.sibson([*ORDERS, math.inf])) >= -1e-12)
    assert processed.map_accuracy() <= channel.map_accuracy() + 1e-12


@pytest.mark.parametrize("alpha", [0.5, 1, 20])
def test_tiny_leaks_keep_their_digits(alpha):
    matrix = [[0.5 + 2**-30, 0.5 - 2**-30], [0.5, 0.5]]
    expected = sibson_of_channel([0.25, 0.75], matrix, alpha)
    assert gl.Channel([0.25, 0.75], matrix).sibson(alpha) == pytest.approx(expected, rel=1e-10, abs=0)


def test_a_large_channel_matches_the_plain_formulas():
    rng = np.random.default_rng(0)
    prior, matrix = rng.dirichlet(np.ones(1100)), rng.dirichlet(np.ones(1000), 1100)
    channel = gl.Channel(prior, matrix)
    assert channel.sibson(3) == pytest.approx(1.5 * math.log(((prior @ matrix**3) ** (1 / 3)).sum()))
    assert channel.mutual_information() == pytest.approx(
        prior @ (matrix * np.log(matrix / (prior @ matrix))).sum(1)
    )
    assert channel.map_accuracy() == pytest.approx((prior[:, None] * matrix).max(0).sum())


def test_a_class_of_prior_zero_does_not_count():
    channel = gl.Channel([0.5, 0.5, 0], [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]])
    assert channel.sibson([0.5, 1, math.inf]).tolist() == [0, 0, 0]
    assert channel.pointwise_maximal_leakage().tolist() == [0, 0, 0]


def test_samples_follow_the_channel():
    z, c = gl.Channel([0.2, 0.8], [[1, 0], [0.25, 0.75]]).sample(50_000, rng=0)
    np.testing.assert_allclose(
        np.bincount(2 * c[:25_000] + z[:25_000]) / 25_000, [0.2, 0, 0.2, 0.6], atol=0.01
    )


def test_renyi_divergence():
    p, q = [0.5, 0.5], [0.2, 0.8]
    expected = [-2 * math.log(0.1**0.5 + 0.4**0.5), math.log(1.25), math.log(1.5625), math.log(2.5)]
    np.testing.assert_allclose(gl.renyi_divergence(p, q, [0.5, 1, 2, math.inf]), expected, rtol=1e-13)
    assert gl.renyi_divergence(p, [1, 0], [0.5, 1, 2], base=2).tolist() == pytest.approx(
        [1, math.inf, math.inf]
    )
    assert gl.renyi_divergence([1, 0], p, [0.5, 1, math.inf], base=2) == pytest.approx(1)
    assert gl.renyi_divergence([1, 0], [0, 1], 0.5) == math.inf
    assert gl.renyi_divergence(p, p, 3) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gl.Channel([0.5, 0.5], [[1, 0], [math.nan, 1]]), r"matrix must .* nan at index \(1, 0\)"),
        (lambda: gl.Channel([0.5, 0.5], [[1, 0], [0.5, 0.6]]), "row 1 of matrix must sum to 1, got 1.1"),
        (lambda: gl.Channel([0.5, 0.5], [[1, 0], [1.5, -0.5]]), "matrix must be finite and at least 0"),
        (lambda: gl.Channel([0.5, 0.5], [[1, 0], [1]]), "matrix must be .* rectangular"),
        (lambda: gl.Channel([0.5, 0.5], [[1, 0]]), "matrix must have a row for each"),
        (lambda: gl.Channel([0.5, 0.4], np.eye(2)), "prior must sum to 1"),
        (lambda: gl.renyi_divergence([1], [0.5, 0.5], 2), "p and q must have the same length"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
