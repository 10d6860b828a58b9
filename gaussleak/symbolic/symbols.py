"""The symbols of the model, and the Gaussian tail function."""

from typing import Any

import sympy as sp

#: P(C=0). sympy knows only that it is positive; `proves` and `counterexample` also know that p < 1.
p = sp.Symbol("p", positive=True)
#: The class means, and the released value.
mu0, mu1, z = sp.symbols("mu0 mu1 z", real=True)
#: The gap μ1 - μ0, the standard deviation of each class, and the distortion budget.
Delta, sigma, D = sp.symbols("Delta sigma D", positive=True)
#: The shift of each class towards the other, their sum, and the standard deviation of the added noise.
beta0, beta1, beta, gamma = sp.symbols("beta0 beta1 beta gamma", nonnegative=True)
#: The released gap in released standard deviations, the Sibson order, and the overlap of the released laws.
d, alpha, m = sp.symbols("d alpha m", positive=True)


class Q(sp.Function):
    """Q(x) = P(N > x) for a standard normal N, equation (24). `.rewrite(sympy.erfc)` spells it out.

    Parameters
    ----------
    x : sympy expression
        The threshold.

    Examples
    --------
    >>> from gaussleak import symbolic
    >>> symbolic.Q(0), symbolic.Q(1).evalf(4)
    (1/2, 0.1587)
    """

    nargs = 1

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return {sp.S.Zero: sp.S.Half, sp.oo: sp.S.Zero, -sp.oo: sp.S.One}.get(x)

    def _eval_rewrite_as_erfc(self, x: sp.Expr, **hints: Any) -> sp.Expr:
        return sp.erfc(x / sp.sqrt(2)) / 2

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        x = sp.Dummy("x")
        return Q(x).rewrite(sp.erfc).diff(x).subs(x, self.args[0])

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return self.rewrite(sp.erfc)._eval_evalf(prec) if self.is_number else None

    def _eval_is_positive(self) -> bool | None:
        return self.args[0].is_real or None

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer.doprint(self.rewrite(sp.erfc))})"

    # The names under which `sympy.lambdify` asks for source code.
    _mpmathcode = _numpycode = _pythoncode
