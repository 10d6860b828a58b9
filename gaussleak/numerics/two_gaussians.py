"""Sibson information of two unit Gaussians a distance d apart, for every prior and order.

Each point takes the quickest route that is accurate for it:

1. an exact series about the crossing of the weighted densities, which bounds its own error;
2. a Gauss-Hermite rule, where d and αd are so small that the series cancels;
3. adaptive quadrature.

Throughout, `rare` is the smaller prior; that class has mean d and the common one mean 0.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import entr, erf, erfcx, ndtr

from gaussleak.inputs.arrays import FloatArray, IntArray, Real
from gaussleak.numerics import information, normal
from gaussleak.numerics.acceleration import tapering_weights
from gaussleak.numerics.envelope import KINK_WIDTHS

TOLERANCE = 3e-11
ROUNDING = 1e-15
UNDERFLOW = 1e-307
# Terms of the accelerated part of the series: enough for most points, and enough for double precision.
SHORT_TAPER, LONG_TAPER = 13, 18
# The series alternates only from term 1/α on, so it grows long at small orders.
LEAST_SERIES_ORDER = 1 / 32
POINTS_AT_ONCE = 2048
# Classes this far apart, in units of σ/√min(α, 1), overlap by less than the least float.
APART = 200.0

_HERMITE_NODES, _HERMITE_WEIGHTS = hermegauss(16)


def sibson(p: Real, d: Real, alpha: Real) -> Real:
    """Sibson information in nats, to 1e-10 relative. The arguments broadcast."""
    with information.quietly():
        if isinstance(alpha, float) and alpha == math.inf:
            return _maximal_leakage(p, d)
        if isinstance(p, float) and isinstance(d, float) and isinstance(alpha, float) and d > 0 and 0 < p < 1:
            value = (_shannon_series if alpha == 1 else _sibson_series)(min(p, 1 - p), d, alpha)
            if not math.isnan(value):
                return value
        shape = np.broadcast(p, d, alpha).shape
        rare, d, orders = (np.broadcast_to(v, shape).ravel() for v in (np.minimum(p, 1 - p), d, alpha))
        nats = np.where((rare == 0) | (d == 0), 0.0, np.nan)

        def settle(route: Callable[[Real, Real, Real], Real], applies: Real) -> None:
            pending = np.flatnonzero(np.isnan(nats) & applies)
            for first in range(0, len(pending), POINTS_AT_ONCE):
                at = pending[first : first + POINTS_AT_ONCE]
                nats[at] = route(rare[at], d[at], alpha if isinstance(alpha, float) else orders[at])

        settle(lambda rare, d, _: _maximal_leakage(rare, d), orders == math.inf)
        settle(_shannon_series, orders == 1)
        settle(functools.partial(_sibson_series, tapered=SHORT_TAPER), orders > 1)
        settle(_sibson_series, (orders != 1) & (orders >= LEAST_SERIES_ORDER))
        settle(_hermite, d * np.maximum(orders, 1) <= 0.5)
        settle(_quadrature, True)
    return nats.reshape(shape)


def _maximal_leakage(p: Real, d: Real) -> Real:
    """log 2Φ(d/2), equation (26); a class of prior zero does not count."""
    return np.log1p(erf(d / math.sqrt(8))) * ((p > 0) & (p < 1))


@functools.cache
def _series_terms(whole: int, tapered: int) -> tuple[FloatArray, FloatArray, float]:
    """Indices k from 1, their weights (1 for the first `whole`), and the tapered part's error bound."""
    numerators, denominator = tapering_weights(tapered)
    weights = np.concatenate([np.ones(whole), np.array(numerators) / denominator])
    return np.arange(1.0, len(weights) + 1), weights, 1 / denominator


def _moments(k: FloatArray, slope: Real, near: Real, far: Real) -> FloatArray:
    """2 exp(near²/2) ∫ φ · exp(-k · slope · distance to the crossing), summed over its two sides.

    The crossing lies `near` from the rare mean and `far` from the common one, and φ is on each side the
    larger weighted density, scaled to the rare class's.
    """
    rates = np.multiply.outer(k, slope * math.sqrt(0.5))
    return erfcx(rates - near * math.sqrt(0.5)) + erfcx(rates - far * math.sqrt(0.5))


