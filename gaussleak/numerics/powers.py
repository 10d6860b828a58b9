"""One power of very many numbers, nearly three times as fast as `pow` and good to a few last bits.

A float's leading bits pick its anchor a from a table of powers, and x^α = a^α · (1 + δ)^α, where δ is so
small that a few terms of the binomial series do. Every step is one that NumPy vectorises.
"""

import math
import sys
from collections.abc import Callable

import numpy as np

from gaussleak.inputs.arrays import FloatArray

MANTISSA_BITS = 52
# The anchors are close enough that αδ ≤ 2^-6, so the first term left out is below 1e-16.
SPACING_BITS, TERMS = 6, 6
# Outside these, or with few values for each anchor, the table does not pay.
FEWEST_VALUES, LARGEST_EXPONENT = 5000, 1e12


def power_function(alpha: float, negligible: float, count: int) -> Callable[[FloatArray], FloatArray]:
    """x ↦ x^α for about `count` values from 0 to 1, which it may overwrite.

    Powers below `negligible` may be raised to it.
    """
    if alpha in (0.5, 2) or alpha > LARGEST_EXPONENT or count < FEWEST_VALUES:
        return lambda x: x**alpha
    floor = max(negligible ** (1 / alpha), sys.float_info.min)
    shift = MANTISSA_BITS - SPACING_BITS - math.ceil(math.log2(max(alpha, 2)))
    first, last = (np.array([floor, 1.0]).view(np.int64) >> shift).tolist()
    if count < 2 * (last - first):
        return lambda x: x**alpha
    table = (np.arange(first, last + 1) << shift).view(float) ** alpha
    binomials = np.cumprod((alpha - np.arange(TERMS)) / np.arange(1, TERMS + 1))

    def power(x: FloatArray) -> FloatArray:
        keys = np.maximum(x, floor, out=x).view(np.int64) >> shift
        anchors = (keys << shift).view(float)
        x -= anchors
        x /= anchors
        series = np.multiply(x, binomials[-1], out=anchors)
        for binomial in binomials[-2::-1]:
            series += binomial
            series *= x
        series += 1
        keys -= first
        series *= table.take(keys, mode="clip", out=x)
        return series

    return power
