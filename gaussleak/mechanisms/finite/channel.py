"""A mechanism on a finite alphabet."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Seed, freeze, show
from gaussleak.mechanisms.base import ExactMechanism
from gaussleak.models.channel import Channel


def check_alphabets(joint: ArrayLike, cost: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """The checked law `joint[c, x]` and prices `cost[x, z]`."""
    law = checks.dimensions("joint", checks.nonnegative("joint", joint), 2)
    law = checks.distribution("joint", law.ravel()).reshape(len(law), -1)
    prices = checks.numbers("cost", cost, "at least 0 (inf forbids a move)", lambda v: v >= 0)
    prices = checks.dimensions("cost", prices, 2)
    if len(prices) != law.shape[1]:
        raise ValueError(
            f"cost must have a row for each column of joint, got shapes {prices.shape} and {law.shape}"
        )
    if (stuck := np.flatnonzero(np.isinf(prices).all(axis=1))).size:
        raise ValueError(f"cost must allow each symbol some output, but row {stuck[0]} is all inf")
    return law, prices


def least_distortion(joint: FloatArray, cost: FloatArray) -> float:
    """The cost of sending each symbol to its cheapest output."""
    return float(joint.sum(axis=0) @ cost.min(axis=1))


@dataclass(frozen=True, eq=False, repr=False)
class ChannelMechanism(ExactMechanism):
    """Release output z for symbol x of class c with probability `matrix[c, x, z]`.

    `joint[c, x]` is P(c, x), and `cost[x, z]` is the distortion of releasing z for x. A `matrix` of shape
    (symbols, outputs) ignores the label, and is repeated for each class. The measures and the distortion
    are exact for `joint`.

    `gap` is set by `optimal_channel`. It is an upper bound on the distance from the optimum, in the units of
    what was minimised: accuracy or nats for a budget, and distortion for a target.
    """

    joint: FloatArray
    cost: FloatArray
    matrix: FloatArray
    gap: float | None = None
    sees_label: bool = field(init=False)

    def __post_init__(self) -> None:
        joint, cost = check_alphabets(self.joint, self.cost)
        shape = (len(joint), *cost.shape)
        given = np.asarray(checks.numbers("matrix", self.matrix, "at least 0", lambda v: v >= 0))
        if given.shape not in (shape, cost.shape):
            raise ValueError(f"matrix must have shape {shape} or {cost.shape}, got {given.shape}")
        rows = checks.distribution("matrix", given.reshape(-1, shape[-1]), ndim=2)
        freeze(self, joint=joint, cost=cost, sees_label=given.ndim == 3)
        # The view is read-only, and `rows` is already a copy.
        object.__setattr__(self, "matrix", np.broadcast_to(rows.reshape(given.shape), shape))

    def __repr__(self) -> str:
        classes, symbols, outputs = self.matrix.shape
        gap = "" if self.gap is None else f", gap={self.gap:.1g}"
        return (
            f"ChannelMechanism({classes=}, {symbols=}, {outputs=}, distortion={show(self.distortion)}, "
            f"map_accuracy={show(self.map_accuracy())}{gap})"
        )

    @cached_property
    def distortion(self) -> float:
        """The expected cost, E cost[X, Z]."""
        joint = self.joint if self.sees_label else self.joint.sum(axis=0, keepdims=True)
        flow = np.einsum("cx,cxz->xz", joint, self.matrix[: len(joint)])
        excess = self.cost - self.cost.min(axis=1, keepdims=True)
        # Counting from the cheapest outputs keeps rounding from lifting the least distortion.
        return least_distortion(self.joint, self.cost) + float(flow[flow > 0] @ excess[flow > 0])

    @cached_property
    def released(self) -> Channel:
        """The law of Z given C. A class of prior 0 is given the symbol law of the whole population."""
        prior = self.joint.sum(axis=1)
        symbols = np.where(prior[:, None] > 0, self.joint, self.joint.sum(axis=0))
        symbols = symbols / symbols.sum(axis=1, keepdims=True)
        rows = (symbols[:, None] @ self.matrix)[:, 0] if self.sees_label else symbols @ self.matrix[0]
        return Channel(prior, rows)

    def privatize(self, x: ArrayLike, c: ArrayLike | None = None, *, rng: Seed = None) -> IntArray:
        """Draw an output index for each symbol index in `x`, independently.

        `c` may be left out if the mechanism ignores the label.
        """
        classes, symbols, outputs = self.matrix.shape
        shape = np.shape(checks.finite("x", x))
        source = checks.labels("x", x, symbols, shape)
        if c is not None:
            source = source + symbols * checks.labels("c", c, classes, shape)
        elif self.sees_label:
            raise ValueError("c is needed, since this mechanism sees the label")
        generator = checks.generator(rng)
        order = np.argsort(source, axis=None, kind="stable")
        kinds, starts, counts = np.unique(source.flat[order], return_index=True, return_counts=True)
        z = np.empty(math.prod(shape), dtype=np.intp)
        for kind, start, count in zip(kinds, starts, counts, strict=True):
            row = self.matrix[divmod(kind, symbols)]
            z[order[start : start + count]] = generator.choice(outputs, count, p=row)
        return z.reshape(shape)
