"""Two Gaussian classes with one covariance matrix."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.special import logit

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed, freeze, show
from gaussleak.models.base import ContinuousModel, rows_to_fit
from gaussleak.models.binary import BinaryGaussian
from gaussleak.models.multivariate.shrinkage import estimate

MOST_COLUMNS = 10_000
# Rounding makes each variance uncertain by this share for every column, so no direction counts as narrower.
RESOLUTION = 1e-14
MOST_ASYMMETRY = 1e-6


def cholesky(cov: FloatArray, ridge: Real) -> tuple[FloatArray, bool]:
    """A factor of cov + ridge·I for `cho_solve`. Unlike eigenvalues, it is accurate in any units."""
    matrix = cov.copy()
    matrix.flat[:: len(cov) + 1] += np.maximum(ridge, RESOLUTION * len(cov) * cov.diagonal())
    return cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)


@dataclass(frozen=True, eq=False)
class MultivariateGaussian(ContinuousModel):
    """Z given C = 0 is N(mu0, cov), Z given C = 1 is N(mu1, cov), and p = P(C = 0).

    `cov` may be singular. `separation` is the Mahalanobis distance between the means, and with p it sets
    every measure. The model unpacks as `p, mu0, mu1, cov`.
    """

    p: Real
    mu0: Real
    mu1: Real
    cov: Real
    separation: float = field(init=False)
    _discriminant: FloatArray = field(init=False)

    def __post_init__(self) -> None:
        p = checks.scalar("p", checks.probability("p", self.p))
        mu0, mu1 = (checks.dimensions(n, checks.finite(n, getattr(self, n)), 1) for n in ("mu0", "mu1"))
        checks.count("the number of columns", len(mu0), 1, MOST_COLUMNS)
        if mu1.shape != mu0.shape:
            raise ValueError(f"mu1 must have the shape of mu0, {mu0.shape}, got {mu1.shape}")
        cov, gap = _symmetric(self.cov, len(mu0)), mu1 - mu0
        constant = cov.diagonal() == 0
        try:
            factor = cholesky(cov, constant)
        except LinAlgError:
            raise ValueError(
                "cov must be positive semidefinite, but it gives some direction a negative variance; "
                "if rounding caused that, compute it in double precision or add a little to its diagonal"
            ) from None
        if gap[constant].any():
            separation, discriminant = math.inf, gap * constant
        else:
            discriminant = cho_solve(factor, gap, check_finite=False)
            separation = math.sqrt(max(gap @ discriminant, 0))
        freeze(self, p=p, mu0=mu0, mu1=mu1, cov=cov, separation=separation, _discriminant=discriminant)
        freeze(self, _row_shape=mu0.shape)

    @classmethod
    def fit(cls, x: ArrayLike, c: ArrayLike) -> MultivariateGaussian:
        """Estimate the model from rows `x` and labels 0 and 1, without mistaking noise for leakage.

        Correlations and the gap between the means are shrunk by leave-one-out validation, so that
        `map_accuracy` predicts how well `map_guess` does on fresh rows. That is what these rows can teach an
        attacker, and no bound on one with more rows. The columns' units make no difference.
        """
        rows, labels, fitted = rows_to_fit(x, c, ndim=2, classes=2)
        checks.count("the number of columns", rows.shape[1], 1, MOST_COLUMNS)
        sizes = np.bincount(labels, minlength=2)
        if sizes.min() < 2:
            raise ValueError(
                f"c must hold each class at least twice, got {sizes[0]} of 0 and {sizes[1]} of 1"
            )
        return cls(sizes[0] / len(rows), *estimate(rows, labels))._with_fit(fitted)

    def __iter__(self) -> Iterator[Real]:
        return self._unpacked(self.p, self.mu0, self.mu1, self.cov)

    def __repr__(self) -> str:
        p, separation = show(self.p), show(self.separation)
        return f"MultivariateGaussian(p={p}, columns={len(self.mu0)}, separation={separation})"

    @property
    def priors(self) -> FloatArray:
        """p and 1 - p."""
        return np.array([self.p, 1 - self.p])

    @property
    def projected(self) -> BinaryGaussian:
        """The one-dimensional model that leaks exactly as much."""
        return BinaryGaussian(self.p, 0.0, min(self.separation, 1e150), 1.0)

    def map_accuracy(self) -> float:
        """The probability that the best guess of C from Z is right."""
        return self.projected.map_accuracy()

    def _sibson(self, alpha: Real) -> Real:
        return self.projected._sibson(alpha)

    def rows(self, x: ArrayLike) -> FloatArray:
        """`x` as finite floats, checked to have one column for each of the model's."""
        return self._rows(x)

    def map_guess(self, x: ArrayLike) -> IntArray:
        """The likelier class of each row of `x`."""
        evidence = (self.rows(x) - (self.mu0 + self.mu1) / 2) @ self._discriminant
        return self._labels(
            (evidence > (0 if self.separation == math.inf else logit(self.p))).astype(np.intp)
        )

    @cached_property
    def _root(self) -> FloatArray:
        """A square root of the covariance that keeps its exact linear relations."""
        sigmas = np.sqrt(self.cov.diagonal())
        units = np.where(sigmas > 0, sigmas, 1)
        variances, axes = np.linalg.eigh(self.cov / units / units[:, None])
        kept = variances > RESOLUTION * len(sigmas)
        return (axes[:, kept] * np.sqrt(variances[kept])).T * sigmas

    def sample(self, n: int, *, rng: Seed = None) -> tuple[FloatArray, IntArray]:
        """Draw `n` rows x, in shape (n, columns), and their labels c."""
        n, generator = checks.count("n", n), checks.generator(rng)
        c = (generator.random(n) >= self.p).astype(np.intp)
        return self._values(generator.normal(size=(n, len(self._root))), c), self._labels(c)

    def _scores(self, x: FloatArray, codes: IntArray) -> FloatArray:
        return (x - np.array([self.mu0, self.mu1])[codes]) @ np.linalg.pinv(self._root)

    def _values(self, scores: FloatArray, codes: IntArray) -> FloatArray:
        return np.array([self.mu0, self.mu1])[codes] + scores @ self._root


def _symmetric(value: ArrayLike, columns: int) -> FloatArray:
    cov = np.asarray(checks.finite("cov", value))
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
