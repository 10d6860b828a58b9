"""Appendix A: the constrained maximum of the total shift, (96)-(111)."""

import pytest
import sympy as sp

import gaussleak as gl
from gaussleak import symbolic
from gaussleak.symbolic import D, Delta, beta0, beta1, counterexample, gamma, p, proves, sigma
from verification.claims import HOLDS, HOLDS_IF, MISPRINT, WRONG, claim
from verification.notation import HALF, PRINTED_COST, TRUE_COST, positive, q

EQ106 = {beta0: sp.sqrt(p / (1 - p) * D), beta1: sp.sqrt((1 - p) / p * D)}


def overspend_when_the_means_meet(cost):
    """A quadratic in β0: the cost less the budget, on the line β0 + β1 = Δ."""
    return sp.expand(cost.subs(beta1, Delta - beta0) - D)


@claim("(96)-(100)", HOLDS_IF, "sympy", "symbolic.largest_shift")
def test_eq96_to_eq100_maximise_the_total_shift():
    """With the weights swapped as in (15). (98) supplies the constraint that (16) leaves out."""
    eq96 = -symbolic.separation().subs(gamma, 0) / 2
    assert proves(eq96, (beta0 + beta1 - Delta) / (2 * sigma))
    assert proves(PRINTED_COST.subs(p, 1 - p), TRUE_COST)


@claim("(101)", HOLDS, "sympy")
def test_eq101_line_misses_the_ellipse():
    """The line β0 + β1 = Δ meets the budget's ellipse at most once exactly when D ≤ qΔ²."""
    for cost in (PRINTED_COST, TRUE_COST):
        assert proves(sp.discriminant(overspend_when_the_means_meet(cost), beta0), 4 * (D - q * Delta**2))


@claim("(102)-(106)", HOLDS_IF, "sympy", "symbolic.largest_shift")
def test_eq102_to_eq106_kkt_system():
    """For (15) as printed; swap β0 and β1 for the true distortion. With the sign in (102), the multiplier
    is negative."""
    multiplier = sp.Symbol("multiplier", real=True)
    eq102 = beta0 + beta1 + multiplier * (PRINTED_COST - D)
    system = [1 + 2 * multiplier * (1 - p) * beta0, 1 + 2 * multiplier * p * beta1, PRINTED_COST - D]
    assert all(map(proves, [eq102.diff(x) for x in (beta0, beta1, multiplier)], system))

    solution = EQ106 | {multiplier: -1 / (2 * sp.sqrt(q * D))}
    assert all(proves(equation.subs(solution), 0) for equation in system)
    assert all(proves(x, EQ106[shift]) for shift, x in symbolic.largest_shift(PRINTED_COST).items())
    # The cost is convex, so this stationary point is the maximum.
    assert all(positive(x) for x in sp.hessian(PRINTED_COST, [beta0, beta1]).eigenvals())


@claim("(107)", HOLDS, "sympy")
def test_eq107_least_budget_for_equal_means():
    """qΔ² is the least cost of making the means meet."""
    for cost, cheapest in [(PRINTED_COST, p * Delta), (TRUE_COST, (1 - p) * Delta)]:
        assert proves(overspend_when_the_means_meet(cost), (beta0 - cheapest) ** 2 + q * Delta**2 - D)


@claim("(108)-(109)", MISPRINT, "sympy, counterexample", "optimal_affine")
def test_eq108_eq109_sides_are_swapped():
    """Unless p = ½, the square roots equal pΔ and (1-p)Δ. The right-hand sides, which become (19), are
    right for the true distortion."""
    roots = [EQ106[shift].subs(D, q * Delta**2) for shift in (beta0, beta1)]
    printed = [Delta * (1 - p), Delta * p]
    assert all(map(counterexample, roots, printed))
    assert all(map(proves, roots, reversed(printed)))
    true = symbolic.largest_shift(TRUE_COST)
    assert all(map(proves, [true[shift].subs(D, q * Delta**2) for shift in (beta0, beta1)], printed))


@claim("(110)", WRONG, "sympy, counterexample")
def test_eq110_ends_of_the_optimal_segment():
    """The root is √(D - qΔ²), about (1-p)Δ for the true distortion. As printed, the shifts cost 28 where
    the budget is 10."""
    for sign in (1, -1):
        root = sign * sp.sqrt(D - q * Delta**2)
        assert proves(overspend_when_the_means_meet(PRINTED_COST).subs(beta0, p * Delta + root), 0)
        assert proves(overspend_when_the_means_meet(TRUE_COST).subs(beta0, (1 - p) * Delta + root), 0)

        printed = float((p * Delta + sign * sp.sqrt(D + q * Delta**2)).subs({p: HALF, Delta: 6, D: 10}))
        assert gl.AffineMechanism(
            gl.BinaryGaussian(0.5, -3, 3, 1), printed, 6 - printed
        ).distortion == pytest.approx(28)


@claim("(111)", HOLDS, "sympy, evaluation", "AffineMechanism")
def test_eq111_whole_segment_is_optimal():
    """Every point between the corrected ends leaks nothing and keeps to the budget."""
    assert symbolic.separation().subs(beta1, Delta - beta0) == 0
    # At p = 1/5, Δ = 5 and D = 5, the ends are 4 ± 1.
    model = gl.BinaryGaussian(0.2, 0, 5, 1)
    inside, outside = (gl.AffineMechanism(model, x, [5 - y for y in x]) for x in ([3, 3.5, 4, 5], [2.9, 5.1]))
    assert inside.maximal_leakage().max() == 0
    assert inside.distortion.max() == pytest.approx(5)
    assert outside.distortion.min() > 5
