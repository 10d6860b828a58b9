"""Measures and optima of finite channels. The tests follow docs/mathematics/channels.md."""

import itertools
import math

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp
from scipy.optimize import minimize_scalar

import gaussleak as gl
from verification import reference
from verification.claims import HOLDS, claim

POINTWISE = "pointwise_maximal_leakage"


def random_channels(count=10, **shape):
    rng = np.random.default_rng(0)
    return [reference.random_channel(rng, **shape) for _ in range(count)]


def sibson(prior, matrix, order):
    return order / (order - 1) * math.log(((prior @ matrix**order) ** (1 / order)).sum())


@claim(
    "Channels, g-leakage",
    HOLDS,
    "enumeration, attained bound",
    "Channel.g_vulnerability",
    "Channel.g_leakage",
)
def test_g_vulnerability_is_the_gain_of_the_best_rule():
    """The formula gives the best of all rules from outputs to actions. With gains of at least 0, g-leakage is
    at most maximal leakage, and the gain 1/P(c) for guessing c attains that."""
    gain = np.random.default_rng(1).random((3, 3))
    for prior, matrix in random_channels():
        channel, joint = gl.Channel(prior, matrix), prior[:, None] * matrix
        best = max(np.sum(gain[list(rule)].T * joint) for rule in itertools.product(range(3), repeat=4))
        blind, leakage = (gain @ prior).max(), math.log(matrix.max(axis=0).sum())
        assert channel.g_vulnerability(gain) == pytest.approx(best)
        assert channel.g_leakage(gain, additive=True) == pytest.approx(best - blind)
        assert channel.g_leakage(gain) == pytest.approx(math.log(best / blind))
        assert channel.g_leakage(gain) <= leakage
        assert channel.g_leakage(np.diag(1 / prior)) == pytest.approx(leakage)


@claim("Channels, maximal α-leakage", HOLDS, "search over priors, cvxpy", "Channel.maximal_alpha_leakage")
@pytest.mark.parametrize("order", [1.25, 2, 8])
def test_maximal_alpha_leakage_meets_both_of_its_bounds(order):
    """The largest Sibson information over priors equals the least, over output laws, of the largest Rényi
    divergence from a row."""
    for prior, matrix in random_channels(3, classes=2):
        search = minimize_scalar(
            lambda p, matrix=matrix: -sibson(np.array([p, 1 - p]), matrix, order),
            bounds=(0, 1),
            options={"xatol": 1e-9},
        )
        assert 0 <= gl.Channel(prior, matrix).maximal_alpha_leakage(order) + search.fun + 1e-14 <= 1.1e-10
    for prior, matrix in random_channels(3, classes=5):
        law = cp.Variable(4)
        moments = matrix**order @ cp.power(4 * law, 1 - order) * 4 ** (order - 1)
        radius = math.log(cp.Problem(cp.Minimize(cp.max(moments)), [cp.sum(law) == 1]).solve(cp.CLARABEL))
        assert gl.Channel(prior, matrix).maximal_alpha_leakage(order) == pytest.approx(
            radius / (order - 1), abs=1e-5
        )


@claim("Channels, local DP", HOLDS, "enumeration, closed form", "Channel.local_dp_epsilon")
def test_local_dp_epsilon_covers_every_event_and_every_prior():
    """No event has a larger likelihood ratio than some single output. Pointwise maximal leakage is at most ε
    under every prior, and randomised response has its own ε."""
    events = np.array(list(itertools.product([0, 1], repeat=4))[1:])
    for prior, matrix in random_channels():
        channel, masses = gl.Channel(prior, matrix), matrix @ events.T
        assert channel.local_dp_epsilon() == pytest.approx(math.log((masses[:, None] / masses).max()))
        pointwise = channel.pointwise_maximal_leakage().max()
        assert channel.maximal_leakage() <= pointwise <= channel.local_dp_epsilon()
    response = (1 + math.expm1(0.7) * np.eye(5)) / (4 + math.exp(0.7))
    assert gl.Channel(np.full(5, 0.2), response).local_dp_epsilon() == pytest.approx(0.7)


@claim("Channels, pointwise limit", HOLDS, "cvxpy, closed form", "optimal_channel")
@pytest.mark.parametrize("sees_label", [True, False])
def test_the_pointwise_optimum_is_a_linear_programme(sees_label):
    """The cheapest channel with P(z|c) ≤ e^ε P(z) for all c and z. For a fair bit under Hamming cost it flips
    with probability 1 - e^ε/2."""
    cost = np.random.default_rng(1).random((4, 5))
    for prior, matrix in random_channels(3):
        joint = prior[:, None] * matrix
        plans = [cp.Variable(cost.shape, nonneg=True) for _ in prior]
        plans = plans if sees_label else plans[:1] * len(prior)
        rows = cp.vstack([row @ plan for row, plan in zip(matrix, plans, strict=True)])
        rules = [cp.sum(plan, axis=1) == 1 for plan in plans]
        rules += [rows[c] <= math.exp(0.05) * (prior @ rows) for c in range(len(prior))]
        spent = sum(cp.sum(row @ cp.multiply(cost, plan)) for row, plan in zip(joint, plans, strict=True))
        least = cp.Problem(cp.Minimize(spent), rules).solve(cp.CLARABEL)
        best = gl.optimal_channel(joint, cost, target=0.05, metric=POINTWISE, sees_label=sees_label)
        assert best.distortion == pytest.approx(least, abs=1e-7)
    bit = gl.optimal_channel(np.eye(2) / 2, 1 - np.eye(2), 0.2, metric=POINTWISE, sees_label=sees_label)
    assert bit.released.pointwise_maximal_leakage().max() == pytest.approx(math.log(2 * 0.8), abs=1e-7)


