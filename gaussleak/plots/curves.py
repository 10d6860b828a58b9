"""Privacy against distortion."""

import math
from collections.abc import Mapping
from itertools import cycle, zip_longest
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from gaussleak.inputs.arrays import Seed
from gaussleak.mechanisms.base import ExactMechanism
from gaussleak.mechanisms.curves import curves, lower_bound_between
from gaussleak.mechanisms.evaluate import Evaluation, evaluate
from gaussleak.mechanisms.evaluate.simulation import single_model
from gaussleak.mechanisms.goals import Goal, check_goal
from gaussleak.mechanisms.limit.optimal import cost_matrix
from gaussleak.models.channel import Channel
from gaussleak.models.laws.mixture import as_mixture
from gaussleak.models.measures import nats_per_unit
from gaussleak.models.multivariate import MultivariateGaussian
from gaussleak.plots.figures import COLOURS, axes_or_new, legend_above

STYLES: dict[str, dict[str, Any]] = {
    "affine": {"label": "Best shift", "color": COLOURS[0], "linestyle": "--"},
    "noisy": {"label": "Best shift with noise", "color": COLOURS[1], "linestyle": "-."},
    "limit": {"label": "Best of all", "color": "black"},
    "grid": {"label": "Best on a grid", "color": "black", "marker": "."},
}
METRIC_NAMES = {
    "map": "MAP accuracy",
    "maximal_leakage": "Maximal leakage ({unit})",
    "mutual_information": "Mutual information ({unit})",
    "sibson": "Sibson information, order {alpha:g} ({unit})",
}
COST_NAMES = {"squared": "Distortion E(Z − X)²", "absolute": "Distortion E|Z − X|"}


