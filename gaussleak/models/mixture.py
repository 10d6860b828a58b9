"""Any number of Gaussian classes in one dimension."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed, freeze, show
from gaussleak.models.base import ContinuousModel, rows_to_fit
from gaussleak.models.measures import each_order, nats_per_unit
from gaussleak.numerics.envelope import Gaussians

if TYPE_CHECKING:
    from mpmath import mpf

MOST_CLASSES = 2000
# Floats cannot place points within a class that is narrower than this, beside the whole model.
WIDEST_IN_SIGMAS = 1e13


@dataclass(frozen=True, eq=False)
class GaussianMixture(ContinuousModel):
    """Any number of Gaussian classes on the line, each with its own mean and standard deviation.

    The model unpacks as `priors, means, sigmas`.

    Parameters
    ----------
    priors : array_like of shape (classes,)
        The probability of each class. There may be 2,000 classes.
    means : array_like of shape (classes,)
        The mean of each class.
    sigmas : float or array_like of shape (classes,)
        The standard deviation of each class, or one for all.

    Examples
    --------
    >>> import gaussleak as gl
    >>> model = gl.GaussianMixture([0.25, 0.25, 0.5], means=[0, 1, 3], sigmas=[1, 2, 0.5])
    >>> round(model.mutual_information(), 4)
    0.5307
    """

    priors: Real
    means: Real
    sigmas: Real

    def __post_init__(self) -> None:
        priors = checks.distribution("priors", self.priors)
        checks.count("the number of priors", len(priors), 1, MOST_CLASSES)
        means, sigmas = checks.finite("means", self.means), checks.positive("sigmas", self.sigmas)
        sigmas = sigmas if np.ndim(sigmas) else np.full(len(priors), sigmas)
        for name, values in (("means", means), ("sigmas", sigmas)):
            if np.shape(values) != priors.shape:
                raise ValueError(
                    f"{name} must have the shape of priors, {priors.shape}, got {np.shape(values)}"
                )
        if not np.ptp(means) + sigmas.max() <= WIDEST_IN_SIGMAS * sigmas.min():
            raise ValueError(f"means and sigmas must span at most {WIDEST_IN_SIGMAS:g} times the least sigma")
        freeze(self, priors=priors, means=means, sigmas=sigmas)

    @classmethod
    def fit(cls, x: ArrayLike, c: ArrayLike) -> GaussianMixture:
        """Estimate each class's prior, mean and standard deviation.

        The fitted model's own figures are estimates. Those of its mechanisms allow for the error of the fit.

        Parameters
        ----------
        x : array_like of shape (rows,)
            The values.
        c : array_like of shape (rows,)
            Labels of any type. The classes are numbered in sorted order.

        Returns
        -------
        GaussianMixture
            A model that remembers the labels as its `classes`.

        Examples
        --------
        >>> import gaussleak as gl
        >>> model = gl.GaussianMixture.fit([0, 1, 2, 5, 7, 9], [1, 1, 1, 2, 2, 2])
        >>> model.classes, model.means, model.sigmas
        ((1, 2), array([1., 7.]), array([1., 2.]))
        """
        values, labels, fitted = rows_to_fit(x, c, ndim=1, pooled=False)
        sizes = np.bincount(labels)
        groups = np.split(values[np.argsort(labels)], sizes.cumsum()[:-1])
        for label, group in enumerate(groups):
            if len(group) < 2 or np.ptp(group) == 0:
                index = np.argmax(labels == label)
                raise ValueError(f"x must vary within each class of c; it does not in that of index {index}")
        model = cls(sizes / len(values), [g.mean() for g in groups], [g.std(ddof=1) for g in groups])
        return model._with_fit(fitted)

    def __iter__(self) -> Iterator[FloatArray]:
        return self._unpacked(self.priors, self.means, self.sigmas)

    def __repr__(self) -> str:
        return "GaussianMixture(priors={}, means={}, sigmas={})".format(*map(show, self))

    def _present(self) -> Gaussians:
        """The classes of positive prior, in units of the narrowest one."""
        priors, means, sigmas = (values[self.priors > 0] for values in (self.priors, self.means, self.sigmas))
        narrowest = np.argmin(sigmas)
        unit = 2 ** np.floor(np.log2(sigmas[narrowest]))  # a power of two divides without rounding
        return Gaussians(priors, (means - means[narrowest]) / unit, sigmas / unit)

    def map_accuracy(self) -> float:
        return self._present().map_accuracy()

    def _sibson(self, alpha: Real) -> Real:
        return each_order(self._present().sibson, alpha)

    def sibson_precise(self, alpha: float, digits: int = 50, *, base: float = math.e) -> mpf:
        """`sibson` to any number of digits.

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
        >>> print(gl.GaussianMixture([0.5, 0.5], [0, 2], 1).sibson_precise(20, digits=30))
        0.511623711426853934969734160086
        """
        from gaussleak.numerics import precise

        nats_per_unit(base)
        exact = zip(*(map(Fraction, values) for values in self), strict=True)
        classes = [precise.Component(prior, mean, sigma**2) for prior, mean, sigma in exact]
        return precise.sibson(classes, alpha, digits, base)

    def sample(self, n: int, *, rng: Seed = None) -> tuple[FloatArray, IntArray]:
        generator = checks.generator(rng)
        c = generator.choice(len(self.priors), checks.count("n", n), p=self.priors)
        return generator.normal(self.means[c], self.sigmas[c]), self._labels(c)

    def _scores(self, x: FloatArray, codes: IntArray) -> FloatArray:
        return (x - self.means[codes]) / self.sigmas[codes]

    def _values(self, scores: FloatArray, codes: IntArray) -> FloatArray:
        return self.means[codes] + self.sigmas[codes] * scores
