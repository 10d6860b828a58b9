"""The release Z = X + (1-C)·β0 - C·β1 + γ·N, its best parameters, and the limit over all mechanisms."""

from functools import cache

import sympy as sp

from .measures import density
from .symbols import D, Delta, beta, beta0, beta1, gamma, m, p, sigma, z

Parameters = dict[sp.Symbol, sp.Expr]


def _factored(expression: sp.Expr) -> sp.Expr:
    """Factor, keeping 1 - p where sympy would write -(p - 1)."""
    rest = sp.Dummy("rest", positive=True)
    return sp.factor(expression).subs(p - 1, -rest).subs(rest, 1 - p)


def _change(label: int) -> sp.Expr:
    """Z - X for one class, with `z` standing for the standard normal noise: equation (50)."""
    return (1 - label) * beta0 - label * beta1 + gamma * z


@cache
def distortion() -> sp.Expr:
    """E(Z-X)², in `p`, `beta0`, `beta1` and `gamma`. The paper's (15) and (52) swap the two weights.

    Returns
    -------
    sympy expression
        The mean squared change.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> symbolic.distortion()
    beta0**2*p + beta1**2*(1 - p) + gamma**2
    """
    powers = range(3)
    moments = [sp.integrate(z**power * density(sp.S.Zero), (z, -sp.oo, sp.oo)) for power in powers]
    square = sp.expand(p * _change(0) ** 2 + (1 - p) * _change(1) ** 2)
    mean = sum(square.coeff(z, power) * moments[power] for power in powers)
    return sp.collect(mean, [beta0, beta1])


def separation() -> sp.Expr:
    """The released `d`, in `Delta`, `sigma`, `beta0`, `beta1` and `gamma`: equation (57).

    Returns
    -------
    sympy expression
        The gap between the released means, in released standard deviations.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> symbolic.separation()
    (Delta - beta0 - beta1)/sqrt(gamma**2 + sigma**2)
    """
    gap = Delta + sp.expand(_change(1) - _change(0))
    return gap / sp.sqrt(sigma**2 + _change(0).coeff(z) ** 2)


def largest_shift(cost: sp.Expr) -> Parameters:
    """Maximise β0 + β1 subject to `cost` ≤ D, by solving the Karush-Kuhn-Tucker system (103)-(105).

    Raises ValueError unless sympy finds just one solution with a positive multiplier and no negative shift.

    Parameters
    ----------
    cost : sympy expression
        A convex function of `beta0` and `beta1`, such as `distortion().subs(gamma, 0)`.

    Returns
    -------
    dict
        `beta0` and `beta1`, for `.subs`.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> symbolic.largest_shift(symbolic.beta0**2 + symbolic.beta1**2)
    {beta0: sqrt(2)*sqrt(D)/2, beta1: sqrt(2)*sqrt(D)/2}
    """
    # In terms of the odds, sympy can tell the sign of 1 - p.
    odds, multiplier = sp.symbols("odds multiplier", positive=True, cls=sp.Dummy)
    slack = D - sp.sympify(cost, strict=True).subs(p, 1 / (1 + odds))
    unknowns = [beta0, beta1, multiplier]
    lagrangian = beta0 + beta1 + multiplier * slack
    solutions = sp.solve([sp.together(lagrangian.diff(x)) for x in unknowns], unknowns, dict=True)
    if len(solutions) != 1 or len(solutions[0]) != len(unknowns):
        raise ValueError(f"cost must give the KKT system exactly one solution, got {cost}")
    return {x: solutions[0][x].subs(odds, (1 - p) / p) for x in (beta0, beta1)}


def cheapest_split() -> Parameters:
    """The `beta0` and `beta1` of least distortion whose sum is `beta`.

    Returns
    -------
    dict
        `beta0` and `beta1` in `beta` and `p`, for `.subs`.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> symbolic.cheapest_split()[symbolic.beta1]
    beta*p
    """
    (first,) = sp.solve(distortion().subs(beta1, beta - beta0).diff(beta0), beta0)
    return {beta0: first, beta1: sp.expand(beta - first)}


