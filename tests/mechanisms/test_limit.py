import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import ndtri
from scipy.stats import ks_2samp

import gaussleak as gl

METRICS = ["map", "maximal_leakage"]
# p, gap, D, MAP accuracy, maximal leakage: from independent root finding over quadrature.
KNOWN = [
    (0.5, 6, 1, 0.8521167, 0.5331154),
    (0.5, 6, 8, 0.52363001, 0.04617726),
    (0.5, 1, 0.001, 0.6667598, 0.28782177),
    (0.8, 2, 0.02, 0.83251465, 0.40404453),
    (0.8, 2, 0.3, 0.8, 0.13720045),
    (0.3, 6, 2, 0.78975044, 0.40998373),
]
PROBLEMS = [(0.5, -3, 3, 1, 1), (0.3, 7, -5, 2, 8), (0.8, 0, 2, 1, 0.02), (0.8, 0, 2, 1, 0.3)]
priors, gaps, shares = st.floats(0.01, 0.99), st.floats(0.01, 30), st.floats(1e-6, 0.999)


def measure(law, metric):
    return law.map_accuracy() if metric == "map" else law.maximal_leakage()


@pytest.mark.parametrize(("p", "gap", "D", "accuracy", "leakage"), KNOWN)
def test_known_values(p, gap, D, accuracy, leakage):
    assert gl.optimal_mechanism(p, 0, gap, 1, D).map_accuracy() == pytest.approx(accuracy, abs=1e-7)
    best = gl.optimal_mechanism(p, 0, gap, 1, D, metric="maximal_leakage")
    assert best.maximal_leakage() == pytest.approx(leakage, abs=1e-7)


@pytest.mark.parametrize(("p", "gap", "target"), [(0.5, 6, 0.7), (0.2, 3, 0.85), (0.5, 50, 0.9)])
def test_least_budget_is_the_cost_of_the_transport(p, gap, target):
    m = 1 - target
    cost = quad(lambda u: max(0, gap + ndtri(u / (1 - p)) + ndtri((m - u) / p)) ** 2 / 2, 0, m, epsrel=1e-10)
    assert gl.optimal_mechanism(p, 0, gap, 1, target=target).distortion == pytest.approx(cost[0], rel=1e-7)


@given(priors, gaps, shares, st.sampled_from(METRICS))
def test_beats_the_noisy_optimum_and_inverts(p, gap, share, metric):
    D = share * p * (1 - p) * gap**2
    best = gl.optimal_mechanism(p, 0, gap, 1, D, metric=metric)
    level = measure(best, metric)
    assert best.distortion <= D
    assert level <= measure(gl.optimal_noisy_affine(p, 0, gap, 1, D), metric) + 1e-12
    cheapest = gl.optimal_mechanism(p, 0, gap, 1, target=level, metric=metric)
    assert measure(cheapest, metric) <= level
    assert cheapest.distortion == pytest.approx(best.distortion, rel=1e-6, abs=1e-14)


@given(priors, gaps, shares, st.integers(-120, 120), st.sampled_from(METRICS))
def test_units_and_the_order_of_the_classes_do_not_matter(p, gap, share, power, metric):
    D, unit = share * p * (1 - p) * gap**2, 10.0**power
    plain = gl.optimal_mechanism(p, 0, gap, 1, D, metric=metric)
    turned = gl.optimal_mechanism(1 - p, gap * unit, 0, unit, D * unit**2, metric=metric)
    assert turned.map_accuracy() == pytest.approx(plain.map_accuracy(), abs=1e-9)
    assert turned.sibson(2) == pytest.approx(plain.sibson(2), abs=1e-9)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("problem", PROBLEMS)
def test_measures_are_those_of_the_densities(problem, metric):
    best = gl.optimal_mechanism(*problem, metric=metric)
    edges = np.union1d(np.linspace(-25, 25, 20_001), np.clip(best.interval, -25, 25))
    density, widths = best.released.densities((edges[1:] + edges[:-1]) / 2), np.diff(edges)
    prior = np.array([[problem[0]], [1 - problem[0]]])
    close = {"abs": 2e-5}  # the midpoint rule's error
    assert density @ widths == pytest.approx([1, 1], **close)
    assert best.map_accuracy() == pytest.approx((prior * density).max(axis=0) @ widths, **close)
    assert best.maximal_leakage() == pytest.approx(math.log(density.max(axis=0) @ widths), **close)
    terms = prior * density * np.log(density / (prior * density).sum(axis=0))
    assert best.mutual_information() == pytest.approx(terms.sum(axis=0) @ widths, **close)
    for alpha in (0.5, 3):
        total = (prior * density**alpha).sum(axis=0) ** (1 / alpha) @ widths
        assert best.sibson(alpha) == pytest.approx(alpha / (alpha - 1) * math.log(total), **close)
    assert best.sibson(1e10) == pytest.approx(best.maximal_leakage(), abs=1e-8)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("problem", PROBLEMS)
def test_privatize_reaches_the_limit_to_the_last_bit(problem, metric):
    best = gl.optimal_mechanism(*problem, metric=metric)
    found = gl.evaluate(lambda x, c: best.privatize(x, c, rng=1), best.model, n=100_000, rng=0)
    assert found.distortion == pytest.approx(best.distortion, abs=4 * found.distortion_error)
    assert found.map_accuracy == pytest.approx(best.map_accuracy(), abs=0.01)
    assert found.bitwise_accuracy < best.map_accuracy() + 0.01
    assert found.maximal_leakage == pytest.approx(best.maximal_leakage(), abs=0.02)


