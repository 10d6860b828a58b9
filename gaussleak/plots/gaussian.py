"""Gaussian models: densities before and after a mechanism, and privacy against distortion."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray
from gaussleak.mechanisms.affine import AffineMechanism
from gaussleak.mechanisms.curves import curves
from gaussleak.mechanisms.limit import LimitMechanism
from gaussleak.models.binary import BinaryGaussian
from gaussleak.models.mixture import GaussianMixture
from gaussleak.numerics import normal
from gaussleak.plots.figures import axes_or_new

CURVES: dict[str, dict[str, Any]] = {
    "affine": {"label": "Best shift", "color": "#0072B2", "linestyle": "--"},
    "noisy": {"label": "Best shift with noise", "color": "#D55E00", "linestyle": "-."},
    "limit": {"label": "Best of all mechanisms", "color": "black", "linestyle": "-"},
    "grid": {"label": "Best mechanism on a grid", "color": "black", "marker": "."},
}
AXIS_LABELS = {
    "map": "MAP accuracy",
    "maximal_leakage": "Maximal leakage (nats)",
    "mutual_information": "Mutual information (nats)",
    "sibson": "Sibson information of order {alpha:g} (nats)",
}
CLASS_COLOURS = ("#0072B2", "#D55E00")


def tradeoff(
    model: BinaryGaussian | GaussianMixture,
    budgets: ArrayLike | None = None,
    *,
    metric: str = "map",
    alpha: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the exact affine, noisy and limit curves, and shade the region that no mechanism can reach.

    `metric` and `alpha` are as in `optimal_affine`; the limit is known for "map" and "maximal_leakage". For a
    `GaussianMixture` the one curve is that of `optimal_mixture`, in any metric. The budgets default to the
    range from 0 to full privacy.
    """
    budgets, values = curves(model, budgets, metric=metric, alpha=alpha)
    ax = axes_or_new(ax)
    for name, curve in values.items():
        ax.plot(budgets, curve, **CURVES[name])
    if isinstance(model, BinaryGaussian) and "limit" in values:
        floor = max(model.p, 1 - model.p) if metric == "map" else 0
        ax.fill_between(budgets, floor, values["limit"], color="0.9", label="No mechanism reaches this")
    ax.set(xlabel="Distortion E(Z − X)²", ylabel=AXIS_LABELS[metric].format(alpha=alpha))
    ax.margins(x=0)
    ax.legend(frameon=False)
    return ax


def densities(mechanism: AffineMechanism | LimitMechanism, *, ax: Axes | None = None) -> Axes:
    """Draw each class's density before and after a single mechanism, as in the paper's Fig. 1."""
    if not isinstance(mechanism, AffineMechanism | LimitMechanism):
        raise ValueError(
            "mechanism must be an AffineMechanism or come from optimal_mechanism, "
            f"got {type(mechanism).__name__}"
        )
    checks.scalar("the mechanism's distortion", mechanism.distortion)
    before, after = mechanism.model, mechanism.released
    laws = [law for law in (before, after) if isinstance(law, BinaryGaussian)]
    around = [mean + law.sigma * np.linspace(-4, 4, 400) for law in laws for mean in (law.mu0, law.mu1)]
    z = np.union1d(around, np.linspace(before.mu0, before.mu1, 400))
    released = _densities(after, z) if isinstance(after, BinaryGaussian) else after.densities(z)
    ax = axes_or_new(ax)
    for c, (old, new) in enumerate(zip(_densities(before, z), released, strict=True)):
        ax.plot(z, old, color=CLASS_COLOURS[c], linestyle="--", linewidth=1, label=f"X given C = {c}")
        ax.plot(z, new, color=CLASS_COLOURS[c], label=f"Z given C = {c}")
        ax.fill_between(z, new, color=CLASS_COLOURS[c], alpha=0.15, linewidth=0)
    ax.set(xlabel="Value", ylabel="Density", ylim=(0, 1.2 * ax.get_ylim()[1]))
    ax.legend(frameon=False, ncols=2, loc="upper center")
    return ax


def _densities(model: BinaryGaussian, z: FloatArray) -> FloatArray:
    return normal.pdf((z - np.array([[model.mu0], [model.mu1]])) / model.sigma) / model.sigma
