"""Two Gaussian classes with one standard deviation: the model of Xiao & Khisti, (8)-(9)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, logit, ndtr

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed, freeze, plain, show
from gaussleak.models.base import ContinuousModel, rows_to_fit
from gaussleak.models.measures import nats_per_unit
from gaussleak.models.mixture import GaussianMixture
from gaussleak.numerics import two_gaussians

if TYPE_CHECKING:
    from mpmath import mpf


@dataclass(frozen=True, eq=False)
class BinaryGaussian(ContinuousModel):
    """Two Gaussian classes on the line, with one standard deviation.

    The arguments broadcast, and so does α in `sibson`. The model unpacks as `p, mu0, mu1, sigma`.

    Parameters
    ----------
    p : float or array_like
        The probability of class 0.
    mu0, mu1 : float or array_like
        The means of class 0 and class 1.
    sigma : float or array_like
        The standard deviation within a class.

    Examples
    --------
    >>> import gaussleak as gl
    >>> gl.BinaryGaussian(0.5, 0, [1, 2, 4], 1).map_accuracy().round(3)
    array([0.691, 0.841, 0.977])
    """

    p: Real
    mu0: Real
    mu1: Real
    sigma: Real

    def __post_init__(self) -> None:
        fields = {
            "p": checks.probability("p", self.p),
            "mu0": checks.finite("mu0", self.mu0),
            "mu1": checks.finite("mu1", self.mu1),
            "sigma": checks.positive("sigma", self.sigma),
        }
        checks.broadcast(**fields)
        freeze(self, **fields)

    @classmethod
    def fit(cls, x: ArrayLike, c: ArrayLike) -> BinaryGaussian:
        """Estimate the prior, the class means and the pooled standard deviation.

        The fitted model's own figures are estimates. Those of its mechanisms allow for the error of the fit.

        Parameters
        ----------
        x : array_like of shape (rows,)
            The values.
        c : array_like of shape (rows,)
            Two labels of any type. Class 0 is the first in sorted order.

        Returns
        -------
        BinaryGaussian
            A model that remembers the labels as its `classes`.

        Examples
        --------
        >>> import gaussleak as gl
        >>> gl.BinaryGaussian.fit([160, 166, 174, 182], ["f", "f", "m", "m"])
        BinaryGaussian(p=0.5, mu0=163, mu1=178, sigma=5)
        """
        values, labels, fitted = rows_to_fit(x, c, ndim=1, pooled=True)
        groups = values[labels == 0], values[labels == 1]
        if all(np.ptp(group) == 0 for group in groups):
            raise ValueError("x must vary within at least one class, or sigma cannot be estimated")
        variance = sum(len(group) * group.var() for group in groups) / (len(values) - 2)
        model = cls(len(groups[0]) / len(values), groups[0].mean(), groups[1].mean(), math.sqrt(variance))
        return model._with_fit(fitted)

    def __iter__(self) -> Iterator[Real]:
        return self._unpacked(self.p, self.mu0, self.mu1, self.sigma)

    def __repr__(self) -> str:
        return "BinaryGaussian(p={}, mu0={}, mu1={}, sigma={})".format(*map(show, self))

    @property
    def parameters(self) -> dict[str, Real]:
        """The four parameters by name."""
        return {"p": self.p, "mu0": self.mu0, "mu1": self.mu1, "sigma": self.sigma}

    @property
    def priors(self) -> FloatArray:
        """p and 1 - p, along the first axis."""
        return np.array([self.p, 1 - self.p])

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that the parameters broadcast to."""
        return np.broadcast(*self).shape

    @property
    def separation(self) -> Real:
        """d = `|mu1 - mu0| / sigma`. With p, it sets every measure."""
        return abs(self.mu1 - self.mu0) / self.sigma

    @property
    def mixture(self) -> GaussianMixture:
        """A single model as a `GaussianMixture`."""
        p, mu0, mu1, sigma = self._scalars()
        return GaussianMixture([p, 1 - p], [mu0, mu1], sigma)._with_fit(self.fitted)

    def _scalars(self) -> tuple[float, ...]:
        return tuple(checks.scalar(name, value) for name, value in self.parameters.items())

    def _margins(self, alpha: Real = 1.0) -> tuple[Real, Real]:
        """Standard deviations from mu0 and from mu1 to the crossing of the densities times prior^(1/α)."""
        d, log_odds = self.separation, logit(self.p)
        with np.errstate(all="ignore"):
            tilt = np.where(np.isinf(log_odds), log_odds, log_odds / alpha)
            lean = np.where(tilt == 0, 0.0, tilt / np.minimum(d, 1e150))
        half = np.minimum(d, 1e150) / 2
        return half + lean, half - lean

    def map_threshold(self) -> Real:
        """The z at which the best guess changes, (114); the guess is 0 on mu0's side of it.

        Returns
        -------
        float or ndarray
            The threshold, which is infinite where one class is always the best guess.

        Examples
        --------
        >>> import gaussleak as gl
        >>> gl.BinaryGaussian(0.5, 0, 2, 1).map_threshold()
        1.0
        """
        reach = self._margins()[0] * self.sigma
        return plain(self.mu0 + np.where(self.mu1 < self.mu0, -reach, reach))

    def map_accuracy(self) -> Real:
        return plain(np.maximum(1 - self.map_error(), np.maximum(self.p, 1 - self.p)))

    def map_error(self) -> Real:
        """One minus the MAP accuracy, (119).

        Returns
        -------
        float or ndarray
            The probability of a wrong guess, with full relative accuracy down to 1e-300.

        Examples
        --------
        >>> import gaussleak as gl
        >>> print(f"{gl.BinaryGaussian(0.5, 0, 40, 1).map_error():.3g}")
        2.75e-89
        """
        to_mean0, to_mean1 = self._margins()
        return plain(self.p * ndtr(-to_mean0) + (1 - self.p) * ndtr(-to_mean1))

    def log_map_error(self) -> Real:
        """The log of `map_error`, for separations at which that underflows.

        Returns
        -------
        float or ndarray
            The natural logarithm.

        Examples
        --------
        >>> import gaussleak as gl
        >>> round(gl.BinaryGaussian(0.5, 0, 200, 1).log_map_error(), 1)
        -5005.5
        """
        to_mean0, to_mean1 = self._margins()
        with np.errstate(divide="ignore"):
            errors = np.log(self.p) + log_ndtr(-to_mean0), np.log1p(-self.p) + log_ndtr(-to_mean1)
        return plain(np.logaddexp(*errors))

    def _sibson(self, alpha: Real) -> Real:
        if not isinstance(alpha, float):
            checks.broadcast(**self.parameters, alpha=alpha)
        return two_gaussians.sibson(self.p, self.separation, alpha)

    def sibson_max_approximation(self, alpha: ArrayLike, *, base: float = math.e) -> Real:
        """The paper's approximation (38) to `sibson`: the larger weighted density stands for both.

        Parameters
        ----------
        alpha : float or array_like
            The order, above 1.
        base : float, default e
            The base of the logarithm; 2 gives bits.

        Returns
        -------
        float or ndarray
            A lower bound on the information, which goes negative at small separations.

        Examples
        --------
        >>> import gaussleak as gl
        >>> round(gl.BinaryGaussian(0.5, 0, 2, 1).sibson_max_approximation(20), 4)
        0.5113
        """
        order = checks.numbers("alpha", alpha, "above 1 for this approximation", lambda v: v > 1)
        checks.broadcast(**self.parameters, alpha=order)
        to_mean0, to_mean1 = self._margins(order)
        total = self.p ** (1 / order) * ndtr(to_mean0) + (1 - self.p) ** (1 / order) * ndtr(to_mean1)
        return plain(np.log(total) / (1 - 1 / order) / nats_per_unit(base))

    def sibson_precise(self, alpha: float, digits: int = 50, *, base: float = math.e) -> mpf:
        """`sibson` to any number of digits, for a single model.

        The parameters count as the binary floats that they are: 0.3 is 0.299999999999999988...

        Parameters
        ----------
        alpha : float
            The order, above 0.
        digits : int, default 50
            The number of significant digits, up to 10,000.
        base : float, default e
            The base of the logarithm; 2 gives bits.

        Returns
        -------
        mpmath.mpf
            The information, in nats by default.

        Examples
        --------
        >>> import gaussleak as gl
        >>> print(gl.BinaryGaussian(0.5, 0, 2, 1).sibson_precise(20, digits=30))
        0.511623711426853934969734160086
        """
        return self._sibson_precise(alpha, digits, base)

    def _sibson_precise(self, alpha: float, digits: int, base: float, *moves: float) -> mpf:
        """The same after shifts and noise (beta0, beta1, gamma), which enter without rounding."""
        from gaussleak.numerics import precise

        nats_per_unit(base)
        p, mu0, mu1, sigma = map(Fraction, self._scalars())
        beta0, beta1, gamma = map(Fraction, moves or (0, 0, 0))
        variance = sigma**2 + gamma**2
        classes = precise.Component(p, mu0 + beta0, variance), precise.Component(1 - p, mu1 - beta1, variance)
        return precise.sibson(classes, alpha, digits, base)

    def sample(self, n: int, *, rng: Seed = None) -> tuple[FloatArray, IntArray]:
        size, generator = (checks.count("n", n), *self.shape), checks.generator(rng)
        c = (generator.random(size) >= self.p).astype(np.intp)
        return generator.normal(np.where(c, self.mu1, self.mu0), self.sigma), self._labels(c)

    def _rows(self, x: ArrayLike) -> FloatArray:
        self._scalars()  # data follow a single model
        return super()._rows(x)

    def _scores(self, x: FloatArray, codes: IntArray) -> FloatArray:
        return (x - np.array([self.mu0, self.mu1])[codes]) / self.sigma

    def _values(self, scores: FloatArray, codes: IntArray) -> FloatArray:
        return np.array([self.mu0, self.mu1])[codes] + self.sigma * scores
