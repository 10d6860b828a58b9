"""A condition at a point: how nearly it is met, quickly, and whether it is met, for certain."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import mpmath
import sympy as sp
from sympy.core.evalf import PrecisionExhausted
from sympy.logic.boolalg import Boolean

from .integrals import quadrature
from .statements import Rounded, difference

QUICK_DIGITS = 40
# A quick margin this close to zero may be rounding.
ROUNDING = 1e-25
# A difference is followed through this many digits of cancellation.
MOST_DIGITS = 500
UNDEFINED = (ArithmeticError, TypeError, ValueError, NameError)


class Condition:
    """Relations joined by "and" and "or", evaluated at values for `symbols`."""

    def __init__(self, condition: Boolean, symbols: list[sp.Symbol]) -> None:
        self.condition = condition.to_nnf(simplify=False)
        self._floats = {x: x.value for x in sorted(condition.atoms(Rounded), key=sp.default_sort_key)}
        self._inputs = [*symbols, *self._floats]
        integrals = sorted(condition.atoms(sp.Integral), key=str)
        self._names = {integral: sp.Dummy("integral", real=True) for integral in integrals}
        self._integrals = [quadrature(integral, self._inputs) for integral in integrals]
        self._relations = list(_relations(self.condition))
        terms = [list(sp.Add.make_args(self._plain(difference(r)))) for r in self._relations]
        arguments = [*self._inputs, *self._names.values()]
        try:
            self._terms = sp.lambdify(arguments, terms, "mpmath", cse=True, docstring_limit=0)
        except NotImplementedError as error:
            raise ValueError(
                "a formula cannot be evaluated; work out any Derivative or Limit with .doit(), and end a "
                "series with .removeO()"
            ) from error

    def _plain(self, expression: sp.Expr) -> sp.Expr:
        return expression.xreplace(self._names)

    def margin(self, point: Sequence[Any], digits: int = QUICK_DIGITS) -> Any:
        """From -1 to 1, and positive where the condition seems met. None where it is not defined."""
        try:
            with mpmath.workdps(digits):
                values = [mpmath.mpf(str(value)) for value in (*point, *self._floats.values())]
                terms = self._terms(*values, *(mpmath.mpf(f(*values)[0]) for f in self._integrals))
                margins = dict(zip(self._relations, map(_margin, self._relations, terms), strict=True))
                return _combine(self.condition, margins.__getitem__)
        except UNDEFINED:
            return None

    def is_met(self, at: dict[sp.Symbol, sp.Rational]) -> bool:
        """Whether it holds at an exact point, whichever way the integrals and each float err."""
        nudges = [{x: x.value * (1 + sign * x.relative_error)} for x in self._floats for sign in (-1, 1)]
        try:
            printed = self._ends(at := at | self._floats)
            return self._is_met_at(printed) and all(
                self._is_met_at(printed + self._ends(at | nudge)) for nudge in nudges
            )
        except UNDEFINED:
            return False

    def _is_met_at(self, points: list[dict[sp.Symbol, sp.Rational]]) -> bool:
        return _combine(self.condition, lambda r: 1 if self._relation_is_met(r, points) else -1) > 0

    def _ends(self, at: dict[sp.Symbol, sp.Rational]) -> list[dict[sp.Symbol, sp.Rational]]:
        """The point, with each integral at either end of its range."""
        ranges = [(value - error, value + error) for value, error in self._integrals_at(at)]
        return [at | dict(zip(self._names.values(), end, strict=True)) for end in itertools.product(*ranges)]

    def _relation_is_met(self, relation: sp.Rel, points: list[dict[sp.Symbol, sp.Rational]]) -> bool:
        try:
            values = [_digits(_at(self._plain(difference(relation)), point)) for point in points]
        except PrecisionExhausted:
            return False
        if not all(value.is_number and value.is_finite for value in values):
            return False
        if isinstance(relation, sp.Ne):
            parts = zip(*(value.as_real_imag() for value in values), strict=True)
            return any(min(part) > 0 or max(part) < 0 for part in parts)
        # Floats that make the two sides exactly equal are taken as printed, as in p·(1 - p) ≥ 0.25.
        tied = all(value.is_zero for value in values[: 2 ** len(self._integrals)])
        if tied or isinstance(relation, sp.Eq):
            return tied and "=" in relation.rel_op
        return all(value.is_nonnegative if "=" in relation.rel_op else value.is_positive for value in values)

    def _integrals_at(self, at: dict[sp.Symbol, sp.Rational]) -> list[list[sp.Rational]]:
        values = [mpmath.mpf(at[symbol].p) / at[symbol].q for symbol in self._inputs]
        return [list(map(sp.Rational, integral(*values))) for integral in self._integrals]

    def value(self, expression: sp.Expr, at: dict[sp.Symbol, sp.Rational]) -> sp.Expr:
        """A part of the condition at an exact point."""
        at = at | self._floats
        integrals = {
            name: v for name, (v, _) in zip(self._names.values(), self._integrals_at(at), strict=True)
        }
        return _at(self._plain(expression), at | integrals).evalf(30, maxn=MOST_DIGITS)


def _at(expression: sp.Expr, point: dict[sp.Symbol, sp.Rational]) -> sp.Expr:
    # To simplify a power such as 0.123 ** 0.4567, sympy would factor enormous integers.
    with sp.evaluate(all(power.exp.is_number for power in expression.atoms(sp.Pow))):
        return expression.xreplace(point)


def _digits(number: sp.Expr) -> sp.Expr:
    """Fifteen right digits. Raises PrecisionExhausted if the number cannot be told from zero."""
    return number.evalf(15, maxn=MOST_DIGITS, strict=True)


def _relations(condition: Boolean) -> list[sp.Rel]:
    if isinstance(condition, sp.And | sp.Or):
        return [relation for part in condition.args for relation in _relations(part)]
    return [condition] if isinstance(condition, sp.Rel) else []


def _margin(relation: sp.Rel, terms: list[Any]) -> mpmath.mpf:
    """The relation's difference as a share of its terms' size, so that tiny values count like large ones."""
    total, size = mpmath.fsum(terms), mpmath.fsum(terms, absolute=True)
    if not mpmath.isfinite(size):
        raise ArithmeticError("a side is not finite")
    if isinstance(relation, sp.Eq | sp.Ne):
        return (abs(total) / size if size else size) * (1 if isinstance(relation, sp.Ne) else -1)
    # One term alone would give only its sign, and no slope for a search to follow.
    size += len(terms) == 1
    return mpmath.mpf(total / size) if size else size


def _combine(condition: Boolean, margin: Callable[[sp.Rel], Any]) -> Any:
    if isinstance(condition, sp.And | sp.Or):
        return (min if isinstance(condition, sp.And) else max)(_combine(a, margin) for a in condition.args)
    return margin(condition) if isinstance(condition, sp.Rel) else 1 if condition is sp.true else -1
