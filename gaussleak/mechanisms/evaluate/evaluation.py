"""Attack a simulated release, and compare the outcome with the limit."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed, plain
from gaussleak.mechanisms.evaluate.attacker import Scorecard, fit_attackers
from gaussleak.mechanisms.evaluate.simulation import model_for, simulate
from gaussleak.mechanisms.limit import optimal_mechanism
from gaussleak.mechanisms.limit.base import POWERS
from gaussleak.models.channel import Channel
from gaussleak.models.measures import each_order, nats_per_unit

USUAL_ROWS, USUAL_VALUES, MOST_VALUES = 1_000_000, 4_000_000, 50_000_000
FEWEST_OF_A_CLASS = 10


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `evaluate` found. Information is in nats.

    Every figure but the limits has a standard error, such as `map_accuracy_error`. The limits are computed on
    first use.

    Attributes
    ----------
    distortion : float
        An unbiased estimate of the mean cost.
    map_accuracy, balanced_accuracy, maximal_leakage, mutual_information : float
        What a real attacker reached on fresh rows. They are lower bounds, up to their errors.
    map_limit, leakage_limit : float
        What `optimal_mechanism` reaches at this distortion, with the same `cost` and `sees_label`.
    map_gap, leakage_gap : float
        Lower bounds on the distance above the limit.
    bitwise_accuracy : float
        The MAP accuracy of an attacker who also reads the traces of floating-point rounding, which can name
        the class: (x + 3) - 3 ends in more zero bits than x does. The other figures treat z as real numbers.

    Examples
    --------
    >>> import gaussleak as gl
    >>> found = gl.evaluate(gl.optimal_affine(gl.BinaryGaussian(0.5, -3, 3, 1), D=4), n=100_000, rng=0)
    >>> print(f"{found.map_accuracy:.2f} {found.map_limit:.2f} {found.mutual_information:.1f}")
    0.84 0.67 0.3
    """

    model: Any
    n: int
    cost: Any
    sees_label: bool
    distortion: float
    distortion_error: float
    map_accuracy: float
    map_accuracy_error: float
    balanced_accuracy: float
    balanced_accuracy_error: float
    bitwise_accuracy: float
    bitwise_accuracy_error: float
    _scorecard: Scorecard = field(repr=False)

    @property
    def maximal_leakage(self) -> float:
        """log(classes · balanced accuracy), which the best attacker makes equal to the maximal leakage."""
        return max(0.0, math.log(np.count_nonzero(self.model.priors) * self.balanced_accuracy))

    @property
    def maximal_leakage_error(self) -> float:
        return self.balanced_accuracy_error / self.balanced_accuracy

    @property
    def mutual_information(self) -> float:
        """A lower bound on I(C; Z), from the attacker's posteriors."""
        return float(self.sibson(1))

    @property
    def mutual_information_error(self) -> float:
        return float(self.sibson_error(1))

    def sibson(self, alpha: ArrayLike, *, base: float = math.e) -> Real:
        """A lower bound on Sibson information, from the attacker's posteriors.

        Parameters
        ----------
        alpha : float or array_like
            The order, above 0. Order 1 is mutual information, and order `inf` is maximal leakage.
        base : float, default e
            The base of the logarithm; 2 gives bits.

        Returns
        -------
        float or ndarray
            The bound, whose standard error `sibson_error` gives for the same arguments.

        Examples
        --------
        >>> import gaussleak as gl
        >>> model = gl.BinaryGaussian(0.5, 0, 2, 1)
        >>> found = gl.evaluate(lambda x, c: x, model, n=200_000, rng=0)
        >>> print(f"{found.sibson(2, base=2):.1f} {model.sibson(2, base=2):.1f}")
        0.6 0.6
        """
        return self._information(0, alpha, base)

    def sibson_error(self, alpha: ArrayLike, *, base: float = math.e) -> Real:
        """The standard error of `sibson`."""
        return self._information(1, alpha, base)

    def _information(self, part: int, alpha: ArrayLike, base: float) -> Real:
        nats = each_order(lambda order: self._scorecard.sibson(order)[part], checks.order(alpha))
        return plain(nats / nats_per_unit(base))

    @cached_property
    def _most_private(self) -> tuple[Any, Any]:
        least = 0.0
        if not isinstance(self.cost, str):  # a sample may fall below the least cost that a channel can have
            least = self.model.priors @ self.model.matrix @ self.cost.min(axis=1) * (1 + 1e-12)
        rules = {"D": max(self.distortion, least), "sees_label": self.sees_label, "cost": self.cost}
        return optimal_mechanism(self.model, **rules), optimal_mechanism(
            self.model, metric="maximal_leakage", **rules
        )

    @property
    def map_limit(self) -> float:
        """The MAP accuracy of the best mechanism with this distortion."""
        return float(self._most_private[0].released.map_accuracy())

    @property
    def leakage_limit(self) -> float:
        """The maximal leakage of the best mechanism with this distortion."""
        return float(self._most_private[1].released.maximal_leakage())

    @property
    def map_gap(self) -> float:
        """How far the MAP accuracy lies above its limit."""
        return self.map_accuracy - self.map_limit

    @property
    def leakage_gap(self) -> float:
        """How far the maximal leakage lies above its limit."""
        return self.maximal_leakage - self.leakage_limit

    @property
    def map_gap_error(self) -> float:
        return self.map_accuracy_error + self._drift(self.model.map_accuracy() - self.map_limit)

    @property
    def leakage_gap_error(self) -> float:
        return self.maximal_leakage_error + self._drift(
            math.expm1(self.model.maximal_leakage() - self.leakage_limit)
        )

    def _drift(self, fall: float) -> float:
        """The most that the distortion's error moves a limit: being convex, it is flatter than its chord."""
        return abs(fall) * self.distortion_error / self.distortion if self.distortion else 0.0

    def __repr__(self) -> str:
        return (
            f"Evaluation(distortion={self.distortion:.4g}, map_accuracy={self.map_accuracy:.4f}, "
            f"maximal_leakage={self.maximal_leakage:.4f}, n={self.n})"
        )

    def __str__(self) -> str:
        by_map, by_leakage = self._most_private
        lowest = by_map.map_accuracy() - by_map.gap, by_leakage.maximal_leakage() - by_leakage.gap
        map_limit, leakage_limit = (
            f"{low:.4f} to " * (high - low > 1e-4) + f"{high:.4f}"
            for low, high in zip(map(float, lowest), (self.map_limit, self.leakage_limit), strict=True)
        )
        exposed = self.bitwise_accuracy > self.map_accuracy + 4 * self.map_accuracy_error
        rounding = f"\nFloating-point rounding leaks more: the last bits give {self.bitwise_accuracy:.4f}."
        return (
            f"distortion           {self.distortion:.4g} ± {self.distortion_error:.2g}\n"
            f"MAP accuracy       ≥ {self.map_accuracy:.4f} ± {self.map_accuracy_error:.4f}   "
            f"limit {map_limit}   gap ≥ {self.map_gap:.4f} ± {self.map_gap_error:.4f}\n"
            f"maximal leakage    ≥ {self.maximal_leakage:.4f} ± {self.maximal_leakage_error:.4f}   "
            f"limit {leakage_limit}   gap ≥ {self.leakage_gap:.4f} ± {self.leakage_gap_error:.4f}\n"
            f"mutual information ≥ {self.mutual_information:.4f} ± {self.mutual_information_error:.4f}\n"
            f"≥ marks a lower bound, from an attacker scored on {self.n // 2:,} fresh rows; "
            "± is one standard error; leakage is in nats."
            + "\nThe limits are for mechanisms that do not see the label." * (not self.sees_label)
            + rounding * exposed
        )