@claim("Channels, two classes", HOLDS, "sympy, cvxpy", "optimal_channel")
def test_two_classes_are_a_partial_transport_problem():
    """Accuracy falls by just the opposite loads that meet at an output, so pairing sources loses nothing."""
    a, b = sp.symbols("a b", real=True)
    assert sp.expand((sp.Max(a, b) - (a + b - sp.Min(a, b))).rewrite(sp.Abs)) == 0
    cost = np.random.default_rng(1).random((6, 5))
    for prior, matrix in random_channels(5, classes=2, outputs=6):
        joint, plan = prior[:, None] * matrix, cp.Variable(cost.shape, nonneg=True)
        budget = joint.sum(axis=0) @ cost.min(axis=1) + 0.01
        rules = [cp.sum(plan, axis=1) == 1, cp.sum(joint @ cp.multiply(cost, plan)) <= budget]
        least = cp.Problem(cp.Minimize(cp.sum(cp.max(joint @ plan, axis=0))), rules).solve(cp.CLARABEL)
        best = gl.optimal_channel(joint, cost, budget, sees_label=False)
        assert best.map_accuracy() == pytest.approx(least, abs=1e-7)


@claim(
    "Channels, estimators", HOLDS, "enumeration, simulation", "estimate_sibson", "estimate_mutual_information"
)
def test_the_estimators_are_exact_for_true_posteriors():
    """On rows that have each output in its true share, they give the channel's own information. On a
    sample from two Gaussians, they approach the integral."""
    counts = np.random.default_rng(0).integers(1, 9, (3, 4))
    posteriors = np.repeat((counts / counts.sum(axis=0)).T, counts.sum(axis=0), axis=0)
    prior, matrix = counts.sum(axis=1) / counts.sum(), counts / counts.sum(axis=1, keepdims=True)
    shannon = prior @ (matrix * np.log(matrix / (prior @ matrix))).sum(axis=1)
    assert gl.estimate_sibson(posteriors, [0.5, 20]) == pytest.approx(
        [sibson(prior, matrix, a) for a in (0.5, 20)]
    )
    assert gl.estimate_mutual_information(posteriors) == pytest.approx(shannon)

    z, _ = reference.draw(0.3, 0, 2, 1)
    odds = 0.7 / 0.3 * np.exp(2 * z - 2)
    batches = (np.column_stack([np.ones_like(odds), odds]) / (1 + odds[:, None])).reshape(50, -1, 2)
    estimates = np.array([gl.estimate_sibson(batch, 20, prior=[0.3, 0.7]) for batch in batches])
    assert reference.mean_is(estimates, reference.sibson(0.3, 2, 20))


@claim("Sibson information, power series", HOLDS, "sympy, quadrature", "BinaryGaussian.sibson")
def test_the_power_series_for_close_classes():
    """The operator ∂² - ∂ takes f·u^j to f·u^j·(αj(αj-1) + u(α-1 + 4αj - α²j(4j+2))), for the integrand f
    and u = w(1-w), where w is the rare class's share of it."""
    x, order, odds = sp.symbols("x alpha odds", positive=True)
    j, w = sp.symbols("j w")
    log_f, share = sp.log(1 + odds * sp.exp(order * x)) / order, 1 - 1 / (1 + odds * sp.exp(order * x))
    assert sp.simplify(log_f.diff(x) - share) == 0
    assert sp.simplify(share.diff(x) - order * share * (1 - share)) == 0
    u = w * (1 - w)
    slope = w + j * order * (1 - 2 * w)  # of log(f·u^j)
    claimed = order * j * (order * j - 1) + u * (order - 1 + 4 * order * j - order**2 * j * (4 * j + 2))
    assert sp.expand(slope**2 + slope.diff(w) * order * u - slope - claimed) == 0
    for p, d, alpha in [(0.5, 0.1, 2), (0.01, 0.02, 20), (0.3, 1, 0.1)]:
        series = gl.BinaryGaussian(p, 0, [d], 1).sibson(alpha)[0]
        assert series == pytest.approx(reference.sibson(p, d, alpha), rel=1e-7)
