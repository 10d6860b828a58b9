"""Integrals that stay unevaluated in formulas, and give their digits quickly."""

from itertools import pairwise

import mpmath
import sympy as sp

from .symbols import z

MOST_PANELS = 4000


class GaussianIntegral(sp.Integral):
    """An integral of Gaussian bumps over all `z`. sympy's own `evalf` takes minutes on these."""

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols or self.limits != ((z, -sp.oo, sp.oo),):
            return None
        integrand = sp.lambdify(z, self.function, "mpmath", cse=True)
        peaks = [
            float(peak) for bump in self.function.atoms(sp.exp) for peak in sp.solve(bump.exp.diff(z), z)
        ]
        with mpmath.workprec(prec + 20):
            # Each panel is halved until it is resolved, which finds the bend where the classes cross.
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
