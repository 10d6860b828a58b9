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
    """Z given C = 0 is N(mu0, sigma²), Z given C = 1 is N(mu1, sigma²), and p = P(C = 0).

    The arguments broadcast, and so does α in `sibson`. The model unpacks as `p, mu0, mu1, sigma`.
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
        """Estimate the prior, the class means and the pooled standard deviation from labels 0 and 1.

        The fitted model's figures are exact for that model, and only as good as its fit to the data.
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

        It is infinite where one class is always the best guess.
        """
        reach = self._margins()[0] * self.sigma
        return plain(self.mu0 + np.where(self.mu1 < self.mu0, -reach, reach))

    def map_accuracy(self) -> Real:
        """The probability that the best guess of C from Z is right, (119)."""
        return plain(np.maximum(1 - self.map_error(), np.maximum(self.p, 1 - self.p)))

    def map_error(self) -> Real:
        """One minus the MAP accuracy, with full relative accuracy down to 1e-300."""
        to_mean0, to_mean1 = self._margins()
        return plain(self.p * ndtr(-to_mean0) + (1 - self.p) * ndtr(-to_mean1))

    def log_map_error(self) -> Real:
        """The natural log of `map_error`, for separations at which that underflows."""
        to_mean0, to_mean1 = self._margins()
        with np.errstate(divide="ignore"):
            errors = np.log(self.p) + log_ndtr(-to_mean0), np.log1p(-self.p) + log_ndtr(-to_mean1)
        return plain(np.logaddexp(*errors))

    def _sibson(self, alpha: Real) -> Real:
        if not isinstance(alpha, float):
            checks.broadcast(**self.parameters, alpha=alpha)
        return two_gaussians.sibson(self.p, self.separation, alpha)

    def sibson_max_approximation(self, alpha: ArrayLike, *, base: float = math.e) -> Real:
        """The paper's approximation (38) to `sibson`, for α > 1: the larger weighted density stands for both.

        It is a lower bound, and goes negative at small separations.
        """
        order = checks.numbers("alpha", alpha, "above 1 for this approximation", lambda v: v > 1)
        checks.broadcast(**self.parameters, alpha=order)
        to_mean0, to_mean1 = self._margins(order)
        total = self.p ** (1 / order) * ndtr(to_mean0) + (1 - self.p) ** (1 / order) * ndtr(to_mean1)
        return plain(np.log(total) / (1 - 1 / order) / nats_per_unit(base))

    def sibson_precise(self, alpha: float, digits: int = 50, *, base: float = math.e) -> mpf:
        """`sibson` to `digits` significant digits, as an mpmath number, for a single model.

        The parameters count as the binary floats that they are: 0.3 is 0.299999999999999988...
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
        """Draw `n` values x and their labels c; each has shape `(n, *shape)`."""
        size, generator = (checks.count("n", n), *self.shape), checks.generator(rng)
        c = (generator.random(size) >= self.p).astype(np.intp)
        return generator.normal(np.where(c, self.mu1, self.mu0), self.sigma), self._labels(c)

    def _scores(self, x: FloatArray, codes: IntArray) -> FloatArray:
        _, mu0, mu1, sigma = self._scalars()
        return (x - np.array([mu0, mu1])[codes]) / sigma

    def _values(self, scores: FloatArray, codes: IntArray) -> FloatArray:
        return np.array([self.mu0, self.mu1])[codes] + self.sigma * scores
