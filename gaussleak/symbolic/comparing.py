"""Decide whether two formulas are the same: by proof, or by a point where they differ."""

import random
from dataclasses import dataclass

import sympy as sp

from .symbols import p

DIGITS = 30
TOLERANCE = 1e-20
POINTS = 20
DRAWS = 2000


def _exact(*formulas: sp.Basic) -> list[sp.Basic]:
    """The formulas with their decimals read as fractions, checked for symbols that only look alike."""
    parts = [sp.sympify(formula, strict=True) for formula in formulas]
    names = [str(symbol) for symbol in sp.Tuple(*parts).free_symbols]
    if twins := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"two different symbols are named {twins[0]}; use the one from gaussleak.symbolic")
    return [part.xreplace({x: sp.Rational(str(x)) for x in part.atoms(sp.Float)}) for part in parts]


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


def proves(left: sp.Expr, right: sp.Expr) -> bool:
    """Whether sympy can show that `left` equals `right` wherever both are defined, with 0 < p < 1.

    True is a proof. False says only that none was found: ask `counterexample` next.
    """
    left, right = _exact(left, right)
    if _cancels(left - right):
        return True
    # In terms of the odds, 1 - p is visibly positive, so logarithms and powers may be split.
    difference = (left - right).subs(p, 1 / (1 + sp.Dummy("odds", positive=True))).rewrite(sp.erfc)
    difference = difference.replace(sp.log, _split_log).replace(sp.Pow, _split_power)
    difference = difference.replace(sp.erfc, lambda x: 1 - sp.erf(sp.factor(x)))
    return _cancels(difference) or bool(sp.simplify(sp.expand(difference)) == 0)


@dataclass(frozen=True)
class Counterexample:
    """A point `at` which two formulas differ, and their values there."""

    at: dict[sp.Symbol, sp.Rational]
    left: sp.Expr
    right: sp.Expr

    def __repr__(self) -> str:
        point = ", ".join(f"{symbol} = {value}" for symbol, value in self.at.items())
        return f"Counterexample({self.left.evalf(6)} against {self.right.evalf(6)} at {point or 'any point'})"


def _draw(symbol: sp.Symbol, rng: random.Random) -> sp.Rational:
    if symbol == p:
        return sp.Rational(rng.randint(1, 19), 20)
    size = sp.Rational(rng.randint(1, 40), 1 if symbol.is_integer else rng.choice([1, 10, 10, 10, 100]))
    return size * (1 if symbol.is_nonnegative else -1 if symbol.is_nonpositive else rng.choice([-1, 1]))


def counterexample(left: sp.Expr, right: sp.Expr, *, given: sp.Basic = sp.true) -> Counterexample | None:
    """A point that meets the condition `given` and where `left` differs from `right`, or None.

    It tries 20 rational points, the same on every call, with sizes from 0.01 to 40. They respect each
    symbol's assumptions, and 0 < p < 1. Values are taken to 30 digits, and differences below 1e-20 (relative,
    for values above 1) are ignored. Points where a side is not finite are passed over.
    A counterexample is a disproof; None is only evidence.
    """
    left, right, given = _exact(left, right, given)
    if (left - right).has(sp.Integral):
        raise ValueError("left and right must hold no unevaluated integral; compare the integrands")
    symbols = sorted(left.free_symbols | right.free_symbols | given.free_symbols, key=str)
    rng = random.Random(0)
    tried = 0
    for _ in range(DRAWS):
        at = {symbol: _draw(symbol, rng) for symbol in symbols}
        allowed = all(sp.check_assumptions(value, symbol) for symbol, value in at.items())
        if not (allowed and given.xreplace(at)):
            continue
        first, second = (side.subs(at).evalf(DIGITS) for side in (left, right))
        if not all(value.is_number and value.is_finite for value in (first, second)):
            continue
        if abs(first - second) > TOLERANCE * max(1, abs(first), abs(second)):
            return Counterexample(at, first, second)
        tried += 1
        if tried == POINTS:
            return None
    raise ValueError(
        f"found only {tried} points where both sides are finite numbers and the condition holds; "
        "substitute values that meet it"
    )
