"""The default privatizer is held to the exact limits, by fresh attackers on fresh rows."""

from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import block_diag
from scipy.optimize import linprog
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

import gaussleak as gl
from datadriven import fit, fit_budgets
from datadriven.coordinates import PrincipalAxes
from datadriven.transport.directions import directions
from datadriven.transport.plans import TransportProblem

MODEL = gl.BinaryGaussian(0.3, -3, 3, 1)


def modes(*centres):
    return stats.Mixture([stats.Normal(mu=centre, sigma=0.5) for centre in centres])


LAWS = {
    "skewed": ([stats.lognorm(0.8), stats.lognorm(0.6, scale=3)], 0.4),
    "heavy-tailed": ([stats.t(3, -1.5), stats.t(3, 1.5)], 0.7),
    "many-moded": ([modes(-4, 0, 4), modes(-2, 2, 6)], 0.3),
}


def attacked(attacker, features, c):
    half = len(c) // 2
    return attacker.fit(features[:half], c[:half]).score(features[half:], c[half:])


def trees(features, c):
    return attacked(HistGradientBoostingClassifier(max_iter=30, random_state=0), features, c)


@pytest.mark.parametrize("metric", ["map", "maximal_leakage"])
def test_the_default_nears_each_metrics_own_limit(metric, seed):
    for learned in fit_budgets(*MODEL.sample(8000, rng=seed), budgets=[2, 3], metric=metric, rng=seed):
        found = gl.evaluate(partial(learned.privatize, rng=seed), MODEL, n=100_000, rng=seed + 1000)
        gap = found.map_gap if metric == "map" else found.balanced_accuracy - np.exp(found.leakage_limit) / 2
        # At D = 3 the other metric's optimum lies 0.07 or more above this metric's limit.
        assert -0.01 < gap < 0.02
        assert learned.distortion <= learned.budget
        assert 0.8 * learned.budget < found.distortion < learned.budget + 4 * learned.distortion_error
        low, high = learned.audit.accuracy_interval
        assert low - 0.02 < found.map_accuracy < high + 0.02


@pytest.mark.parametrize("name", LAWS)
def test_classes_of_any_shape_come_near_their_limit(name, seed):
    model, budget = gl.Mixture([0.5, 0.5], LAWS[name][0]), LAWS[name][1]
    learned = fit(*model.sample(10_000, rng=seed), budget=budget, rng=seed)
    assert (
        -0.01
        < gl.evaluate(partial(learned.privatize, rng=seed), model, n=200_000, rng=seed + 1000).map_gap
        < 0.02
    )


def test_without_the_label_it_nears_that_limit(seed):
    model = gl.GaussianMixture([0.5, 0.5], [-3, 3], [2, 1])
    learned = fit(*model.sample(10_000, rng=seed), budget=1, sees_label=False, rng=seed)
    x, c = model.sample(1000, rng=1)
    assert np.array_equal(learned.privatize(x, rng=0), learned.privatize(x, 1 - c, rng=0))
    found = gl.evaluate(partial(learned.privatize, rng=seed), model, n=200_000, rng=seed + 1000)
    limit = gl.optimal_mechanism(model, found.distortion, sees_label=False).map_accuracy()
    assert -0.01 < found.map_accuracy - limit < 0.02


@pytest.mark.parametrize("sees_label", [True, False])
def test_correlated_classes_are_paired_along_a_cheap_direction(sees_label, seed):
    model = gl.MultivariateGaussian(0.5, [0, 0], [2, 0], [[1, 0.9], [0.9, 1]])
    learned = fit(*model.sample(10_000, rng=seed), budget=0.125, sees_label=sees_label, rng=seed)
    x, c = model.sample(40_000, rng=seed + 1000)
    z = learned.privatize(x, c, rng=seed)
    moved = np.square(z - x).sum(1)
    # The limit is 0.76, and the best move along the means' difference leaves 0.82.
    assert moved.mean() < 0.14
    assert 0.73 < trees(np.c_[z, z @ [1, -0.9], moved > 1e-5], c) < 0.795


def test_thirty_two_dimensions_come_near_their_limit(seed):
    gap = np.linalg.qr(np.random.default_rng(0).normal(size=(32, 1)))[0][:, 0] * 6
    model = gl.MultivariateGaussian(0.5, -gap / 2, gap / 2, np.eye(32))
    learned = fit(*model.sample(10_000, rng=seed), budget=2, rng=seed)
    x, c = model.sample(100_000, rng=seed + 1000)
    z = learned.privatize(x, c, rng=seed)
    costs = np.square(z - x).sum(1)
    # The attacker is told which rows were moved, and fits a rule to each kind.
    moved = costs > 1e-4
    accuracy = sum(kind.mean() * attacked(LogisticRegression(), z[kind], c[kind]) for kind in (moved, ~moved))
    assert -0.01 < accuracy - gl.optimal_mechanism(0.5, -3, 3, 1, costs.mean()).map_accuracy() < 0.025


