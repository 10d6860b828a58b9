"""Integrals that stay unevaluated in formulas, and give their digits quickly."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from .symbols import z

MOST_PANELS = 4000
# The relative error asked of quadrature in double precision.
ACCURACY = 1e-11
# An error that is only the rounding of an integrand which cancels, as that of mutual information at d = 0.
NEGLIGIBLE = 1e-17
# The functions that the code from `sympy.lambdify` calls, one for each integral that it has printed.
LAMBDIFIED_INTEGRALS: list[Callable[..., Any]] = []


class GaussianIntegral(sp.Integral):
    """An integral of Gaussian bumps over all `z`. sympy's own `evalf` takes minutes on these."""

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols or self.limits != ((z, -sp.oo, sp.oo),):
            return None
        integrand = sp.lambdify(z, self.function, "mpmath", cse=True)
        peaks = [float(peak) for peak, _ in _bumps(self.function, z)]
        with mpmath.workprec(prec + 20):
            # Each panel is halved until it is resolved, which finds the corner where the classes cross.
            panels, total = list(pairwise(sorted({-mpmath.inf, *peaks, mpmath.inf}))), mpmath.mpf(0)
            for _ in range(MOST_PANELS):
                low, high = panels.pop()
                value, error = mpmath.quad(integrand, [low, high], error=True, maxdegree=5)
                if error < mpmath.ldexp(1, -prec - 10):
                    total += value
                else:
                    middle = high - 4 if low == -mpmath.inf else low + min(4, (high - low) / 2)
                    panels += [(low, middle), (middle, high)]
                if not panels:
                    return sp.Float(total, precision=prec)
        return None

    def _numpycode(self, printer: Any) -> str:
        """The code for `sympy.lambdify`. Its own would miss far bumps, and divide 0 by 0 in the tails."""
        symbols = sorted(self.free_symbols, key=str)
        integral = quadrature(self, symbols, NEGLIGIBLE)
        each = np.vectorize(lambda *values: integral(*map(mpmath.mpf, map(float, values)))[0], otypes=[float])
        LAMBDIFIED_INTEGRALS.append(lambda *values: each(*values)[()] if values else integral()[0])
        name = printer._module_format(f"{__name__}.LAMBDIFIED_INTEGRALS")
        return f"{name}[{len(LAMBDIFIED_INTEGRALS) - 1}]({', '.join(map(printer._print, symbols))})"

    _pythoncode = _numpycode

    def _mpmathcode(self, printer: Any) -> str:
        """mpmath's quadrature, split at each bump so that it misses none."""
        if self.limits != ((z, -sp.oo, sp.oo),):
            return printer._print_Integral(self)
        edges = ", ".join(
            map(printer._print, [-sp.oo, *(peak for peak, _ in _bumps(self.function, z)), sp.oo])
        )
        quad = printer._module_format("mpmath.quad")
        return f"{quad}(lambda {printer._print(z)}: {printer._print(self.function)}, sorted([{edges}]))"


def _bumps(integrand: sp.Expr, x: sp.Symbol) -> list[tuple[sp.Expr, sp.Expr]]:
    """The centre and width of each Gaussian factor."""
    exponents = [bump.exp.as_poly(x) for bump in integrand.atoms(sp.exp)]
    terms = [exponent.all_coeffs() for exponent in exponents if exponent and exponent.degree() == 2]
    return [(-b / (2 * a), 1 / sp.sqrt(2 * abs(a))) for a, b, _ in terms]


def quadrature(
    integral: sp.Integral, symbols: list[sp.Symbol], negligible: float = 0
) -> Callable[..., tuple[float, float]]:
    """A function from the symbols' values to the integral and a generous bound on its error.

    That function raises ArithmeticError where the quadrature does not converge, and errs by more than
    `negligible`.
    """
    from scipy.integrate import quad

    if len(integral.limits) != 1 or len(integral.limits[0]) != 3 or integral.function.has(sp.Integral):
        raise ValueError("each integral must be over one variable, between two limits")
    (bound, *limits), x = integral.limits[0], sp.Dummy("x", real=True)
    body = integral.function.xreplace({bound: x})
    marks = [centre + k * width for centre, width in _bumps(body, x) for k in (-8, 0, 8)]
    # mpmath's floats neither overflow nor underflow on the way to a value.
    integrand = sp.lambdify([x, *symbols], body, "mpmath", cse=True, docstring_limit=0)
    points = sp.lambdify(symbols, [*limits, *marks], "mpmath", docstring_limit=0)

    def evaluate(*values: mpmath.mpf) -> tuple[float, float]:
        start, end, *inner = map(float, points(*values))
        edges = sorted({start, end, *(mark for mark in inner if min(start, end) < mark < max(start, end))})
        with mpmath.workdps(20):
            parts = [
                quad(lambda t: float(integrand(mpmath.mpf(t), *values)), a, b, (), True, 0, ACCURACY)[:2]
                for a, b in pairwise(edges)
            ]
        size, error = sum(abs(value) for value, _ in parts), sum(error for _, error in parts)
        if not error <= 1e-6 * size + negligible < math.inf:
            raise ArithmeticError("the integral did not converge")
        total = sum(value for value, _ in parts) * (1 if start < end else -1)
        return total, 100 * max(error, ACCURACY * size, 1e-20 * (size == 0), 1e-300)

    return evaluate
