"""The four measures of every model and every exact mechanism."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import Real, plain


def nats_per_unit(base: float) -> float:
    """How many nats make one unit of information in the given base of the logarithm."""
    base = checks.numbers("base", base, "finite and above 1", lambda v: (v > 1) & (v < math.inf))
    return math.log(base if isinstance(base, float) else checks.scalar("base", base))


def each_order(nats: Callable[[float], float], alpha: Real) -> Real:
    """Apply a measure that takes one order at a time to an order or an array of orders."""
    return plain(np.reshape([nats(float(order)) for order in np.ravel(alpha)], np.shape(alpha)))


class Measures(ABC):
    """What an observation Z gives away about the private label C.

    Every figure is exact for the stated law. Information is in nats; pass `base=2` for bits.

    Examples
    --------
    >>> import gaussleak as gl
    >>> model = gl.BinaryGaussian(0.5, 0, 2, 1)
    >>> print(f"{model.map_accuracy():.3f} {model.mutual_information(base=2):.3f}")
    0.841 0.486
    """

    @abstractmethod
    def map_accuracy(self) -> Real:
        """The probability that the best guess of C from Z is right: ∫ max_c P(c) P(z|c) dz.

        Returns
        -------
        float or ndarray
            The accuracy, which is at least the largest prior.

        Examples
        --------
        >>> import gaussleak as gl
        >>> round(gl.BinaryGaussian(0.5, 0, 2, 1).map_accuracy(), 4)
        0.8413
        """

    @abstractmethod
    def _sibson(self, alpha: Real) -> Real:
        """Sibson information in nats, for checked orders in (0, ∞], 1 and ∞ included."""

    def sibson(self, alpha: ArrayLike, *, base: float = math.e) -> Real:
        """Sibson information of order α: α/(α-1) · log ∫ (Σ_c P(c) P(z|c)^α)^(1/α) dz.

        Parameters
        ----------
        alpha : float or array_like
            The order, above 0. Order 1 is mutual information, and infinity is maximal leakage.
        base : float, default e
            The base of the logarithm; 2 gives bits.

        Returns
        -------
        float or ndarray
            The information, in nats by default.

        Examples
        --------
        >>> import gaussleak as gl
        >>> gl.BinaryGaussian(0.5, 0, 2, 1).sibson([1, 20]).round(4)
        array([0.3368, 0.5116])
        """
        return plain(self._sibson(checks.order(alpha)) / nats_per_unit(base))

    def maximal_leakage(self, *, base: float = math.e) -> Real:
        """log ∫ max_c P(z|c) dz over the classes of positive prior: Sibson information of order ∞.

        Parameters
        ----------
        base : float, default e
            The base of the logarithm; 2 gives bits.

        Returns
        -------
        float or ndarray
            The information, in nats by default.

        Examples
        --------
        >>> import gaussleak as gl
        >>> round(gl.BinaryGaussian(0.5, 0, 2, 1).maximal_leakage(), 4)
        0.5204
        """
        return self.sibson(math.inf, base=base)

    def mutual_information(self, *, base: float = math.e) -> Real:
        """Shannon's I(C; Z): Sibson information of order 1.

        Parameters
        ----------
        base : float, default e
            The base of the logarithm; 2 gives bits.

        Returns
        -------
        float or ndarray
            The information, in nats by default.

        Examples
        --------
        >>> import gaussleak as gl
        >>> round(gl.BinaryGaussian(0.5, 0, 2, 1).mutual_information(base=2), 4)
        0.4859
        """
        return self.sibson(1.0, base=base)
