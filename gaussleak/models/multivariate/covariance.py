"""Checking and factoring a covariance matrix, in any units and to the precision that it was computed in."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import LinAlgError, cho_factor

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, Real

Factor: TypeAlias = tuple[FloatArray, bool]

# Rounding makes each variance uncertain by this share for every column, so no direction counts as narrower.
RESOLUTION = 1e-14
MOST_ASYMMETRY = 1e-5
# Single precision may take this many of its last places from the variances, for every column.
SINGLE_PLACES = 8


def cholesky(cov: FloatArray, ridge: Real) -> Factor:
    """A factor of cov + ridge·I for `cho_solve`. Unlike eigenvalues, it is accurate in any units."""
    matrix = cov.copy()
    matrix.flat[:: len(cov) + 1] += np.maximum(ridge, RESOLUTION * len(cov) * cov.diagonal())
    return cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)


def checked_covariance(value: ArrayLike, columns: int) -> tuple[FloatArray, Factor]:
    """A symmetric, positive semidefinite matrix and its factor, in which constant columns have variance 1.

    A matrix of single-precision numbers that falls short by no more than their rounding has its variances
    raised by a few times that shortfall.
    """
    cov = _symmetric(given := np.asarray(checks.finite("cov", value)), columns)
    constant = cov.diagonal() == 0
    try:
        return cov, cholesky(cov, constant)
    except LinAlgError:
        units = np.sqrt(cov.diagonal() + constant)
        shortfall = -np.linalg.eigvalsh(cov / units / units[:, None])[0]
    with np.errstate(over="ignore"):
        single = np.array_equal(given, given.astype(np.float32))
    if not single or shortfall > SINGLE_PLACES * columns * np.finfo(np.float32).eps:
        raise ValueError(
            "cov must be positive semidefinite, but it gives some direction a negative variance; "
            "if rounding caused that, compute it in double precision or add a little to its diagonal"
        )
    cov = cov + np.diag(3 * shortfall * cov.diagonal())
    return cov, cholesky(cov, constant)


def _symmetric(cov: FloatArray, columns: int) -> FloatArray:
    if cov.shape != (columns, columns):
        raise ValueError(f"cov must have shape {(columns, columns)}, to match the means, got {cov.shape}")
    sigmas = np.sqrt(checks.nonnegative("the diagonal of cov", cov.diagonal()))
    if cov[sigmas == 0].any():
        raise ValueError("cov must be positive semidefinite, but a column with no variance has a covariance")
    if np.array_equal(cov, cov.T):
        return cov
    if np.any(abs(cov - cov.T) > MOST_ASYMMETRY * np.outer(sigmas, sigmas)):
        raise ValueError("cov must be symmetric")
    return (cov + cov.T) / 2
