"""The mechanisms that the finite optimisers return, in use."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import gaussleak as gl

JOINT = np.array([[0.3, 0.1], [0.2, 0.4]])
COST = np.array([[0, 1, np.inf], [2, 0, 3]])
MATRIX = np.array([[[0.5, 0.5, 0], [0, 0.2, 0.8]], [[1, 0, 0], [0.25, 0.75, 0]]])
THREE_CLASSES = [0.2, 0.3, 0.5], [0, 3, 8], [1, 0.2, 2]


def test_a_given_channel_is_scored_exactly():
    mechanism = gl.ChannelMechanism(JOINT, COST, MATRIX)
    assert mechanism.distortion == pytest.approx(0.3 * 0.5 + 0.1 * 0.8 * 3 + 0.4 * 0.25 * 2)
    assert mechanism.map_accuracy() == pytest.approx(0.3 + 0.3 + 0.08)
    assert repr(mechanism).endswith("(classes=2, symbols=2, outputs=3, distortion=0.59, map_accuracy=0.68)")
    assert gl.ChannelMechanism(JOINT, COST, np.full((2, 3), 1 / 3)).distortion == np.inf


def test_a_channel_cannot_be_edited_afterwards():
    matrix = MATRIX.copy()
    mechanism = gl.ChannelMechanism(JOINT, COST, matrix)
    matrix[:] = 0
    assert (mechanism.matrix == MATRIX).all()
    with pytest.raises(ValueError, match="read-only"):
        mechanism.matrix[0, 0, 0] = 1


def test_privatize_draws_from_each_row():
    c, x = np.random.default_rng(0).integers(2, size=(2, 400, 200))
    z = gl.ChannelMechanism(JOINT, COST, MATRIX).privatize(x, c, rng=1, guard=False)
    counts = np.zeros_like(MATRIX)
    np.add.at(counts, (c, x, z), 1)
    assert counts / counts.sum(axis=2, keepdims=True) == pytest.approx(MATRIX, abs=0.015)  # 4 standard errors
    assert not counts[MATRIX == 0].any()


def test_a_model_or_a_labelled_table_may_stand_for_the_joint_law():
    model = gl.Channel([0.4, 0.6], [[0.75, 0.25], [1 / 3, 2 / 3]], classes=["yes", "no"])
    x, c = model.sample(1000, rng=0)
    plain = gl.optimal_channel(JOINT, COST, 0.05)
    for joint in (model, pd.DataFrame(JOINT, index=["yes", "no"])):
        best = gl.optimal_channel(joint, COST, 0.05)
        assert (best.privatize(x, c, rng=1) == plain.privatize(x, c == "no", rng=1)).all()
        assert set(best.released.sample(100, rng=0)[1]) == {"yes", "no"}


@pytest.mark.parametrize("symbols", [4, 300])
def test_only_data_that_follow_the_joint_law_are_released(symbols):
    rows = (
        np.random.default_rng(0).dirichlet(np.ones(symbols), 2) * np.linspace([3, 0.1], [0.1, 3], symbols).T
    )
    model = gl.Channel([0.5, 0.5], rows / rows.sum(axis=1, keepdims=True))
    mechanism = gl.ChannelMechanism(model, 1 - np.eye(symbols), np.eye(symbols))
    for seed in range(40):
        mechanism.privatize(*model.sample([5, 300][seed % 2], rng=seed))
    x, c = model.sample(2000, rng=0)
    for wrong in [(x, 1 - c), (x[c == 0], c[c == 0]), (x // 2,)]:
        with pytest.raises(ValueError, match=r"do not follow joint.*release"):
            mechanism.privatize(*wrong)
    assert (mechanism.privatize(x, 1 - c, guard=False) == x).all()
    with pytest.raises(ValueError, match="do not follow joint"):
        [mechanism.privatize(x[row : row + 5], 1 - c[row : row + 5]) for row in range(0, 400, 5)]


def test_a_pair_that_the_law_rules_out_is_refused():
    with pytest.raises(ValueError, match="1 of 1 rows have a pair of class and symbol of probability 0"):
        gl.optimal_channel(np.eye(2) / 2, 1 - np.eye(2), 0.1).privatize([0], [1])


def test_privatize_is_fresh_unless_seeded_and_may_do_without_the_label():
    blind, x = gl.ChannelMechanism(JOINT, COST, MATRIX[0]), np.arange(200) % 2
    assert (blind.privatize(x, rng=3) == blind.privatize(x, 1 - x, rng=3, guard=False)).all()
    assert (blind.privatize(x) != blind.privatize(x)).any()
    assert blind.privatize([]).shape == (0,)
    assert blind.privatize(1) in (1, 2)


@pytest.mark.parametrize(
    ("x", "c", "message"),
    [
        ([2], [0], "x must be 0 or 1"),
        ([0], [-1], "c must be 0 or 1"),
        ([0, 1], [0], "shape"),
        ([0], None, "c is"),
    ],
)
def test_privatize_refuses_bad_symbols(x, c, message):
    with pytest.raises(ValueError, match=message):
        gl.ChannelMechanism(JOINT, COST, MATRIX).privatize(x, c)


@pytest.mark.parametrize(("matrix", "message"), [(MATRIX[:, :, :2], "have shape"), (MATRIX / 2, "sum to 1")])
def test_a_bad_matrix_is_refused(matrix, message):
    with pytest.raises(ValueError, match=message):
        gl.ChannelMechanism(JOINT, COST, matrix)


@pytest.mark.parametrize(("p", "gap", "D"), [(0.5, 6, 1), (0.3, 6, 3), (0.5, 1, 0.05)])
@pytest.mark.parametrize(
    ("metric", "name"), [("map", "map_accuracy"), ("maximal_leakage", "maximal_leakage")]
)
def test_the_grid_lands_just_above_the_two_class_limit(p, gap, D, metric, name):
    on_grid = gl.optimal_mixture([p, 1 - p], [0, gap], 1, D, metric=metric)
    limit = gl.optimal_mechanism(p, 0, gap, 1, D, metric=metric)
    assert 0 < getattr(on_grid, name)() - getattr(limit, name)() < 3e-4


@pytest.mark.parametrize(
    "options", [{}, {"sees_label": False}, {"metric": "mutual_information"}, {"points": 8}], ids=str
)
def test_real_values_get_the_promised_distortion_and_accuracy(options):
    best = gl.optimal_mixture(*THREE_CLASSES, 2, **{"points": 50} | options)
    x, c = gl.GaussianMixture(*THREE_CLASSES).sample(400_000, rng=0)
    z = best.privatize(x, c if best.sees_label else None, rng=1)
    errors = (z - x) ** 2
    assert 1.9999 < best.distortion <= 2
    assert errors.mean() == pytest.approx(2, abs=4 * errors.std() / len(x) ** 0.5)
    counts = np.zeros((3, len(best.grid)))
    np.add.at(counts, (c, np.searchsorted(best.grid, z)), 1)
    assert counts.max(axis=0).sum() / len(x) == pytest.approx(best.map_accuracy(), abs=0.006)


def test_no_budget_or_an_easy_target_leaves_the_data_alone():
    model = gl.GaussianMixture(*THREE_CLASSES)
    for question in ({"D": 0}, {"target": 0.999}):
        best = gl.optimal_mixture(*model, points=20, **question)
        assert (best.distortion, best.sibson(2)) == (0, model.sibson(2))
        assert best.privatize([1, 2], [0, 1], guard=False).tolist() == [1, 2]


def test_a_budget_below_the_cost_of_rounding_moves_a_share_of_the_values():
    best = gl.optimal_mixture(*THREE_CLASSES, 0.1, points=12)
    found = gl.evaluate(lambda x, c: best.privatize(x, c, rng=1), best.model, n=200_000, rng=0)
    assert 0 < best.share < 1
    assert 0.0999 < best.distortion <= 0.1
    assert found.distortion == pytest.approx(0.1, abs=4 * found.distortion_error)
    assert found.map_accuracy == pytest.approx(best.map_accuracy(), abs=0.004)
    assert found.maximal_leakage == pytest.approx(best.maximal_leakage(), abs=0.005)
    assert best.map_accuracy() < best.model.map_accuracy() - 0.01


def test_the_release_of_a_mixture_can_be_sampled():
    x, c = gl.GaussianMixture(*THREE_CLASSES).sample(5000, rng=0)
    model = gl.GaussianMixture.fit(x, np.array(["a", "b", "c"])[c])
    best = gl.optimal_mixture(model, 0.1, points=12)
    x, c = model.sample(60_000, rng=1)
    z, (drawn, labels) = best.privatize(x, c, rng=2), best.released.sample(60_000, rng=3)
    assert np.isin(drawn, best.grid).mean() == pytest.approx(best.share, abs=0.01)
    assert min(ks_2samp(z[c == label], drawn[labels == label]).pvalue for label in "abc") > 1e-6


def test_a_binary_model_may_stand_for_its_mixture():
    by_model = gl.optimal_mixture(gl.BinaryGaussian(0.3, 0, 2, 1), 0.2, points=30)
    assert by_model.map_accuracy() == gl.optimal_mixture([0.3, 0.7], [0, 2], 1, 0.2, points=30).map_accuracy()


def test_units_and_absent_classes_do_not_matter():
    plain = gl.optimal_mixture([0.4, 0.6], [0, 3], [1, 2], 0.5, points=60)
    moved = gl.optimal_mixture([0.4, 0, 0.6], [5, -90, 5 + 3e-4], [1e-4, 1, 2e-4], 0.5e-8, points=60)
    assert moved.map_accuracy() == pytest.approx(plain.map_accuracy())


def test_far_apart_classes_are_merged_for_their_variance():
    best = gl.optimal_mixture([0.5, 0.5], [0, 1000], 1, target=0, metric="maximal_leakage", points=61)
    assert best.distortion == pytest.approx(500**2, rel=1e-4)
    assert best.maximal_leakage() <= 1e-9


def test_a_mixture_mechanism_refuses_what_it_cannot_protect():
    best = gl.optimal_mixture(*THREE_CLASSES, 2, points=20)
    whole, c = np.arange(30.0), np.zeros(30)
    with pytest.raises(ValueError, match="whole numbers"):
        best.privatize(whole, c)
    assert np.isin(best.privatize(whole, c, allow_discrete=True), best.grid).all()
    with pytest.raises(ValueError, match="c is needed"):
        best.privatize([0.5])
    with pytest.raises(ValueError, match="points²"):
        gl.optimal_mixture(*THREE_CLASSES, 1, points=10**5)
