"""Each class's law before and after a mechanism."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Seed
from gaussleak.mechanisms.affine import AffineMechanism
from gaussleak.mechanisms.evaluate.simulation import model_for, simulate
from gaussleak.mechanisms.limit.gaussian_release import GaussianRelease
from gaussleak.models.base import Model
from gaussleak.models.binary import BinaryGaussian
from gaussleak.models.channel import Channel
from gaussleak.models.laws import as_mixture
from gaussleak.models.multivariate import MultivariateGaussian
from gaussleak.plots.figures import COLOURS, axes_or_new, legend_above

MOST_ROWS, MOST_VALUES = 1_000_000, 20_000_000
POINTS, BINS = 1001, 100


def densities(mechanism: Any, model: Any = None, *, rng: Seed = None, ax: Axes | None = None) -> Axes:
    """Draw each class's density before and after a mechanism, with arrows for the shifts.

    An arrow runs from the median of a class's values that move one way to the median of their releases.
    For an affine mechanism the arrows are β₀ and β₁, as in Fig. 1 of Xiao & Khisti. A density with no formula
    is a histogram of simulated rows. Rows of several columns are projected on the raw data's discriminant.

    Parameters
    ----------
    mechanism : Mechanism, callable or Model
        Any mechanism, or a function of (x, c). A model is drawn by itself.
    model : Model, optional
        The law of the data. The default is the mechanism's own model.
    rng : int or numpy.random.Generator, optional
        A seed for the simulation.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure, one journal column wide.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import gaussleak as gl
    >>> ax = gl.plots.densities(gl.optimal_affine(gl.BinaryGaussian(0.5, -3, 3, 1), D=4))
    >>> [text.get_text() for text in ax.texts if text.get_text()]
    ['β₀', 'β₁']
    """
    if alone := isinstance(mechanism, Model):
        mechanism, model = lambda x, c: x, mechanism
    if np.ndim(distortion := getattr(mechanism, "distortion", 0)):
        checks.scalar("the mechanism's distortion", distortion)
    model = model_for(mechanism, model)
    own = getattr(mechanism, "model", None) is model
    released = (
        mechanism.released
        if own and isinstance(mechanism.released, BinaryGaussian | GaussianRelease)
        else None
    )
    rows = (
        MOST_ROWS // 10
        if released
        else min(MOST_ROWS, MOST_VALUES // np.prod(getattr(model, "_row_shape", 1), dtype=int))
    )
    x, codes, z = simulate(mechanism, model, int(rows), rng)
    law = model
    if isinstance(model, MultivariateGaussian):
        direction = model._discriminant / (np.linalg.norm(model._discriminant) or 1)
        x, z, spread = x @ direction, z @ direction, np.sqrt(max(direction @ model.cov @ direction, 0))
        law = (
            BinaryGaussian(model.p, model.mu0 @ direction, model.mu1 @ direction, spread) if spread else None
        )
    discrete = isinstance(model, Channel) or getattr(model, "discrete", False)
    bins = _bins(x, z, codes, getattr(mechanism, "grid", None), discrete)
    points = np.linspace(bins[0], bins[-1], POINTS)
    before = (
        _histograms(x, codes, bins, len(model.priors))
        if discrete or law is None
        else (points, as_mixture(law).densities(points))
    )
    if released is None:
        after = _histograms(z, codes, bins, len(model.priors))
    else:
        after = (
            points,
            (as_mixture(released) if isinstance(released, BinaryGaussian) else released).densities(points),
        )

    ax, shown = axes_or_new(ax), np.unique(codes)
    for c, colour in zip(shown, cycle(COLOURS)):
        named = f" | C = {model.classes[c]}" if len(shown) <= len(COLOURS) else None
        ax.plot(
            before[0],
            before[1][c],
            color=colour,
            linestyle="-" if alone else "--",
            linewidth=0.8,
            label=named and "X" + named,
        )
        if not alone:
            ax.plot(after[0], after[1][c], color=colour, linewidth=1.2, label=named and "Z" + named)
            ax.fill_between(after[0], after[1][c], color=colour, alpha=0.15, linewidth=0)
    top = max(before[1][shown].max(), 0 if alone else after[1][shown].max())
    for k, (c, colour) in enumerate(zip(shown, COLOURS, strict=False)):
        if own and isinstance(mechanism, AffineMechanism):
            means = (model.mu0, mechanism.released.mu0), (model.mu1, mechanism.released.mu1)
            shifts, name, height = [means[c]], "β" + "₀₁"[c], 1.06
        else:
            shifts, name, height = _shifts(x[codes == c], z[codes == c]), "", 1.06 + 0.05 * k
        for start, end in shifts:
            if abs(end - start) > (bins[-1] - bins[0]) / BINS:
                _arrow(ax, start, end, top * height, name, colour)
    if discrete:
        ax.locator_params("x", integer=True)
    ax.set_xlabel("Position along the discriminant" if isinstance(model, MultivariateGaussian) else "Value")
    ax.set(
        ylabel="Density",
        xlim=(bins[0], bins[-1]),
        ylim=(0, top * (1.1 + 0.05 * min(len(shown), len(COLOURS)))),
    )
    if len(shown) <= len(COLOURS):
        legend_above(ax)
    return ax


def _bins(
    x: FloatArray, z: FloatArray, codes: IntArray, grid: FloatArray | None, discrete: bool
) -> FloatArray:
    """Bins that span every class, but not the whole of a heavy tail."""
    shares = [0.0001, 0.1, 0.9, 0.9999]
    least, low, high, most = np.array(
        [np.quantile(v[codes == c], shares) for v in (x, z) for c in np.unique(codes)]
    ).T
    first, last = (
        np.maximum(least, low - 1.2 * (high - low)).min(),
        np.minimum(most, high + 1.2 * (high - low)).max(),
    )
    if discrete and np.ptp([least, most]) < 2 * BINS and np.all(x == np.round(x)):
        return np.arange(np.floor(least.min()) - 0.5, np.ceil(most.max()) + 1)
    margin = 0.02 * (last - first) or 1
    bins = np.linspace(first - margin, last + margin, BINS + 1)
    if grid is None or len(grid) < 2:
        return bins
    # Bins that held uneven numbers of a fine grid's points would show ripples.
    between = (grid[1:] + grid[:-1]) / 2
    nearest = between[abs(bins[:, None] - between).argmin(axis=1)]
    return np.unique(np.where(abs(nearest - bins) < bins[1] - bins[0], nearest, bins))


def _histograms(
    values: FloatArray, codes: IntArray, bins: FloatArray, classes: int
) -> tuple[FloatArray, FloatArray]:
    """Each class's histogram as a curve of steps."""
    counts = np.histogram2d(codes, values, [np.arange(classes + 1), bins])[0]
    heights = counts / np.maximum(np.bincount(codes, minlength=classes), 1)[:, None] / np.diff(bins)
    return np.repeat(bins, 2)[1:-1], np.repeat(heights, 2, axis=1)


def _shifts(x: FloatArray, z: FloatArray) -> list[tuple[float, float]]:
    """The medians before and after of the values that move left, and of those that move right."""
    moves = z - x
    ways = [way * moves > abs(moves).mean() / 100 for way in (-1, 1)]
    common = [rows for rows in ways if rows.sum() > max(np.sum(ways) / 10, len(x) / 1000)]
    return [(float(np.median(x[rows])), float(np.median(z[rows]))) for rows in common]


def _arrow(ax: Axes, start: float, end: float, height: float, name: str, colour: str) -> None:
    ax.vlines([start, end], 0, height, color=colour, linestyle=":", linewidth=0.6)
    style = {
        "arrowstyle": "-|>",
        "color": colour,
        "linewidth": 1,
        "shrinkA": 0,
        "shrinkB": 0,
        "mutation_scale": 7,
    }
    ax.annotate("", (end, height), (start, height), arrowprops=style)
    size = ax.xaxis.label.get_fontsize()
    ax.annotate(
        name,
        ((start + end) / 2, height),
        (0, 3),
        textcoords="offset points",
        ha="center",
        color=colour,
        fontsize=size,
    )
