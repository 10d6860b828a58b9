"""Generative Adversarial Privacy: the game, Theorem 1 for both losses, and the empirical game."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp
from scipy.special import entr

import gaussleak as gl
from gaussleak.symbolic import proves
from verification import reference
from verification.claims import HOLDS, MISPRINT, WRONG, claim

PRIOR, DATA = reference.random_channel(np.random.default_rng(1))
JOINT = PRIOR[:, None] * DATA  # P(y, x)
COST = np.subtract.outer(np.arange(4.0), np.arange(4.0)) ** 2
BUDGET = 0.1
# Every hard decision rule, as a matrix with a 1 at (y, x̂) where the rule guesses y.
RULES = [np.eye(3)[:, guesses] for guesses in itertools.product(range(3), repeat=4)]


def privatizer(joint=JOINT):
    """P(y, x̂) under an unknown g, and the constraints on g."""
    channels = [cp.Variable((4, 4), nonneg=True) for _ in PRIOR]
    distortion = sum(row @ cp.multiply(g, COST) for row, g in zip(joint, channels, strict=True))
    released = cp.vstack([row @ g for row, g in zip(joint, channels, strict=True)])
    return released, [cp.sum(distortion) <= BUDGET, *(cp.sum(g, axis=1) == 1 for g in channels)]


@claim("GAP (1)-(2)", HOLDS, "brute force", "Channel.map_accuracy")
def test_gap_eq1_eq2_randomised_adversaries_gain_nothing():
    """The expected loss is linear in a randomised rule, so a deterministic one is best."""
    randomised = np.random.default_rng(0).dirichlet(np.full(3, 0.1), (2000, 4))
    accuracy = gl.Channel(PRIOR, DATA).map_accuracy()
    assert max(np.sum(JOINT * rule) for rule in RULES) == pytest.approx(accuracy, rel=1e-14)
    assert np.einsum("yx,nxy->n", JOINT, randomised).max() <= accuracy + 1e-14


@claim("GAP Theorem 1, 0-1 loss", HOLDS, "cvxpy, brute force", "optimal_channel")
def test_gap_theorem_1_zero_one_loss():
    """The game against all hard rules is the least MAP accuracy; its value is that accuracy minus 1."""
    released, constraints = privatizer()
    losses = 1 - np.reshape(RULES, (81, 12)) @ cp.vec(released, order="C")
    value = cp.Problem(cp.Minimize(cp.max(-losses)), constraints).solve(cp.CLARABEL)
    accuracy = gl.optimal_channel(JOINT, COST, BUDGET).map_accuracy()
    assert value == pytest.approx(accuracy - 1, abs=1e-6)
    assert PRIOR.max() + 0.01 < accuracy < JOINT.max(axis=0).sum() - 0.01  # the budget binds


@claim("GAP (3)", WRONG, "brute force, cvxpy", "Channel.map_accuracy", "optimal_channel")
def test_gap_eq3_needs_a_sum_over_outputs():
    """The objective is the sum over x̂ of max_y P(y, x̂). Read as a maximum or as a mean over x̂, it is not the
    game's value, and even its best minimiser leaks more than the optimum."""
    best = max(np.sum(JOINT * rule) for rule in RULES)
    assert best == pytest.approx(JOINT.max(axis=0).sum(), rel=1e-14)
    assert best > max(JOINT.max(), JOINT.max(axis=0) @ JOINT.sum(axis=0)) + 0.1

    released, constraints = privatizer()
    least = cp.Problem(cp.Minimize(cp.max(released)), constraints).solve(cp.CLARABEL)
    accuracy = cp.sum(cp.max(released, axis=0))
    at_best = cp.Problem(cp.Minimize(accuracy), [*constraints, released <= least + 1e-7]).solve(cp.CLARABEL)
    assert at_best > gl.optimal_channel(JOINT, COST, BUDGET).map_accuracy() + 0.005


@claim("GAP Theorem 1, (4)", HOLDS, "sympy, cvxpy", "optimal_channel")
def test_gap_theorem_1_log_loss():
    """The best soft rule is the posterior, and the game's value is I(X̂; Y) - H(Y), so the minimiser is
    that of mutual information."""
    # For one output: the loss of a rule h is the entropy of the posterior plus a divergence, and the
    # divergence is at least Σ (posterior - h) = 0, because x - 1 - log x is least at x = 1.
    posterior, h, x = sp.symbols("posterior h x", positive=True)
    excess = x - 1 - sp.log(x)
    assert proves(
        -posterior * sp.log(h),
        -posterior * sp.log(posterior) + posterior * excess.subs(x, h / posterior) + posterior - h,
    )
    assert (excess.subs(x, 1), excess.diff(x).subs(x, 1)) == (0, 0)
    assert excess.diff(x, 2).is_positive

    released, constraints = privatizer()
    least_loss = -cp.sum(cp.rel_entr(released, cp.vstack([cp.sum(released, axis=0)] * 3)))
    value = cp.Problem(cp.Minimize(-least_loss), constraints).solve(cp.CLARABEL)
    information = gl.optimal_channel(JOINT, COST, BUDGET, metric="mutual_information").mutual_information()
    assert value == pytest.approx(information - entr(PRIOR).sum(), abs=1e-5)


@claim("GAP (5)-(6)", MISPRINT, "cvxpy, brute force", "optimal_channel")
def test_gap_eq5_eq6_sign_of_the_empirical_loss():
    """Drop the minus sign in (5), to match (1). Then (6) is the game (2) on the sample's own law. With the
    sign, the adversary maximises its own loss."""
    rows = np.random.default_rng(0).choice(JOINT.size, 2000, p=JOINT.ravel())
    sample = np.bincount(rows, minlength=JOINT.size).reshape(JOINT.shape) / len(rows)
    released, constraints = privatizer(sample)
    mean_losses = 1 - np.reshape(RULES, (81, 12)) @ cp.vec(released, order="C")

    def solve(sign_in_eq5):
        """The value of (6), and the accuracy of the adversary that it picks."""
        value = cp.Problem(cp.Minimize(cp.max(-sign_in_eq5 * mean_losses)), constraints).solve(cp.CLARABEL)
        return value, 1 - mean_losses.value[np.argmax(-sign_in_eq5 * mean_losses.value)]

    best = gl.optimal_channel(sample, COST, BUDGET).map_accuracy()
    assert solve(1) == pytest.approx((best - 1, best), abs=1e-6)
    assert solve(-1)[1] < 1 / len(PRIOR) - 0.05  # worse than guessing at random
