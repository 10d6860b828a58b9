"""The claims that `proves` and `counterexample` take, in one exact form."""

from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean


def statement(left: Any, right: Any, given: Any) -> tuple[Boolean, Boolean]:
    """A claim and its condition, with decimals read as fractions, and no two symbols that look alike."""
    if isinstance(given, bool) or (right is None and isinstance(left, bool)):
        raise ValueError("Python's == gives a plain True or False; write an equation as sympy.Eq(a, b)")
    if any(isinstance(part, str) for part in (left, right, given)):
        raise ValueError(
            "write formulas with the symbols from gaussleak.symbolic, such as Q(d), and not as text"
        )
    parts = [sp.sympify(part, strict=True) for part in (left, given, 0 if right is None else right)]
    names = [str(symbol) for symbol in sp.Tuple(*parts).free_symbols]
    if twins := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"two different symbols are named {twins[0]}; use the one from gaussleak.symbolic")
    first, given, second = (
        part.xreplace({x: sp.Rational(str(x)) for x in part.atoms(sp.Float)}) for part in parts
    )
    if isinstance(first, sp.Expr) == (right is None) or not isinstance(second, sp.Expr):
        raise ValueError("give two formulas that should be equal, or one claim such as Q(d) < 1/d")
    if isinstance(given, sp.Expr):
        raise ValueError(f"given must be a condition such as d > 1, got {given}")
    claim = first if right is None else sp.Eq(first, second, evaluate=False)
    if isinstance(claim, sp.Implies):
        given, claim = given & claim.args[0], claim.args[1]
    return claim, given


def difference(relation: sp.Rel) -> sp.Expr:
    """The side that is claimed to be larger, less the other; for an equation, the left less the right."""
    return relation.lhs - relation.rhs if relation.rel_op[0] != "<" else relation.rhs - relation.lhs
