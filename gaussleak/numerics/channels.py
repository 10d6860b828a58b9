"""The measures of a finite channel, from a positive prior and a matrix with a row for each class."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import entr

from gaussleak.inputs.arrays import FloatArray
from gaussleak.numerics import information
from gaussleak.numerics.powers import power_function

# The plain formulas are good to about 1e-15 absolute. Below these, one that does not cancel takes over.
LEAST_PLAIN_LOG = 1e-4
LEAST_PLAIN_ORDER = 0.1
# The matrix goes through in blocks that stay in the processor's cache.
BLOCK_ENTRIES = 2**15
TINY = np.finfo(float).tiny


def _blocks(matrix: FloatArray) -> Iterator[tuple[slice, slice]]:
    height = max(1, BLOCK_ENTRIES // matrix.shape[1])
    for left in range(0, matrix.shape[1], BLOCK_ENTRIES):
        for top in range(0, len(matrix), height):
            yield slice(top, top + height), slice(left, left + BLOCK_ENTRIES)


def map_accuracy(prior: FloatArray, matrix: FloatArray) -> float:
    """Σ_z max_c P(c, z)."""
    peaks = np.zeros(matrix.shape[1])
    for rows, columns in _blocks(matrix):
        np.maximum(
            peaks[columns], (prior[rows, None] * matrix[rows, columns]).max(axis=0), out=peaks[columns]
        )
    return min(1.0, float(peaks.sum()))


def pointwise_maximal_leakage(prior: FloatArray, matrix: FloatArray) -> FloatArray:
    """log max_c P(z|c)/P(z) for each output z; 0 for an output that never occurs."""
    peaks = matrix.max(axis=0)
    # Scaling each column keeps a rare output of a rare class from underflowing.
    output = prior @ (matrix / np.where(peaks, peaks, 1))
    return np.log(1 / np.where(peaks, np.minimum(output, 1), 1))


def log_norm_sum(weights: FloatArray, matrix: FloatArray, alpha: float) -> float:
    """log Σ_z (Σ_c weights[c] · matrix[c, z]^α)^(1/α), for weights of which the sum is 1."""
    peaks = matrix.max(axis=0, initial=TINY)
    if alpha == math.inf:
        return math.log(peaks.sum())
    # Scaled by its peak, each column has a power of 1, so no order makes its sum underflow.
    power = power_function(alpha, 1e-17 * float(weights.min()), matrix.size)
    sums = np.zeros_like(peaks)
    for rows, columns in _blocks(matrix):
        sums[columns] += weights[rows] @ power(matrix[rows, columns] / peaks[columns])
    root = power_function(1 / alpha, float(weights.min()) ** (1 / alpha), len(sums))
    return math.log(sum(peaks[at] @ root(sums[at]) for _, at in _blocks(sums[None])))


def sibson(prior: FloatArray, matrix: FloatArray, alpha: float) -> float:
    """Sibson information in nats. The rows need not sum to 1, so long as `prior @ matrix` does."""
    if alpha == 1:
        noise = sum(prior[at[0]] @ np.vecdot(matrix[at], np.log(matrix[at] + TINY)) for at in _blocks(matrix))
        nats = log_total = entr(prior @ matrix).sum() + noise
    elif alpha >= LEAST_PLAIN_ORDER:
        log_total = log_norm_sum(prior, matrix, alpha)
        nats = log_total / (1 - 1 / alpha)
    if alpha < LEAST_PLAIN_ORDER or abs(log_total) < LEAST_PLAIN_LOG:
        return information.sibson_of_matrix(prior, matrix, alpha)
    return float(nats)


def arimoto(prior: FloatArray, matrix: FloatArray, alpha: float) -> float:
    """Arimoto information in nats: Sibson's under the prior tilted to P(c)^α."""
    if alpha == math.inf:
        return max(0.0, math.log(map_accuracy(prior, matrix) / prior.max()))
    relative = prior / prior.max()
    tilted = relative**alpha
    if alpha <= 1 or tilted.min() > 1e-250:
        return sibson(tilted / tilted.sum(), matrix, alpha)
    # The tilted prior underflows, though its α-th root still counts.
    log_total = log_norm_sum(np.full(len(prior), 1 / len(prior)), relative[:, None] * matrix, alpha)
    log_total += math.log(len(prior) / tilted.sum()) / alpha
    return max(0.0, log_total / (1 - 1 / alpha))
