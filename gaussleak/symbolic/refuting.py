"""The search for a point at which a claim fails."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from .evaluation import QUICK_DIGITS, ROUNDING, Condition
from .statements import Rounded, as_printed, defined, difference, statement
from .symbols import p

Point = tuple[float, ...]

# How many round points are tried, how many spread over the decades, and how many steps a climb takes. Claims
# with integrals get a tenth as many.
ROUND_POINTS, SPREAD_POINTS, STEPS = 200, 300, 300
DECADES, WIDEST = 4, 1e7
FEWEST_POINTS = 5
# Exact arithmetic is slow, so it is spent on only this many false alarms, and points too close to call.
FALSE_ALARMS, CLOSE_CALLS = 20, 4


@dataclass(frozen=True)
class Counterexample:
    """A point at which a claim fails.

    Attributes
    ----------
    at : dict
        An exact value for each symbol, ready for `.subs`.
    left, right : sympy number
        The two sides there. For several relations, they are those of the first that fails.

    Examples
    --------
    >>> from gaussleak.symbolic import counterexample, d
    >>> found = counterexample(d**2 >= d)
    >>> bool(found.left < found.right), bool(found.at[d] < 1)
    (True, True)
    """

    at: dict[sp.Symbol, sp.Rational]
    left: sp.Expr
    right: sp.Expr

    def __repr__(self) -> str:
        point = ", ".join(f"{symbol} = {value}" for symbol, value in self.at.items())
        return f"Counterexample({self.left.evalf(6)} against {self.right.evalf(6)} at {point or 'any point'})"


def counterexample(left: Any, right: Any = None, *, given: Any = sp.true) -> Counterexample | None:
    """A point that meets the condition `given` and at which a claim fails, or None.

    The search tries round values, then values from 1e-4 to 1e4, and then climbs towards a failure and towards
    each branch of any Min, Max, Abs or Piecewise. It is the same on every call, and respects each symbol's
    assumptions and 0 < p < 1. A failure is confirmed at an exact point, however small the two sides are, or,
    with integrals, beyond a hundred times the error of quadrature. It must also survive a change in the
    second half of any float's digits, so `d**(1/3)` is not told from `cbrt(d)`.

    Parameters
    ----------
    left, right : sympy expression
        Two formulas that should be equal. Or `left` alone, as a claim such as `a <= b`, `Eq(a, b)` or several
        of them joined by `&` and `|`. Points where a side is not finite are passed over.
    given : sympy condition or list of them, optional
        Where the claim is said to hold.

    Returns
    -------
    Counterexample or None
        A counterexample is a disproof; None is only evidence.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> from gaussleak.symbolic import Delta, Q, counterexample, d, gamma, sigma
    >>> counterexample(Q(d + 10), 2 * Q(d + 10))
    Counterexample(1.77648E-33 against 3.55296E-33 at d = 2)
    >>> noise = symbolic.optimal_noisy_affine()[gamma]
    >>> bool(counterexample(noise, 0, given=Delta < 6 * sigma))
    True
    """
    claim, given = statement(left, right, given, cache(Rounded.of))
    claim, given, solved = _without_equations(claim, given)
    floats = claim.atoms(Rounded) | given.atoms(Rounded)
    symbols = sorted((claim.free_symbols | given.free_symbols) - floats, key=str)
    failure, allowed = Condition(_negated(claim), symbols), Condition(given, symbols)
    integrals = claim.has(sp.Integral) or given.has(sp.Integral)
    # An integral's rounding is that of its quadrature.
    rounding = max([1e-9 if integrals else ROUNDING, *(float(x.relative_error) for x in floats)])
    chances, tried = {True: FALSE_ALARMS, False: 0 if integrals else CLOSE_CALLS}, 0

    def fails(point: Point, digits: int = QUICK_DIGITS) -> Any:
        margin = allowed.margin(point)
        return None if margin is None or margin < 0 else failure.margin(point, digits)

    for point in _candidates(symbols, claim, given, 10 if integrals else 1):
        if (margin := fails(point)) is None:
            continue
        tried += 1
        if margin < -rounding or not chances[clear := bool(margin > rounding)]:
            continue
        if clear and not integrals and not (fails(point, 5 * QUICK_DIGITS) or 0) > rounding:
            continue
        if clear:
            roundings = (tuple(float(f"{x:.{n}g}") for x in point) for n in range(1, 18))
            point = next(r for r in roundings if r == point or (fails(r) or 0) > margin / 2)
        at = {symbol: sp.Rational(str(value)) for symbol, value in zip(symbols, point, strict=True)}
        valid = all(sp.check_assumptions(value, symbol) for symbol, value in at.items()) and at.get(p, 0) < 1
        if valid and allowed.is_met(at) and failure.is_met(at):
            return _described(claim, at, solved)
        chances[clear] -= 1
    if tried < min(FEWEST_POINTS, 1 + 10 * len(symbols)):
        raise ValueError(
            f"found only {tried} points where both sides are finite numbers and the condition holds; "
            "substitute values that meet it"
        )
    return None


def _negated(claim: Boolean) -> Boolean:
    """The opposite claim, with sides left as they are: `~claim` would try to decide it."""
    claim = claim.to_nnf(simplify=False)
    if isinstance(claim, sp.And | sp.Or):
        return (sp.Or if isinstance(claim, sp.And) else sp.And)(*map(_negated, claim.args))
    return claim.negated if isinstance(claim, sp.Rel) else ~claim


def _without_equations(claim: Boolean, given: Boolean) -> tuple[Boolean, Boolean, dict[sp.Symbol, sp.Expr]]:
    """Solve the condition's equations, which no random point would meet, each for one symbol."""
    for equation in (part for part in sp.And.make_args(given) if isinstance(part, sp.Eq)):
        for symbol in sorted(equation.free_symbols - equation.atoms(Rounded), key=str):
            roots = sp.solve(equation, symbol)
            roots = [root for root in roots if sp.check_assumptions(as_printed(root), symbol) is not False]
            if len(roots) == 1 and not symbol.is_integer:
                (root,), rest = roots, [part for part in sp.And.make_args(given) if part != equation]
                rest += [root > 0] if symbol.is_positive else [root >= 0] if symbol.is_nonnegative else []
                rest += [root < 1] if symbol == p else []
                for relation in claim.atoms(sp.Rel):
                    defined(difference(relation).subs(symbol, root))
                if isinstance(claim, sp.Rel):
                    claim = claim.func(*(side.subs(symbol, root) for side in claim.args), evaluate=False)
                claim, given, later = _without_equations(
                    claim.subs(symbol, root), sp.And(*rest).subs(symbol, root)
                )
                return claim, given, {symbol: root.subs(later)} | later
    return claim, given, {}


