"""Appendix C: the approximation rises with d, (129)-(138). The paper has no equation (132)."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import gaussleak as gl
from gaussleak import symbolic
from gaussleak.symbolic import Q, alpha, counterexample, d, p, proves
from verification import reference
from verification.claims import HOLDS, MISPRINT, claim
from verification.notation import HALF, L, at_point, positive, q

TOTAL = sp.exp(symbolic.sibson_max_approximation() * (alpha - 1) / alpha)  # the f of (131)
SLOPE = TOTAL.diff(d)

# The pieces that (134)-(138) share.
WEIGHT0, WEIGHT1 = p ** (1 / alpha), (1 - p) ** (1 / alpha)
MINUS, PLUS = -HALF - L / (d**2 * alpha), -HALF + L / (d**2 * alpha)


def assert_only_the_square_is_misprinted(bracket):
    printed, corrected = (
        -sp.exp(-(d**2) / 8 - square / (2 * d**2 * alpha**2)) / sp.sqrt(2 * sp.pi) * bracket
        for square in (sp.log(2 * (1 - p) / p), L**2)
    )
    assert proves(corrected, SLOPE)
    assert (at_point(printed), at_point(SLOPE)) == pytest.approx((0.232600, 0.232660), abs=1e-6)


@claim("(129)-(131)", MISPRINT, "sympy, counterexample", "symbolic.sibson_max_approximation")
def test_eq129_to_eq131_second_weight_lacks_its_root():
    """As in (42), the second weight is (1-p)^(1/α). The next line uses the right one."""
    first, second = WEIGHT0 * Q(L / (d * alpha) - d / 2), Q(-L / (d * alpha) - d / 2)
    assert proves(first + WEIGHT1 * second, TOTAL)
    assert counterexample(first + (1 - p) * second, TOTAL)


@claim("(133)-(134)", HOLDS, "sympy")
def test_eq133_eq134_derivative():
    """The derivative of the corrected (130)."""
    first = -WEIGHT0 * sp.exp(-((-d / 2 + L / (d * alpha)) ** 2) / 2) * MINUS
    second = -WEIGHT1 * sp.exp(-((d / 2 + L / (d * alpha)) ** 2) / 2) * PLUS
    assert proves((first + second) / sp.sqrt(2 * sp.pi), SLOPE)


@claim("(135)-(136)", MISPRINT, "sympy, counterexample")
def test_eq135_eq136_square_of_the_logarithm():
    """log(2(1-p)/p) should be L², as in (125). (136) repeats (135)."""
    tilt = L / (2 * alpha)
    assert_only_the_square_is_misprinted(WEIGHT0 * sp.exp(tilt) * MINUS + WEIGHT1 * sp.exp(-tilt) * PLUS)


@claim("(137)", MISPRINT, "sympy, counterexample")
def test_eq137_square_of_the_logarithm():
    """L² as in (125); the bracket is right."""
    root = 1 / (2 * alpha)
    bracket = WEIGHT0 * ((1 - p) / p) ** root * MINUS + WEIGHT1 * (p / (1 - p)) ** root * PLUS
    assert_only_the_square_is_misprinted(bracket)


@claim("(138)", MISPRINT, "sympy, finite differences", "BinaryGaussian.sibson_max_approximation")
def test_eq138_derivative_is_positive():
    """L² as in (125). The sign, which is all that the proof uses, is right."""
    bracket = q ** (1 / (2 * alpha)) * (MINUS + PLUS)
    assert_only_the_square_is_misprinted(bracket)
    assert positive(-bracket)

    separations, step = np.geomspace(0.03, 8, 12), 1e-6
    model = gl.BinaryGaussian(0.3, 0, [separations - step, separations + step], 1)
    below, above = np.exp(model.sibson_max_approximation(20) * 19 / 20)
    expected = reference.exact(SLOPE, p=0.3, d=separations, alpha=20)
    assert_allclose((above - below) / (2 * step), expected, rtol=1e-5)
