"""Two Gaussian classes with one covariance matrix."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_solve
from scipy.special import logit

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed, freeze, show
from gaussleak.models.base import ContinuousModel, rows_to_fit
from gaussleak.models.binary import BinaryGaussian
from gaussleak.models.multivariate.covariance import RESOLUTION, checked_covariance, cholesky
from gaussleak.models.multivariate.shrinkage import SPARE_ROWS, estimate

MOST_COLUMNS = 10_000


@dataclass(frozen=True, eq=False)
class MultivariateGaussian(ContinuousModel):
    """Two Gaussian classes in many dimensions, with one covariance matrix.

    The model unpacks as `p, mu0, mu1, cov`.

    Parameters
    ----------
    p : float
        The probability of class 0.
    mu0, mu1 : array_like of shape (columns,)
        The means of class 0 and class 1. There may be 10,000 columns.
    cov : array_like of shape (columns, columns)
        The covariance within a class, which may be singular. A direction with less than 1e-14 of its columns'
        variance, times the number of columns, counts as having that much, since rounding hides anything less.

    Attributes
    ----------
    separation : float
        The Mahalanobis distance between the means. With `p` it sets every measure.

    Examples
    --------
    >>> import gaussleak as gl
    >>> model = gl.MultivariateGaussian(0.5, mu0=[0, 0], mu1=[2, 0], cov=[[1, 0.9], [0.9, 1]])
    >>> round(model.separation, 3), round(model.map_accuracy(), 3)
    (4.588, 0.989)
    """

    p: Real
    mu0: Real
    mu1: Real
    cov: Real
    separation: float = field(init=False)
    _discriminant: FloatArray = field(init=False)
    # The plain estimates of mu0, mu1 and cov behind a fitted model.
    _estimates: tuple[FloatArray, ...] = field(init=False, default=())

    def __post_init__(self) -> None:
        p = checks.scalar("p", checks.probability("p", self.p))
        mu0, mu1 = (checks.dimensions(n, checks.finite(n, getattr(self, n)), 1) for n in ("mu0", "mu1"))
        checks.count("the number of columns", len(mu0), 1, MOST_COLUMNS)
        if mu1.shape != mu0.shape:
            raise ValueError(f"mu1 must have the shape of mu0, {mu0.shape}, got {mu1.shape}")
        cov, factor = checked_covariance(self.cov, len(mu0))
        gap = mu1 - mu0
        constant = cov.diagonal() == 0
        if gap[constant].any():
            separation, discriminant = math.inf, gap * constant
        else:
            discriminant = cho_solve(factor, gap, check_finite=False)
            separation = math.sqrt(max(gap @ discriminant, 0))
        freeze(self, p=p, mu0=mu0, mu1=mu1, cov=cov, separation=separation, _discriminant=discriminant)
        freeze(self, _row_shape=mu0.shape)

    @classmethod
    def fit(cls, x: ArrayLike, c: ArrayLike) -> MultivariateGaussian:
        """Estimate the model without mistaking noise for leakage.

        Correlations and the gap between the means are shrunk by leave-one-out validation, so that
        `map_accuracy` predicts how well `map_guess` does on fresh rows. That is what these rows can teach an
        attacker, and no bound on one with more rows; the figures of the model's mechanisms are such bounds.
        The columns' units make no difference. Constant and proportional columns stay so in the model, as do
        other exact linear relations if there are five more distinct rows than independent columns.

        Parameters
        ----------
        x : array_like of shape (rows, columns)
            The rows, with at least two of each class.
        c : array_like of shape (rows,)
            Two labels of any type. Class 0 is the first in sorted order.

        Returns
        -------
        MultivariateGaussian
            A model that remembers the labels as its `classes`.

        Examples
        --------
        >>> import gaussleak as gl
        >>> import numpy as np
        >>> noise = np.random.default_rng(0).normal(size=(50, 200))
        >>> round(gl.MultivariateGaussian.fit(noise, np.arange(50) % 2).map_accuracy(), 2)
        0.51
        """
        rows, labels, fitted = rows_to_fit(x, c, ndim=2, pooled=True)
        checks.count("the number of columns", rows.shape[1], 1, MOST_COLUMNS)
        sizes = np.bincount(labels, minlength=2)
        if sizes.min() < 2:
            raise ValueError(
                f"c must hold each class at least twice, got {sizes[0]} of 0 and {sizes[1]} of 1"
            )
        shrunk, estimates = estimate(rows, labels)
        model = cls(sizes[0] / len(rows), *shrunk)
        freeze(model, _estimates=estimates)
        return model._with_fit(fitted)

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
        return self.projected.map_accuracy()

    def _sibson(self, alpha: Real) -> Real:
        return self.projected._sibson(alpha)

    def map_guess(self, x: ArrayLike) -> IntArray:
        """The likelier class of each row.

        Parameters
        ----------
        x : array_like of shape (rows, columns)
            The rows to classify.

        Returns
        -------
        ndarray of shape (rows,)
            Labels, from among `classes`.

        Examples
        --------
        >>> import gaussleak as gl
        >>> model = gl.MultivariateGaussian(0.5, mu0=[0, 0], mu1=[2, 0], cov=[[1, 0.9], [0.9, 1]])
        >>> model.map_guess([[0.5, 0.5], [0.5, -1]])
        array([0, 1])
        """
        evidence = (self._rows(x) - (self.mu0 + self.mu1) / 2) @ self._discriminant
        return self._labels(
            (evidence > (0 if self.separation == math.inf else logit(self.p))).astype(np.intp)
        )

    def sample(self, n: int, *, rng: Seed = None) -> tuple[FloatArray, np.ndarray]:
        n, generator = checks.count("n", n), checks.generator(rng)
        c = (generator.random(n) >= self.p).astype(np.intp)
        return self._means(c) + generator.standard_normal((n, self._rank)) @ self._root, self._labels(c)

    def _means(self, codes: IntArray) -> FloatArray:
        return np.array([self.mu0, self.mu1]).take(codes, axis=0)

    @property
    def _spreads(self) -> FloatArray:
        return np.sqrt(self.cov.diagonal())

    @cached_property
    def _spectrum(self) -> tuple[FloatArray, FloatArray]:
        """The eigenvalues and eigenvectors of the correlations between the columns that vary."""
        varying = self._spreads > 0
        units = self._spreads[varying]
        return np.linalg.eigh(self.cov[np.ix_(varying, varying)] / units / units[:, None])

    @cached_property
    def _root(self) -> FloatArray:
        """A square root of the covariance that keeps its exact linear relations."""
        variances, axes = self._spectrum
        kept = variances > RESOLUTION * len(self.cov)
        root = np.zeros((np.count_nonzero(kept), len(self.cov)))
        root[:, self._spreads > 0] = (axes[:, kept] * np.sqrt(variances[kept])).T
        return root * self._spreads

    @property
    def _rank(self) -> int:
        return len(self._root)

    @cached_property
    def _plain(self) -> MultivariateGaussian:
        return MultivariateGaussian(self.p, *self._estimates) if self._estimates else self

    @property
    def _underdetermined(self) -> bool:  # type: ignore[override]
        return self.fitted is not None and self._plain._rank + SPARE_ROWS > sum(self.fitted.sizes)

    def _scores(self, x: FloatArray, codes: IntArray) -> FloatArray:
        scores, constant = x - self._means(codes), self._spreads == 0
        rounding = 4 * np.spacing(abs(self.mu0) + abs(self.mu1))[constant]
        scores[:, constant] = np.where(abs(scores[:, constant]) <= rounding, 0, np.inf)
        scores /= np.where(constant, 1, self._spreads)
        return scores

    def _values(self, scores: FloatArray, codes: IntArray) -> FloatArray:
        return self._means(codes) + scores * self._spreads

    def _blurred(
        self, x: FloatArray, codes: IntArray, shares: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        """Add noise to each column, and draw the row anew given that noisy reading.

        This step of Gibbs sampling keeps each class's law, and so its exact linear relations.
        """
        widths = shares * self._spreads / math.sqrt(2)
        gain = cho_solve(cholesky(self.cov, widths**2 + (self._spreads == 0)), np.diag(widths**2))
        # Matheron's rule: correct a fresh row by how far its noisy reading is from that of x.
        readings = x + rng.standard_normal(x.shape) * (math.sqrt(2) * widths)
        fresh = rng.standard_normal((len(x), self._rank)) @ (self._root @ gain)
        return readings - (readings - self._means(codes)) @ gain + fresh
