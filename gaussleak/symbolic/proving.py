"""Proofs of equations and inequalities, where sympy can find one."""

from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from .integrals import GaussianIntegral
from .statements import defined, difference, statement
from .symbols import Q, p

# The functions that are smooth wherever they are real.
SMOOTH = (sp.exp, sp.log, sp.erf, sp.erfc, Q)


def proves(left: Any, right: Any = None, *, given: Any = sp.true) -> bool:
    """Whether sympy can show that a claim holds wherever its sides are defined, with 0 < p < 1.

    Equations are simplified. An inequality is proved by the signs of its factors, or by its values at the
    ends and the stationary points of one variable. Integrals are evaluated, or their integrands compared.
    A float is read as the decimal that it prints as, so write a third as `sympy.Rational(1, 3)`.

    Parameters
    ----------
    left, right : sympy expression
        Two formulas that should be equal. Or `left` alone, as a claim such as `a <= b`, `Eq(a, b)` or several
        of them joined by `&`.
    given : sympy condition or list of them, optional
        Assumptions. Those with a symbol alone on one side, such as `alpha > 1`, are used.

    Returns
    -------
    bool
        True is a proof. False says only that none was found: ask `counterexample` next.

    Examples
    --------
    >>> import sympy as sp
    >>> from gaussleak.symbolic import Q, d, proves
    >>> proves(Q(-d), 1 - Q(d)), proves(Q(d) <= sp.exp(-d**2 / 2) / 2)
    (True, True)
    >>> proves(d**2 > d), proves(d**2 > d, given=d > 1)
    (False, True)
    """
    claim, given = statement(left, right, given)
    return _holds(claim.to_nnf(simplify=False), _assuming(given))


def _assuming(given: Boolean) -> list[tuple[sp.Symbol, sp.Expr]]:
    """Substitutions that build the conditions in: x > a becomes x = a + t, for a new t > 0."""
    steps: list[tuple[sp.Symbol, sp.Expr]] = []
    for condition in sp.And.make_args(given):
        if not isinstance(condition, sp.Rel) or isinstance(condition, sp.Ne):
            continue
        for relation in (condition, condition.reversed):
            x, bound = (side.subs(steps) for side in relation.args)
            if x.is_Symbol and not bound.has(x):
                t = sp.Dummy("t", **{"nonnegative" if "=" in relation.rel_op else "positive": True})
                below = bound / (1 + t) if x.is_positive else bound - t
                steps.append((x, {"=": bound, ">": bound + t, "<": below}[relation.rel_op[0]]))
                break
    return steps


def _holds(claim: Boolean, steps: list[tuple[sp.Symbol, sp.Expr]]) -> bool:
    if isinstance(claim, sp.And | sp.Or):
        return (all if isinstance(claim, sp.And) else any)(_holds(part, steps) for part in claim.args)
    if not isinstance(claim, sp.Rel):
        return claim is sp.true
    excess = _without_integrals(defined(difference(claim).subs(steps)))
    if isinstance(claim, sp.Eq):
        return _is_zero(excess)
    if isinstance(claim, sp.Ne):
        return any(_is_positive(_in_odds(side), strict=True) for side in (excess, -excess))
    return _is_positive(_in_odds(excess), strict="=" not in claim.rel_op)


def _without_integrals(excess: sp.Expr) -> sp.Expr:
    """An expression whose sign, or vanishing, implies that of `excess`."""
    if not (integrals := excess.atoms(sp.Integral)):
        return excess
    names = {integral: sp.Dummy("integral") for integral in integrals}
    plain = excess.xreplace(names)
    weights = {integral: plain.diff(name) for integral, name in names.items()}
    (x, *ends), *others = {limit for integral in integrals for limit in integral.limits}
    linear = not any(weight.has(x, *names.values()) for weight in weights.values())
    if linear and not others and plain.subs(dict.fromkeys(names.values(), 0)) == 0 and len(ends) == 2:
        integrand = sp.Add(*(weight * integral.function for integral, weight in weights.items()))
        inside = (x.is_real and not x.is_nonnegative and not x.is_nonpositive) or not x.is_real
        if inside and (ends[1] - ends[0]).is_extended_positive:
            return integrand.subs(x, sp.Dummy("x", real=True))
    # sympy would search for minutes for the integrals of this package, which have no closed form.
    closed = {i: i.doit() for i in integrals if not isinstance(i, GaussianIntegral) and not i.has(sp.erfinv)}
    return excess.xreplace(names | {i: value for i, value in closed.items() if not value.has(sp.Integral)})


