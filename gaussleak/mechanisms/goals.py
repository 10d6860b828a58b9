"""The arguments that all optimisers share: a model, and a budget or a target for a metric."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import Real
from gaussleak.mechanisms.allowance import unreachable, widened
from gaussleak.models.base import Model, unpacked_from
from gaussleak.models.measures import Measures

METRICS = ("map", "maximal_leakage", "sibson", "mutual_information")
ROUNDED_TO_A_CHANNEL = (
    "optimal_channel on the model rounded to a grid, as under 'Finite alphabets' in the docs"
)
# What a refusal offers in its place, for each kind of model.
OPTIMISERS = {
    "BinaryGaussian": "optimal_mechanism, optimal_noisy_affine or optimal_mixture",
    "GaussianMixture": "optimal_per_class for shifts and noise, or else optimal_mechanism or optimal_mixture",
    "MultivariateGaussian": "optimal_multivariate for shifts and noise, or else optimal_mechanism",
    "Mixture": f"optimal_mechanism or, for mutual and Sibson information, {ROUNDED_TO_A_CHANNEL}",
    "Channel": "optimal_channel",
    "BinaryModel": "optimal_binary or optimal_channel",
}
Result = TypeVar("Result", bound=Measures)


@dataclass(frozen=True)
class Goal:
    """The least leakage for a `budget`, or the least distortion for a `target`; the other is None.

    `alpha` is the order of Sibson information that the metric stands for, and None for MAP accuracy.
    """

    budget: Real
    target: Real
    alpha: float | None

    def measure(self, law: Measures) -> Real:
        """The metric's value for a model or mechanism."""
        return law.map_accuracy() if self.alpha is None else law.sibson(self.alpha)

    def single(self) -> float:
        """The budget or the target, for an optimiser that takes one at a time."""
        name, value = ("target", self.target) if self.budget is None else ("D", self.budget)
        if np.ndim(value):
            raise ValueError(
                f"{name} must be a single number, since this optimiser takes no arrays for this model; "
                f"call it in a loop, once for each {name}"
            )
        return float(value)


def check_goal(
    D: ArrayLike | None, target: ArrayLike | None, metric: str, alpha: float | None = None
) -> Goal:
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
        return Goal(checks.nonnegative("D", D), None, alpha)
    check = checks.probability if metric == "map" else checks.nonnegative
    return Goal(None, check("target", target), alpha)


def wrong_model(model: Any, kinds: tuple[type[Model], ...]) -> ValueError:
    """The refusal of a model that is none of the `kinds`, with what to use for it."""
    allowed, got = " or ".join(each.__name__ for each in kinds), type(model).__name__
    advice = f"; use {OPTIMISERS[got]}" if got in OPTIMISERS else ""
    return ValueError(f"model must be a {allowed}, got {got}{advice}")


def takes_model(
    kind: type[Model], *others: type[Model], tighten: bool = True
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Let `optimiser(model, ...)` also take the parameters of a `kind`, by position or name, for its model.

    A whole model must be a `kind` or one of the `others`. A fitted model stays one when unpacked with `*`.
    A target for a fitted model is lowered by the allowance that the mechanism will add to its figures, unless
    `tighten` is False, which leaves that to the optimiser.
    """
    names, kinds = list(inspect.signature(kind).parameters), (kind, *others)

    def decorate(optimiser: Callable[..., Result]) -> Callable[..., Result]:
        @wraps(optimiser)
        def optimise(*args: Any, **options: Any) -> Result:
            if "budget" in options:
                raise ValueError(f"{optimiser.__name__} takes the budget as D=, not budget=")
            if "model" in options and not args:
                model = options.pop("model")
            elif args and isinstance(args[0], Measures):
                model, args = args[0], args[1:]
            else:
                given = [*args[: len(names)], *(options.pop(n) for n in names[len(args) :] if n in options)]
                if len(given) < len(names):
                    raise ValueError(f"{optimiser.__name__} needs a model, or all of {', '.join(names)}")
                model, args = unpacked_from(given) or kind(*given), args[len(names) :]
            if not isinstance(model, kinds):
                raise wrong_model(model, kinds)
            if tighten and model.fitted and options.get("target") is not None:
                goal = check_goal(None, options["target"], options.get("metric", "map"), options.get("alpha"))
                options["target"] = _tightened(model, goal)
            return optimiser(model, *args, **options)

        return optimise

    return decorate


def _tightened(model: Model, goal: Goal) -> Real:
    """The target that a fitted model must meet for the true one to meet the goal's."""
    floor = model.priors.max() if goal.alpha is None else 0.0
    if np.any((least := widened(model, floor, goal.alpha)) > goal.target):
        raise unreachable(model, least)
    lowered = np.maximum(widened(model, goal.target, goal.alpha, -1) * (1 - 1e-12), floor)
    # A target that even the raw data meet costs nothing.
    return np.where(widened(model, goal.measure(model), goal.alpha) <= goal.target, goal.target, lowered)[()]
