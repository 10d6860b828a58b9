"""Newton's method with brackets, for many roots at once.

SciPy's vectorised root finders take either brackets or slopes, and the searches here nest, so they need both.
"""

from collections.abc import Callable

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray

# The values and slopes, at some points, of the functions with the given indices.
Functions = Callable[[FloatArray, IntArray], tuple[FloatArray, FloatArray]]

# A step this short leaves an error of about its square.
LAST_STEP = 3e-6
NARROWEST_BRACKET = 1e-12
MOST_STEPS = 200


def rising_roots(functions: Functions, start: FloatArray, low: FloatArray, high: FloatArray) -> FloatArray:
    """Where each function turns from negative to positive, or the nearer bracket if it does not."""
    roots, which, x = start.copy(), np.arange(len(start)), start
    for _ in range(MOST_STEPS):
        if not which.size:
            return roots
        value, slope = functions(x, which)
        low, high = np.where(value < 0, x, low), np.where(value < 0, high, x)
        step = value / slope
        arrived, x = (abs(step) < LAST_STEP) & (slope < np.inf), x - step
        x = np.where(
            arrived | ((low < x) & (x < high)), np.minimum(np.maximum(x, low), high), (low + high) / 2
        )
        roots[which] = x
        going = ~arrived & (high - low > NARROWEST_BRACKET)
        which, x, low, high = which[going], x[going], low[going], high[going]
    raise RuntimeError("the search for the best mechanism did not converge")
