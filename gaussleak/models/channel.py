"""Finite channels, and the measures that only they have."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed, freeze, plain, show
from gaussleak.inputs.labels import encode_labels
from gaussleak.models.base import Model
from gaussleak.models.measures import each_order, nats_per_unit
from gaussleak.numerics import channels, information
from gaussleak.numerics.capacity import renyi_capacity

# The search for the worst prior takes time in proportion to the cube of the shorter side.
MOST_FOR_CAPACITY = 4000


def check_classes(classes: Any, count: int) -> tuple[Any, ...]:
    """One label for each of `count` classes, in the order given. The default is 0, 1, 2 and so on."""
    if classes is None:
        return tuple(range(count))
    labels = encode_labels(classes, "classes", least=0)
    if not len(labels.codes) == len(labels.classes) == count:
        raise ValueError(f"classes must be {count} different labels, one for each row")
    return tuple(labels.classes[code] for code in labels.codes)


@dataclass(frozen=True, eq=False)
class Channel(Model):
    """A private label C, and an observation Z that takes finitely many values.

    A class of prior 0 does not count in any measure.

    Parameters
    ----------
    prior : array_like, shape (classes,)
        P(C = c).
    matrix : array_like, shape (classes, outputs)
        Row c is the law of Z given C = c. Each row sums to 1.
    classes : sequence, optional
        The label of each class, of any type. The default is 0, 1, 2 and so on.

    Examples
    --------
    >>> import gaussleak as gl
    >>> channel = gl.Channel([0.5, 0.5], [[0.75, 0.25], [0.25, 0.75]], classes=["no", "yes"])
    >>> channel.map_accuracy(), round(channel.mutual_information(base=2), 4)
    (0.75, 0.1887)
    """

    prior: Real
    matrix: Real
    classes: Any = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        prior = checks.distribution("prior", self.prior)
        matrix = checks.distribution("matrix", self.matrix, 2)
        if len(matrix) != len(prior):
            raise ValueError(
                f"matrix must have a row for each of prior's {len(prior)} classes, got {len(matrix)}"
            )
        freeze(self, prior=prior, matrix=matrix, classes=check_classes(self.classes, len(prior)))

    def __repr__(self) -> str:
        return f"Channel(prior={show(self.prior)}, matrix of shape {self.matrix.shape})"

    @property
    def priors(self) -> FloatArray:
        """`prior`, under the name that every model has."""
        return self.prior

    def _present(self) -> tuple[FloatArray, FloatArray]:
        """The prior and the rows of the classes of positive prior."""
        present = self.prior > 0
        return (self.prior, self.matrix) if present.all() else (self.prior[present], self.matrix[present])

    def map_accuracy(self) -> float:
        return channels.map_accuracy(self.prior, self.matrix)

    def _sibson(self, alpha: Real) -> Real:
        prior, matrix = self._present()
        return each_order(lambda order: channels.sibson(prior, matrix, order), alpha)

    def sample(self, n: int, *, rng: Seed = None) -> tuple[IntArray, np.ndarray]:
        generator = checks.generator(rng)
        counts = generator.multinomial(checks.count("n", n), self.prior)
        rows = zip(counts, self.matrix, strict=True)
        z = np.concatenate([generator.choice(len(row), count, p=row) for count, row in rows])
        order = generator.permutation(len(z))
        return z[order], self._labels(np.repeat(np.arange(len(counts)), counts)[order])

    def arimoto(self, alpha: ArrayLike, *, base: float = math.e) -> Real:
        """Arimoto information: Sibson's under the prior tilted to P(c)^α. It is also called α-leakage.

        Parameters
        ----------
        alpha : float or array_like
            The order, in (0, ∞]. At ∞ the answer is the log of the MAP accuracy over that of a blind guess.
        base : float, default e
            The base of the logarithm; 2 gives bits.

        Returns
        -------
        float or ndarray
            The information at each order.

        Examples
        --------
        >>> import gaussleak as gl
        >>> round(gl.Channel([0.2, 0.8], [[0.5, 0.5, 0], [0.1, 0.6, 0.3]]).arimoto(2), 4)
        0.0802
        """
        prior, matrix = self._present()
        nats = each_order(lambda order: channels.arimoto(prior, matrix, order), checks.order(alpha))
        return plain(nats / nats_per_unit(base))

    def maximal_alpha_leakage(self, alpha: ArrayLike, *, base: float = math.e) -> Real:
        """The most α-leakage about any secret that depends on the label (Liao et al., 2019).

        It is mutual information at order 1 and maximal leakage at ∞. In between it is the largest Sibson
        information over all priors on the classes, which is found to 1e-10 nats and rounded up.

        Parameters
        ----------
        alpha : float or array_like
            The order, in [1, ∞].
        base : float, default e
            The base of the logarithm; 2 gives bits.

        Returns
        -------
        float or ndarray
            The leakage at each order.

        Examples
        --------
        >>> import gaussleak as gl
        >>> channel = gl.Channel([0.2, 0.8], [[0.75, 0.25], [0.25, 0.75]])
        >>> channel.maximal_alpha_leakage([1, 2, float("inf")]).round(4)
        array([0.0851, 0.2231, 0.4055])
        """
        orders = checks.numbers("alpha", alpha, "at least 1 (inf is allowed)", lambda v: v >= 1)
        prior, matrix = self._present()

        def nats(order: float) -> float:
            if order in (1, math.inf):
                return channels.sibson(prior, matrix, order)
            checks.count(
                "the lesser of the numbers of classes and outputs", min(matrix.shape), 1, MOST_FOR_CAPACITY
            )
            return renyi_capacity(matrix, order)

        return plain(each_order(nats, orders) / nats_per_unit(base))

    def pointwise_maximal_leakage(self, *, base: float = math.e) -> FloatArray:
        """What each output gives away: log max_c P(z|c)/P(z) (Saeidian et al., 2023).

        Seeing z multiplies the probability of no class by more than the exponential of this.

        Parameters
        ----------
        base : float, default e
            The base of the logarithm; 2 gives bits.

        Returns
        -------
        ndarray, shape (outputs,)
            The leakage of each output, or 0 for one that never occurs.

        Examples
        --------
        >>> import gaussleak as gl
        >>> gl.Channel([0.2, 0.8], [[0.5, 0.5, 0], [0.1, 0.6, 0.3]]).pointwise_maximal_leakage().round(4)
        array([1.0217, 0.0339, 0.2231])
        """
        return channels.pointwise_maximal_leakage(*self._present()) / nats_per_unit(base)

    def local_dp_epsilon(self) -> float:
        """The least ε of local differential privacy for the label: log max P(z|c)/P(z|c') over z, c and c'.

        Returns
        -------
        float
            ε, as a natural logarithm. It is infinite if some output rules out a class.

        Examples
        --------
        >>> import gaussleak as gl
        >>> round(gl.Channel([0.2, 0.8], [[0.75, 0.25], [0.25, 0.75]]).local_dp_epsilon(), 4)  # log 3
        1.0986
        """
        _, matrix = self._present()
        highest, lowest = matrix.max(axis=0), matrix.min(axis=0)
        with information.quietly():
            return math.log1p(np.nanmax((highest - lowest) / lowest))

    def g_vulnerability(self, gain: ArrayLike) -> float:
        """The expected gain of the best attacker who sees Z: Σ_z max_w Σ_c gain[w, c] P(c, z).

        Parameters
        ----------
        gain : array_like, shape (actions, classes)
            What the attacker gains by action w when the class is c. The identity gives MAP accuracy.

        Returns
        -------
        float
            The posterior vulnerability, in the units of `gain`.

        Examples
        --------
        >>> import gaussleak as gl
        >>> channel = gl.Channel([0.5, 0.5], [[0.75, 0.25], [0.25, 0.75]])
        >>> channel.g_vulnerability([[1, -1], [0, 0]])  # bet on class 0, or abstain
        0.25
        """
        return float((self._weighted(gain) @ self.matrix).max(axis=0).sum())

    def g_leakage(self, gain: ArrayLike, *, additive: bool = False, base: float = math.e) -> float:
        """How much seeing Z raises the attacker's expected gain (Alvim et al., 2012).

        Parameters
        ----------
        gain : array_like, shape (actions, classes)
            What the attacker gains by action w when the class is c.
        additive : bool, default False
            Whether to give the difference of the gains with and without Z, in the units of `gain`. The
            default is the log of their ratio, which needs a positive gain without Z.
        base : float, default e
            The base of that logarithm; 2 gives bits.

        Returns
        -------
        float
            The leakage. If no gain is negative, the logarithmic one is at most the maximal leakage.

        Examples
        --------
        >>> import gaussleak as gl
        >>> channel = gl.Channel([0.5, 0.5], [[0.75, 0.25], [0.25, 0.75]])
        >>> gain = [[2, 0], [0, 1]]  # class 0 is worth twice as much
        >>> round(channel.g_leakage(gain), 4), channel.g_leakage(gain, additive=True)
        (0.1178, 0.125)
        """
        weighted, unit = self._weighted(gain), nats_per_unit(base)
        blind = weighted.sum(axis=1)
        # Counting from the best blind action keeps the digits of a small leak.
        rise = float(((weighted - weighted[blind.argmax()]) @ self.matrix).max(axis=0).sum())
        if checks.flag("additive", additive):
            return rise
        if not blind.max() > 0:
            raise ValueError("gain must have an action whose expected gain is above 0, or pass additive=True")
        return math.log1p(rise / blind.max()) / unit

    def _weighted(self, gain: ArrayLike) -> FloatArray:
        """The checked gains, times the prior."""
        gains = checks.dimensions("gain", checks.finite("gain", gain), 2)
        if gains.shape[1] != len(self.prior):
            raise ValueError(
                f"gain must have a column for each of the {len(self.prior)} classes, got shape {gains.shape}"
            )
        return gains * self.prior


def renyi_divergence(p: ArrayLike, q: ArrayLike, alpha: ArrayLike, *, base: float = math.e) -> Real:
    """D_α(p ‖ q) = log(Σ p^α q^(1-α)) / (α-1), equation (2) of Xiao and Khisti.

    Parameters
    ----------
    p, q : array_like
        Two probability vectors of one length.
    alpha : float or array_like
        The order, in (0, ∞]. Order 1 is the Kullback-Leibler divergence.
    base : float, default e
        The base of the logarithm; 2 gives bits.

    Returns
    -------
    float or ndarray
        The divergence at each order. It is infinite if the laws share no outcome, and for α ≥ 1 if `q` rules
        out an outcome that `p` allows.

    Examples
    --------
    >>> import gaussleak as gl
    >>> round(gl.renyi_divergence([0.5, 0.5], [0.2, 0.8], 2), 4)
    0.4463
    """
    first, second = checks.distribution("p", p), checks.distribution("q", q)
    if first.shape != second.shape:
        raise ValueError(f"p and q must have the same length, got {len(first)} and {len(second)}")
    missing = float(first[second == 0].sum())
    first, second = first[second > 0], second[second > 0]

    def nats(order: float) -> float:
        if (missing and order >= 1) or not first.any():
            return math.inf
        with information.quietly():
            return float(information.log_moment(second, information.log_ratio(first, second), order, missing))

    return plain(each_order(nats, checks.order(alpha)) / nats_per_unit(base))
