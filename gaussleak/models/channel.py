"""Finite channels, and the Rényi divergence of finite laws."""

import functools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Real, Seed, freeze, plain, show
from gaussleak.models.measures import Measures, each_order, nats_per_unit
from gaussleak.numerics import information

# The plain formulas are good to about 1e-15 absolute. Below these, one that does not cancel takes over.
LEAST_PLAIN_LOG = 1e-4
LEAST_PLAIN_ORDER = 0.1
# Rows go through in blocks that stay in the processor's cache.
BLOCK_ENTRIES = 2**15
BLOCKS_PER_THREAD = 16
TINY = np.finfo(float).tiny


@dataclass(frozen=True, eq=False)
class Channel(Measures):
    """A finite channel: P(C = c) = prior[c], and row c of `matrix` is the law of Z given C = c."""

    prior: Real
    matrix: Real

    def __post_init__(self) -> None:
        prior, matrix = (
            checks.distribution("prior", self.prior),
            checks.distribution("matrix", self.matrix, 2),
        )
        if len(matrix) != len(prior):
            raise ValueError(
                f"matrix must have a row for each of prior's {len(prior)} classes, got {len(matrix)}"
            )
        freeze(self, prior=prior, matrix=matrix)

    def __repr__(self) -> str:
        return f"Channel(prior={show(self.prior)}, matrix of shape {self.matrix.shape})"

    def _present(self) -> tuple[FloatArray, FloatArray]:
        """The prior and the rows of the classes of positive prior."""
        present = self.prior > 0
        return (self.prior, self.matrix) if present.all() else (self.prior[present], self.matrix[present])

    def map_accuracy(self) -> float:
        """The probability that the best guess of C from Z is right: Σ_z max_c P(c, z)."""
        peaks = ((self.prior[rows, None] * self.matrix[rows]).max(axis=0) for rows in _blocks(self.matrix))
        return min(1.0, float(functools.reduce(np.maximum, peaks).sum()))

    def _sibson(self, alpha: Real) -> Real:
        prior, matrix = self._present()
        return each_order(lambda order: _sibson(prior, matrix, order), alpha)

    def arimoto(self, alpha: ArrayLike, *, base: float = math.e) -> Real:
        """Arimoto information of order α in (0, ∞]: Sibson's under the prior tilted to P(c)^α.

        At order ∞ it is the log of the MAP accuracy over that of a blind guess.
        """
        prior, matrix = self._present()

        def nats(order: float) -> float:
            if order == math.inf:
                return max(0.0, math.log(self.map_accuracy() / prior.max()))
            relative = prior / prior.max()
            tilted = relative**order
            if order <= 1 or tilted.min() > 1e-250:
                return _sibson(tilted / tilted.sum(), matrix, order)
            # The tilted prior underflows, though its α-th root still counts.
            log_total = _log_norm_sum(
                np.full(len(prior), 1 / tilted.sum()), relative[:, None] * matrix, order
            )
            return max(0.0, log_total / (1 - 1 / order))

        return plain(each_order(nats, checks.order(alpha)) / nats_per_unit(base))

    def pointwise_maximal_leakage(self, *, base: float = math.e) -> FloatArray:
        """log max_c P(z|c)/P(z) for each output z; 0 for an output that never occurs."""
        prior, matrix = self._present()
        output = prior @ matrix
        ratio = np.divide(matrix.max(axis=0), output, out=np.ones_like(output), where=output > 0)
        return np.log(np.maximum(ratio, 1)) / nats_per_unit(base)

    def sample(self, n: int, *, rng: Seed = None) -> tuple[IntArray, IntArray]:
        """Draw `n` outputs and their labels c, both as indices."""
        generator = checks.generator(rng)
        counts = generator.multinomial(checks.count("n", n), self.prior)
        rows = zip(counts, self.matrix, strict=True)
        z = np.concatenate([generator.choice(len(row), count, p=row) for count, row in rows])
        order = generator.permutation(len(z))
        return z[order], np.repeat(np.arange(len(counts)), counts)[order]


def renyi_divergence(p: ArrayLike, q: ArrayLike, alpha: ArrayLike, *, base: float = math.e) -> Real:
    """D_α(p ‖ q) = log(Σ p^α q^(1-α)) / (α-1) for α in (0, ∞], equation (2). Order 1 is Kullback-Leibler.

    It is infinite if the laws share no outcome, and for α ≥ 1 if q rules out an outcome that p allows.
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


def _blocks(matrix: FloatArray) -> list[slice]:
    rows = max(1, BLOCK_ENTRIES // matrix.shape[1])
    return [slice(first, first + rows) for first in range(0, len(matrix), rows)]


def _sum_over_blocks(term: Callable[[slice], Real], matrix: FloatArray) -> Real:
    """Add up a term over blocks of rows. Logs and powers dominate large channels, so those use threads."""
    blocks = _blocks(matrix)
    workers = min(os.cpu_count() or 1, len(blocks) // BLOCKS_PER_THREAD)
    if workers < 2:
        return sum(map(term, blocks))
    with ThreadPoolExecutor(workers) as pool:
        return sum(pool.map(lambda first: sum(map(term, blocks[first::workers])), range(workers)))


def _log_norm_sum(weights: FloatArray, matrix: FloatArray, alpha: float) -> float:
    """log Σ_z (Σ_c weights[c] · matrix[c, z]^α)^(1/α), with columns scaled so that no order underflows."""
    peaks = matrix.max(axis=0, initial=TINY)
    if alpha == math.inf:
        return math.log(peaks.sum())

    def powers(rows: slice) -> FloatArray:
        block = matrix[rows] / peaks
        if alpha in (0.5, 2):
            return weights[rows] @ block**alpha
        with np.errstate(divide="ignore", over="ignore"):
            np.log2(block, out=block)
            block *= alpha
        return weights[rows] @ np.exp2(block, out=block)

    return math.log(peaks @ _sum_over_blocks(powers, matrix) ** (1 / alpha))


def _sibson(prior: FloatArray, matrix: FloatArray, alpha: float) -> float:
    if alpha == 1:
        noise = _sum_over_blocks(
            lambda at: prior[at] @ np.vecdot(matrix[at], np.log(matrix[at] + TINY)), matrix
        )
        nats = log_total = entr(prior @ matrix).sum() + noise
    elif alpha >= LEAST_PLAIN_ORDER:
        log_total = _log_norm_sum(prior, matrix, alpha)
        nats = log_total / (1 - 1 / alpha)
    if alpha < LEAST_PLAIN_ORDER or abs(log_total) < LEAST_PLAIN_LOG:
        return information.sibson_of_matrix(prior, matrix, alpha)
    return float(nats)
