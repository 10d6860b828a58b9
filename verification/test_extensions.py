"""What gaussleak adds within the affine family. docs/mathematics.md has the proofs in words."""

import math

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy.optimize import brentq, minimize
from scipy.special import softmax

import gaussleak as gl
from gaussleak import symbolic
from gaussleak.symbolic import D, Delta, alpha, beta, beta0, beta1, d, gamma, p, proves, sigma, z
from verification import reference
from verification.claims import HOLDS, claim
from verification.notation import TRUE_COST, positive, q

STATIONARY = (sigma**2 + D) / (q * Delta)


@claim("Noisy optimum", HOLDS, "sympy, mpmath", "optimal_noisy_affine", "symbolic.optimal_noisy_affine")
def test_noisy_closed_form_is_the_global_optimum():
    """The total shift β = min((σ²+D)/(qΔ), √(D/q), Δ), with the rest of the budget on noise, is the global
    optimum of (57)-(59)."""
    # 1. No split of a total shift, of either sign, costs less than qβ².
    assert proves(TRUE_COST, q * (beta0 + beta1) ** 2 + (p * beta0 - (1 - p) * beta1) ** 2)
    # 2. Noise lowers a positive separation, so it takes all that the shift leaves.
    assert proves(symbolic.separation().diff(gamma), -gamma / (sigma**2 + gamma**2) * symbolic.separation())
    # 3. What is left is a function of β that falls until the stationary point and rises after it.
    variance = sigma**2 + D - q * beta**2
    assert proves(symbolic.noisy_separation(), (Delta - beta) / sp.sqrt(variance))
    slope = symbolic.noisy_separation().diff(beta)
    assert proves(slope * variance ** sp.Rational(3, 2), q * Delta * (beta - STATIONARY))

    problem = reference.problems()
    shipped, optimum = gl.optimal_noisy_affine(*reference.arguments(problem)), symbolic.optimal_noisy_affine()
    for name in (beta0, beta1, gamma):
        assert_allclose(getattr(shipped, name.name), reference.exact(optimum[name], **problem), rtol=1e-10)
    assert 20 < np.count_nonzero(shipped.gamma) < 180


@claim("Noisy optimum, search", HOLDS, "brute force, cvxpy", "optimal_noisy_affine")
@pytest.mark.parametrize(("prior", "budget"), [(0.5, 0.1), (0.5, 4), (0.2, 2), (0.9, 0.05), (0.3, 7)])
def test_noisy_closed_form_beats_a_search(prior, budget):
    """No point of a grid over (β0, β1, γ) does better, and a local search from the grid's best agrees."""

    def parameters(split, tilt):
        on_sphere = np.cos(tilt) * np.cos(split), np.cos(tilt) * np.sin(split), np.sin(tilt)
        return [
            x * math.sqrt(budget / weight) for x, weight in zip(on_sphere, (prior, 1 - prior, 1), strict=True)
        ]

    def separation(angles):
        first, second, noise = parameters(*angles)
        return abs(6 - first - second) / np.hypot(1, noise)

    grid = np.reshape(np.meshgrid(*[np.linspace(0, np.pi / 2, 200)] * 2), (2, -1))
    found = minimize(separation, grid[:, separation(grid).argmin()], method="Nelder-Mead", tol=1e-9)
    for method, tolerance in [("closed_form", 1e-6), ("cvxpy", 1e-3)]:
        shipped = gl.optimal_noisy_affine(prior, -3, 3, 1, budget, method=method)
        assert [shipped.beta0, shipped.beta1, shipped.gamma] == pytest.approx(
            np.abs(parameters(*found.x)), abs=tolerance
        )


