"""What a simulated attack found, beside the limit."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import Real, plain
from gaussleak.mechanisms.evaluate.attacker import Scorecard
from gaussleak.mechanisms.limit import optimal_mechanism
from gaussleak.models.measures import each_order, nats_per_unit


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
            The bound, up to its standard error.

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
        """The standard error of `sibson`.

        Parameters
        ----------
        alpha, base
            As for `sibson`.

        Returns
        -------
        float or ndarray
            One standard error of the simulation.

        Examples
        --------
        >>> import gaussleak as gl
        >>> gl.evaluate(lambda x, c: x, gl.BinaryGaussian(0.5, 0, 2, 1), n=100_000).sibson_error(2) < 0.01
        True
        """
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
