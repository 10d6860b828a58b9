"""A mechanism on a finite alphabet."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Seed, as_array, freeze, from_library, show
from gaussleak.mechanisms.base import ExactMechanism
from gaussleak.mechanisms.finite.counts import CountCheck
from gaussleak.mechanisms.finite.problem import least_distortion
from gaussleak.models.channel import Channel, check_classes


def check_alphabets(joint: Any, cost: ArrayLike) -> tuple[FloatArray, FloatArray, tuple[Any, ...]]:
    """The checked law `joint[c, x]`, prices `cost[x, z]`, and the label of each class."""
    classes = joint.index if from_library(joint, "pandas", "DataFrame") else None
    if isinstance(joint, Channel):
        joint, classes = joint.prior[:, None] * joint.matrix, joint.classes
    law = checks.dimensions("joint", checks.nonnegative("joint", joint), 2)
    if abs((total := law.sum()) - 1) > checks.SUM_TOLERANCE:
        raise ValueError(f"joint must sum to 1, got {total:.9g}")
    prices = checks.numbers("cost", cost, "at least 0 (inf forbids a move)", lambda v: v >= 0)
    prices = checks.dimensions("cost", prices, 2)
    if len(prices) != law.shape[1]:
        raise ValueError(
            f"cost must have a row for each column of joint, got shapes {prices.shape} and {law.shape}"
        )
    if (cheapest := prices.min(axis=1)).max() == np.inf:
        raise ValueError(f"cost must allow each symbol some output, but row {cheapest.argmax()} is all inf")
    return law / total, prices, check_classes(classes, len(law))


@dataclass(frozen=True, eq=False, repr=False)
class ChannelMechanism(ExactMechanism):
    """Release output z for symbol x of class c with probability `matrix[c, x, z]`.

    The measures and the distortion are exact for data that follow `joint`.

    Parameters
    ----------
    joint : Channel or array_like, shape (classes, symbols)
        The law of the label and the symbol: a model, or the table P(c, x). The index of a pandas table names
        its classes.
    cost : array_like, shape (symbols, outputs)
        The distortion of releasing z for x.
    matrix : array_like, shape (classes, symbols, outputs) or (symbols, outputs)
        P(z | c, x). With the second shape the mechanism ignores the label.
    gap : float, optional
        Set by `optimal_channel`: an upper bound on the distance from the optimum, in accuracy or nats for a
        budget, and in distortion for a target.

    Examples
    --------
    >>> import gaussleak as gl
    >>> joint, cost = [[0.4, 0.1], [0.1, 0.4]], [[0, 1], [1, 0]]
    >>> gl.ChannelMechanism(joint, cost, [[0.75, 0.25], [0.25, 0.75]])
    ChannelMechanism(classes=2, symbols=2, outputs=2, distortion=0.25, map_accuracy=0.65)
    """

    joint: Any
    cost: FloatArray
    matrix: FloatArray
    gap: float | None = None
    sees_label: bool = field(init=False)
    classes: tuple[Any, ...] = field(init=False)

    def __post_init__(self) -> None:
        joint, cost, classes = check_alphabets(self.joint, self.cost)
        shape = (len(joint), *cost.shape)
        given = np.asarray(checks.nonnegative("matrix", self.matrix))
        if given.shape not in (shape, cost.shape):
            raise ValueError(f"matrix must have shape {shape} or {cost.shape}, got {given.shape}")
        rows = checks.distribution("matrix", given.reshape(-1, shape[-1]), ndim=2)
        self._store(joint, cost, classes, rows.reshape(given.shape))

    @classmethod
    def _solved(
        cls, joint: FloatArray, cost: FloatArray, classes: tuple[Any, ...], matrix: FloatArray, gap: float
    ) -> "ChannelMechanism":
        """The mechanism for parts that need no second check."""
        mechanism = object.__new__(cls)
        freeze(mechanism, gap=gap)
        mechanism._store(joint, cost, classes, matrix)
        return mechanism

    def _store(
        self, joint: FloatArray, cost: FloatArray, classes: tuple[Any, ...], matrix: FloatArray
    ) -> None:
        freeze(self, joint=joint, cost=cost, classes=classes, sees_label=matrix.ndim == 3)
        # The view is read-only, and nothing else holds `matrix`.
        object.__setattr__(self, "matrix", np.broadcast_to(matrix, (len(joint), *cost.shape)))

    def __repr__(self) -> str:
        classes, symbols, outputs = self.matrix.shape
        gap = "" if self.gap is None else f", gap={self.gap:.1g}"
        return (
            f"ChannelMechanism({classes=}, {symbols=}, {outputs=}, distortion={show(self.distortion)}, "
            f"map_accuracy={show(self.map_accuracy())}{gap})"
        )

    @cached_property
    def model(self) -> Channel:
        """The law of X given C. A class of prior 0 is given the law of the whole population."""
        prior = self.joint.sum(axis=1)
        rows = np.where(prior[:, None] > 0, self.joint, self.joint.sum(axis=0))
        return Channel(prior, rows / rows.sum(axis=1, keepdims=True), classes=self.classes)

    @cached_property
    def released(self) -> Channel:
        """The law of Z given C."""
        symbols = self.model.matrix
        rows = (symbols[:, None] @ self.matrix)[:, 0] if self.sees_label else symbols @ self.matrix[0]
        return Channel(self.model.prior, rows, classes=self.classes)

    @cached_property
    def distortion(self) -> float:
        """The expected cost, E cost[X, Z]."""
        joint = self.joint if self.sees_label else self.joint.sum(axis=0, keepdims=True)
        flow = np.einsum("cx,cxz->xz", joint, self.matrix[: len(joint)])
        excess = self.cost - self.cost.min(axis=1, keepdims=True)
        # Counting from the cheapest outputs keeps rounding from lifting the least distortion.
        return least_distortion(self.joint, self.cost) + float(flow[flow > 0] @ excess[flow > 0])

    @cached_property
    def _count_checks(self) -> tuple[CountCheck, CountCheck]:
        """The checks for rows without labels, and with them."""
        marginal = self.joint.sum(axis=0, keepdims=True)
        return CountCheck(marginal, "a symbol"), CountCheck(self.joint, "a pair of class and symbol")

    def privatize(self, x: Any, c: Any = None, *, rng: Seed = None, guard: bool = True) -> IntArray:
        """Draw an output for each symbol, independently.

        Parameters
        ----------
        x : array_like of int
            The symbols, as column numbers of `joint`.
        c : array_like, optional
            Their labels, which are among `classes`. They may be left out unless `sees_label`.
        rng : int or numpy.random.Generator, optional
            A seed, for experiments. The default is fresh entropy.
        guard : bool, default True
            Whether to refuse data whose counts do not follow `joint`. Batches of under 200 rows are judged
            together with the ones before them. Data that do follow it are refused under once in a million.

        Returns
        -------
        ndarray of int
            The outputs, as column numbers of `cost`, in the shape of `x`.

        Examples
        --------
        >>> import gaussleak as gl
        >>> model = gl.Channel([0.5, 0.5], [[0.8, 0.2], [0.2, 0.8]], classes=["no", "yes"])
        >>> best = gl.optimal_channel(model, [[0, 1], [1, 0]], D=0.1)
        >>> x, c = model.sample(100_000, rng=0)
        >>> print(f"{(best.privatize(x, c) != x).mean():.2f}")
        0.10
        """
        _, symbols, outputs = self.matrix.shape
        shape = np.shape(checks.finite("x", x))
        cells, generator = checks.labels("x", x, symbols, shape).ravel(), checks.generator(rng)
        if c is not None:
            codes = self.model._codes(c if len(shape) == 1 else as_array(c).ravel(), x)
            if len(codes) != len(cells) or (len(shape) > 1 and np.shape(c) not in (shape, (max(shape),))):
                raise ValueError(f"c must have shape {shape}, one label for each of x, got {np.shape(c)}")
            cells = cells + symbols * codes
        elif self.sees_label:
            raise ValueError("c is needed, since this mechanism sees the label")
        if checks.flag("guard", guard):
            self._count_checks[c is not None](cells)
        cells = cells if self.sees_label else cells % symbols
        order = np.argsort(cells, kind="stable")
        kinds, starts, counts = np.unique(cells[order], return_index=True, return_counts=True)
        z = np.empty_like(cells)
        for kind, start, count in zip(kinds, starts, counts, strict=True):
            row = self.matrix[divmod(kind, symbols)]
            z[order[start : start + count]] = generator.choice(outputs, count, p=row)
        return z.reshape(shape)