@claim("Noisy optimum, range", HOLDS, "sympy, mpmath", "optimal_noisy_affine")
def test_noise_helps_between_two_budgets():
    """Noise is used exactly when σ² + D < Δ√(qD), and then d² = Δ²/(σ²+D) - 1/q. For Table I, that is
    0.146 < D < 6.854."""
    spare = D - q * STATIONARY**2
    assert proves(spare * q * Delta**2, q * D * Delta**2 - (sigma**2 + D) ** 2)
    assert proves(symbolic.noisy_separation().subs(beta, STATIONARY) ** 2, Delta**2 / (sigma**2 + D) - 1 / q)
    assert proves(
        sp.discriminant(sp.expand(spare * q * Delta**2), D), q * Delta**2 * (q * Delta**2 - 4 * sigma**2)
    )

    low, high = sorted(map(float, sp.solve(spare.subs({p: sp.Rational(1, 2), Delta: 6, sigma: 1}), D)))
    assert (low, high) == pytest.approx((0.146, 6.854), abs=5e-4)
    budgets = np.add([low, low, high, high], [-1e-9, 1e-9, -1e-9, 1e-9])
    assert (gl.optimal_noisy_affine(*reference.TABLE_MODEL, budgets).gamma > 0).tolist() == [0, 1, 1, 0]


@claim("Theorem IV.3, exact", HOLDS, "sympy, quadrature", "BinaryGaussian.sibson")
def test_theorem_iv_3_holds_exactly():
    """Sibson information rises strictly with d at every order α > 0, so no approximation is needed."""
    # The Sibson integral is F = E ψ(Λ), for the likelihood ratio Λ under class 0.
    x, function = sp.Symbol("x", positive=True), sp.Function("psi")
    psi = (p + (1 - p) * x**alpha) ** (1 / alpha)
    normal, ratio = symbolic.density(0), sp.exp(d * z - d**2 / 2)
    assert proves(normal * ratio, symbolic.density(d))
    # 1. For any ψ, dF/dd = d·E[Λ² ψ''(Λ)]: the integrands differ by a derivative in z.
    first, second = (function(x).diff(x, n).subs(x, ratio) for n in (1, 2))
    boundary = normal * ratio * first
    assert (
        sp.expand((normal * function(ratio)).diff(d) + boundary.diff(z) - d * normal * ratio**2 * second) == 0
    )
    # 2. ψ'' has the sign of α - 1, and so has the factor α/(α-1).
    weight = q * x**alpha / (p + (1 - p) * x**alpha) ** 2
    assert proves(x**2 * psi.diff(x, 2), (alpha - 1) * psi * weight)
    assert positive(weight)

    # Hence dI/dd = α·d·E[ψ·weight]/F, which the shipped function follows, at α = 1 too.
    terms = sp.lambdify(
        [z, p, d, alpha], [(normal * term).subs(x, ratio) for term in (psi * weight, psi)], "math"
    )
    for at in [(0.3, 1, 20), (0.5, 0.1, 2), (0.01, 1, 0.2), (0.9, 3, 1)]:
        prior, separation, order = at
        top, bottom = (reference.integral(lambda z, i=i, at=at: terms(z, *at)[i], separation) for i in (0, 1))
        below, above = gl.BinaryGaussian(prior, 0, separation + np.array([-1e-4, 1e-4]), 1).sibson(order)
        assert (above - below) / 2e-4 == pytest.approx(order * separation * top / bottom, rel=1e-6)


