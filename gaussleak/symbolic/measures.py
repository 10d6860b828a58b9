"""What a release leaks when its classes are N(0, 1) and N(d, 1).

Shifting and scaling Z changes no measure, so this covers every two-class model with one variance.
Substitute `separation()` for `d` to get a measure in terms of a mechanism's parameters.
"""

from functools import cache

import sympy as sp

from .integrals import GaussianIntegral
from .symbols import Q, alpha, d, p, z


def density(mean: sp.Expr, scale: sp.Expr = sp.S.One) -> sp.Expr:
    """The normal density at `z`, for a mean and a standard deviation.

    Parameters
    ----------
    mean, scale : sympy expression
        The mean and the standard deviation.

    Returns
    -------
    sympy expression
        The density.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> symbolic.density(0)
    sqrt(2)*exp(-z**2/2)/(2*sqrt(pi))
    """
    return sp.exp(-((z - mean) ** 2) / (2 * scale**2)) / (sp.sqrt(2 * sp.pi) * scale)


def crossing(
    log_ratio: sp.Expr, mean0: sp.Expr = sp.S.Zero, mean1: sp.Expr = d, scale: sp.Expr = sp.S.One
) -> sp.Expr:
    """The `z` at which log(f0/f1), the log of the ratio of the class densities, equals `log_ratio`.

    Parameters
    ----------
    log_ratio : sympy expression
        The level of log(f0/f1).
    mean0, mean1, scale : sympy expression, optional
        The classes' means and their standard deviation: 0, `d` and 1 by default.

    Returns
    -------
    sympy expression
        The point of crossing.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> symbolic.crossing(0)
    d/2
    """
    level = sp.Dummy("level", real=True)
    ratio = sp.powsimp(density(mean0, scale) / density(mean1, scale))
    (root,) = sp.solve(sp.expand(ratio.exp) - level, z)
    return sp.expand(root).subs(level, log_ratio)


@cache
def _upper_tail() -> sp.Lambda:
    """t -> the integral of the standard normal density from t to ∞, written with Q."""
    t = sp.Dummy("t", real=True)
    tail = sp.integrate(density(sp.S.Zero), (z, t, sp.oo)).rewrite(sp.erfc)
    in_q = tail.replace(sp.erfc, lambda x: 2 * Q(sp.sqrt(2) * x))
    return sp.Lambda(t, sp.expand(in_q))


def _integral_of_larger(weight0: sp.Expr, weight1: sp.Expr, cut: sp.Expr) -> sp.Expr:
    """∫ max(weight0·f0, weight1·f1) dz, where class 0 is the larger below `cut` and class 1 above."""
    # The mass of class 0 below the cut is, by symmetry, its mass above -cut.
    return weight0 * _upper_tail()(-cut) + weight1 * _upper_tail()(cut - d)


@cache
def map_accuracy() -> sp.Expr:
    """The accuracy of the best guess of C, in `p` and `d`: equation (119).

    Returns
    -------
    sympy expression
        The accuracy, for d > 0.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> symbolic.map_accuracy().subs({symbolic.p: 0.5, symbolic.d: 2}).evalf(4)
    0.8413
    """
    return _integral_of_larger(p, 1 - p, crossing(sp.log((1 - p) / p)))


@cache
def maximal_leakage() -> sp.Expr:
    """log ∫ max(f0, f1) dz, in `d`: equation (32).

    Returns
    -------
    sympy expression
        The leakage in nats.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> symbolic.maximal_leakage()
    log(2*Q(-d/2))
    """
    return sp.log(_integral_of_larger(sp.S.One, sp.S.One, crossing(sp.S.Zero)))


def sibson() -> sp.Expr:
    """Sibson information of order `alpha` ≠ 1, in `p` and `d`, with its integral unevaluated: (35).

    Returns
    -------
    sympy expression
        The information in nats. `evalf` gives its digits once each symbol has a value.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> symbolic.sibson().subs({symbolic.p: 0.5, symbolic.d: 2, symbolic.alpha: 20}).evalf(4)
    0.5116
    """
    mean_power = p * density(sp.S.Zero) ** alpha + (1 - p) * density(d) ** alpha
    return alpha / (alpha - 1) * sp.log(GaussianIntegral(mean_power ** (1 / alpha), (z, -sp.oo, sp.oo)))


@cache
def sibson_max_approximation() -> sp.Expr:
    """`sibson()` with the sum over the classes replaced by its larger term: equation (38).

    It is a lower bound on Sibson information for `alpha` > 1, and can be negative.

    Returns
    -------
    sympy expression
        The approximation in nats, in `p`, `d` and `alpha`.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> point = {symbolic.p: 0.5, symbolic.d: 2, symbolic.alpha: 20}
    >>> symbolic.sibson_max_approximation().subs(point).evalf(4)
    0.5113
    """
    cut = crossing(sp.log((1 - p) / p) / alpha)
    return alpha / (alpha - 1) * sp.log(_integral_of_larger(p ** (1 / alpha), (1 - p) ** (1 / alpha), cut))


def mutual_information() -> sp.Expr:
    """Shannon's I(C; Z), in `p` and `d`, with its integral unevaluated: equation (87).

    Returns
    -------
    sympy expression
        The information in nats. `evalf` gives its digits once each symbol has a value.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> symbolic.mutual_information().subs({symbolic.p: 0.5, symbolic.d: 2}).evalf(4)
    0.3368
    """
    classes = [(p, density(sp.S.Zero)), (1 - p, density(d))]
    marginal = sum(prior * law for prior, law in classes)
    integrand = sum(prior * law * sp.log(law / marginal) for prior, law in classes)
    return GaussianIntegral(integrand, (z, -sp.oo, sp.oo))
