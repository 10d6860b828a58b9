"""Sections IV-A to IV-E: the model, the best shifts, and Theorems IV.1 and IV.2, (8)-(32)."""

import math

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import stats

import gaussleak as gl
from gaussleak import symbolic
from gaussleak.symbolic import D, Delta, Q, beta, beta0, beta1, d, p, proves, sigma, z
from verification import reference
from verification.claims import HOLDS, HOLDS_IF, WRONG, claim
from verification.notation import HALF, PRINTED_COST, TRUE_COST, L, at_point, mean0, mean1, positive, q

MODEL = gl.BinaryGaussian(0.2, -3.0, 3.0, 1.5)
CASES = [(0.5, 4.0), (0.2, 1.0), (0.9, 0.5)]  # prior, budget
PRINTED_SHIFTS = {beta0: sp.sqrt(p / (1 - p) * D), beta1: sp.sqrt((1 - p) / p * D)}  # (17)


@claim("(8)-(9)", HOLDS, "simulation", "BinaryGaussian")
def test_eq8_eq9_model():
    """p is the prior of class 0."""
    x, c = MODEL.sample(20_000, rng=0)
    assert reference.mean_is(c == 0, 0.2)
    for label, mean in enumerate([-3, 3]):
        assert stats.kstest(x[c == label], stats.norm(mean, 1.5).cdf).pvalue > 1e-4


@claim("(10)-(14)", HOLDS, "simulation", "AffineMechanism.released", "AffineMechanism.privatize")
def test_eq10_to_eq14_shifted_classes():
    """The shifts move each mean towards the other and leave σ alone."""
    mechanism = gl.AffineMechanism(MODEL, 0.5, 2.0)
    x, c = reference.draw(*MODEL, n=20_000)
    released = mechanism.privatize(x, c, rng=0, allow_discrete=True)  # with no blur
    assert_allclose(released, x + (1 - c) * 0.5 - c * 2.0, atol=1e-9)
    assert tuple(mechanism.released) == pytest.approx((0.2, -2.5, 1.0, 1.5))
    for label, mean in enumerate([-2.5, 1.0]):
        assert stats.kstest(released[c == label], stats.norm(mean, 1.5).cdf).pvalue > 1e-4


@claim("(15)", WRONG, "sympy, simulation", "AffineMechanism.distortion", "symbolic.distortion")
def test_eq15_weights_are_swapped():
    """Unless p = ½. The distortion is pβ0² + (1-p)β1²; the printed weights suit p = P(C=1)."""
    assert proves(TRUE_COST, p * beta0**2 + (1 - p) * beta1**2)
    assert proves(PRINTED_COST - TRUE_COST, (1 - 2 * p) * (beta0**2 - beta1**2))

    mechanism = gl.AffineMechanism(MODEL, 0.5, 2.0)
    x, c = reference.draw(*MODEL)
    assert PRINTED_COST.subs({p: 0.2, beta0: 0.5, beta1: 2}) == pytest.approx(1)
    assert mechanism.distortion == pytest.approx(3.25)
    assert reference.mean_is((mechanism.privatize(x, c, rng=0) - x) ** 2, 3.25)


@claim("(16)", HOLDS_IF, "counterexample", "optimal_affine")
def test_eq16_needs_the_means_not_to_cross():
    """The feasible set must include (14), β0 + β1 ≤ Δ, as (98) does. Otherwise a large budget pushes the
    means past each other, and the release leaks again."""
    shifts = symbolic.largest_shift(TRUE_COST)
    overshoot = [float(shifts[shift].subs({p: HALF, D: 36})) for shift in (beta0, beta1)]
    model = gl.BinaryGaussian(*reference.TABLE_MODEL)
    assert gl.AffineMechanism(model, *overshoot).map_accuracy() == pytest.approx(model.map_accuracy())
    assert gl.optimal_affine(*model, 36).map_accuracy() == 0.5