def evaluate(
    privatize: Any,
    model: Any = None,
    *,
    n: int | None = None,
    cost: str | ArrayLike | None = None,
    sees_label: bool | None = None,
    rng: Seed = None,
) -> Evaluation:
    """Measure a mechanism on draws from a model, and compare it with the limit.

    An attacker is fitted on half of the release and scored on the other half. It handles smooth releases,
    atoms, discrete outputs and labels hidden in late digits. A better one may exist, so the leakage is a
    lower bound.

    Parameters
    ----------
    privatize : Mechanism or callable
        Any mechanism, or a function of (x, c) that returns an array in the shape of x.
    model : BinaryGaussian, GaussianMixture, Mixture, MultivariateGaussian or Channel, optional
        The law of the data. The default is the mechanism's own model.
    n : int, optional
        The number of rows to draw. The default is a million, or fewer if there are more than four columns.
    cost : {"squared", "absolute"} or array_like, optional
        As in `optimal_mechanism`. The default is the mechanism's own, or "squared".
    sees_label : bool, optional
        Whether the limit is for mechanisms that see the label. The default is the mechanism's own, or True.
    rng : int or numpy.random.Generator, optional
        A seed for the draws and for a `Mechanism`. A function has to seed its own noise.

    Returns
    -------
    Evaluation
        The distortion, the leakage and the distance from the limit. Printing it gives a table.

    Examples
    --------
    >>> import gaussleak as gl
    >>> found = gl.evaluate(lambda x, c: x + 1 - 2 * c, gl.BinaryGaussian(0.5, -3, 3, 1), n=100_000, rng=0)
    >>> print(f"{found.distortion:.2f} {found.map_accuracy:.2f} {found.map_limit:.2f}")
    1.00 0.98 0.85
    """
    model = model_for(privatize, model)
    columns = math.prod(getattr(model, "_row_shape", ()))
    usual = min(USUAL_ROWS, max(USUAL_VALUES // columns, min(20_000, MOST_VALUES // columns)))
    n = checks.count("n", usual if n is None else n, 100, MOST_VALUES // columns)
    cost = _checked_cost(model, getattr(privatize, "cost", "squared") if cost is None else cost, columns)
    sees_label = checks.flag(
        "sees_label", getattr(privatize, "sees_label", True) if sees_label is None else sees_label
    )
    x, codes, z = simulate(privatize, model, n, rng)
    present = model.priors > 0
    priors, c = model.priors[present], (np.cumsum(present) - 1)[codes]
    fitted, scored = slice(n // 2, None), slice(n // 2)
    sizes = np.bincount(c[scored], minlength=len(priors))
    if sizes.min() < FEWEST_OF_A_CLASS:
        raise ValueError(
            f"n must be large enough to score every class {FEWEST_OF_A_CLASS} times, but n = {n} is too few "
            f"for a prior of {priors[sizes.argmin()]:.3g}"
        )
    distortion = _mean(_costs(model, cost, x, z), c, priors)
    attackers = fit_attackers(z[fitted], c[fitted], priors, getattr(model, "_discriminant", None))
    card = attackers[0].score(z[scored], c[scored], priors)
    bitwise = card if attackers[1] is attackers[0] else attackers[1].score(z[scored], c[scored], priors)
    accuracies = (
        *card.accuracy(priors),
        *card.accuracy(np.full(len(priors), 1 / len(priors))),
        *bitwise.accuracy(priors),
    )
    return Evaluation(model, n, cost, sees_label, *distortion, *accuracies, card)


def _checked_cost(model: Any, cost: Any, columns: int) -> Any:
    if isinstance(cost, str) or not isinstance(model, Channel):
        return checks.choice("cost", cost, tuple(POWERS) if columns == 1 else ("squared",))
    matrix = checks.dimensions("cost", checks.numbers("cost", cost, "at least 0", lambda v: v >= 0), 2)
    if len(matrix) != model.matrix.shape[1]:
        raise ValueError(
            f"cost must have a row for each of the {model.matrix.shape[1]} symbols, got {len(matrix)}"
        )
    return matrix


def _costs(model: Any, cost: Any, x: Any, z: FloatArray) -> FloatArray:
    """The cost of each row's change."""
    if isinstance(model, Channel):
        outputs = (model.matrix if isinstance(cost, str) else cost).shape[1]
        symbols = checks.labels("the result of privatize", z, outputs, z.shape)
        if not isinstance(cost, str):
            return cost[x, symbols]
    with np.errstate(over="ignore"):
        return (abs(z - x) ** POWERS[cost]).reshape(len(x), -1).sum(axis=1)


def _mean(costs: FloatArray, c: IntArray, priors: FloatArray) -> tuple[float, float]:
    """The mean cost and its standard error, with each class weighted by its known prior."""
    unit = checks.finite("the largest cost of a change that privatize makes", costs.max()) or 1.0
    costs, sizes = costs / unit, np.bincount(c)
    means = np.bincount(c, costs) / sizes
    variances = np.bincount(c, (costs - means[c]) ** 2) / (sizes - 1)
    return unit * float(priors @ means), unit * math.sqrt(priors**2 @ (variances / sizes))
