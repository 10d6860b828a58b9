"""A table's privacy against its distortion, between an attack and a certificate."""

from collections.abc import Hashable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from gaussleak.plots.figures import COLOURS, axes_or_new, legend_above
from gaussleak.releasing import ReleaseResult, tradeoff


def release_tradeoff(
    table: pd.DataFrame,
    *,
    private: Hashable,
    mark: ReleaseResult | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Draw trial releases of a table: their certificates, and the best attacker tried on each.

    Parameters
    ----------
    table, private, **options
        As in `gaussleak.releasing.tradeoff`, which returns the figures alone. It takes `budgets`, and the
        options of `gaussleak.release`.
    mark : ReleaseResult, optional
        A release already made, to be shown as a star.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np, pandas as pd, gaussleak as gl
    >>> table = pd.DataFrame({"height": np.linspace(150, 190, 200), "sex": ["f"] * 100 + ["m"] * 100})
    >>> gl.plots.save(gl.plots.release_tradeoff(table, private="sex"), "tradeoff.png")
    """
    curve = tradeoff(table, private=private, **options)
    name, raw, trials = curve.attrs["private"], curve.iloc[0], curve.iloc[1:]
    ax, (attack, certificate) = axes_or_new(ax), COLOURS[:2]
    style: dict[str, Any] = {"markersize": 3, "linewidth": 1}
    bound = trials.certified_balanced_accuracy
    ax.plot(trials.distortion, bound, "s-", color=certificate, label="Certificate", **style)
    ax.plot(
        trials.distortion, trials.balanced_accuracy, "o-", color=attack, label="Best attacker tried", **style
    )
    ax.vlines(curve.distortion, curve.low, curve.high, color=attack, linewidth=0.8)
    ax.plot(0, raw.balanced_accuracy, "D", color=attack, fillstyle="none", markersize=4, label="Raw table")
    ax.axhline(raw.chance_balanced_accuracy, color="0.4", linestyle=":", linewidth=1, label="Chance")
    if mark:
        ax.plot(mark.distortion, mark.certificates[name].balanced_accuracy, "k*", label="This release")
    ax.set_xlabel("Distortion")
    ax.set_ylabel(f"Balanced accuracy on {name}", parse_math=False, usetex=False)
    legend_above(ax)
    return ax