@claim("(17)", WRONG, "sympy, mpmath, cvxpy", "optimal_affine", "symbolic.largest_shift")
def test_eq17_overspends_unless_the_priors_are_equal():
    """Unless p = ½. It solves (15) as printed, and spends (1/q - 3)·D with q = p(1-p). Swap β0 and β1: the
    total shift, and so every privacy value, stays as in the paper."""
    printed, true = symbolic.largest_shift(PRINTED_COST), symbolic.largest_shift(TRUE_COST)
    assert all(proves(printed[shift], PRINTED_SHIFTS[shift]) for shift in (beta0, beta1))
    assert proves(TRUE_COST.subs(PRINTED_SHIFTS), (1 / q - 3) * D)
    assert proves(true[beta0], PRINTED_SHIFTS[beta1])
    assert proves(true[beta1], PRINTED_SHIFTS[beta0])
    assert proves(sum(true.values()), sp.sqrt(D / q))

    problem = reference.problems()
    shipped, optimum = gl.optimal_affine(*reference.arguments(problem)), symbolic.optimal_affine()
    assert_allclose(shipped.beta0, reference.exact(optimum[beta0], **problem), rtol=1e-11)
    assert_allclose(shipped.beta1, reference.exact(optimum[beta1], **problem), rtol=1e-11)

    shifts = cp.Variable(2, nonneg=True)
    cp.Problem(cp.Maximize(cp.sum(shifts)), [np.array([0.2, 0.8]) @ shifts**2 <= 1]).solve(cp.CLARABEL)
    shipped = gl.optimal_affine(*MODEL, 1)
    assert [shipped.beta0, shipped.beta1] == pytest.approx(shifts.value, rel=1e-4)


@claim("(18)", HOLDS, "sympy, mpmath", "optimal_affine")
def test_eq18_budget_at_which_the_means_meet():
    """The means meet at D = qΔ², under either weighting."""
    for cost in (PRINTED_COST, TRUE_COST):
        total = sum(symbolic.largest_shift(cost).values())
        assert proves(total.subs(D, q * Delta**2), Delta)

    problem = reference.problems()
    *model, _ = reference.arguments(problem)
    enough = reference.exact(q * Delta**2, **problem)
    assert np.all(gl.optimal_affine(*model, enough * (1 - 1e-9)).released.separation > 0)
    assert np.all(gl.optimal_affine(*model, enough * (1 + 1e-9)).released.separation == 0)


@claim("(19)", HOLDS, "sympy, mpmath", "optimal_affine", "symbolic.cheapest_split")
def test_eq19_full_privacy():
    """It is the cheapest way to make the means meet, for the true distortion. Under (15) as printed it
    would cost more than qΔ²."""
    printed = {beta0: Delta * (1 - p), beta1: Delta * p}
    assert all(proves(x.subs(beta, Delta), printed[shift]) for shift, x in symbolic.cheapest_split().items())
    assert proves(TRUE_COST.subs(printed), q * Delta**2)
    assert proves(PRINTED_COST.subs(printed), q * Delta**2 + ((1 - 2 * p) * Delta) ** 2)

    problem = reference.problems()
    shipped = gl.optimal_affine(*reference.arguments(problem | {"D": problem["Delta"] ** 2}))
    assert_allclose(shipped.beta0, reference.exact(printed[beta0], **problem), rtol=1e-11)
    assert_allclose(shipped.distortion, reference.exact(q * Delta**2, **problem), rtol=1e-11)


def separations_within_budget(prior, budget):
    """The separation of every pair of shifts on a grid, of either sign, that MODEL's means can afford."""
    radius, angle = np.meshgrid(np.linspace(0, 1, 30), np.linspace(0, 2 * np.pi, 1441))
    total = radius * math.sqrt(budget) * (np.cos(angle) / prior**0.5 + np.sin(angle) / (1 - prior) ** 0.5)
    return np.abs(6 - total) / 1.5


@claim("Theorem IV.1, (20)-(21)", HOLDS, "sympy, brute force", "optimal_affine")
def test_theorem_iv_1_map_accuracy():
    """Accuracy rises strictly with d, so the largest total shift is best. The theorem's (17) and (22) need
    the corrections in their own rows."""
    slope = sp.sqrt(q / (2 * sp.pi)) * sp.exp(-(d**2) / 8 - L**2 / (2 * d**2))
    assert proves(symbolic.map_accuracy().diff(d), slope)
    assert positive(slope)

    accuracy = sp.lambdify([p, d], symbolic.map_accuracy(), "scipy")
    for prior, budget in CASES:
        best = accuracy(prior, separations_within_budget(prior, budget)).min()
        assert best - 1e-5 < gl.optimal_affine(prior, -3, 3, 1.5, budget).map_accuracy() <= best + 1e-12