def _shift_cost() -> sp.Expr:
    """The distortion of a total shift `beta`, split in the cheapest way."""
    return _factored(distortion().subs(gamma, 0).subs(cheapest_split()))


def _affordable_shift() -> sp.Expr:
    """The total shift that spends the whole budget or makes the means meet, whichever is less."""
    return sp.Min(sp.sqrt(D * beta**2 / _shift_cost()), Delta)


def _split(total: sp.Expr) -> Parameters:
    return {shift: share.subs(beta, total) for shift, share in cheapest_split().items()}


def optimal_affine() -> Parameters:
    """The shifts that leak least within the budget `D`: (17), corrected, and (19). Pass it to `.subs`.

    Returns
    -------
    dict
        `beta0`, `beta1` and `gamma`, in `p`, `Delta` and `D`.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> from gaussleak.symbolic import D, Delta, p, sigma
    >>> point = {p: 0.5, Delta: 6, sigma: 1, D: 1}
    >>> symbolic.optimal_affine()[symbolic.beta0].subs(point).evalf(3)
    1.00
    """
    return _split(_affordable_shift()) | {gamma: sp.S.Zero}


def noisy_separation() -> sp.Expr:
    """The released `d` for a total shift `beta`, when noise takes the rest of the budget.

    Returns
    -------
    sympy expression
        The separation, in `beta`, `p`, `Delta`, `sigma` and `D`.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> symbolic.noisy_separation()
    (Delta - beta)/sqrt(D - beta**2*p*(1 - p) + sigma**2)
    """
    return sp.expand(Delta - sum(cheapest_split().values())) / sp.sqrt(sigma**2 + D - _shift_cost())


def optimal_noisy_affine() -> Parameters:
    """The shifts and noise that leak least within the budget `D`: the global optimum of (57)-(59).

    Returns
    -------
    dict
        `beta0`, `beta1` and `gamma`, in `p`, `Delta`, `sigma` and `D`.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> from gaussleak.symbolic import D, Delta, p, sigma
    >>> point = {p: 0.5, Delta: 6, sigma: 1, D: 1}
    >>> symbolic.optimal_noisy_affine()[symbolic.gamma].subs(point).evalf(3)
    0.745
    """
    (root,) = sp.solve(sp.numer(sp.together(noisy_separation().diff(beta))), beta)
    stationary = _factored(root)
    total = sp.Min(stationary, _affordable_shift())
    # Noise takes what the stationary shift leaves over. If that shift is not the least, it leaves nothing.
    spare = sp.Max(D - _shift_cost().subs(beta, stationary), 0)
    return _split(total) | {gamma: sp.sqrt(spare)}


def limit_distortion(metric: str = "map") -> sp.Expr:
    """The least distortion at which any mechanism reaches the overlap `m`, as an unevaluated integral.

    For `metric="map"` the accuracy is 1 - m, with m ≤ min(p, 1-p). For "maximal_leakage" the leakage is
    log(2 - m), with m ≤ 1.

    Parameters
    ----------
    metric : {"map", "maximal_leakage"}
        The measure that the overlap stands for.

    Returns
    -------
    sympy expression
        The distortion, in `p`, `Delta`, `sigma` and `m`.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> sorted(map(str, symbolic.limit_distortion().free_symbols))
    ['Delta', 'm', 'p', 'sigma']
    """
    weights = {"map": (p, 1 - p), "maximal_leakage": (sp.S.One, sp.S.One)}
    if metric not in weights:
        raise ValueError(f"metric must be one of {list(weights)}, got {metric!r}")
    weight0, weight1 = weights[metric]
    # Two points a unit apart, one of each class, are sent to the same z.
    pair = p / weight0 * z**2 + (1 - p) / weight1 * (1 - z) ** 2
    (meeting,) = sp.solve(pair.diff(z), z)
    u = sp.Symbol("u", positive=True)
    quantiles = sp.sqrt(2) * (sp.erfinv(2 * u / weight1 - 1) + sp.erfinv(2 * (m - u) / weight0 - 1))
    return _factored(pair.subs(z, meeting)) * sp.Integral(
        sp.Max(0, Delta + sigma * quantiles) ** 2, (u, 0, m)
    )
