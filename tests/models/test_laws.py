import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import quad

import gaussleak as gl

ORDERS = [0.1, 1, 3, 200, math.inf]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.floats(0.05, 1), st.floats(-8, 8), st.floats(0.01, 5)), min_size=1, max_size=4))
def test_normal_laws_of_either_style_match_the_gaussian_mixture(classes):
    weights, means, sigmas = np.transpose(classes)
    exact = gl.GaussianMixture(weights / weights.sum(), means, sigmas)
    styles = [stats.norm, lambda mean, sigma: stats.Normal(mu=mean, sigma=sigma)]
    model = gl.Mixture(exact.priors, [styles[c % 2](*each[1:]) for c, each in enumerate(classes)])
    assert model.map_accuracy() == pytest.approx(exact.map_accuracy(), abs=1e-9)
    assert model.sibson(ORDERS) == pytest.approx(exact.sibson(ORDERS), abs=1e-6)


def test_heavy_tails_poles_and_jumps():
    cauchy = gl.Mixture([0.5, 0.5], [stats.cauchy(-1), stats.cauchy(1)])
    assert cauchy.map_accuracy() == pytest.approx(0.75, abs=1e-10)
    # The two densities cross where x^0.1 / x^0.2 is 2.
    poles = gl.Mixture([0.5, 0.5], [stats.beta(0.1, 1), stats.beta(0.2, 1)])
    assert poles.map_accuracy() == pytest.approx(0.5 + (0.5 - 0.25) / 2, abs=1e-9)
    boxes = gl.Mixture([0.5, 0.5], [stats.uniform(0, 2), stats.uniform(1, 2)])
    assert boxes.sibson([1, math.inf]) == pytest.approx([math.log(2) / 2, math.log(1.5)], abs=1e-10)


def test_mutual_information_of_skewed_laws():
    laws = [stats.gamma(2), stats.lognorm(0.7)]

    def integrand(x):
        joint = np.array([0.3 * laws[0].pdf(x), 0.7 * laws[1].pdf(x)])
        return joint @ np.log(joint / [0.3, 0.7] / joint.sum())

    expected = quad(integrand, 1e-6, 200, points=[0.1, 1, 5, 20])[0]
    assert gl.Mixture([0.3, 0.7], laws).mutual_information() == pytest.approx(expected, abs=1e-8)


def test_a_narrow_and_distant_mode_is_seen():
    spike = stats.Normal(mu=5e4, sigma=1e-2)
    both = [stats.Mixture([stats.Normal(mu=mu), spike], weights=[0.9, 0.1]) for mu in (0, 30)]
    assert gl.Mixture([0.5, 0.5], both).map_accuracy() == pytest.approx(0.95, abs=1e-8)


def test_discrete_laws():
    counts = [stats.poisson(3), stats.nbinom(4, 0.4)]
    channel = gl.Channel([0.4, 0.6], [law.pmf(np.arange(200)) for law in counts])
    model = gl.Mixture([0.4, 0.6], counts)
    assert model.map_accuracy() == pytest.approx(channel.map_accuracy())
    assert model.sibson(ORDERS) == pytest.approx(channel.sibson(ORDERS))
    listed = stats.rv_discrete(values=([0.25, 1], [0.5, 0.5]))
    assert gl.Mixture([0.5, 0.5], [listed, stats.bernoulli(0.5)]).map_accuracy() == pytest.approx(0.75)
    # An atom is never confused with a draw from a density.
    assert gl.Mixture([0.5, 0.5], [stats.bernoulli(0.5), stats.norm()]).map_accuracy() == pytest.approx(1)


@pytest.mark.parametrize("law", [stats.t(2), stats.gamma(0.3), stats.skewnorm(4), stats.triang(0.2)])
def test_normal_scores_match_the_law(law):
    scores, codes, model = np.linspace(-5.5, 5.5, 45), np.zeros(45, dtype=int), gl.Mixture([1], [law])
    x = law.ppf(stats.norm.cdf(scores))
    assert model._scores(x, codes) == pytest.approx(scores, abs=1e-4)
    assert model._scores(model._values(scores, codes), codes) == pytest.approx(scores, abs=1e-4)


def test_sample_follows_each_law_and_its_seed():
    laws = [stats.expon(), stats.Uniform(a=2, b=3), stats.norm()]
    model = gl.Mixture([0.3, 0.7, 0], laws)
    x, c = model.sample(20_000, rng=0)
    assert np.bincount(c) / 20_000 == pytest.approx([0.3, 0.7], abs=0.02)
    assert all(stats.kstest(x[c == k], laws[k].cdf).pvalue > 1e-6 for k in (0, 1))
    assert np.array_equal(x, model.sample(20_000, rng=0)[0])


@pytest.mark.parametrize(
    ("laws", "message"),
    [
        (stats.norm(), "laws must be a sequence"),
        ([stats.norm()], "one law for each of the 2"),
        ([stats.norm(), stats.t], r"laws\[1\] must be a law from scipy.stats"),
        ([3, stats.norm()], r"laws\[0\] must be a law from scipy.stats"),
        ([stats.norm(), stats.norm(0, -1)], "single, valid value"),
        ([stats.norm(), stats.norm([0, 1])], "single, valid value"),
        ([stats.norm(), stats.pareto(0.01)], "nearly all of its probability"),
        ([stats.norm(), stats.randint(0, 10**9)], "describe it by a continuous law"),
    ],
)
def test_bad_laws(laws, message):
    with pytest.raises(ValueError, match=message):
        gl.Mixture([0.5, 0.5], laws).map_accuracy()
