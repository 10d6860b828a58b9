"""The best mechanism for any Gaussian mixture, among those that work on a fine grid."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from scipy.special import exprel, ndtr

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, Real, Seed, freeze, plain, show
from gaussleak.mechanisms import guard
from gaussleak.mechanisms.base import ExactMechanism, Question, ask, labelled
from gaussleak.mechanisms.finite.channel import ChannelMechanism, least_distortion
from gaussleak.mechanisms.finite.optimal import optimal_channel
from gaussleak.models.either import Either
from gaussleak.models.mixture import GaussianMixture
from gaussleak.numerics.normal import pdf

MOST_MOVES = 20_000_000
# This share of the grid is spread evenly between the means, where the classes are sent to meet.
EVEN_SHARE = 0.25
# Rounding buys no privacy, so below this many times its cost it pays to leave some values off the grid.
LEAST_IN_ROUNDINGS = 2


@dataclass(frozen=True, eq=False, repr=False)
class MixtureMechanism(ExactMechanism):
    """Round x to the nearest point of `grid`, then release a grid point drawn from `channel`.

    That happens with probability `share`, which is 1 but for the smallest budgets; otherwise x is released as
    it is. The channel's symbols are the points, numbered c · len(grid) + point if the mechanism sees the
    label. The measures and the distortion, E(Z-X)² with the rounding included, are exact for `model`.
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
        """E(Z-X)²."""
        return self.share * self.channel.distortion

    @property
    def gap(self) -> float | None:
        """An upper bound on the distance of `channel` from the best on this grid; see `ChannelMechanism`."""
        return self.channel.gap

    @property
    def released(self) -> Either:
        """The law of Z given C."""
        return Either(self.model, self.channel.released, self.share)

    def privatize(
        self, x: ArrayLike, c: ArrayLike | None = None, *, rng: Seed = None, allow_discrete: bool = False
    ) -> Real:
        """Release each value of `x` independently. `c` may be left out if the mechanism ignores the label.

        The guarantee is for data that follow the model, so data that are not continuous are refused.
        """
        if c is None and self.sees_label:
            raise ValueError("c is needed, since this mechanism sees the label")
        values, labels = labelled(x, np.zeros(np.shape(x)) if c is None else c, len(self.model.priors))
        generator, spread = checks.generator(rng), self.model.sigmas.min()
        safe = guard.continuous(
            values, generator, allow_discrete=allow_discrete, moved=self.share > 0, spread=spread
        )
        symbols = np.searchsorted(_edges(self.grid), safe) + self.sees_label * len(self.grid) * labels
        on_grid = self.grid[self.channel.privatize(symbols, rng=generator)]
        z = np.where(generator.random(len(values)) < self.share, on_grid, values)
        return plain(z.reshape(np.shape(x)))


def optimal_mixture(
    priors: ArrayLike,
    means: ArrayLike,
    sigmas: ArrayLike,
    D: float | None = None,
    *,
    target: float | None = None,
    metric: str = "map",
    alpha: float | None = None,
    sees_label: bool = True,
    points: int = 300,
    tolerance: float | None = None,
) -> MixtureMechanism:
    """The mechanism that leaks least about a `GaussianMixture`'s label within E(Z-X)² ≤ `D`, on a grid.

    Its figures are exact, so they are an upper bound on the limit over all mechanisms. They approach the
    limit as 1/`points`²: at the default, typically to 1e-4, and to a few times 1e-3 for the smallest budgets.
    A budget too small to round every value to the grid rounds a random share of them. The other options are
    those of `optimal_channel`.
    """
    model, question = GaussianMixture(priors, means, sigmas), ask(D, target, metric, alpha)
    points = checks.count("points", points, 2)
    checks.count("classes × points²", len(model.priors) * points**2, most=MOST_MOVES)
    grid = _grid(model, points)
    mass, cost = _cells(model, grid)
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
        budget = checks.scalar("D", question.budget)
        channel = solve(max(budget, least))
        share = 1.0 if budget >= channel.distortion else math.nextafter(budget / channel.distortion, 0)
        return MixtureMechanism(model, grid, channel, sees_label, share)
    if question.measure(model) <= checks.scalar("target", question.target):
        return MixtureMechanism(model, grid, solve(least), sees_label, 0.0)
    if (channel := solve(target=target)).distortion >= least:
        return MixtureMechanism(model, grid, channel, sees_label)
    channel = min(channel, solve(least), key=question.measure)
    return _least_share(MixtureMechanism(model, grid, channel, sees_label), question)


def _least_share(whole: MixtureMechanism, question: Question) -> MixtureMechanism:
    """The mechanism that meets the target by applying `whole` to as few values as it can."""
    raw, rounded = question.measure(whole.model), question.measure(whole.channel)
    # This function of the metric is linear in the share.
    bend = 0.0 if question.alpha is None else 1 - 1 / question.alpha
    wanted, most = (fall * exprel(bend * fall) for fall in (question.target - raw, rounded - raw))
    return replace(whole, share=min(1.0, wanted / most + 1e-12 / abs(most)) if most < 0 else 1.0)


def _grid(model: GaussianMixture, points: int) -> FloatArray:
    """Points that share out evenly among the classes, each with the density f^(1/3) that rounds it best."""
    means, widths = model.means[model.priors > 0, None], math.sqrt(3) * model.sigmas[model.priors > 0, None]
    knots = np.unique(means + widths * np.linspace(-5, 5, 201))
    share = (1 - EVEN_SHARE) * ndtr((knots - means) / widths).mean(axis=0)
    share += np.interp(knots, [(means - widths / 2).min(), (means + widths / 2).max()], [0, EVEN_SHARE])
    return np.unique(np.interp((np.arange(points) + 0.5) / points, share, knots))


def _edges(grid: FloatArray) -> FloatArray:
    return (grid[:-1] + grid[1:]) / 2


def _cells(model: GaussianMixture, grid: FloatArray) -> tuple[FloatArray, FloatArray]:
    """P(cell | c), and E[(X - z)² | c, cell] for each grid point z."""
    means, sigmas = model.means[:, None], model.sigmas[:, None]
    # No mass is left beyond 40 standard deviations.
    edges = np.clip(
        (np.pad(_edges(grid), 1, constant_values=(-math.inf, math.inf)) - means) / sigmas, -40, 40
    )
    mass = np.where(edges[:, :-1] > 0, -np.diff(ndtr(-edges)), np.diff(ndtr(edges)))
    mass[mass < 1e-200] = 0
    first, second = (-np.diff(edges**power * pdf(edges)) / np.where(mass, mass, 1) for power in (0, 1))
    offsets = np.where(mass, means - grid + sigmas * first, 0)  # of each cell's mean from its point
    variances = np.where(mass, sigmas**2 * np.maximum(1 + second - first**2, 0), 0)
    return mass, variances[:, :, None] + (offsets[:, :, None] + (grid[:, None] - grid)) ** 2
