"""The claims that `proves` and `counterexample` take, in one exact form."""

from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean


class Rounded(sp.Dummy):
    """Stands for a positive float. Arithmetic may have rounded it, so only half of its digits are trusted."""

    value: sp.Rational
    relative_error: sp.Rational

    @classmethod
    def of(cls, number: sp.Float) -> "Rounded":
        symbol = cls("float", positive=True)
        symbol.value, symbol.relative_error = fraction(number), sp.Rational(1, 2 ** (number._prec // 2))
        return symbol


def fraction(number: sp.Float) -> sp.Rational:
    """A float as the decimal that it prints as."""
    return sp.Rational(str(number))


def as_printed(expression: sp.Expr) -> sp.Expr:
    """The expression with each float back in its place, as a fraction."""
    return expression.xreplace({x: x.value for x in expression.atoms(Rounded)})


def statement(
    left: Any, right: Any, given: Any, read: Callable[[sp.Float], sp.Expr] = fraction
) -> tuple[Boolean, Boolean]:
    """A claim and its condition, with `read` applied to each float, and no two symbols that look alike."""
    if isinstance(given, bool) or (right is None and isinstance(left, bool)):
        raise ValueError("Python's == gives a plain True or False; write an equation as sympy.Eq(a, b)")
    parts = [
        _formula(part) for part in (left, sp.true if given is None else given, 0 if right is None else right)
    ]
    whole = sp.Tuple(*parts)
    names = [str(symbol) for symbol in whole.free_symbols]
    if twins := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"two different symbols are named {twins[0]}; use the one from gaussleak.symbolic")
    # An exponent like 2.0 or 0.5 is exact: a negative number has a square, but no real power near it.
    exact = {w.exp for w in whole.atoms(sp.Pow) if w.exp.is_Float and (2 * fraction(w.exp)).is_Integer}
    floats = {
        x: fraction(x) if x in exact else sp.sign(x) * read(abs(x)) for x in sorted(whole.atoms(sp.Float))
    }
    first, given, second = (part.xreplace(floats) for part in parts)
    if isinstance(first, sp.Expr) == (right is None) or not isinstance(second, sp.Expr):
        raise ValueError("give two formulas that should be equal, or one claim such as Q(d) < 1/d")
    if isinstance(given, sp.Expr):
        raise ValueError(f"given must be a condition such as d > 1, got {parts[1]}")
    claim = first if right is None else sp.Eq(first, second, evaluate=False)
    if isinstance(claim, sp.Implies):
        given, claim = given & claim.args[0], claim.args[1]
    return claim, given


def _formula(part: Any) -> sp.Basic:
    """One argument as a formula or a condition. A list of conditions means all of them."""
    if isinstance(part, list | tuple | set):
        if not all(isinstance(each, Boolean) and not each.is_Symbol for each in part):
            raise ValueError("a list must hold only conditions, such as [d > 2, sympy.Eq(p, 0.5)]")
        part = sp.And(*part)
    if isinstance(part, str):
        raise ValueError(
            "write formulas with the symbols from gaussleak.symbolic, such as Q(d), and not as text"
        )
    if callable(part) and hasattr(part, "__name__"):
        raise ValueError(
            f"{part.__name__} is a function; call it to get a formula, as in {part.__name__}(...)"
        )
    try:
        formula = sp.sympify(part, strict=True)
    except sp.SympifyError:
        formula = None
    if not isinstance(formula, sp.Expr | Boolean) or formula.is_Matrix:
        raise ValueError(f"give one sympy formula, number or condition at a time, got {type(part).__name__}")
    return defined(formula)


def defined(formula: sp.Basic) -> sp.Basic:
    """Refuse what a substitution has left without a value."""
    if formula.has(sp.zoo) or formula is sp.nan:
        raise ValueError(
            "a formula has no value at what was substituted (sympy shows zoo or nan). Use its limit there, "
            "such as mutual_information() for sibson() at alpha = 1, or Max(p, 1 - p) for map_accuracy() "
            "at d = 0"
        )
    return formula


def difference(relation: sp.Rel) -> sp.Expr:
    """The side that is claimed to be larger, less the other; for an equation, the left less the right."""
    return relation.lhs - relation.rhs if relation.rel_op[0] != "<" else relation.rhs - relation.lhs