def _sibson_series(rare: Real, d: Real, alpha: Real, tapered: int = LONG_TAPER) -> Real:
    """Expand (1 + e^-u)^(1/α) on each side of the crossing; approximation (38) is the term k = 0.

    NaN marks a point whose error bound is too wide.
    """
    s = 1 / alpha
    largest = s if isinstance(s, float) else s.max()
    if largest > 1 / LEAST_SERIES_ORDER:
        return math.nan
    whole = math.ceil(largest)
    ends = isinstance(s, float) and s == whole  # the binomial series of a whole power is finite
    k, weights, taper_error = _series_terms(whole, 1 if ends else tapered)
    log_common, log_rare = s * np.log1p(-rare), s * np.log(rare)
    far = d / 2 + (log_common - log_rare) / d
    near = d - far
    column = k[:, None] if np.ndim(d) else k
    binomials = np.multiply.accumulate((s - (column - 1)) / column)
    terms = binomials * _moments(k, alpha * d, near, far)
    scale = np.exp(log_rare - near * near / 2) / 2
    correction = scale * (weights @ terms)
    gained = np.exp(log_rare) * ndtr(near) + correction
    lost = np.exp(log_common) * ndtr(-far) - np.expm1(log_common)
    log_total = np.log1p(gained - lost)
    rounding = ROUNDING * ((1 - log_rare) * (gained + lost) + near * near * correction)
    error = rounding + taper_error * scale * abs(terms[whole]) + UNDERFLOW * terms[0]
    trusted = error < TOLERANCE * abs(log_total) * (1 + gained - lost)
    return np.where(trusted, log_total * alpha / (alpha - 1), np.nan)


def _shannon_series(rare: Real, d: Real, _: Real) -> Real:
    """The same expansion at order 1, as H(C) - H(C|Z)."""
    k, weights, taper_error = _series_terms(1, LONG_TAPER)
    log_common = np.log1p(-rare)
    far = d / 2 + (log_common - np.log(rare)) / d
    near = d - far
    moments = _moments(k, d, near, far)
    # (1+x) log(1+x) = x + x²/2 - x³/6 + ..., for x = e^-u; the term u·x has its own closed form.
    logarithm = moments[0] + (weights[1:] * (-1) ** k[1:] / (k[1:] * k[:-1])) @ moments[1:]
    scale = rare * np.exp(-near * near / 2) / 2
    tails = far * erfcx(far * math.sqrt(0.5)) + near * erfcx(near * math.sqrt(0.5))
    ramp = math.sqrt(8 / math.pi)
    entropy = entr(rare) - (1 - rare) * log_common
    nats = entropy - scale * (logarithm + d * (ramp - tails))
    error = (ROUNDING * (1 + near * near) * scale + UNDERFLOW) * (logarithm + d * (ramp + abs(tails)))
    return np.where(error + taper_error * scale * moments[1] / 2 < TOLERANCE * nats, nats, np.nan)


def _log_ratios(z: FloatArray, d: FloatArray) -> FloatArray:
    """Both log densities, relative to the common class's."""
    log_ratio = d * (z - d / 2)
    return np.stack([np.zeros_like(log_ratio), log_ratio])


def _hermite(rare: FloatArray, d: FloatArray, alpha: Real) -> FloatArray:
    priors = np.stack([1 - rare, rare])[:, None]
    log_excess, _ = information.log_terms(priors, _log_ratios(_HERMITE_NODES[:, None], d), alpha)
    return information.from_excess(_HERMITE_WEIGHTS @ np.exp(log_excess) / _HERMITE_WEIGHTS.sum(), alpha)


def _quadrature(rare: FloatArray, d: FloatArray, alpha: Real) -> FloatArray:
    alpha = np.broadcast_to(alpha, d.shape)
    d = np.minimum(d, APART / np.sqrt(np.minimum(alpha, 1)))

    def densities(anchor: FloatArray, offset: FloatArray, owner: IntArray) -> tuple[FloatArray, FloatArray]:
        z = anchor + offset
        log_ratios = _log_ratios(z, d[owner])
        past_middle = log_ratios[1] > 0
        nearest = np.where(past_middle, anchor - d[owner] + offset, z)
        return normal.log_pdf(nearest), log_ratios - past_middle * log_ratios[1]

    slope = alpha * d
    crossing = d / 2 + (np.log1p(-rare) - np.log(rare)) / slope
    # With a very rare class the excess peaks beyond its mean, at αd or at the crossing.
    last = np.clip(np.minimum(slope, crossing), d, d + 40) + 9
    around = [np.full_like(d, z) for z in (-9, -4, 0)] + [np.minimum(d, 9), d - 9, d, d + 4, last]
    edges = np.vstack([*around, crossing + KINK_WIDTHS[:, None] / slope]).clip(-9, last)
    return information.sibson_by_quadrature(densities, np.stack([1 - rare, rare]), alpha, np.sort(edges.T))