def test_interleaved_classes_are_found_among_other_columns(seed):
    rng = np.random.default_rng(seed)
    turn, c = np.linalg.qr(rng.normal(size=(8, 8)))[0], rng.integers(2, size=30_000)
    x = np.c_[rng.normal(4 * rng.integers(3, size=len(c)) + 2 * c, 0.5), rng.normal(0, 3, (len(c), 7))] @ turn
    z = fit(x[:8000], c[:8000], budget=1.1, privatizer="transport", rng=seed).privatize(x, c, rng=seed)
    assert trees(z[8000:] @ turn.T, c[8000:]) < 0.55 < 0.9 < trees(x[8000:] @ turn.T, c[8000:])


def test_rows_of_length_one_keep_it_and_the_audit_is_not_fooled(seed):
    rng, c = np.random.default_rng(seed), np.arange(24_000) % 2
    x = rng.normal(size=(len(c), 16)) + 0.5 * (c[:, None] - 0.5)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    learned = fit(x[:4000], c[:4000], budget=0.07, privatizer="transport", rng=seed)
    z, x, c = learned.privatize(x[4000:], c[4000:], rng=seed), x[4000:], c[4000:]
    assert np.allclose(np.linalg.norm(z, axis=1), 1)
    assert np.square(z - x).sum(1).mean() < 0.07 + 4 * learned.distortion_error
    accuracy = trees(np.c_[z.sum(1), np.linalg.norm(z, axis=1)], c)
    assert accuracy < min(0.56, learned.audit.accuracy_interval[1] + 0.02)


def test_a_needlessly_large_budget_does_not_spoil_the_data(seed):
    x, c = MODEL.sample(8000, rng=seed)
    learned = fit(x, c, budget=1e12, rng=seed)
    assert learned.distortion < 1.1 * x.var()
    assert (
        gl.evaluate(partial(learned.privatize, rng=seed), MODEL, n=100_000, rng=seed + 1000).map_accuracy
        < 0.71
    )


def test_an_ample_budget_also_hides_what_few_rows_cannot_measure(seed):
    """With 300 training rows of 100 columns, shifting the estimated means together leaves 0.72."""
    model = gl.MultivariateGaussian(0.5, np.zeros(100), np.full(100, 0.3), np.eye(100))
    learned = fit(*model.sample(400, rng=seed), budget=150, rng=seed)
    x, c = model.sample(10_000, rng=seed + 1000)
    assert attacked(LogisticRegression(), learned.privatize(x, c, rng=seed), c) < 0.54


@settings(max_examples=10)
@example(608578, 2, 0.375)
@example(36, 2, 0.24805932582757664)
@given(st.integers(0, 2**32 - 1), st.integers(2, 3), st.floats(0.01, 0.5))
def test_the_solver_agrees_with_a_linear_programme(seed, classes, budget):
    cells, rng = 6, np.random.default_rng(seed)
    masses = rng.dirichlet(np.full(classes * cells, 0.7)).reshape(classes, cells) + 1e-6
    distances = np.subtract.outer(np.arange(cells), np.arange(cells)) ** 2
    # The variables are each class's channel, and then the largest mass at each output.
    outputs = np.c_[
        block_diag(*(np.kron(row, np.eye(cells)) for row in masses)), -np.tile(np.eye(cells), (classes, 1))
    ]
    spending = np.r_[(masses[..., None] * distances).ravel(), np.zeros(cells)]
    totals = np.pad(np.kron(np.eye(classes * cells), np.ones(cells)), ((0, 0), (0, cells)))
    objective, limits = (
        np.r_[np.zeros(classes * cells**2), np.ones(cells)],
        np.r_[np.zeros(len(outputs)), budget],
    )
    best = linprog(objective, np.r_[outputs, [spending]], limits, totals, np.ones(len(totals))).fun

    costs = np.tile(np.c_[distances, np.full(cells, 100), np.zeros(cells)], (classes, 1, 1))
    parts = masses[:, None], costs, np.ones((classes, 1)), np.ones((classes, 1))
    problem = TransportProblem(*(torch.tensor(part).float() for part in parts), exposed=True)
    channel = problem.solve(budget, 1e-4, 200)
    assert (masses[..., None] * costs * channel.numpy()).sum() < 1.01 * budget
    assert problem.accuracy(channel) == pytest.approx(best, abs=0.006)


@given(st.integers(0, 2**32 - 1), st.integers(2, 4), st.integers(2, 30))
def test_a_move_changes_t_alone_and_joins_the_classes_means(seed, classes, columns):
    rng, c = np.random.default_rng(seed), np.arange(40) % classes
    x = torch.tensor(
        rng.normal(size=(40, columns)) * rng.lognormal(size=columns) + rng.normal(size=(classes, columns))[c]
    )
    axes = PrincipalAxes.of(x)
    x = axes.inside(x, torch.float64).numpy()
    for projection, step, offsets, *_ in directions(x, c, axes.variances.numpy()):
        rest = x - np.outer(x @ projection, step) - offsets[c]
        assert np.allclose(rest @ projection, 0, atol=1e-7)
        assert np.allclose([rest[c == label].mean(0) for label in range(classes)], 0, atol=1e-7)
