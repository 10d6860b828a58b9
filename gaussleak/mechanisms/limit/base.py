"""What the best mechanisms for all continuous models share."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, Real, Seed, plain, show
from gaussleak.mechanisms.continuous import ContinuousMechanism
from gaussleak.models.base import Model
from gaussleak.models.measures import Measures, each_order

EXACT_METRICS = ("map", "maximal_leakage")
POWERS = {"squared": 2, "absolute": 1}


@dataclass(frozen=True, eq=False)
class LimitProblem:
    """A model, the metric to keep low, and the rules for the mechanism.

    Both metrics are set by the vulnerability ∫ max_c w_c·P(z|c) dz. With the priors as weights it is the MAP
    accuracy, and with weights of 1 its log is the maximal leakage.
    """

    model: Any
    metric: str
    cost: str
    sees_label: bool

    @property
    def power(self) -> int:
        return POWERS[self.cost]

    @cached_property
    def weights(self) -> FloatArray:
        return self.model.priors if self.metric == "map" else np.sign(self.model.priors)

    @cached_property
    def meeting(self) -> FloatArray:
        """For two classes: a pair (x0, x1) is released most cheaply at `meeting @ (x0, x1)`."""
        prices = self._prices
        return prices / prices.sum() if self.power == 2 else (1 + np.sign(prices - prices[::-1])) / 2

    @property
    def unit(self) -> float:
        """For two classes: a unit of overlap costs `unit`·|x1 - x0|^power."""
        return float(self._prices @ self.meeting[::-1] ** self.power)

    @property
    def _prices(self) -> FloatArray:
        return self.model.priors[self.weights > 0] / self.weights[self.weights > 0]

    def measure(self, law: Measures) -> Real:
        """The metric's value for a model or mechanism."""
        return law.map_accuracy() if self.metric == "map" else law.maximal_leakage()

    def level(self, vulnerability: Real) -> Real:
        """The metric's value for a vulnerability, which is never below that of a blind guess."""
        bounded = np.clip(vulnerability, self.weights.max(), self.weights.sum())
        return plain(bounded if self.metric == "map" else np.log(bounded))

    def vulnerability(self, level: Real) -> Real:
        return level if self.metric == "map" else np.exp(np.minimum(level, 100))


class LimitMechanism(ContinuousMechanism):
    """The best mechanism for one metric, as `optimal_mechanism` returns it.

    All four measures are those of this mechanism's release, but only `metric` is at its limit. If it was
    asked for an array of budgets or targets, each figure is an array, and, but for the closed form, indexing
    gives one mechanism. Where they apply, `interval`, `intervals` or `grid` say which values move.

    Attributes
    ----------
    model : Model
        The law of X given C.
    metric : str
        "map" or "maximal_leakage".
    cost : str
        "squared" or "absolute".
    sees_label : bool
        Whether `privatize` needs the labels.
    distortion : float
        The mean cost that is spent: the budget, or the cost of full privacy if that is less.
    gap : float
        No mechanism of the same cost, distortion and `sees_label` gets more than this below the metric.
    released : Model
        The law of Z given C.

    Examples
    --------
    >>> import gaussleak as gl
    >>> best = gl.optimal_mechanism(gl.GaussianMixture([0.5, 0.5], [-3, 3], [2, 1]), D=1)
    >>> print(f"{best.map_accuracy():.4f}", best.gap < 1e-5)
    0.8012 True
    """

    if TYPE_CHECKING:  # read-only, so that a field or a property may supply each

        @property
        def _problem(self) -> LimitProblem: ...

        @property
        def _lower_bound(self) -> Real: ...

    @property
    def model(self) -> Any:
        """The law of X given C."""
        return self._problem.model

    @property
    def metric(self) -> str:
        """The metric that is at its limit."""
        return self._problem.metric

    @property
    def cost(self) -> str:
        """How a change is charged."""
        return self._problem.cost

    @property
    def sees_label(self) -> bool:
        """Whether `privatize` needs the labels."""
        return self._problem.sees_label

    @property
    def gap(self) -> Real:
        """A bound on the distance from the least that any mechanism leaks at this distortion."""
        return plain(np.maximum(self._problem.measure(self) - self._lower_bound, 0))

    def _details(self) -> str:
        return ""

    def __repr__(self) -> str:
        name = "map_accuracy" if self.metric == "map" else self.metric
        return (
            f"LimitMechanism({self._details()}distortion={show(self.distortion)}, "
            f"{name}={show(self._problem.measure(self))})"
        )


class ComputedMechanism(LimitMechanism):
    """A mechanism whose measures are those of a simpler model, such as a finite channel."""

    @abstractmethod
    def _equivalent(self, alpha: float | None) -> Measures:
        """A model that has the release's Sibson information of order α, or its MAP accuracy for None."""

    @property
    def released(self) -> Release:
        """The law of Z given C."""
        return Release(self)


@dataclass(frozen=True, eq=False)
class Release(Model):
    """The law of what a mechanism releases from its own model."""

    mechanism: ComputedMechanism

    @property
    def priors(self) -> Real:
        return self.mechanism.model.priors

    @property
    def classes(self) -> tuple[Any, ...]:
        return tuple(self.mechanism.model.classes)

    def map_accuracy(self) -> Real:
        return self.mechanism._equivalent(None).map_accuracy()

    def _sibson(self, alpha: Real) -> Real:
        return each_order(lambda order: self.mechanism._equivalent(order)._sibson(order), alpha)

    def sample(self, n: int, *, rng: Seed = None) -> tuple[FloatArray, Any]:
        generator = checks.generator(rng)
        x, c = self.mechanism.model.sample(n, rng=generator)
        return self.mechanism.privatize(x, c, rng=generator, guard=False), c
