"""An observation that comes from one of two laws, and shows which."""

from dataclasses import dataclass

import numpy as np
from scipy.special import exprel

from gaussleak.inputs.arrays import Real
from gaussleak.models.measures import Measures
from gaussleak.numerics.information import from_excess


@dataclass(frozen=True, eq=False)
class Either(Measures):
    """Z follows `second` with probability `share`, whatever the class, and `first` otherwise.

    The two laws have one prior and no outputs in common, so the integrals in the measures simply add.
    """

    first: Measures
    second: Measures
    share: float

    def _parts(self) -> list[tuple[float, Measures]]:
        return [part for part in ((1 - self.share, self.first), (self.share, self.second)) if part[0]]

    def map_accuracy(self) -> Real:
        """The probability that the best guess of C from Z is right."""
        return sum(weight * law.map_accuracy() for weight, law in self._parts())

    def _sibson(self, alpha: Real) -> Real:
        parts = [(weight, law._sibson(alpha)) for weight, law in self._parts()]
        # Counting from the least keeps the sum of exp((1 - 1/α) · nats) from underflowing at small orders.
        least = np.min([nats for _, nats in parts], axis=0)
        excess = sum(w * (nats - least) * exprel((1 - 1 / alpha) * (nats - least)) for w, nats in parts)
        return least + from_excess(excess, alpha)
