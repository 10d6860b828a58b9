"""Section II: Rényi divergence, Sibson information and maximal leakage, (1)-(7)."""

import math

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import softmax

import gaussleak as gl
from gaussleak.symbolic import alpha, proves
from verification import reference
from verification.claims import HOLDS, HOLDS_IF, claim

ORDERS = np.array([0.01, 0.1, 0.5, 0.999, 1.001, 2, 20, 1e3, 1e6])


def renyi(first, second):
    """Equation (2) for two sequences of symbols."""
    return sp.log(sum(a**alpha * b ** (1 - alpha) for a, b in zip(first, second, strict=True))) / (alpha - 1)


@claim("(1)", HOLDS_IF, "numerical minimum", "Channel.sibson")
@pytest.mark.parametrize("order", [0.5, 2, 20])
def test_eq1_sibson_is_the_least_divergence(order):
    """The conditional divergence, which is not defined, must be that of the joint laws. An average of the
    divergences of the rows has a different minimum."""
    prior, matrix = reference.random_channel(np.random.default_rng(0))

    def least(divergence):
        def objective(logits):
            return divergence((matrix**order * softmax(logits) ** (1 - order)).sum(axis=1)) / (order - 1)

        return minimize(objective, np.zeros(4)).fun

    shipped = gl.Channel(prior, matrix).sibson(order)
    assert least(lambda sums: np.log(prior @ sums)) == pytest.approx(shipped, abs=1e-8)
    assert least(lambda sums: prior @ np.log(sums)) != pytest.approx(shipped, abs=1e-4)


@claim("(2)", HOLDS, "sympy, mpmath", "renyi_divergence")
def test_eq2_renyi_divergence():
    """Defined for α > 0. Its limit at α = 1 is the Kullback-Leibler divergence."""
    first = [sp.Rational(n, 16) for n in (1, 5, 10)]
    second = [sp.Rational(n, 16) for n in (8, 6, 2)]
    divergence = renyi(first, second)
    # L'Hôpital's rule: the numerator vanishes at 1, and the denominator has slope 1.
    numerator = divergence * (alpha - 1)
    kullback_leibler = sum(a * sp.log(a / b) for a, b in zip(first, second, strict=True))
    assert numerator.subs(alpha, 1) == 0
    assert proves(numerator.diff(alpha).subs(alpha, 1), kullback_leibler)

    laws = np.array([first, second], dtype=float)
    assert_allclose(gl.renyi_divergence(*laws, ORDERS), reference.exact(divergence, alpha=ORDERS), rtol=1e-11)
    assert gl.renyi_divergence(*laws, 1) == pytest.approx(float(kullback_leibler), rel=1e-13)


@claim("(3)", HOLDS, "sympy, mpmath", "Channel.sibson")
def test_eq3_sibson_for_finite_alphabets():
    """The divergence in (1) is (3) plus a divergence that vanishes at the best Q."""
    # roots[y] is (Σ_x P(x) P(y|x)^α)^(1/α), so the divergence of the joint laws is renyi(roots, Q).
    roots, output = sp.symbols("r:3", positive=True), sp.symbols("Q:3", positive=True)
    best = [root / sum(roots) for root in roots]
    closed_form = alpha / (alpha - 1) * sp.log(sum(roots))
    # Term by term, the sum inside the first divergence is exp((α-1)·(3)) times that inside the second.
    for root, ideal, other in zip(roots, best, output, strict=True):
        scale = sp.exp((alpha - 1) * closed_form)
        assert proves(root**alpha * other ** (1 - alpha), scale * ideal**alpha * other ** (1 - alpha))

    prior, matrix = [sp.Rational(n, 8) for n in (1, 2, 5)], sp.Matrix([[1, 6, 1], [4, 1, 3], [2, 2, 4]]) / 8
    values = [sum(prior[x] * matrix[x, y] ** alpha for x in range(3)) ** (1 / alpha) for y in range(3)]
    expected = reference.exact(closed_form.subs(zip(roots, values, strict=True)), alpha=ORDERS)
    channel = gl.Channel(np.array(prior, dtype=float), np.array(matrix, dtype=float))
    assert_allclose(channel.sibson(ORDERS), expected, rtol=1e-10)


@claim("(4)-(5)", HOLDS, "brute force", "Channel.maximal_leakage")
def test_eq4_eq5_maximal_leakage_is_the_largest_gain_in_guessing():
    """No function U of X gains more than (5), a uniform U that determines X gains exactly that, and (3)
    tends to it."""
    rng = np.random.default_rng(0)
    counts, matrix = np.array([2, 3, 5, 0]), rng.dirichlet(np.ones(5), 4)
    channel = gl.Channel(counts / 10, matrix)

    def gain(joint_of_u_and_x):
        return math.log((joint_of_u_and_x @ matrix).max(axis=0).sum() / joint_of_u_and_x.sum(axis=1).max())

    leakage = channel.maximal_leakage()
    assert leakage == pytest.approx(math.log(matrix[counts > 0].max(axis=0).sum()), rel=1e-14)
    assert gain(np.repeat(np.eye(4), counts, axis=0) / 10) == pytest.approx(leakage, rel=1e-14)
    assert max(gain(rng.dirichlet(np.full(6, 0.3), 4).T * counts / 10) for _ in range(500)) <= leakage + 1e-14
    assert channel.sibson(1e9) == pytest.approx(leakage, abs=1e-8)


def example(k):
    """The two maps of section II on a uniform 2k-bit integer, as channels."""
    c = np.arange(4**k)
    outputs = np.where(c % 2 == 0, c, 1), c & (2 ** (k + 1) - 1)
    return [gl.Channel(np.full(4**k, 4.0**-k), np.eye(4**k)[z]) for z in outputs]


@claim("II, example", HOLDS, "sympy, enumeration", "Channel.mutual_information")
def test_section_ii_example_mutual_information():
    """The two maps leak k + ½ and k + 1 bits of mutual information."""
    k = sp.Symbol("k", positive=True, integer=True)
    entropy = sp.log(2) / 2 + 2 ** (2 * k - 1) * 2 ** (-2 * k) * sp.log(2 ** (2 * k))
    assert proves(entropy / sp.log(2), k + sp.Rational(1, 2))
    for bits in (2, 3, 4):
        assert [z.mutual_information(base=2) for z in example(bits)] == pytest.approx([bits + 0.5, bits + 1])


@claim("II, accuracies", HOLDS_IF, "enumeration", "Channel.map_accuracy")
def test_section_ii_example_accuracies():
    """For large k. The first map gives ½ + 2^(-2k), stated as ½; the second gives 2^(1-k), as stated."""
    for k in (2, 3, 4):
        assert [z.map_accuracy() for z in example(k)] == pytest.approx([0.5 + 4.0**-k, 2.0 ** (1 - k)])


@claim("(6)-(7)", HOLDS, "sympy, enumeration", "Channel.maximal_leakage")
def test_eq6_eq7_example_maximal_leakage():
    """In bits, for deterministic maps. Their ratio tends to 2 as k grows, from 1.06 at k = 2."""
    k = sp.Symbol("k", positive=True)
    first, second = sp.log(2 ** (2 * k - 1) + 1, 2), k + 1
    assert sp.limit(first / second, k, sp.oo) == 2
    assert float((first / second).subs(k, 2)) == pytest.approx(1.06, abs=5e-3)
    for bits in (2, 3, 4):
        expected = [float(leakage.subs(k, bits)) for leakage in (first, second)]
        assert [z.maximal_leakage(base=2) for z in example(bits)] == pytest.approx(expected)