def tradeoff(
    model: Any,
    budgets: ArrayLike | None = None,
    *,
    metric: str = "map",
    alpha: float | None = None,
    base: float = math.e,
    sees_label: bool = True,
    cost: str | ArrayLike = "squared",
    mechanisms: Mapping[str, Any] | None = None,
    rng: Seed = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a model's optima against the budget, and shade what no mechanism can reach, where that is known.

    The limit is known in "map" and "maximal_leakage", and for a `Channel` in every metric. Otherwise nothing
    is shaded, and the curves are the best of a family: shifts and noise, or for a `GaussianMixture`, such as
    the `.mixture` of a `BinaryGaussian`, the mechanisms of `optimal_mixture`, which come close to the limit.

    Parameters
    ----------
    model : BinaryGaussian, GaussianMixture, Mixture, MultivariateGaussian or Channel
        The law of X given C.
    budgets : array_like, optional
        The default runs from 0 to full privacy. Straight lines join the budgets. The shading is a lower bound
        between them too, so few budgets leave a gap above it.
    metric, alpha
        As in `optimal_affine`. A `Mixture` takes only "map" and "maximal_leakage".
    base : float, default e
        The base of the logarithm for information; 2 gives bits.
    sees_label, cost
        As in `optimal_mechanism`.
    mechanisms : mapping, optional
        Points to add, by name. Each entry is a mechanism, a function of (x, c), an `Evaluation`, or a list of
        them. One that is not exact for `model` goes through `evaluate`, and gets bars of two standard errors.
        An `Evaluation` must be of the same model and cost.
    rng : int or numpy.random.Generator, optional
        A seed for `evaluate`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure, one journal column wide.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import gaussleak as gl
    >>> model = gl.BinaryGaussian(0.5, -3, 3, 1)
    >>> mine = {"Clipping": lambda x, c: x.clip(-2, 2)}
    >>> ax = gl.plots.tradeoff(model, metric="maximal_leakage", base=2, mechanisms=mine)
    >>> ax.get_ylabel()
    'Maximal leakage (bits)'
    """
    goal, unit = check_goal(0, None, metric, alpha), nats_per_unit(base) ** (metric != "map")
    if not isinstance(mechanisms, Mapping | None):
        raise ValueError(f"mechanisms must map names to mechanisms, got {type(mechanisms).__name__}")
    budgets, values, converse = curves(
        single_model(model), budgets, metric=metric, alpha=alpha, sees_label=sees_label, cost=cost
    )
    points = {
        name: np.array(
            [
                _point(name, each, model, goal, cost, rng)
                for each in (given if isinstance(given, list | tuple) else [given])
            ]
        ).reshape(-1, 3)
        for name, given in (mechanisms or {}).items()
    }
    ax = axes_or_new(ax)
    for name, curve in values.items():
        style = STYLES[name]
        if name == "limit" and converse is not None and np.max(curve - converse, initial=0) > 1e-3:
            style = style | {"label": "Best found"}
        ax.plot(budgets, curve / unit, linewidth=1.2, **style)
    if converse is not None:
        floor = model.priors.max() if metric == "map" else 0
        label = "Out of reach" if sees_label else "Out of reach without the label"
        finer, bound = lower_bound_between(budgets, values["limit"], converse)
        top = np.maximum(bound, floor) / unit
        ax.fill_between(finer, floor, top, step="pre", color="0.88", linewidth=0, label=label)
    for (name, rows), colour, marker in zip(points.items(), cycle(COLOURS[2:]), cycle("os^Dv")):
        x, y, error = rows.T
        ax.vlines(x, (y - 2 * error) / unit, (y + 2 * error) / unit, color=colour, linewidth=0.8)
        ax.plot(x, y / unit, marker, color=colour, markersize=4, clip_on=False, label=str(name))
    units = {math.e: "nats", 2: "bits"}.get(base, f"base {base:g}")
    ax.set_xlabel(COST_NAMES[cost] if isinstance(cost, str) else "Distortion")
    ax.set_ylabel(METRIC_NAMES[metric].format(alpha=alpha, unit=units))
    ax.margins(x=0)
    legend_above(ax)
    return ax


def _point(
    name: str, mechanism: Any, model: Any, goal: Goal, cost: Any, rng: Seed
) -> tuple[float, float, float]:
    """A mechanism's distortion, its value of the metric, and the standard error of that."""
    own = isinstance(mechanism, ExactMechanism) and getattr(mechanism, "model", None) is model
    if (
        own
        and np.array_equal(getattr(mechanism, "cost", "squared"), cost)
        and not np.ndim(mechanism.distortion)
    ):
        return mechanism.distortion, goal.measure(mechanism.released), 0.0
    found = mechanism if isinstance(mechanism, Evaluation) else evaluate(mechanism, model, cost=cost, rng=rng)
    if not _same_law(found.model, model):
        raise ValueError(
            f"mechanisms[{name!r}] is an Evaluation of another model, {found.model!r}; "
            "give the mechanism itself, or evaluate it on the model that is drawn"
        )
    costs = [cost_matrix(model, each) if isinstance(model, Channel) else each for each in (found.cost, cost)]
    if not np.array_equal(*costs):
        raise ValueError(
            f"mechanisms[{name!r}] is an Evaluation under another cost; "
            "give the mechanism itself, or pass the same cost= to evaluate and to tradeoff"
        )
    if goal.alpha is None:
        return found.distortion, found.map_accuracy, found.map_accuracy_error
    return found.distortion, found.sibson(goal.alpha), found.sibson_error(goal.alpha)


def _same_law(first: Any, second: Any) -> bool:
    """Whether two models describe the same data, even if they were built apart or are of different kinds."""
    return first is second or all(
        np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=1e-12, atol=0)
        for a, b in zip_longest(_description(first), _description(second), fillvalue=np.nan)
    )


def _description(model: Any) -> list[Any]:
    """A model's parameters or, on the line, its priors and each class's percentiles."""
    if isinstance(model, Channel):
        return [model.prior, model.matrix]
    if isinstance(model, MultivariateGaussian):
        return list(model)
    mixture = as_mixture(model)
    return [mixture.priors, *(law("ppf", np.linspace(0.005, 0.995, 100)) for law in mixture._laws)]
