"""A task's quality against the certificate."""

from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from gaussleak.plots.figures import COLOURS, axes_or_new, legend_above
from gaussleak.transformer import tradeoff

if TYPE_CHECKING:
    from gaussleak.transformer.estimator import TablePrivatizer

MEASURES = {"auc": "AUC", "accuracy": "Accuracy", "r2": "R²"}


def task_tradeoff(
    privatizer: "TablePrivatizer", X: Any, y: Any, *, limits: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Draw how well a task can still be predicted at each certificate, beside the raw table's figure.

    Parameters
    ----------
    privatizer, X, y, limits
        As for `gaussleak.task_tradeoff`, which returns the figures alone.
    ax : Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, pandas as pd, gaussleak as gl
    >>> rng = np.random.default_rng(0)
    >>> male = rng.random(2000) < 0.5
    >>> X = pd.DataFrame({"height": rng.normal(163 + 13 * male, 7), "male": male})
    >>> ax = task_tradeoff(gl.TablePrivatizer(private="male"), X, X.height > 170, limits=[0.65, 0.9])
    >>> gl.plots.save(ax, "task.png")
    """
    lines = tradeoff.task_tradeoff(privatizer, X, y, limits=limits)
    raw, trials, ax = lines.iloc[0], lines.iloc[1:], axes_or_new(ax)
    for name, colour in zip([name for name in MEASURES if name in lines], COLOURS, strict=False):
        title = MEASURES[name]
        ax.plot(
            trials.certified_balanced_accuracy, trials[name], "o-", color=colour, markersize=3, label=title
        )
        ax.axhline(raw[name], color=colour, linestyle="--", linewidth=1, label=f"{title}, raw rows")
    ax.axvline(raw.chance_balanced_accuracy, color="0.4", linestyle=":", label="Chance")
    ax.set_xlabel("Certified balanced accuracy")
    ax.set_ylabel("Task, on held-out people")
    legend_above(ax)
    return ax
