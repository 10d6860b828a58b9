"""What all mechanisms share: measures of their release, and the question put to their optimisers."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed
from gaussleak.mechanisms.goals import METRICS as METRICS
from gaussleak.mechanisms.goals import Goal, check_goal
from gaussleak.models.measures import Measures


class Mechanism(ABC):
    """A rule that releases Z in place of X."""

    if TYPE_CHECKING:  # read-only, so that a field or a property may supply each

        @property
        def distortion(self) -> Real: ...

        @property
        def sees_label(self) -> bool: ...

    else:
        distortion: Real
        sees_label: bool

    @abstractmethod
    def privatize(self, x: Any, c: Any = None, *, rng: Seed = None) -> Any:
        """Release `x`, whose labels are `c`. They may be left out unless `sees_label`."""


class ExactMechanism(Mechanism, Measures):
    """A mechanism whose release has a known law. Its measures are those of that law."""

    @property
    @abstractmethod
    def released(self) -> Measures:
        """The law of Z given C."""

    def map_accuracy(self) -> Real:
        """The probability that the best guess of C from the release is right."""
        return self.released.map_accuracy()

    def _sibson(self, alpha: Real) -> Real:
        return self.released._sibson(alpha)


def labelled(x: ArrayLike, c: ArrayLike, classes: int = 2) -> tuple[FloatArray, IntArray]:
    """Check the values and labels given to `privatize`, which share one shape, and flatten them."""
    values = np.asarray(checks.finite("x", x))
    return values.ravel(), checks.labels("c", c, classes, values.shape).ravel()


Question, ask = Goal, check_goal
