"""Sibson information and Rényi divergence of every order, without cancellation.

With m the mixture density and r_c = P(z|c)/m, Sibson information is log(S)/k for k = (α-1)/α and
S = ∫ m · E[r^α]^(1/α). S is close to 1 when little leaks and when α is close to 1, so what is integrated
is the excess (S-1)/k, built from terms that are never negative.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp

from gaussleak.inputs.arrays import FloatArray, IntArray, Real
from gaussleak.numerics.quadrature import log_integrals

# Class densities at some points, as a log density of reference (points,) and the classes' log ratios to it
# (classes, points). Ratios worked out directly keep digits that a difference of logs would lose.
Densities = Callable[[FloatArray, FloatArray, IntArray], tuple[FloatArray, FloatArray]]

# Beyond this order, information equals its limit at ∞ to the last digit.
LARGEST_ORDER = 1e200


def quietly() -> np.errstate:
    """Silence the overflows of branches that `np.where` then discards."""
    return np.errstate(all="ignore")


def log_ratio(a: Real, b: Real) -> FloatArray:
    """log(a/b), with full relative accuracy when a is close to b."""
    return np.where(2 * abs(a - b) < b, np.log1p((a - b) / b), np.log(a) - np.log(b))


def _above_one(alpha: Real) -> Real:
    """α - 1, kept off zero so that order 1 comes out as the limit of its neighbours."""
    return np.where(alpha == 1, 1e-30, alpha - 1)


def _convex_excess(log_r: FloatArray, alpha: Real) -> FloatArray:
    """(r^α - 1 - α(r-1)) / (α-1), which is never negative and is r log r - r + 1 at α = 1."""
    shift = _above_one(alpha)
    clipped = np.clip(log_r, -600, 690)
    excess = np.exp(clipped) * np.expm1(shift * clipped) / shift - np.expm1(clipped)
    scaled = alpha * log_r
    if np.any(alpha < 0.5):
        excess = np.where(alpha < 0.5, (np.expm1(scaled) - alpha * np.expm1(clipped)) / shift, excess)
    # Near r = 1 the terms cancel, and the Taylor series in log r takes over.
    near = np.maximum(abs(log_r), abs(scaled)) < 0.01
    x, y = log_r[near], scaled[near]
    power, term, series = np.ones_like(x), np.ones_like(x), np.full_like(x, 0.5)
    for factorial in (6, 24, 120, 720, 5040, 40320):
        power *= y
        term = term * x + power
        series += term / factorial
    excess[near] = x * y * series
    return excess


def _log_sum(logs: FloatArray) -> FloatArray:
    """logsumexp over the classes; SciPy's spends ten times as long on arrays of this size."""
    peak = logs.max(axis=0, initial=np.finfo(float).min)
    return peak + np.log(np.exp(logs - peak).sum(axis=0))


def log_moment(weights: FloatArray, log_r: FloatArray, alpha: Real, missing: float = 0.0) -> FloatArray:
    """log(Σ weights · r^α) / (α-1) over axis 0, given Σ weights = 1 and Σ weights · r = 1 - missing."""
    alpha = np.minimum(alpha, LARGEST_ORDER)
    shift = _above_one(alpha)
    excess = shift * (weights * _convex_excess(log_r, alpha)).sum(axis=0) - alpha * missing
    return np.where(abs(excess) < 0.5, np.log1p(excess), _log_sum(np.log(weights) + alpha * log_r)) / shift


def log_terms(priors: FloatArray, log_ratios: FloatArray, alpha: Real) -> tuple[FloatArray, FloatArray]:
    """The logs of the integrands of the excess and of S, relative to the reference density."""
    alpha = np.minimum(alpha, LARGEST_ORDER)
    likeliest = np.argmax(log_ratios + np.log(priors), axis=0)
    anchor = np.take_along_axis(log_ratios, likeliest[None], axis=0)[0]
    relative = np.where(anchor > -np.inf, log_ratios - anchor, 0)
    change = (priors * np.expm1(relative)).sum(axis=0)
    log_mixture = np.where(abs(change) < 0.5, np.log1p(change), _log_sum(np.log(priors) + relative))
    k = _above_one(alpha) / alpha
    log_norm = k * log_moment(priors, relative - log_mixture, alpha)
    return anchor + log_mixture + np.log(abs(np.expm1(log_norm) / k)), anchor + log_mixture + log_norm


def from_excess(excess: Real, alpha: Real) -> Real:
    """Sibson information from the excess (S-1)/k; accurate while S is not close to 0."""
    alpha = np.minimum(alpha, LARGEST_ORDER)
    k = _above_one(alpha) / alpha
    return np.log1p(k * excess) / k


def _is_small(excess: Real, alpha: Real) -> Real:
    """Whether S is below ½, as it can be for α < 1. It is then summed directly."""
    return excess * (1 / alpha - 1) > 0.5


def sibson_by_quadrature(
    densities: Densities, priors: FloatArray, alpha: FloatArray, edges: FloatArray, *, atol: float = 0.0
) -> FloatArray:
    """Sibson information of several models: one for each column of `priors`, order, and row of `edges`."""

    def log_integral(term: int, models: IntArray, atol: float) -> FloatArray:
        def log_f(anchor: FloatArray, offset: FloatArray, owner: IntArray) -> FloatArray:
            owner = models[owner]
            log_reference, log_ratios = densities(anchor, offset, owner)
            return log_reference + log_terms(priors.take(owner, axis=1), log_ratios, alpha[owner])[term]

        return log_integrals(log_f, edges[models], atol=atol, terms=len(priors))

    with quietly():
        excess = np.exp(log_integral(0, np.arange(len(alpha)), atol))
        nats = from_excess(excess, alpha)
        if (small := np.flatnonzero(_is_small(excess, alpha))).size:
            nats[small] = log_integral(1, small, 0.0) / (1 - 1 / alpha[small])
    return nats


def sibson_of_matrix(priors: FloatArray, matrix: FloatArray, alpha: float) -> float:
    """Sibson information of a finite channel whose priors are all positive."""
    terms = []
    with quietly():
        for block in np.array_split(matrix, min(matrix.shape[1], 1 + matrix.size // 2**15), axis=1):
            peak = block.max(axis=0, initial=np.finfo(float).tiny)
            terms.append(np.log(peak) + np.array(log_terms(priors[:, None], log_ratio(block, peak), alpha)))
        log_excess, log_total = logsumexp(np.hstack(terms), axis=1)
    excess = np.exp(log_excess)
    return float(log_total / (1 - 1 / alpha) if _is_small(excess, alpha) else from_excess(excess, alpha))
