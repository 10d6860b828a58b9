"""The best mechanisms for an array of budgets or targets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed
from gaussleak.mechanisms.goals import Goal
from gaussleak.mechanisms.limit.base import LimitMechanism, LimitProblem
from gaussleak.models.base import Model


@dataclass(frozen=True, eq=False, repr=False)
class Curve(LimitMechanism):
    """The best mechanisms for an array of budgets or targets. Indexing gives one of them.

    `levels` holds the metric's values, and `members` the mechanisms in flat order.
    """

    _problem: LimitProblem
    distortion: FloatArray
    levels: FloatArray
    members: Sequence[LimitMechanism]

    def __getitem__(self, index: Any) -> LimitMechanism:
        return self.members[int(np.arange(self.levels.size).reshape(self.levels.shape)[index])]

    def each(self, figure: Callable[[int], Real]) -> FloatArray:
        return np.reshape([figure(i) for i in range(self.levels.size)], self.levels.shape)

    @cached_property
    def _lower_bound(self) -> FloatArray:
        return self.each(lambda i: self.members[i]._lower_bound)

    @property
    def released(self) -> CurveRelease:
        """The laws of Z given C."""
        return CurveRelease(self)

    def _move(self, x: FloatArray, codes: IntArray, rng: np.random.Generator) -> FloatArray:
        raise ValueError("this needs a single budget; index the mechanisms to pick one")


@dataclass(frozen=True, eq=False)
class CurveRelease(Model):
    """The laws of the releases along a `Curve`."""

    curve: Curve

    @property
    def priors(self) -> Real:
        return self.curve.model.priors

    def map_accuracy(self) -> Real:
        if self.curve.metric == "map":
            return self.curve.levels.copy()
        return self.curve.each(lambda i: self.curve.members[i].released.map_accuracy())

    def _sibson(self, alpha: Real) -> Real:
        levels = self.curve.levels
        checks.broadcast(budgets=levels, alpha=alpha)

        def nats(i: int, order: float) -> float:
            known = order == np.inf and self.curve.metric == "maximal_leakage"
            return float(levels.flat[i] if known else self.curve.members[i].released._sibson(order))

        return np.vectorize(nats, otypes=[float])(np.arange(levels.size).reshape(levels.shape), alpha)

    def sample(self, n: int, *, rng: Seed = None) -> tuple[Any, Any]:
        raise ValueError("this needs a single budget; index the mechanisms to pick one")


def one_by_one(problem: LimitProblem, goal: Goal, solve: Callable[[Goal], LimitMechanism]) -> LimitMechanism:
    """The mechanism for a single goal, or the curve of them for an array."""
    name = "target" if goal.budget is None else "budget"
    if not (shape := np.shape(asked := getattr(goal, name))):
        return solve(goal)
    members = [solve(replace(goal, **{name: float(value)})) for value in asked.flat]
    spent, levels = (
        [each.distortion for each in members],
        [problem.measure(each.released) for each in members],
    )
    return Curve(problem, np.reshape(spent, shape), np.reshape(levels, shape), members)
