"""The limit for every kind of model."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import freeze
from gaussleak.mechanisms.goals import ROUNDED_TO_A_CHANNEL, Goal, check_goal, takes_model
from gaussleak.mechanisms.limit.base import EXACT_METRICS, POWERS, LimitMechanism, LimitProblem
from gaussleak.mechanisms.limit.curve import one_by_one
from gaussleak.mechanisms.limit.gaussian import for_two_gaussians
from gaussleak.models.base import Model
from gaussleak.models.binary import BinaryGaussian
from gaussleak.models.channel import Channel
from gaussleak.models.laws import Mixture
from gaussleak.models.mixture import GaussianMixture
from gaussleak.models.multivariate import MultivariateGaussian

MODELS = (BinaryGaussian, GaussianMixture, Mixture, MultivariateGaussian, Channel)


@takes_model(*MODELS)
def optimal_mechanism(
    model: Model,
    D: ArrayLike | None = None,
    *,
    target: ArrayLike | None = None,
    metric: str = "map",
    sees_label: bool = True,
    cost: str | ArrayLike = "squared",
) -> Any:
    """The mechanism that leaks least within a budget, or costs least for a target, among all mechanisms.

    No mechanism of the same distortion gets below `map_accuracy() - gap`, or `maximal_leakage() - gap`.
    The gap is 0 for two Gaussians of one variance, and about 1e-6 for any two continuous laws on the line.
    Without the label or with more classes it is usually below 1e-4, and in many dimensions below 0.01.

    Parameters
    ----------
    model : BinaryGaussian, GaussianMixture, Mixture, MultivariateGaussian or Channel
        The law of X given C. The four numbers `p, mu0, mu1, sigma` may stand in for a `BinaryGaussian`.
    D : float or array_like, optional
        The budget for the mean cost. What full privacy does not need is left unspent. An array gives a curve,
        except for a `Channel`.
    target : float or array_like, optional
        In place of `D`: the highest value of the metric to allow. A target within 1e-7 of a blind guess is
        met to 1e-7.
    metric : {"map", "maximal_leakage"}
        The best attacker's accuracy, or maximal leakage in nats. Each has its own optimum, unless the classes
        are equally likely.
    sees_label : bool, default True
        False gives the best mechanism that can be applied where the label is unknown.
    cost : {"squared", "absolute"} or array_like
        (Z - X)², summed over the columns, or, for one column, `|Z - X|`. A `Channel`'s symbols count as
        the numbers 0, 1, 2 and so on; it also takes a matrix `cost[x, z]`.

    Returns
    -------
    LimitMechanism
        The mechanism, or a `ChannelMechanism` for a `Channel`.

    Examples
    --------
    >>> import gaussleak as gl
    >>> from scipy import stats
    >>> gl.optimal_mechanism(gl.BinaryGaussian(0.5, -3, 3, 1), D=1)
    LimitMechanism(interval=(-2.46338, 2.46338), distortion=1, map_accuracy=0.852117)
    >>> heavy = gl.Mixture([0.5, 0.5], [stats.t(3, loc=-1), stats.t(3, loc=1)])
    >>> gl.optimal_mechanism(heavy, D=[0, 0.1, 1]).map_accuracy().round(4)
    array([0.8045, 0.6678, 0.5   ])
    >>> round(gl.optimal_mechanism(heavy, target=0.7, sees_label=False).distortion, 2)
    0.19
    """
    if metric in ("sibson", "mutual_information", "pointwise_maximal_leakage"):
        other = "optimal_channel" if isinstance(model, Channel) else ROUNDED_TO_A_CHANNEL
        if metric != "pointwise_maximal_leakage" and isinstance(model, BinaryGaussian | GaussianMixture):
            other = "optimal_mixture"
        if metric != "pointwise_maximal_leakage" and isinstance(model, MultivariateGaussian):
            other = "optimal_multivariate, the best shift with noise"
        raise ValueError(f"optimal_mechanism has no exact limit for metric={metric!r}; use {other}")
    goal = check_goal(D, target, checks.choice("metric", metric, EXACT_METRICS))
    sees_label = checks.flag("sees_label", sees_label)
    if isinstance(model, Channel):
        return _for_a_channel(model, goal, metric, sees_label, cost)
    return _solved(LimitProblem(model, metric, checks.choice("cost", cost, tuple(POWERS)), sees_label), goal)


def _solved(problem: LimitProblem, goal: Goal) -> LimitMechanism:
    """The solvers load on first use, since the closed form needs none of their libraries."""
    model, rules = problem.model, (problem.metric, problem.cost, problem.sees_label)
    if isinstance(model, BinaryGaussian):
        if problem.sees_label and problem.cost == "squared":
            return for_two_gaussians(problem, goal)
        if model.shape:
            raise ValueError(
                "model must have a single value of each parameter, for this cost or without the label"
            )
    if goal.budget is None and problem.metric == "map" and np.any(goal.target < model.priors.max() - 1e-15):
        raise ValueError(
            f"target must be at least {model.priors.max():.6g}, the accuracy of always guessing the "
            f"likeliest class, got {np.min(goal.target)}"
        )
    if not isinstance(model, MultivariateGaussian):
        from gaussleak.mechanisms.limit.line.optimal import LineProblem, for_the_line

        return for_the_line(LineProblem(model, *rules), goal)
    if problem.cost != "squared" and len(model.mu0) > 1:
        raise ValueError(f"cost must be 'squared' for a model of several columns, got {problem.cost!r}")
    from gaussleak.mechanisms.limit.correlated.optimal import CorrelatedProblem, for_correlated

    correlated = CorrelatedProblem(model, *rules)
    return one_by_one(correlated, goal, lambda single: for_correlated(correlated, single, _solved))


def _for_a_channel(model: Channel, goal: Goal, metric: str, sees_label: bool, cost: Any) -> Any:
    from gaussleak.mechanisms.finite import optimal_channel

    cost = cost_matrix(model, cost)
    best = optimal_channel(model, cost, goal.budget, target=goal.target, metric=metric, sees_label=sees_label)
    if goal.budget is None:
        # For a target, that gap is in distortion. Here it is always in the metric.
        other = optimal_channel(model, cost, best.distortion, metric=metric, sees_label=sees_label)
        freeze(
            best := copy.copy(best), gap=max(goal.measure(best) - goal.measure(other) + (other.gap or 0), 0.0)
        )
    return best


def cost_matrix(model: Channel, cost: Any) -> Any:
    """A cost that may be given by name, as `optimal_channel` takes it."""
    if not isinstance(cost, str):
        return cost
    symbols = np.arange(model.matrix.shape[1], dtype=float)
    return abs(symbols[:, None] - symbols) ** POWERS[checks.choice("cost", cost, tuple(POWERS))]
