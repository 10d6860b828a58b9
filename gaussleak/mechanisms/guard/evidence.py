"""P-values that are valid for any number of rows, and the refusal that a small one leads to."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, bdtrc, chdtr, chdtrc, fdtr, fdtrc

from gaussleak.inputs.arrays import FloatArray, Real


class Finding(NamedTuple):
    """A test's p-value, and what to tell the user if it is small."""

    p: float
    text: str


def refusal(text: str) -> ValueError:
    return ValueError(
        f"{text}. Use gaussleak.release for such data, which needs no model. For a simulation, guard=False "
        "applies the mechanism unchecked."
    )


def column_name(x: FloatArray, column: int) -> str:
    return "x" if x.ndim == 1 else f"column {column} of x"


def strongest(p_values: FloatArray, describe: Callable[..., str]) -> Finding:
    """The least of several p-values, with Bonferroni's correction. `describe` is given its index."""
    if not p_values.size:
        return Finding(1.0, "")
    index = np.unravel_index(np.argmin(p_values), p_values.shape)
    return Finding(p_values[index] * p_values.size, describe(*index))


def variance_p(ratio: Real, freedom: Real, other_freedom: Real) -> FloatArray:
    """Two-sided p-values for ratios of Gaussian variances. A known variance has infinite freedom."""
    if np.all(np.isinf(other_freedom)):
        return 2 * np.minimum(chdtr(freedom, ratio * freedom), chdtrc(freedom, ratio * freedom))
    return 2 * np.minimum(fdtr(freedom, other_freedom, ratio), fdtrc(freedom, other_freedom, ratio))


def count_p(count: Real, trials: int, low: Real, high: Real) -> FloatArray:
    """Two-sided p-values for binomial counts whose rates lie between `low` and `high`."""
    return 2 * np.minimum(bdtr(count, trials, low), bdtrc(count - 1, trials, high))


def positive_p(differences: FloatArray) -> FloatArray:
    """A p-value for each column's lean above 0, where each entry's sign is a fair coin's.

    It joins the sign test with Hoeffding's bound on a sum whose signs alone are random.
    """
    signs = bdtrc(np.sum(differences > 0, axis=0) - 1, np.sum(differences != 0, axis=0), 0.5)
    squares = np.maximum(np.sum(differences**2, axis=0), np.finfo(float).tiny)
    sums = np.exp(-(np.maximum(differences.sum(axis=0), 0) ** 2) / squares / 2)
    return 2 * np.minimum(signs, sums)
