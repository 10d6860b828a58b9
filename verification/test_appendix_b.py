"""Appendix B: MAP accuracy and its derivative, (112)-(128). The proof's conclusion survives every slip."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import gaussleak as gl
from gaussleak import symbolic
from gaussleak.symbolic import Q, d, p, proves, sigma, z
from verification import reference
from verification.claims import HOLDS, MISPRINT, claim
from verification.notation import HALF, L, at_point, mean0, mean1, positive, q

CUT = sigma**2 / (mean0 - mean1) * L + (mean0 + mean1) / 2  # (114)
SLOPE = symbolic.map_accuracy().diff(d)

# The pieces that (124)-(128) share.
NORMAL = 1 / sp.sqrt(2 * sp.pi)
MINUS, PLUS = -HALF - L / d**2, -HALF + L / d**2
PRINTED_SQUARE = sp.log(2 * (1 - p) / p)  # stands where L² belongs


def envelope(square):
    return -NORMAL * sp.exp(-(d**2) / 8 - square / (2 * d**2))


@claim("(112)-(114)", HOLDS, "sympy, quadrature, simulation", "BinaryGaussian.map_threshold")
def test_eq112_to_eq114_map_rule():
    """For d > 0, the best guess is 0 below z0 and 1 above it."""
    assert proves(CUT, symbolic.crossing(L, mean0, mean1, sigma))
    ratio = sp.powsimp(symbolic.density(mean1, sigma) / symbolic.density(mean0, sigma))
    assert sp.expand(ratio.exp).diff(z).is_positive

    model = gl.BinaryGaussian(0.3, -1.0, 3.0, 2.0)
    assert model.map_threshold() == pytest.approx(
        reference.exact(CUT, p=0.3, mean0=-1, d=2, sigma=2), rel=1e-13
    )
    assert model.map_accuracy() == pytest.approx(reference.larger_mass(0.3, 0.7, 2), abs=1e-11)
    x, c = reference.draw(*model)
    assert reference.mean_is((x > model.map_threshold()) == c, model.map_accuracy())


@claim("(115)-(120)", HOLDS, "sympy, mpmath", "BinaryGaussian.map_accuracy", "symbolic.map_accuracy")
def test_eq115_to_eq120_map_accuracy():
    """The accuracy is pQ(L/d - d/2) + (1-p)Q(-L/d - d/2), with L = log((1-p)/p). The primes on z0 in (117)
    are stray."""
    gap = mean0 - mean1
    steps = [
        p * (1 - Q((CUT - mean0) / sigma)) + (1 - p) * Q((CUT - mean1) / sigma),
        p * Q(-(CUT - mean0) / sigma) + (1 - p) * Q((CUT - mean1) / sigma),
        p * Q(-sigma / gap * L + gap / (2 * sigma)) + (1 - p) * Q(sigma / gap * L + gap / (2 * sigma)),
        p * Q(L / d - d / 2) + (1 - p) * Q(-L / d - d / 2),
    ]
    assert all(proves(step, symbolic.map_accuracy()) for step in steps)

    problem = reference.problems()
    expected = reference.exact(symbolic.map_accuracy(), p=problem["p"], d=problem["Delta"] / problem["sigma"])
    assert_allclose(gl.BinaryGaussian(*reference.arguments(problem)[:4]).map_accuracy(), expected, rtol=1e-14)


@claim("(121)-(122)", HOLDS, "sympy", "symbolic.Q")
def test_eq121_eq122_derivative_of_q():
    """The derivative of 1 - Q is the normal density."""
    by_definition = 1 - sp.Integral(NORMAL * sp.exp(-(mean0**2) / 2), (mean0, z, sp.oo))
    assert proves(by_definition.diff(z), NORMAL * sp.exp(-(z**2) / 2))
    assert proves(by_definition.diff(z), -Q(z).diff(z))


@claim("(123)-(124)", MISPRINT, "sympy, counterexample")
def test_eq123_eq124_second_exponent_lacks_its_sign():
    """The second exponent needs a minus sign."""

    def eq124(sign):
        first = -p * NORMAL * sp.exp(-((-d / 2 + L / d) ** 2) / 2) * MINUS
        return first - (1 - p) * NORMAL * sp.exp(sign * (d / 2 + L / d) ** 2 / 2) * PLUS

    assert proves(eq124(-1), SLOPE)
    assert (at_point(eq124(1)), at_point(SLOPE)) == pytest.approx((0.2939, 0.1014), abs=1e-4)


@claim("(125)", MISPRINT, "sympy, counterexample")
def test_eq125_square_of_the_logarithm():
    """log(2(1-p)/p) should be L², the square of log((1-p)/p)."""

    def eq125(square):
        first = -p * NORMAL * sp.exp(-(d**2) / 8 + L / 2 - square / (2 * d**2)) * MINUS
        return first - (1 - p) * NORMAL * sp.exp(-(d**2) / 8 - L / 2 - square / (2 * d**2)) * PLUS

    assert proves(eq125(L**2), SLOPE)
    assert at_point(eq125(PRINTED_SQUARE)) == pytest.approx(0.0915, abs=1e-4)


@claim("(126)", MISPRINT, "sympy, counterexample")
def test_eq126_second_term_copies_the_first():
    """L² as in (125), and the second term needs exp(-L/2) and -½ + L/d²."""

    def eq126(square, second):
        return envelope(square) * (p * sp.exp(L / 2) * MINUS + (1 - p) * second)

    assert proves(eq126(L**2, sp.exp(-L / 2) * PLUS), SLOPE)
    assert at_point(eq126(PRINTED_SQUARE, sp.exp(L / 2) * MINUS)) == pytest.approx(0.2170, abs=1e-4)


@claim("(127)", MISPRINT, "sympy, counterexample")
def test_eq127_square_of_the_logarithm():
    """L² as in (125); the bracket is right."""
    bracket = p * sp.sqrt((1 - p) / p) * MINUS + (1 - p) * sp.sqrt(p / (1 - p)) * PLUS
    assert proves(envelope(L**2) * bracket, SLOPE)
    assert at_point(envelope(PRINTED_SQUARE) * bracket) == pytest.approx(0.0915, abs=1e-4)


@claim("(128)", MISPRINT, "sympy, finite differences", "BinaryGaussian.map_accuracy")
def test_eq128_derivative_is_positive():
    """L² as in (125), and the bracket has -1 for -½. The sign, which is all that the proof uses, is right."""
    corrected = envelope(L**2) * sp.sqrt(q) * -1
    assert proves(corrected, SLOPE)
    assert positive(corrected)
    assert at_point(envelope(PRINTED_SQUARE) * sp.sqrt(q) * -HALF) == pytest.approx(0.0457, abs=1e-4)

    separations, step = np.geomspace(0.3, 8, 12), 1e-5
    below, above = gl.BinaryGaussian(0.3, 0, [separations - step, separations + step], 1).map_accuracy()
    assert_allclose((above - below) / (2 * step), reference.exact(corrected, p=0.3, d=separations), rtol=1e-6)
