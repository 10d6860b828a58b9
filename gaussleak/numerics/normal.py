"""The standard normal law."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import Real, plain

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def q_function(x: ArrayLike) -> Real:
    """Q(x) = P(N > x) for a standard normal N, equation (24), with full relative accuracy in the tail.

    Parameters
    ----------
    x : float or array_like
        The threshold, in standard deviations.

    Returns
    -------
    float or ndarray
        The probability above each threshold.

    Examples
    --------
    >>> import gaussleak as gl
    >>> print(f"{gl.q_function(2):.5f} {gl.q_function(30):.3g}")
    0.02275 4.91e-198
    """
    return plain(ndtr(-checks.numbers("x", x, "a number", lambda v: v == v)))


def log_pdf(x: Real) -> Real:
    return -0.5 * x * x - LOG_SQRT_2PI


def pdf(x: Real) -> Real:
    return np.exp(log_pdf(x))
