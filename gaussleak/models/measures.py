"""The four questions that every model and every mechanism answers."""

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
    """

    @abstractmethod
    def map_accuracy(self) -> Real:
        """The probability that the best guess of C from Z is right."""

    @abstractmethod
    def _sibson(self, alpha: Real) -> Real:
        """Sibson information in nats, for checked orders in (0, ∞], 1 and ∞ included."""

    def sibson(self, alpha: ArrayLike, *, base: float = math.e) -> Real:
        """Sibson information of order α in (0, ∞]: α/(α-1) · log ∫ (Σ_c P(c) P(z|c)^α)^(1/α) dz."""
        return plain(self._sibson(checks.order(alpha)) / nats_per_unit(base))

    def maximal_leakage(self, *, base: float = math.e) -> Real:
        """log ∫ max_c P(z|c) dz over the classes of positive prior: Sibson information of order ∞."""
        return self.sibson(math.inf, base=base)

    def mutual_information(self, *, base: float = math.e) -> Real:
        """Shannon's I(C; Z): Sibson information of order 1."""
        return self.sibson(1.0, base=base)