@claim("Error of (38)", HOLDS, "sympy, mpmath", "BinaryGaussian.sibson_max_approximation")
def test_error_bound_for_the_max_approximation():
    """For α > 1, the integral in (38) falls short of that in (35) by at most √(2/π)/(α²d)."""
    # At a distance t from the crossing, the smaller term is exp(-αdt) times the larger, whose root is at
    # most 1/√(2π). By concavity, (1 + x)^(1/α) lies below its tangent 1 + x/α.
    t, x, excess = sp.symbols("t x excess", positive=True)
    cut = symbolic.crossing(sp.log((1 - p) / p) / alpha)
    log_ratio = sp.log((1 - p) / p) + alpha * sp.powsimp(symbolic.density(d) / symbolic.density(0)).exp
    assert proves(log_ratio.subs(z, cut - t), -alpha * d * t)
    root = (1 + x) ** (1 / alpha)
    assert root.diff(x).subs(x, 0) == 1 / alpha
    assert positive(-root.diff(x, 2).subs(alpha, 1 + excess))
    bound = 2 * sp.integrate(sp.exp(-alpha * d * t) / alpha, (t, 0, sp.oo)) / sp.sqrt(2 * sp.pi)
    assert proves(bound, sp.sqrt(2 / sp.pi) / (alpha**2 * d))

    priors, separations, orders = np.meshgrid([1e-6, 0.1, 0.5], np.geomspace(0.01, 10, 10), [1.5, 20, 1000])
    model, power = gl.BinaryGaussian(priors, 0, separations, 1), 1 - 1 / orders
    shortfall = np.exp(power * model.sibson(orders)) - np.exp(power * model.sibson_max_approximation(orders))
    assert 0.75 < np.max(shortfall / reference.exact(bound, d=separations, alpha=orders)) <= 1


@claim("Region of (38)", HOLDS, "quadrature, brute force", "BinaryGaussian.sibson_max_approximation")
def test_region_where_the_max_approximation_is_within_0_2_percent():
    """For priors from 0.1 to 0.9 and orders from 2 to 10,000, it is within 0.2% wherever αd ≥ 31. The
    boundary is located numerically."""
    approximation = sp.lambdify([p, d, alpha], symbolic.sibson_max_approximation(), "math")

    def boundary(prior, order):
        def margin(separation):
            return (
                approximation(prior, separation, order) / reference.sibson(prior, separation, order) - 0.998
            )

        return brentq(margin, 5 / order, 40 / order, xtol=1e-4)

    orders = (20, 50, 100)
    assert [boundary(0.5, order) for order in orders] == pytest.approx([1.29, 0.56, 0.29], abs=5e-3)
    assert [boundary(0.1, order) for order in orders] == pytest.approx([1.32, 0.57, 0.29], abs=5e-3)

    grid = np.linspace(0.1, 0.9, 9), np.geomspace(2, 1e4, 25), np.geomspace(31, 1e5, 40)
    priors, orders, products = np.meshgrid(*grid)
    model = gl.BinaryGaussian(priors, 0, products / orders, 1)
    assert np.min(model.sibson_max_approximation(orders) / model.sibson(orders)) > 0.998


@claim("Bound from labels", HOLDS, "sympy, brute force", "Channel.sibson")
@pytest.mark.parametrize("order", [1.5, 20])
def test_any_adversary_bounds_sibson_information_from_below(order):
    """For α > 1 and any adversary r, α/(α-1)·log E[(r(C|Z)/P(C))^(1-1/α)] is at most Sibson information,
    and equals it at r(c|z) ∝ P(c)P(z|c)^α. Unlike (86), it cannot overstate."""
    # For one output, each term is Hölder's product of (P(c) P(z|c)^α)^(1/α) and r^(1-1/α).
    prior, likelihood, guess = sp.symbols("prior likelihood guess", positive=True)
    term = prior * likelihood * (guess / prior) ** (1 - 1 / alpha)
    assert proves(term, (prior * likelihood**alpha) ** (1 / alpha) * guess ** (1 - 1 / alpha))

    rng = np.random.default_rng(0)
    priors, matrix = reference.random_channel(rng)

    def bound(logits):
        ratios = softmax(logits, axis=0) / priors[:, None]
        return math.log(priors @ (matrix * ratios ** (1 - 1 / order)).sum(axis=1)) / (1 - 1 / order)

    best, information = np.log(priors[:, None] * matrix**order), gl.Channel(priors, matrix).sibson(order)
    assert bound(best) == pytest.approx(information, rel=1e-12)
    assert max(bound(best + rng.normal(size=best.shape)) for _ in range(300)) < information
