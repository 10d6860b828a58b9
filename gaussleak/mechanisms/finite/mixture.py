"""The best mechanism for any Gaussian mixture, among those that work on a fine grid."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag
from scipy.special import exprel

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed, freeze, show
from gaussleak.mechanisms.continuous import ContinuousMechanism
from gaussleak.mechanisms.finite.channel import ChannelMechanism
from gaussleak.mechanisms.finite.grid import cell_edges, cell_moments, make_grid
from gaussleak.mechanisms.finite.optimal import optimal_channel
from gaussleak.mechanisms.finite.problem import least_distortion
from gaussleak.mechanisms.goals import Goal, check_goal, takes_model
from gaussleak.models.base import Model
from gaussleak.models.binary import BinaryGaussian
from gaussleak.models.channel import Channel
from gaussleak.models.mixture import GaussianMixture
from gaussleak.numerics.information import from_excess

MOST_MOVES = 20_000_000
# Rounding buys no privacy, so below this many times its cost it pays to leave some values off the grid.
LEAST_IN_ROUNDINGS = 2


@dataclass(frozen=True, eq=False)
class GridRelease(Model):
    """Z is a point of `grid`, drawn from `on_grid`, with probability `share`; otherwise it follows `raw`.

    The two parts have no values in common, so the integrals in their measures simply add.
    """

    raw: GaussianMixture
    on_grid: Channel
    grid: FloatArray
    share: float

    def __post_init__(self) -> None:
        self._with_classes(self.raw)

    @property
    def priors(self) -> FloatArray:
        return self.raw.priors

    def _parts(self) -> list[tuple[float, Model]]:
        return [part for part in ((1 - self.share, self.raw), (self.share, self.on_grid)) if part[0]]

    def map_accuracy(self) -> float:
        return sum(weight * law.map_accuracy() for weight, law in self._parts())

    def _sibson(self, alpha: Real) -> Real:
        parts = [(weight, law._sibson(alpha)) for weight, law in self._parts()]
        # Counting from the least keeps the sum of exp((1 - 1/α) · nats) from underflowing at small orders.
        least = np.min([nats for _, nats in parts], axis=0)
        excess = sum(w * (nats - least) * exprel((1 - 1 / alpha) * (nats - least)) for w, nats in parts)
        return least + from_excess(excess, alpha)

    def sample(self, n: int, *, rng: Seed = None) -> tuple[FloatArray, np.ndarray]:
        generator = checks.generator(rng)
        points, codes = self.on_grid.sample(n, rng=generator)
        raw = generator.normal(self.raw.means[codes], self.raw.sigmas[codes])
        return np.where(generator.random(len(raw)) < self.share, self.grid[points], raw), self._labels(codes)


@dataclass(frozen=True, eq=False, repr=False)
class MixtureMechanism(ContinuousMechanism):
    """Round x to the nearest point of a grid, then release a grid point drawn from a channel.

    `optimal_mixture` makes these. The measures and the distortion are exact for `model`.

    Attributes
    ----------
    model : GaussianMixture
        The law of the raw data.
    grid : ndarray
        The points, in increasing order.
    channel : ChannelMechanism
        Its symbols are the points, numbered c · len(grid) + point if the mechanism sees the label.
    sees_label : bool
        Whether `privatize` needs the labels.
    share : float
        The probability that a value goes to the grid, which is 1 but for the smallest budgets.

    Examples
    --------
    >>> import gaussleak as gl
    >>> best = gl.optimal_mixture(gl.GaussianMixture([0.5, 0.5], [0, 6], 1), D=1, points=50)
    >>> z, c = best.released.sample(1000, rng=0)
    >>> set(z) <= set(best.grid)
    True
    """

    model: GaussianMixture
    grid: FloatArray
    channel: ChannelMechanism
    sees_label: bool
    share: float = 1.0

    def __post_init__(self) -> None:
        freeze(self, grid=self.grid)

    def __repr__(self) -> str:
        return (
            f"MixtureMechanism(points={len(self.grid)}, distortion={show(self.distortion)}, "
            f"map_accuracy={show(self.map_accuracy())})"
        )

    @property
    def distortion(self) -> float:
        """E(Z-X)², with the rounding included."""
        return self.share * self.channel.distortion

    @property
    def gap(self) -> float | None:
        """An upper bound on the distance of `channel` from the best on this grid; see `ChannelMechanism`."""
        return self.channel.gap

    @property
    def released(self) -> GridRelease:
        """The law of Z given C."""
        return GridRelease(self.model, self.channel.released, self.grid, self.share)

    def _move(self, x: FloatArray, codes: IntArray, rng: np.random.Generator) -> FloatArray:
        symbols = np.searchsorted(cell_edges(self.grid), x) + len(self.grid) * codes
        on_grid = self.grid[self.channel.privatize(symbols, rng=rng, guard=False)]
        return np.where(rng.random(len(x)) < self.share, on_grid, x)


@takes_model(GaussianMixture, BinaryGaussian)
def optimal_mixture(
    model: GaussianMixture | BinaryGaussian,
    D: float | None = None,
    *,
    target: float | None = None,
    metric: str = "map",
    alpha: float | None = None,
    sees_label: bool = True,
    points: int = 300,
    tolerance: float | None = None,
) -> MixtureMechanism:
    """The mechanism on a grid that leaks least about the label of Gaussian classes, in any average metric.

    Its figures are exact, so they are an upper bound on the limit over all mechanisms. They approach the
    limit as `1/points²`: at the default, typically to 1e-4, and to a few times 1e-3 for the smallest budgets.

    Parameters
    ----------
    model : GaussianMixture or BinaryGaussian
        The law of the data. `priors, means, sigmas` may stand in its place.
    D : float, optional
        The budget for E(Z-X)². One too small to round every value to the grid rounds a random share of them.
    target : float, optional
        In place of `D`, the most that the metric may be: an accuracy for "map", and nats otherwise.
    metric : {"map", "maximal_leakage", "mutual_information", "sibson"}
        What to minimise.
    alpha : float, optional
        The order, in (0, ∞], for "sibson".
    sees_label : bool, default True
        If False the mechanism can be applied where the label is unknown.
    points : int, default 300
        The size of the grid.
    tolerance : float, optional
        As in `optimal_channel`.

    Returns
    -------
    MixtureMechanism

    Examples
    --------
    >>> import gaussleak as gl
    >>> model = gl.GaussianMixture([0.2, 0.3, 0.5], [0, 3, 8], [1, 0.5, 2])
    >>> best = gl.optimal_mixture(model, D=2, metric="mutual_information", points=50)
    >>> print(f"{model.mutual_information():.2f} {best.mutual_information():.2f}")
    0.94 0.34
    """
    goal = check_goal(D, target, metric, alpha)
    model = model.mixture if isinstance(model, BinaryGaussian) else model
    points = checks.count("points", points, 2)
    checks.count("classes × points²", len(model.priors) * points**2, most=MOST_MOVES)
    grid = make_grid(model, points)
    mass, cost = cell_moments(model, grid)
    joint = model.priors[:, None] * mass
    if sees_label := checks.flag("sees_label", sees_label):
        # A cell's cost depends a little on the class, so each class has symbols of its own.
        joint, cost = block_diag(*joint), cost.reshape(-1, len(grid))
    else:
        weights = np.where(joint.any(axis=0), joint, 1)
        cost = np.einsum("cx,cxz->xz", weights / weights.sum(axis=0), cost)
    solve = partial(
        optimal_channel, joint, cost, metric=metric, alpha=alpha, sees_label=False, tolerance=tolerance
    )
    least = LEAST_IN_ROUNDINGS * least_distortion(joint, cost)
    if target is None:
        budget = goal.single()
        channel = solve(max(budget, least))
        share = 1.0 if budget >= channel.distortion else math.nextafter(budget / channel.distortion, 0)
        return MixtureMechanism(model, grid, channel, sees_label, share)
    if goal.measure(model) <= goal.single():
        return MixtureMechanism(model, grid, solve(least), sees_label, 0.0)
    if (channel := solve(target=target)).distortion >= least:
        return MixtureMechanism(model, grid, channel, sees_label)
    channel = min(channel, solve(least), key=goal.measure)
    return _least_share(MixtureMechanism(model, grid, channel, sees_label), goal)


def _least_share(whole: MixtureMechanism, goal: Goal) -> MixtureMechanism:
    """The mechanism that meets the target by applying `whole` to as few values as it can."""
    raw, rounded = goal.measure(whole.model), goal.measure(whole.channel)
    # This function of the metric is linear in the share.
    exponent = 0.0 if goal.alpha is None else 1 - 1 / goal.alpha
    wanted, most = (fall * exprel(exponent * fall) for fall in (goal.target - raw, rounded - raw))
    return replace(whole, share=min(1.0, wanted / most + 1e-12 / abs(most)) if most < 0 else 1.0)
