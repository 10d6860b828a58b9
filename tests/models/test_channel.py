import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaussleak as gl
from gaussleak.numerics.powers import power_function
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
        (lambda: gl.Channel([0.5, 0.5], np.eye(2), classes=["a", "a"]), "classes must be 2 different labels"),
        (lambda: gl.Channel([1], [[1]]).maximal_alpha_leakage(0.5), "alpha must be at least 1"),
        (lambda: gl.Channel([1], [[1]]).g_vulnerability([[1, 2]]), "gain must have a column for each"),
        (lambda: gl.Channel([1], [[1]]).g_leakage([[-1]]), "or pass additive=True"),
        (lambda: gl.estimate_sibson([0.5, 0.5], 2), "posteriors must have shape"),
        (lambda: gl.estimate_sibson([[-2.0, 1.5]], 2), "posteriors must be between 0 and 1"),
        (lambda: gl.estimate_sibson([[0.5, 0.7]], 2), "posteriors must sum to 1"),
        (lambda: gl.estimate_sibson([[0.5, 0.5]], 2, prior=[1]), "prior must have an entry for each"),
        (lambda: gl.estimate_sibson([[0.5, 0.5]], 2, prior=[1, 0]), "prior must be above 0"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("alpha", [0.1, 0.3, 1.5, 7.5, 20, 1e3, 1e11])
def test_tabulated_powers_are_good_to_the_last_bits(alpha):
    x = np.append(np.random.default_rng(0).random(10_000) ** (10 / max(alpha, 1)), [0, 5e-324, 1])
    found = power_function(alpha, 1e-25, 10**9)(x.copy())
    np.testing.assert_allclose(found, x**alpha, rtol=1e-15, atol=1.01e-25)


@pytest.mark.parametrize("shape", [(3, 70_000), (300, 300), (20_000, 4)])
def test_large_channels_with_zeros_and_a_rare_class(shape):
    rng = np.random.default_rng(0)
    prior, matrix = rng.random(shape[0]), rng.random(shape) ** 4 * (rng.random(shape) < 0.7)
    prior[0], matrix[:, 0], matrix[1:, 1] = 1e-40, 0.01, 0
    channel = gl.Channel(prior / prior.sum(), matrix / matrix.sum(axis=1, keepdims=True))
    for alpha in (0.7, 7.5, 30):
        peaks = channel.matrix.max(axis=0) + 1e-300
        total = peaks @ (channel.prior @ (channel.matrix / peaks) ** alpha) ** (1 / alpha)
        assert channel.sibson(alpha) == pytest.approx(alpha / (alpha - 1) * math.log(total), rel=1e-11)


@given(channels())
def test_maximal_alpha_leakage_rises_to_maximal_leakage_and_ignores_the_prior(channel):
    orders = [1, 1 + 1e-12, 1.001, 2, 50, 1e6, 1e12, 1e20, math.inf]
    leaks = channel.maximal_alpha_leakage(orders)
    assert leaks[0] == channel.mutual_information()
    assert np.diff(leaks).min() >= -2e-10
    assert np.all(leaks + 1e-12 >= np.maximum(channel.sibson(orders), channel.arimoto(orders)))
    assert leaks[-3] == pytest.approx(channel.maximal_leakage(), abs=1e-9)
    other = gl.Channel(channel.prior[::-1], channel.matrix)
    assert other.maximal_alpha_leakage(2, base=2) == pytest.approx(leaks[3] / math.log(2))


def test_maximal_alpha_leakage_ignores_rows_that_mix_others():
    mixes = np.vstack([np.eye(3), np.random.default_rng(0).dirichlet(np.ones(3), 200)])
    assert gl.Channel(np.full(203, 1 / 203), mixes).maximal_alpha_leakage(3) == pytest.approx(
        math.log(3), abs=2e-10
    )


def test_the_measures_agree_with_libqif():
    qif = pytest.importorskip("qif")
    rng = np.random.default_rng(0)
    for classes, outputs in [(2, 2), (5, 3), (4, 30)]:
        prior, matrix = rng.dirichlet(np.ones(classes)), rng.dirichlet(np.ones(outputs), classes)
        channel, gain = gl.Channel(prior, matrix), rng.random((6, classes))
        g, arguments = qif.measure.g_vuln, (gain, prior, matrix)
        assert channel.g_vulnerability(gain) == pytest.approx(g.posterior(*arguments))
        assert channel.g_leakage(gain) == pytest.approx(math.log(g.mult_leakage(*arguments)))
        assert channel.g_leakage(gain, additive=True) == pytest.approx(g.add_leakage(*arguments))
        epsilon = qif.measure.d_privacy.smallest_epsilon(matrix, lambda a, b: float(a != b))
        assert channel.local_dp_epsilon() == pytest.approx(epsilon)
        # libqif has the two ends of maximal α-leakage.
        ends = (
            qif.measure.shannon.add_capacity(matrix)[0],
            math.log2(qif.measure.bayes_vuln.mult_capacity(matrix)),
        )
        assert channel.maximal_alpha_leakage([1 + 1e-9, 1e10], base=2) == pytest.approx(ends, abs=1e-5)


def test_local_dp_counts_only_what_can_occur():
    assert gl.Channel([0.5, 0.5], [[0.5, 0.5], [1, 0]]).local_dp_epsilon() == math.inf
    assert gl.Channel([0.5, 0.5, 0], [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]]).local_dp_epsilon() == 0


def test_labels_of_any_type_keep_their_order():
    z, c = gl.Channel([0.5, 0.5], np.eye(2), classes=["yes", "no"]).sample(50, rng=0)
    assert c.tolist() == [["yes", "no"][output] for output in z]


@pytest.mark.parametrize("alpha", [0.05, 0.5, 3, 20])
def test_the_estimators_are_the_papers_formulas(alpha):
    posteriors, prior = np.random.default_rng(0).dirichlet(np.ones(3), (40, 5)), np.array([0.2, 0.3, 0.5])
    ratios = posteriors / prior
    expected = alpha / (alpha - 1) * math.log(np.mean((ratios**alpha @ prior) ** (1 / alpha)))
    assert gl.estimate_sibson(posteriors, alpha, prior=prior) == pytest.approx(expected, rel=1e-10)
    assert gl.estimate_sibson(posteriors, math.inf, prior=prior) == pytest.approx(
        math.log(ratios.max(axis=2).mean())
    )
    divergence = (posteriors * np.log2(ratios)).sum(axis=2).mean()
    assert gl.estimate_mutual_information(posteriors, prior=prior, base=2) == pytest.approx(divergence)


def test_the_estimators_take_certain_and_empty_classes():
    assert gl.estimate_sibson([[1, 0, 0], [0, 1, 0]], ORDERS, base=2) == pytest.approx(1)
    assert gl.estimate_sibson([[0.3, 0.7]] * 5, ORDERS) == pytest.approx(0, abs=1e-15)
