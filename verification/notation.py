"""The paper's shorthand, on top of `gaussleak.symbolic`."""

import sympy as sp

from gaussleak import symbolic
from gaussleak.symbolic import beta0, beta1, d, gamma, p, sigma

L = sp.log((1 - p) / p)
q = p * (1 - p)

# The released means μ0' and μ1', written so that d = (μ1' - μ0')/σ, as in (120).
mean0 = sp.Symbol("mean0", real=True)
mean1 = mean0 + d * sigma

PRINTED_COST = (1 - p) * beta0**2 + p * beta1**2  # (15)
TRUE_COST = symbolic.distortion().subs(gamma, 0)

HALF = sp.Rational(1, 2)
# A point with no symmetry, for counterexamples.
POINT = {p: sp.Rational(3, 10), d: 2, symbolic.alpha: 20}


def positive(expression):
    """Whether sympy can show that the expression is positive, given 0 < p < 1."""
    return bool(sp.factor(expression.subs(p, 1 / (1 + sp.Dummy("odds", positive=True)))).is_positive)


def at_point(expression):
    return float(expression.subs(POINT))