def _described(
    claim: Boolean, at: dict[sp.Symbol, sp.Rational], solved: dict[sp.Symbol, sp.Expr]
) -> Counterexample:
    whole = at | {x: as_printed(root).subs(at) for x, root in solved.items()}
    claim = claim.to_nnf(simplify=False)
    while isinstance(claim, sp.And | sp.Or):
        claim = next(part for part in claim.args if Condition(_negated(part), list(at)).is_met(at))
    if not isinstance(claim, sp.Rel):  # sympy had already found it false everywhere
        return Counterexample(whole, sp.nan, sp.nan)
    condition = Condition(claim, list(at))
    return Counterexample(whole, condition.value(claim.lhs, at), condition.value(claim.rhs, at))


def _candidates(symbols: list[sp.Symbol], claim: Boolean, given: Boolean, thrift: int) -> Iterator[Point]:
    if not symbols:
        yield ()
        return
    rng = random.Random(0)
    draws = [_round_value] * (ROUND_POINTS // thrift) + [_spread_value] * (SPREAD_POINTS // thrift)
    starts = [tuple(draw(symbol, rng) for symbol in symbols) for draw in draws]
    yield from starts
    for aim in [_negated(claim), *_branches(claim)]:
        margin = Condition(sp.And(given, aim), symbols).margin
        heights = [(height, start) for start in starts[::3] if (height := margin(start)) is not None]
        for _, start in sorted(heights, reverse=True)[: 2 if thrift == 1 else 1]:
            yield from _climb(margin, start, symbols, STEPS // thrift)


def _branches(claim: Boolean) -> list[Boolean]:
    """Conditions under which the claim's formulas change form."""
    pairs: list[Any] = [
        pair for f in claim.atoms(sp.Min, sp.Max) for pair in itertools.permutations(f.args, 2)
    ]
    pairs += [pair for f in claim.atoms(sp.Abs, sp.sign) for pair in itertools.permutations((f.args[0], 0))]
    found = [sp.Gt(*pair, evaluate=False) for pair in pairs]
    found += [condition for f in claim.atoms(sp.Piecewise) for _, condition in f.args[:-1]]
    return sorted({each for each in found if each.free_symbols <= claim.free_symbols}, key=str)


def _round_value(symbol: sp.Symbol, rng: random.Random) -> float:
    if symbol == p:
        return rng.randint(1, 19) / 20
    size = rng.randint(1, 40) / (1 if symbol.is_integer else rng.choice([1, 10, 10, 10, 100]))
    return size * (1 if symbol.is_nonnegative else -1 if symbol.is_nonpositive else rng.choice([-1, 1]))


def _spread_value(symbol: sp.Symbol, rng: random.Random) -> float:
    if symbol.is_zero is None and rng.random() < 0.1:
        return 0.0
    return _moved(symbol, _round_value(symbol, rng), rng.uniform(-DECADES, DECADES) * math.log(10))


def _moved(symbol: sp.Symbol, value: float, step: float) -> float:
    """A value scaled by exp(step); for p, the odds are."""
    size = value / (1 - value) if symbol == p else abs(value)
    size = min(max(size * math.exp(min(step, 50)), 1 / WIDEST), WIDEST)
    return (
        size / (1 + size)
        if symbol == p
        else math.copysign(math.ceil(size) if symbol.is_integer else size, value)
    )


def _climb(margin: Callable[[Point], Any], start: Point, symbols: list[sp.Symbol], steps: int) -> list[Point]:
    """The best points of an ascent of the margin, by Nelder and Mead's method on the values' logarithms."""
    from scipy.optimize import minimize

    records = [(margin(start), start)]

    def depth(logs: list[float]) -> float:
        point = tuple(map(_moved, symbols, start, logs))
        if (height := margin(point)) is None:
            return 2.0
        if height > records[-1][0]:
            records.append((height, point))
        return -float(height)

    simplex = [[float(i == j) for i in range(len(start))] for j in range(-1, len(start))]
    options = {"initial_simplex": simplex, "maxfev": steps, "xatol": 1e-7, "fatol": 0}
    minimize(depth, simplex[0], method="Nelder-Mead", options=options)
    return [point for _, point in records[-2:]]