@claim("(22)-(23)", WRONG, "sympy, mpmath", "BinaryGaussian.map_accuracy", "BinaryGaussian.map_error")
def test_eq22_eq23_is_the_error_rate():
    """This is the probability of error. Negating both arguments of Q gives the accuracy, as the appendix
    has it in (118)."""
    gap = mean0 - mean1
    first, second = sigma / gap * L - gap / (2 * sigma), -sigma / gap * L - gap / (2 * sigma)
    printed = p * Q(first) + (1 - p) * Q(second)
    assert proves(printed, 1 - symbolic.map_accuracy())
    assert proves(p * Q(-first) + (1 - p) * Q(-second), symbolic.map_accuracy())
    assert (at_point(printed), at_point(symbolic.map_accuracy())) == pytest.approx(
        (0.138749, 0.861251), abs=1e-6
    )

    priors, separations = np.meshgrid([1e-12, 1e-3, 0.3, 0.5, 0.9], np.geomspace(1e-6, 60, 25))
    error = gl.BinaryGaussian(priors, 0, separations, 1).map_error()
    assert_allclose(error, reference.exact(printed, p=priors, d=separations), rtol=1e-11)


@claim("(24)", HOLDS, "sympy, mpmath", "q_function", "symbolic.Q")
def test_eq24_q_function():
    """The Gaussian tail."""
    x = sp.Symbol("x", real=True)
    assert proves(sp.integrate(sp.exp(-(z**2) / 2), (z, x, sp.oo)) / sp.sqrt(2 * sp.pi), Q(x))
    points = np.linspace(-10, 37, 95)
    assert_allclose(gl.q_function(points), reference.exact(Q(x), x=points), rtol=1e-12)


@claim("Theorem IV.2, (25)-(27)", HOLDS, "sympy, brute force", "optimal_affine")
def test_theorem_iv_2_maximal_leakage():
    """Maximal leakage rises strictly with d, so the same shifts are best, with (17) corrected."""
    assert symbolic.maximal_leakage().diff(d).is_positive

    leakage = sp.lambdify(d, symbolic.maximal_leakage(), "scipy")
    for prior, budget in CASES:
        best = leakage(separations_within_budget(prior, budget)).min()
        assert best - 1e-5 < gl.optimal_affine(prior, -3, 3, 1.5, budget).maximal_leakage() <= best + 1e-12


@claim("(28)-(32)", HOLDS, "sympy, mpmath, quadrature", "BinaryGaussian.maximal_leakage")
def test_eq28_to_eq32_maximal_leakage():
    """It is log 2Q(-d/2) whatever the prior, and tends to 0 where (19) makes the means meet."""
    cut = symbolic.crossing(0, mean0, mean1, sigma)
    assert proves(cut, (mean1**2 - mean0**2) / (2 * (mean1 - mean0)))
    assert proves(cut, (mean1 + mean0) / 2)
    eq30 = 1 - Q((cut - mean0) / sigma) + Q((cut - mean1) / sigma)
    eq31 = 1 - Q((mean1 - mean0) / (2 * sigma)) + Q((mean0 - mean1) / (2 * sigma))
    eq32 = 2 * Q((mean0 - mean1) / (2 * sigma))
    leakage = symbolic.maximal_leakage()
    assert all(proves(step, sp.exp(leakage)) for step in (eq30, eq31, eq32))
    assert leakage.subs(d, 0) == 0

    separations = np.geomspace(1e-12, 100, 43)
    shipped = gl.BinaryGaussian([[1e-6], [0.3]], 0, 2 * separations, 2).maximal_leakage()
    assert_allclose(shipped, [reference.exact(leakage, d=separations)] * 2, rtol=1e-12)
    assert at_point(leakage) == pytest.approx(math.log(reference.larger_mass(1, 1, 2)), abs=1e-11)
