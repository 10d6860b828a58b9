"""Section IV-F: Theorem IV.3, its approximation, and the corollary, (33)-(49)."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import gaussleak as gl
from gaussleak import symbolic
from gaussleak.symbolic import Q, alpha, d, p, proves, sigma
from verification import reference
from verification.claims import HOLDS, HOLDS_IF, MISPRINT, claim
from verification.notation import L, at_point, mean0, mean1, positive

f0, f1 = sp.symbols("f0 f1", positive=True)
SUM = p * f0**alpha + (1 - p) * f1**alpha
CUT = (2 * sigma**2 / alpha * L + mean0**2 - mean1**2) / (2 * (mean0 - mean1))  # (39)
SCALE = alpha / (alpha - 1)


def shifts_on_the_budget(prior, budget):
    """The model of Table I under 361 pairs of shifts that spend the budget, each 0.25° from the next."""
    angle = np.linspace(0, np.pi / 2, 361)
    shifts = np.sqrt(budget / prior) * np.cos(angle), np.sqrt(budget / (1 - prior)) * np.sin(angle)
    return gl.AffineMechanism(gl.BinaryGaussian(prior, -3, 3, 1), *shifts)


@claim("Theorem IV.3, (33)", HOLDS, "brute force, quadrature", "optimal_affine")
@pytest.mark.parametrize("order", [0.5, 2, 20])
def test_theorem_iv_3_sibson_information(order):
    """The same shifts are best, with (17) corrected. The ≈ can be =: see "Theorem IV.3, exact"."""
    optimum = gl.optimal_affine(0.2, -3, 3, 1, 3)
    assert optimum.sibson(order) == pytest.approx(
        reference.sibson(0.2, 6 - math.sqrt(3 / 0.16), order), abs=1e-10
    )
    assert 0 <= shifts_on_the_budget(0.2, 3).sibson(order).min() - optimum.sibson(order) < 1e-5


@claim("(34)", MISPRINT, "sympy, quadrature", "BinaryGaussian.sibson")
def test_eq34_root_belongs_outside_the_sum():
    """The power 1/α goes outside the sum, as in (35). As printed, the value does not depend on the data."""
    printed = (f0**alpha * p) ** (1 / alpha) + (f1**alpha * (1 - p)) ** (1 / alpha)
    assert proves(printed, p ** (1 / alpha) * f0 + (1 - p) ** (1 / alpha) * f1)
    # Each density integrates to 1.
    assert at_point(SCALE * sp.log(printed.subs({f0: 1, f1: 1}))) == pytest.approx(0.6888, abs=1e-4)
    assert reference.sibson(0.3, 2, 20) == pytest.approx(0.5073, abs=1e-4)


@claim(
    "(35)-(36)", HOLDS, "sympy, mpmath, quadrature", "BinaryGaussian.sibson", "BinaryGaussian.sibson_precise"
)
def test_eq35_eq36_sibson_integral():
    """Sibson information of the two-class model."""
    eq36 = f0 * p ** (1 / alpha) * (1 + (1 - p) / p * f1**alpha / f0**alpha) ** (1 / alpha)
    assert proves(SUM ** (1 / alpha), eq36)

    rng = np.random.default_rng(0)
    points = (
        rng.uniform(0.01, 0.99, 30),
        reference.decades(rng, -2, 1.3, 30),
        reference.decades(rng, -1, 3, 30),
    )
    priors, separations, orders = points
    shipped = gl.BinaryGaussian(priors, 0, separations, 1).sibson(orders)
    assert_allclose(shipped, np.vectorize(reference.sibson)(*points), atol=1e-10)

    # Tiny values, orders next to 1 and lopsided priors need more digits than the integral has in floats.
    for prior, separation, order in [(0.3, 1e-6, 20), (1e-6, 0.1, 2), (0.3, 2, 1 + 1e-7), (0.9, 1e-3, 0.25)]:
        model = gl.BinaryGaussian(prior, 0, separation, 1)
        expected = reference.sibson_in_mpmath(prior, separation, order)
        assert model.sibson(order) == pytest.approx(float(expected), rel=1e-9, abs=0)
    with mpmath.workdps(30):
        precise = gl.BinaryGaussian(0.3, 0, 2, 1).sibson_precise(20, digits=30)
        assert abs(precise - reference.sibson_in_mpmath(0.3, 2, 20)) < 1e-26


@claim("(37)-(38)", HOLDS, "sympy, mpmath, quadrature", "BinaryGaussian.sibson_max_approximation")
def test_eq37_eq38_max_approximation():
    """As an approximation. For α > 1 it is a lower bound, and it is negative when the classes are close."""
    assert positive(SUM - p * f0**alpha)
    assert positive(SUM - (1 - p) * f1**alpha)

    approximation = symbolic.sibson_max_approximation()
    by_quadrature = 20 / 19 * math.log(reference.larger_mass(0.3 ** (1 / 20), 0.7 ** (1 / 20), 2))
    assert at_point(approximation) == pytest.approx(by_quadrature, abs=1e-11)

    priors, separations, orders = np.meshgrid([1e-6, 0.3, 0.9], np.geomspace(1e-3, 30, 10), [1.5, 20, 1e4])
    model = gl.BinaryGaussian(priors, 0, separations, 1)
    expected = reference.exact(approximation, p=priors, d=separations, alpha=orders)
    assert_allclose(model.sibson_max_approximation(orders), expected, atol=1e-14)
    assert np.all(expected <= model.sibson(orders) + 1e-14)
    assert gl.BinaryGaussian(0.5, 0, 0, 1).sibson_max_approximation(20) == pytest.approx(-math.log(2) / 19)


@claim("(39)-(41)", HOLDS, "sympy", "symbolic.sibson_max_approximation")
def test_eq39_to_eq41_crossing_and_tails():
    """For d > 0."""
    assert proves(CUT, symbolic.crossing(L / alpha, mean0, mean1, sigma))
    weight0, weight1, gap = p ** (1 / alpha), (1 - p) ** (1 / alpha), mean0 - mean1
    eq40 = weight0 * Q(-(CUT - mean0) / sigma) + weight1 * Q((CUT - mean1) / sigma)
    lean = sigma / alpha * L / gap
    eq41 = weight0 * Q(-lean + gap / (2 * sigma)) + weight1 * Q(lean + gap / (2 * sigma))
    assert all(proves(step, sp.exp(symbolic.sibson_max_approximation() / SCALE)) for step in (eq40, eq41))


@claim("(42)", MISPRINT, "sympy, counterexample", "symbolic.sibson_max_approximation")
def test_eq42_second_weight_lacks_its_root():
    """The second weight is (1-p)^(1/α), as in (41). As printed, it is not monotone in d."""

    def eq42(weight):
        return p ** (1 / alpha) * Q(L / (d * alpha) - d / 2) + weight * Q(-L / (d * alpha) - d / 2)

    assert proves(SCALE * sp.log(eq42((1 - p) ** (1 / alpha))), symbolic.sibson_max_approximation())
    assert at_point(SCALE * sp.log(eq42(1 - p))) == pytest.approx(0.3389, abs=1e-4)
    falling, rising = reference.exact(eq42(1 - p).diff(d), p=0.9, d=[0.3, 0.6], alpha=20)
    assert falling < 0 < rising


@claim("(43)", HOLDS_IF, "sympy, counterexample", "symbolic.sibson_max_approximation")
def test_eq43_approximation_is_least_at_the_least_separation():
    """For α > 1, which covers the paper's use. Below 1 the factor α/(α-1) is negative and the
    approximation falls with d, although Sibson information itself still rises."""
    total = sp.exp(symbolic.sibson_max_approximation() / SCALE)
    slope = (p * (1 - p)) ** (1 / (2 * alpha)) * sp.exp(-(d**2) / 8 - (L / (alpha * d)) ** 2 / 2)
    assert proves(total.diff(d), slope / sp.sqrt(2 * sp.pi))
    assert positive(slope)

    near, far = reference.exact(symbolic.sibson_max_approximation(), p=0.3, d=[1, 2], alpha=0.5)
    assert near > far
    assert reference.sibson(0.3, 1, 0.5) < reference.sibson(0.3, 2, 0.5)


@claim("IV-F, 99.8%", HOLDS_IF, "mpmath, quadrature", "BinaryGaussian.sibson_max_approximation")
def test_claim_of_99_8_percent():
    """At α = 20 and p = ½ it needs d ≥ 1.3, which is D ≤ 5.5 in Table I. The ratio is 98% at d = 0.5,
    25% at d = 0.1 and negative at d = 0.05."""

    def ratio(separation):
        approximation = reference.exact(symbolic.sibson_max_approximation(), p=0.5, d=separation, alpha=20)
        return approximation / reference.sibson(0.5, separation, 20)

    assert ratio(1.29) < 0.998 < ratio(1.3) < ratio(2) < ratio(6)
    assert gl.optimal_affine(*reference.TABLE_MODEL, 5.5).released.separation == pytest.approx(1.3, abs=0.01)
    assert (ratio(0.5), ratio(0.1)) == pytest.approx((0.98, 0.25), abs=5e-3)
    assert ratio(0.05) < 0


@claim("(44)-(47)", HOLDS, "sympy, mpmath", "BinaryGaussian.maximal_leakage")
def test_eq44_to_eq47_limit_of_high_order():
    """The crossing tends to the midpoint, and the approximation to maximal leakage."""
    assert proves(sp.limit(CUT, alpha, sp.oo), (mean0**2 - mean1**2) / (2 * (mean0 - mean1)))
    # The approximation is continuous in 1/α at 0, so its limit is its value there.
    inverse = sp.Symbol("inverse", positive=True)
    total = sp.exp(symbolic.sibson_max_approximation() / SCALE).subs(alpha, 1 / inverse)
    assert sp.limit(SCALE, alpha, sp.oo) == 1
    assert proves(sp.log(total.subs(inverse, 0)), symbolic.maximal_leakage())

    separations = np.geomspace(0.01, 30, 12)
    expected = reference.exact(symbolic.maximal_leakage(), d=separations)
    assert_allclose(gl.BinaryGaussian(0.3, 0, separations, 1).sibson(1e10), expected, atol=1e-9)


@claim("Corollary IV.3.1, (48)-(49)", HOLDS, "brute force", "optimal_affine")
@pytest.mark.parametrize(("prior", "budget"), [(0.5, 4), (0.2, 3), (0.9, 1)])
def test_corollary_iv_3_1_one_optimum_for_all_metrics(prior, budget):
    """Exactly, among shifts. It does not extend to all mechanisms: see "Limit, two metrics"."""
    grid = shifts_on_the_budget(prior, budget)
    metrics = grid.map_accuracy(), grid.maximal_leakage(), grid.sibson(20), grid.mutual_information()
    (best,) = {np.argmin(values) for values in metrics}
    optimum = gl.optimal_affine(prior, -3, 3, 1, budget)
    assert (grid.beta0[best], grid.beta1[best]) == pytest.approx((optimum.beta0, optimum.beta1), abs=0.01)
