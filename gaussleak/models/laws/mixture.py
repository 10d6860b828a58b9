"""Any number of classes on the line, each with a law from scipy.stats."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed, freeze, show
from gaussleak.models.base import ContinuousModel
from gaussleak.models.binary import BinaryGaussian
from gaussleak.models.channel import Channel
from gaussleak.models.laws.cells import QuadratureCells
from gaussleak.models.laws.law import ScipyLaw
from gaussleak.models.measures import each_order
from gaussleak.models.mixture import MOST_CLASSES, GaussianMixture

# Beyond this normal score, a tail's probability has too few digits in the quadrature.
FAR_SCORE = 4.5


@dataclass(frozen=True, eq=False)
class Mixture(ContinuousModel):
    """Classes on the line: X given C = c follows `laws[c]`, and P(C = c) is `priors[c]`.

    The measures come from adaptive quadrature, and are good to about 1e-9 where SciPy's own functions are.
    The model unpacks as `priors, laws`.

    Parameters
    ----------
    priors : array_like of shape (classes,)
        The probability of each class.
    laws : sequence
        One law from scipy.stats for each class, continuous or discrete. It may be frozen, such as
        `stats.t(3)`, or new-style, such as `stats.Normal(mu=1, sigma=2)` or a `stats.Mixture`.

    Examples
    --------
    >>> import gaussleak as gl
    >>> from scipy import stats
    >>> model = gl.Mixture([0.5, 0.5], [stats.t(3, loc=-1), stats.t(3, loc=1)])
    >>> print(f"{model.map_accuracy():.4f} {model.mutual_information(base=2):.4f}")
    0.8045 0.3380
    """

    priors: Real
    laws: Sequence[Any]
    _laws: tuple[ScipyLaw, ...] = field(init=False)
    _widest_blur = 1e-3  # in a heavy tail, a step in the scores is a leap in the values

    def __post_init__(self) -> None:
        priors = checks.distribution("priors", self.priors)
        checks.count("the number of priors", len(priors), 1, MOST_CLASSES)
        if not np.iterable(self.laws) or len(laws := tuple(self.laws)) != len(priors):
            raise ValueError(f"laws must be a sequence with one law for each of the {len(priors)} priors")
        freeze(
            self,
            priors=priors,
            laws=laws,
            _laws=tuple(ScipyLaw(law, f"laws[{c}]") for c, law in enumerate(laws)),
        )

    def __iter__(self) -> Iterator[Any]:
        return iter((self.priors, self.laws))

    def __repr__(self) -> str:
        return f"Mixture(priors={show(self.priors)}, {len(self.laws)} laws)"

    @property
    def discrete(self) -> bool:
        """Whether some class has a discrete law."""
        return any(law.discrete for law in self._laws)

    @cached_property
    def _cells(self) -> QuadratureCells:
        return QuadratureCells.resolving(self._laws)

    def _channel(self, alpha: float | None) -> Channel:
        """The model on quadrature nodes that suit Sibson information of order α, or MAP accuracy for None."""
        return Channel(self.priors, self._cells.around_crossings(class_weights(self.priors, alpha)).points[1])

    def map_accuracy(self) -> float:
        return self._channel(None).map_accuracy()

    def _sibson(self, alpha: Real) -> Real:
        return each_order(lambda order: self._channel(order)._sibson(order), alpha)

    def densities(self, x: ArrayLike) -> FloatArray:
        """The density of each class.

        Parameters
        ----------
        x : array_like
            The points at which to evaluate it.

        Returns
        -------
        ndarray of shape (classes, *x.shape)
            The densities. A discrete class has none, and gets 0.

        Examples
        --------
        >>> import gaussleak as gl
        >>> from scipy import stats
        >>> gl.Mixture([0.5, 0.5], [stats.uniform(0, 2), stats.uniform(0, 4)]).densities(1)
        array([0.5 , 0.25])
        """
        points = np.asarray(checks.finite("x", x))
        return np.array([law.density(points) for law in self._laws])

    def sample(self, n: int, *, rng: Seed = None) -> tuple[FloatArray, IntArray]:
        generator = checks.generator(rng)
        c = generator.choice(len(self.priors), checks.count("n", n), p=self.priors)
        x = np.empty(len(c))
        for code in np.unique(c):
            x[c == code] = self._laws[code].draw(np.count_nonzero(c == code), generator)
        return x, c

    @cached_property
    def _own_cells(self) -> list[QuadratureCells]:
        """Cells for each law alone. Outside the far tails they stand in for SciPy, which can be slow."""
        return [QuadratureCells.resolving((law,)) for law in self._laws]

    def _scores(self, x: FloatArray, codes: IntArray) -> FloatArray:
        scores = np.empty(len(x))
        for code in np.unique(codes):
            law, values = self._laws[code], x[codes == code]
            found = ndtri(np.minimum(self._own_cells[code].cdf(values, 0), 1))
            for function, sign in (("cdf", 1), ("sf", -1)):
                far = sign * found < -FAR_SCORE
                found[far] = sign * ndtri(np.clip(law(function, values[far]), 0, 1))
            scores[codes == code] = found
        return scores

    def _values(self, scores: FloatArray, codes: IntArray) -> FloatArray:
        x = np.empty(len(scores))
        for code in np.unique(codes):
            law, own = self._laws[code], scores[codes == code]
            found = self._own_cells[code].quantiles(ndtr(own), 0)
            for function, far in (("ppf", own < -FAR_SCORE), ("isf", own > FAR_SCORE)):
                found[far] = law(function, ndtr(-abs(own[far])))
            x[codes == code] = found
        return x


def class_weights(priors: FloatArray, alpha: float | None) -> FloatArray:
    """The weights under which the largest density rules a measure: of order α, or MAP accuracy for None."""
    if alpha is None:
        return priors
    return np.where(priors > 0, (priors / priors.max()) ** (1 / alpha), 0)


def as_mixture(model: Mixture | GaussianMixture | BinaryGaussian) -> Mixture:
    """Any single model on the line as a `Mixture`."""
    if isinstance(model, Mixture):
        return model
    from scipy.stats import norm  # stats.Normal loses its parameters when it is pickled

    priors, means, sigmas = model.mixture if isinstance(model, BinaryGaussian) else model
    return Mixture(priors, [norm(mean, sigma) for mean, sigma in zip(means, sigmas, strict=True)])