def _in_odds(expression: sp.Expr) -> sp.Expr:
    """In terms of the odds, 1 - p is visibly positive, so logarithms and powers may be split."""
    return expression.subs(p, 1 / (1 + sp.Dummy("odds", positive=True)))


def _cancels(difference: sp.Expr) -> bool:
    """Whether it vanishes over a common denominator: far quicker than `simplify`, and often enough."""
    return bool(sp.expand(sp.numer(sp.together(difference))) == 0)


def _split_log(x: sp.Expr) -> sp.Expr:
    return sp.expand_log(sp.log(sp.factor(x)))


def _split_power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if exponent.is_Integer:
        return base**exponent
    base = sp.factor(base)
    return (
        sp.exp(exponent * _split_log(base)) if base.is_positive and not exponent.is_number else base**exponent
    )


def _is_zero(excess: sp.Expr) -> bool:
    if _cancels(excess):
        return True
    excess = _in_odds(excess).rewrite(sp.erfc).replace(sp.log, _split_log).replace(sp.Pow, _split_power)
    excess = excess.replace(sp.erfc, lambda x: 1 - sp.erf(sp.factor(x)))
    return _cancels(excess) or bool(sp.simplify(sp.expand(excess)) == 0)


def _is_positive(excess: sp.Expr, strict: bool) -> bool:
    # Each Q lies strictly between 0 and 1.
    tails = {q: 1 / (1 + sp.Dummy(positive=True)) for q in excess.atoms(Q) if q.is_positive}
    forms = excess, sp.factor(excess), sp.factor(excess.xreplace(tails))
    if any(form.is_extended_positive if strict else form.is_extended_nonnegative for form in forms):
        return True
    if any(_least_is_positive(excess, x, strict) for x in sorted(excess.free_symbols, key=str)):
        return True
    return not strict and _is_zero(excess)


def _least_is_positive(excess: sp.Expr, x: sp.Symbol, strict: bool) -> bool:
    """Whether a function that is smooth in `x` is positive at its ends and at every stationary point."""
    excess = excess.replace(sp.Pow, lambda base, exponent: sp.factor(base) ** exponent).replace(
        sp.log, lambda argument: sp.log(sp.factor(argument))
    )
    smooth = all(isinstance(f, SMOOTH) and f.is_real for f in excess.atoms(sp.Function, sp.Min, sp.Max))
    smooth &= all(w.base.is_positive or (w.exp.is_Integer and w.exp > 0) for w in excess.atoms(sp.Pow))
    if not (smooth and excess.is_real and (x.is_positive or (x.is_real and x.is_nonnegative is None))):
        return False
    if (roots := _all_roots(excess.diff(x), x)) is None:
        return False
    inside = [root.is_positive if x.is_positive else root.is_real for root in roots]
    if None in inside:
        return False
    try:
        ends = [sp.limit(excess.rewrite(sp.erfc), x, end) for end in (0 if x.is_positive else -sp.oo, sp.oo)]
    except (NotImplementedError, sp.PoleError):
        return False
    stationary = [excess.subs(x, root) for root, counts in zip(roots, inside, strict=True) if counts]
    return all(not end.has(sp.Limit) and _is_positive(end, strict=False) for end in ends) and all(
        _is_positive(value, strict) for value in stationary
    )


def _all_roots(slope: sp.Expr, x: sp.Symbol) -> list[sp.Expr] | None:
    """Every root, if the factors that can vanish make a polynomial in x, exp(x) or log(x). None otherwise."""
    factors = sp.Mul.make_args(sp.factor(sp.powsimp(sp.expand(slope))))
    unsigned, u = sp.Mul(*(factor for factor in factors if not factor.is_nonzero)), sp.Dummy("u")
    for inner, inverse in ((x, u), (sp.exp(x), sp.log(u)), (sp.log(x), sp.exp(u))):
        polynomial = unsigned.subs(inner, u).as_poly(u)
        if polynomial is not None and not polynomial.has(x) and polynomial.LC().is_nonzero:
            roots = sp.roots(polynomial, multiple=True) if polynomial.degree() <= 4 else []
            return [inverse.subs(u, root) for root in roots] if len(roots) == polynomial.degree() else None
    return None
