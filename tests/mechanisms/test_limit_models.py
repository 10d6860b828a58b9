"""`optimal_mechanism` beyond two Gaussians of one variance."""

import pickle

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

import gaussleak as gl

METRICS = ["map", "maximal_leakage"]
LAWS = st.builds(
    lambda family, place, scale: family(loc=place, scale=scale),
    st.sampled_from(
        [
            stats.norm,
            stats.cauchy,
            stats.laplace,
            stats.uniform,
            stats.expon,
            lambda **at: stats.gamma(0.5, **at),
        ]
    ),
    st.floats(-3, 3),
    st.floats(0.2, 4),
)
MODES = gl.Mixture(
    [0.4, 0.6], [stats.t(3), stats.Mixture([stats.Normal(mu=-3, sigma=0.5), stats.Normal(mu=2, sigma=1)])]
)
THREE = gl.GaussianMixture([0.3, 0.3, 0.4], [0, 2, 5], [1, 1, 2])
CORRELATED = gl.MultivariateGaussian(0.4, [1, 0], [3, 0], [[1, 0.9], [0.9, 1]])
COUNTS = gl.Mixture([0.5, 0.5], [stats.poisson(3), stats.poisson(6)])


def measure(law, metric):
    return law.map_accuracy() if metric == "map" else law.maximal_leakage()


@settings(max_examples=25)
@example(stats.uniform(0, 1.5078125), stats.cauchy(1, 2), 0.75, 0.5, "map", True)
@example(stats.norm(), stats.cauchy(0, 1.75), 0.5, 0.25, "map", True)
@given(LAWS, LAWS, st.floats(0.1, 0.9), st.floats(0.05, 0.99), st.sampled_from(METRICS), st.booleans())
def test_two_laws_meet_their_target_and_their_converse(first, second, p, left, metric, squared):
    model, rules = gl.Mixture([p, 1 - p], [first, second]), {"cost": "squared" if squared else "absolute"}
    floor = max(p, 1 - p) if metric == "map" else 0
    target = floor + left * max(measure(model, metric) - floor, 0)
    best = gl.optimal_mechanism(model, target=target, metric=metric, **rules)
    assert measure(best, metric) <= target + 1e-8
    assert best.gap < 1e-4
    again = gl.optimal_mechanism(model, [best.distortion], metric=metric, **rules)
    assert measure(again, metric) == pytest.approx(measure(best, metric), abs=1e-6)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("p", "gap"), [(0.5, 6), (0.3, 2), (0.5, 0.01), (0.9, 40)])
def test_transport_and_its_converse_bracket_the_closed_form(p, gap, metric):
    full = gl.optimal_mechanism(p, 0, gap, 1, 1e9, metric=metric).distortion
    budgets = full * np.array([0, 1e-7, 1e-3, 0.3, 0.95, 2])
    exact = gl.optimal_mechanism(p, 0, gap, 1, budgets, metric=metric)
    found = gl.optimal_mechanism(gl.GaussianMixture([p, 1 - p], [0, gap], 1), budgets, metric=metric)
    assert measure(found, metric) == pytest.approx(measure(exact, metric), abs=2e-6)
    assert found.distortion == pytest.approx(exact.distortion, rel=1e-4)
    assert np.all(found._lower_bound <= measure(exact, metric) + 1e-8)
    assert found[3].sibson([1, 3]) == pytest.approx(exact.sibson([[1], [3]])[:, 3], abs=1e-5)
    assert not exact.gap.any()


@pytest.mark.parametrize("metric", METRICS)
def test_grid_brackets_the_closed_form(metric):
    # Splitting a class in two changes no maximal leakage, and no accuracy if one part is tiny.
    part = 1e-9 if metric == "map" else 0.3
    model = gl.GaussianMixture([0.4, 0.6 - part, part], [0, 3, 3], 1)
    found, exact = (
        gl.optimal_mechanism(each, 0.3, metric=metric) for each in (model, gl.BinaryGaussian(0.4, 0, 3, 1))
    )
    assert measure(found, metric) - found.gap <= measure(exact, metric) <= measure(found, metric) + 1e-8
    assert found.gap < 1e-4


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (MODES, {"D": 0.3}),
        (MODES, {"D": 0.3, "metric": "maximal_leakage", "cost": "absolute"}),
        (MODES, {"target": 0.7, "sees_label": False}),
        (THREE, {"D": 0.02, "sees_label": False, "cost": "absolute"}),
        (THREE, {"target": 0.6}),
        (COUNTS, {"D": 0.3}),
        (CORRELATED, {"D": 0.1}),
        (CORRELATED, {"target": 0.2, "metric": "maximal_leakage"}),
        (CORRELATED, {"D": 0.2, "sees_label": False}),
        (gl.MultivariateGaussian(0.5, [0, 0], [1, 2], np.ones((2, 2))), {"D": 0.3}),
    ],
)
def test_an_attacker_finds_the_stated_figures(model, options):
    best = gl.optimal_mechanism(model, **options)
    assert best.distortion <= options.get("D", np.inf)
    assert measure(best, best.metric) <= options.get("target", np.inf)
    found = gl.evaluate(best, n=60_000, rng=0)
    assert found.distortion == pytest.approx(best.distortion, abs=5 * found.distortion_error)
    assert found.map_accuracy == pytest.approx(best.map_accuracy(), abs=0.02)
    assert found.bitwise_accuracy < best.map_accuracy() + 0.02
    assert found.mutual_information == pytest.approx(best.mutual_information(), abs=0.025)


