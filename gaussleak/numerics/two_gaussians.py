"""Sibson information of two unit Gaussians a distance d apart, for every prior and order.

Each point takes the quickest route that is accurate for it:

1. a power series in d², where the classes are close;
2. an exact series about the crossing of the weighted densities, which bounds its own error;
3. adaptive quadrature.

Throughout, `rare` is the smaller prior; that class has mean d and the common one mean 0.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy.special import entr, erf, erfcx, ndtr

from gaussleak.inputs.arrays import FloatArray, IntArray, Real
from gaussleak.numerics import information, normal
from gaussleak.numerics.acceleration import tapering_weights
from gaussleak.numerics.envelope import KINK_WIDTHS

TOLERANCE = 3e-11
ROUNDING = 1e-15
UNDERFLOW = 1e-290
# Terms of the accelerated part of the series: enough for most points, and enough for double precision.
SHORT_TAPER, LONG_TAPER = 13, 18
# The series alternates only from term 1/α on, so it grows long at small orders.
LEAST_SERIES_ORDER = 1 / 512
# The power series has this many terms, and is tried up to these values of αd and of d.
POWERS, STEEPEST, FARTHEST = 12, 1.0, 8.0
POINTS_AT_ONCE = 4096
# Classes this far apart, in units of σ/√min(α, 1), overlap by less than the least float.
APART = 200.0


def sibson(p: Real, d: Real, alpha: Real) -> Real:
    """Sibson information in nats, to 1e-10 relative. The arguments broadcast."""
    with information.quietly():
        if isinstance(alpha, float) and alpha == math.inf:
            return _maximal_leakage(p, d)
        if isinstance(p, float) and isinstance(d, float) and isinstance(alpha, float) and d > 0 and 0 < p < 1:
            for route in (_shannon_series if alpha == 1 else _sibson_series, _power_series):
                if not math.isnan(value := route(min(p, 1 - p), d, alpha)):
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
        settle(_power_series, (orders * d <= STEEPEST) & (d <= FARTHEST))
        settle(_shannon_series, orders == 1)
        settle(functools.partial(_sibson_series, tapered=SHORT_TAPER), orders > 1)
        # The least order among the points taken together sets the length of their series.
        for least in (1 / 8, 1 / 64, LEAST_SERIES_ORDER):
            settle(_sibson_series, (orders != 1) & (orders >= least))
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


def _power_series(rare: Real, d: Real, alpha: Real) -> Real:
    """Expand the integral in d². NaN marks a point whose last two terms are not negligible.

    The integral is E f(L), for f(x) = (1 - rare + rare · e^(αx))^(1/α) and L ~ N(-d²/2, d²), and so it is
    exp(d²/2 · (∂² - ∂)) f at 0. With w the rare share of that sum and u = w(1-w), the operator ∂² - ∂ takes
    f·u^j to f·u^j · (αj(αj-1) + u(α-1 + 4αj - α²j(4j+2))).
    """
    slope, u = alpha * d, rare * (1 - rare)
    powers = range(1, POWERS)
    same = [j * slope * (j * slope - d) for j in powers]
    higher = [u * (slope * ((4 * j + 1) * d - j * (4 * j + 2) * slope) - d * d) for j in powers]
    by_power, terms, divisor = [1.0], [1.0], 1.0
    for n in powers:
        by_power.append(0.0)
        for j in reversed(range(n)):
            by_power[j + 1] += higher[j] * by_power[j]
            by_power[j] *= same[j]
        divisor *= 2 * (n + 1)
        terms.append(sum(by_power) / divisor)
    total = sum(terms)
    trusted = abs(terms[-1]) + abs(terms[-2]) < TOLERANCE * total
    return np.where(trusted, information.from_excess(u * slope * d / 2 * total, alpha), np.nan)


def _moments(rates: FloatArray, log_weight: Real, distance: Real, scale: Real) -> FloatArray:
    """∫ φ · exp(-rate · distance to the crossing), over the side where the weighted density φ is larger.

    φ has the given weight, and its mean lies at `distance` from the crossing, where it is `scale` · √(2/π).
    """
    start = (rates - distance) * math.sqrt(0.5)
    if not np.count_nonzero(whole_line := start < -6):
        return scale * erfcx(start)
    # There the other side adds nothing, and erfcx could overflow.
    start[whole_line] = math.inf
    moments = scale * erfcx(start)
    return np.exp(log_weight + rates * (rates / 2 - distance), out=moments, where=whole_line)


def _lost_digits(near: Real, rare: Real) -> Real:
    """The size of the exponents in the moments that count, which is their relative error in last bits."""
    return np.minimum(near * near, 80 - 2 * np.log(rare))


def _sibson_series(rare: Real, d: Real, alpha: Real, tapered: int = LONG_TAPER) -> Real:
    """Expand (1 + e^-u)^(1/α) on each side of the crossing; approximation (38) is the term k = 0.

    The crossing lies `near` from the rare mean and `far` from the common one. NaN marks a point whose error
    bound is too wide.
    """
    s = 1 / alpha
    largest = s if isinstance(s, float) else s.max()
    if largest > 1 / LEAST_SERIES_ORDER:
        return math.nan
    whole = math.ceil(largest)
    ends = isinstance(s, float) and s == whole  # the binomial series of a whole power is finite
    k, weights, taper_error = _series_terms(whole, 1 if ends else tapered)
    k = k if isinstance(d, float) else k[:, None]
    log_common, log_rare = s * np.log1p(-rare), s * np.log(rare)
    middle = (log_common - log_rare) / d
    near, far = d / 2 - middle, d / 2 + middle
    scale = np.exp(log_rare - near * near / 2) / 2
    rates = k * (alpha * d)
    moments = _moments(rates, log_rare, near, scale) + _moments(rates, log_common, far, scale)
    terms = np.multiply.accumulate((s - (k - 1)) / k) * moments
    correction = weights @ terms
    common, passed = np.exp(log_common), ndtr(near)
    gained, lost = np.exp(log_rare) * passed, common * ndtr(-far)
    if np.count_nonzero(narrow := d * (1 + middle) < 0.01):
        # Those two all but cancel, so the normal mass between their limits is found by Taylor's series.
        square = middle * middle
        between = 1 + d * d / 24 * (square - 1 + d * d / 80 * (square * (square - 6) + 3))
        gained = np.where(narrow, common * d * normal.pdf(middle) * between, gained)
        lost = np.where(narrow, -common * np.expm1(-middle * d) * passed, lost)
    gained, lost = gained + correction, lost - np.expm1(log_common)
    total, log_total, parts = 1 + gained - lost, np.log1p(gained - lost), gained + lost
    if np.count_nonzero(small := total < 0.5):
        total = np.where(small, common * ndtr(far) + gained, total)
        log_total, parts = np.where(small, np.log(total), log_total), np.where(small, total, parts)
    rounding = ROUNDING * ((1 - np.maximum(log_rare, -80)) * parts + _lost_digits(near, rare) * correction)
    error = rounding + taper_error * abs(terms[whole]) + UNDERFLOW
    return np.where(error < TOLERANCE * abs(log_total) * total, log_total * alpha / (alpha - 1), np.nan)


def _shannon_series(rare: Real, d: Real, _: Real) -> Real:
    """The same expansion at order 1, as H(C) - H(C|Z)."""
    k, weights, taper_error = _series_terms(1, LONG_TAPER)
    log_common, log_rare = np.log1p(-rare), np.log(rare)
    far = d / 2 + (log_common - log_rare) / d
    near = d - far
    scale = rare * np.exp(-near * near / 2) / 2
    rates = np.multiply.outer(k, d)
    moments = _moments(rates, log_rare, near, scale) + _moments(rates, log_common, far, scale)
    # (1+x) log(1+x) = x + x²/2 - x³/6 + ..., for x = e^-u; the term u·x has its own closed form.
    logarithm = moments[0] + (weights[1:] * (-1) ** k[1:] / (k[1:] * k[:-1])) @ moments[1:]
    tails = far * (1 - rare) * ndtr(-far) + near * rare * ndtr(-near)
    ramp = scale * math.sqrt(8 / math.pi)
    nats = entr(rare) - (1 - rare) * log_common - logarithm - d * (ramp - tails)
    error = ROUNDING * (1 + _lost_digits(near, rare)) * (logarithm + d * (ramp + abs(tails))) + UNDERFLOW
    return np.where(error + taper_error * moments[1] / 2 < TOLERANCE * nats, nats, np.nan)


def _quadrature(rare: FloatArray, d: FloatArray, alpha: Real) -> FloatArray:
    alpha = np.broadcast_to(alpha, d.shape)
    d = np.minimum(d, APART / np.sqrt(np.minimum(alpha, 1)))

    def densities(anchor: FloatArray, offset: FloatArray, owner: IntArray) -> tuple[FloatArray, FloatArray]:
        z = anchor + offset
        log_ratio = d[owner] * (z - d[owner] / 2)
        nearest = np.where(log_ratio > 0, anchor - d[owner] + offset, z)
        return normal.log_pdf(nearest), np.minimum([-log_ratio, log_ratio], 0)

    slope = alpha * d
    crossing = d / 2 + (np.log1p(-rare) - np.log(rare)) / slope
    # With a very rare class the excess peaks beyond its mean, at αd or at the crossing.
    last = np.clip(np.minimum(slope, crossing), d, d + 40) + 9
    around = [np.full_like(d, z) for z in (-9, -4, 0)] + [np.minimum(d, 9), d - 9, d, d + 4, last]
    edges = np.vstack([*around, crossing + KINK_WIDTHS[:, None] / slope]).clip(-9, last)
    return information.sibson_by_quadrature(densities, np.stack([1 - rare, rare]), alpha, np.sort(edges.T))
