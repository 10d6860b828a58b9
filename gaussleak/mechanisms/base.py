"""What all mechanisms share: measures of their release, and the question put to their optimisers."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.models.measures import Measures
from gaussleak.numerics import checks
from gaussleak.numerics.arrays import FloatArray, IntArray, Real

METRICS = ("map", "maximal_leakage", "sibson", "mutual_information")


class Mechanism(Measures):
    """A rule that releases Z in place of X. Its measures are those of Z."""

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
