"""What all mechanisms share: measures of their release, and the question put to their optimisers."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed
from gaussleak.models.measures import Measures

METRICS = ("map", "maximal_leakage", "sibson", "mutual_information")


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


@dataclass(frozen=True)
class Question:
    """The least leakage for a `budget`, or the least distortion for a `target`; the other is None.

    `alpha` is the order of Sibson information that the metric stands for, and None for MAP accuracy.
    """

    budget: Real
    target: Real
    alpha: float | None

    def measure(self, law: Measures) -> Real:
        """The metric's value for a model or mechanism."""
        return law.map_accuracy() if self.alpha is None else law.sibson(self.alpha)


def ask(D: ArrayLike | None, target: ArrayLike | None, metric: str, alpha: float | None = None) -> Question:
    """Check the arguments that every optimiser takes."""
    if (D is None) == (target is None):
        raise ValueError("give exactly one of D (a distortion budget) and target (a level of the metric)")
    if (checks.choice("metric", metric, METRICS) == "sibson") != (alpha is not None):
        raise ValueError(f"alpha goes with metric='sibson' and no other, got {metric=} and {alpha=}")
    if alpha is None:
        alpha = {"maximal_leakage": math.inf, "mutual_information": 1.0}.get(metric)
    else:
        alpha = checks.scalar("alpha", checks.order(alpha))
    if target is None:
        return Question(checks.nonnegative("D", D), None, alpha)
    check = checks.probability if metric == "map" else checks.nonnegative
    return Question(None, check("target", target), alpha)