def test_only_the_interval_moves_and_the_classes_match_within_it():
    best = gl.optimal_mechanism(0.5, -3, 3, 1, 1)
    assert best.interval == pytest.approx((-2.463, 2.463), abs=1e-3)
    x, c = best.model.sample(50_000, rng=0)
    z, inside = best.privatize(x, c, rng=1), abs(x) < best.interval[1]
    assert np.array_equal(z != x, inside)
    assert np.all(abs(z[inside]) < best.interval[1])
    assert ks_2samp(z[inside & (c == 0)], z[inside & (c == 1)]).pvalue > 0.001
    assert ks_2samp(z, best.released.sample(50_000, rng=2)[0]).pvalue > 0.001


def test_neighbouring_floats_are_released_alike():
    """Were they not, undoing each class's map would show which one lands on a float."""
    best, ones = gl.optimal_mechanism(0.5, -3, 3, 1, 4), np.ones(2000)
    x = np.full(2000, 0.3)
    first, second = (best.privatize(v, ones, rng=0, guard=False) for v in (x, np.nextafter(x, 1)))
    assert np.array_equal(first, second)
    assert len(np.unique(first)) > 1900


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("problem", [(0.3, 0, 2, 1, 0), (0, 0, 2, 1, 1), (1, 0, 2, 1, 1), (0.3, 2, 2, 1, 1)])
def test_nothing_moves_without_a_budget_or_a_leak(problem, metric):
    best = gl.optimal_mechanism(*problem, metric=metric)
    assert best.distortion == 0
    assert best.map_accuracy() == best.model.map_accuracy()
    assert best.sibson(2) == best.model.sibson(2)
    assert best.privatize([1, 2], [0, 1], guard=False).tolist() == [1, 2]


def test_budget_past_full_privacy_is_left_unspent():
    by_leakage = gl.optimal_mechanism(0.2, 0, 2, 1, 100, metric="maximal_leakage")
    assert by_leakage.distortion == pytest.approx(0.2 * 0.8 * 2**2)
    assert by_leakage.sibson([0.5, 1, math.inf]).tolist() == [0, 0, 0]
    by_accuracy = gl.optimal_mechanism(0.2, 0, 2, 1, 100)
    assert by_accuracy.map_accuracy() == 0.8
    assert by_accuracy.distortion < by_leakage.distortion / 5


def test_extreme_gaps():
    # Far apart, moving a share s of each class to the middle costs s·gap²/4.
    for gap in (1e9, 1e100):
        assert gl.optimal_mechanism(0.5, 0, gap, 1, 0.1 * gap**2).map_accuracy() == pytest.approx(0.8)
    # Close together, the leakage is proportional to the gap.
    gap = np.array([1e-4, 1e-9, 1e-100])
    leakage = gl.optimal_mechanism(0.5, 0, gap, 1, 0.1 * gap**2, metric="maximal_leakage").maximal_leakage()
    assert leakage / gap == pytest.approx(leakage[0] / gap[0], rel=1e-4)
    barely = gl.optimal_mechanism(0.5 + 1e-10, 0, 1e-9, 1, 1e-50, metric="maximal_leakage")
    assert barely.map_accuracy() == pytest.approx(barely.model.map_accuracy(), abs=1e-12)
    assert gl.optimal_mechanism(0.5, 0, 6, 1, 1e-300).map_accuracy() == pytest.approx(1 - gl.q_function(3))


def test_arguments_broadcast():
    p, budgets, orders = np.array([[0.0], [0.3]]), np.linspace(0, 10, 300), np.array([1, math.inf])
    curves = gl.optimal_mechanism(p, 0, 6, 1, budgets)
    nats, single = curves.sibson(orders[:, None, None]), gl.optimal_mechanism(0.3, 0, 6, 1, budgets[70])
    assert nats.shape == (2, 2, 300)
    assert nats[:, 1, 70] == pytest.approx(single.sibson(orders))
    assert curves.interval[1][1, 70] == pytest.approx(single.interval[1])
    assert np.all(np.diff(curves.map_accuracy()) <= 0)
    assert type(single.map_accuracy()) is type(single.distortion) is float
    assert gl.optimal_mechanism(0.5, 0, 6, 1, []).map_accuracy().shape == (0,)
    with pytest.raises(ValueError, match="single"):
        curves.privatize([0.5], [0])


def test_repr_shows_the_metric_at_its_limit():
    assert "maximal_leakage=0.533115" in repr(
        gl.optimal_mechanism(0.5, -3, 3, 1, 1, metric="maximal_leakage")
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of D"),
        ({"D": -1}, "D must be"),
        ({"D": 1, "metric": "sibson"}, "use optimal_mixture"),
        ({"D": 1, "metric": "MAP"}, "metric must be one of"),
        ({"target": 0.6}, "target must be at least 0.7"),
    ],
)
def test_bad_questions(options, message):
    with pytest.raises(ValueError, match=message):
        gl.optimal_mechanism(0.3, 0, 2, 1, **options)


def test_privatize_refuses_discrete_data_and_bad_labels():
    best = gl.optimal_mechanism(0.5, -3, 3, 1, 1)
    x, c = best.model.sample(500, rng=0)
    with pytest.raises(ValueError, match="whole numbers"):
        best.privatize(x.round(), c)
    with pytest.raises(ValueError, match="c must"):
        best.privatize(x, c + (x > 3))