def test_full_privacy_leaves_the_rest_unspent():
    shifted = gl.Mixture([0.5, 0.5], [stats.t(3, loc=-1), stats.t(3, loc=1)])
    best = gl.optimal_mechanism(shifted, 50)
    assert (best.distortion, best.map_accuracy()) == pytest.approx((1, 0.5), abs=1e-4)
    blind = gl.optimal_mechanism(gl.BinaryGaussian(0.5, -1, 1, 1), 50, sees_label=False)
    assert blind.map_accuracy() == pytest.approx(0.5, abs=1e-7)
    assert 1 < blind.distortion < 2  # between the cost with the label and that of releasing the mean
    assert gl.optimal_mechanism(CORRELATED, 50, metric="maximal_leakage").distortion == pytest.approx(
        0.24 * 4
    )


@pytest.mark.parametrize("sees_label", [True, False])
@pytest.mark.parametrize(
    "model",
    [
        gl.Mixture([0.3, 0.7], [stats.t(3)] * 2),
        gl.GaussianMixture([0, 1], [0, 1], 1),
        gl.MultivariateGaussian(0.3, [0, 0], [0, 0], np.eye(2)),
    ],
)
def test_nothing_moves_where_nothing_leaks(model, sees_label):
    best, (x, c) = gl.optimal_mechanism(model, 1, sees_label=sees_label), model.sample(300, rng=0)
    assert (best.distortion, best.gap, best.maximal_leakage()) == pytest.approx((0, 0, 0), abs=1e-12)
    assert np.array_equal(best.privatize(x, c), x)


@pytest.mark.parametrize("unit", [1e-60, 1e90])
def test_units_do_not_matter(unit):
    def accuracies(unit):
        line = gl.GaussianMixture([0.5, 0.5], [0, 2 * unit], [unit, 2 * unit])
        plane = gl.MultivariateGaussian(0.4, [0, 0], [2 * unit, 0], unit**2 * CORRELATED.cov)
        asked = [(line, True), (line, False), (plane, True)]
        return [gl.optimal_mechanism(m, 0.1 * unit**2, sees_label=sees).map_accuracy() for m, sees in asked]

    assert accuracies(unit) == pytest.approx(accuracies(1.0), abs=5e-5)


def test_curves_index_to_single_mechanisms():
    curve = gl.optimal_mechanism(CORRELATED, [[0.05], [0.2]])
    assert curve.gap.shape == curve.mutual_information().shape == curve.distortion.shape == (2, 1)
    assert curve[1, 0].map_accuracy() == curve.map_accuracy()[1, 0]
    assert gl.optimal_mechanism(MODES, []).map_accuracy().shape == (0,)
    with pytest.raises(ValueError, match="single"):
        curve.privatize(*CORRELATED.sample(300))


def test_mechanisms_survive_pickling():
    for model, sees_label in (
        (gl.GaussianMixture([0.5, 0.5], [0, 3], [1, 2]), True),
        (CORRELATED, False),
    ):
        curve = gl.optimal_mechanism(model, [0.01], sees_label=sees_label)
        assert pickle.loads(pickle.dumps(curve)).gap == curve.gap


def test_channel_takes_named_costs_and_reports_its_gap_in_the_metric():
    model = gl.Channel([0.5, 0.5], [[1, 0, 0], [0, 0, 1]])
    # Meeting at the middle symbol costs 1 for each row, and hides that row.
    assert gl.optimal_mechanism(model, 0.4).map_accuracy() == pytest.approx(0.8, abs=1e-6)
    # Under a cost of 1 for any change, one move hides two rows.
    cheapest = gl.optimal_mechanism(model, target=0.8, cost=1 - np.eye(3))
    assert (cheapest.distortion, cheapest.gap) == pytest.approx((0.2, 0), abs=1e-6)


def test_a_fitted_model_keeps_its_labels_and_its_allowance():
    x, c = gl.GaussianMixture([0.5, 0.5], [0, 3], [1, 2]).sample(5000, rng=0)
    names = np.array(["low", "high"])[c]
    best = gl.optimal_mechanism(gl.GaussianMixture.fit(x, names), target=0.7)
    assert best.released.map_accuracy() < best.map_accuracy() <= 0.7
    assert best.map_accuracy() - best.gap == pytest.approx(best.released.map_accuracy(), abs=1e-5)
    assert best.privatize(x, names).shape == x.shape
    assert set(best.released.sample(100)[1]) == {"low", "high"}


def test_privatize_refuses_data_from_another_model():
    for model in (MODES, COUNTS):
        x, c = model.sample(2000, rng=0)
        with pytest.raises(ValueError, match="do not follow"):
            gl.optimal_mechanism(model, 0.3).privatize(x + 2, c)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (THREE, {"target": 0.3}, "target must be at least 0.4"),
        (THREE, {"D": 1, "cost": "cubic"}, "cost must be one of"),
        (THREE, {"D": 1, "sees_label": "no"}, "sees_label must be True or False"),
        (CORRELATED, {"D": 1, "cost": "absolute"}, "cost must be 'squared'"),
        (gl.BinaryGaussian([0.2, 0.5], 0, 1, 1), {"D": 1, "sees_label": False}, "single value"),
        (gl.GaussianMixture(np.full(500, 0.002), np.arange(500), 1), {"D": 1}, "number of classes"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(ValueError, match=message):
        gl.optimal_mechanism(model, **options)


def test_another_metric_is_sent_only_to_an_optimiser_that_takes_the_model():
    with pytest.raises(ValueError, match="use optimal_channel on the model rounded to a grid"):
        gl.optimal_mechanism(
            gl.Mixture([0.5, 0.5], [stats.t(3), stats.t(4)]), D=1, metric="mutual_information"
        )
    with pytest.raises(ValueError, match=r"use optimal_channel$"):
        gl.optimal_mechanism(gl.Channel([0.5, 0.5], np.eye(2)), D=1, metric="pointwise_maximal_leakage")
