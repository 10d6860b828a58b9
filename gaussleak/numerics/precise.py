"""Sibson information of one-dimensional Gaussians to any number of digits."""

import itertools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import mpmath
import numpy as np
from mpmath import mp, mpf

from gaussleak.inputs import checks
from gaussleak.numerics.acceleration import DIGITS_PER_TERM, tapering_weights
from gaussleak.numerics.envelope import Gaussians

MOST_DIGITS = 10_000
GUARD_DIGITS = 8
MOST_HALVINGS = 12


class Component(NamedTuple):
    """One class, held exactly."""

    prior: Fraction
    mean: Fraction
    variance: Fraction


class Digits(mpf):
    """An mpmath number that prints all its digits, whatever mpmath's global precision is."""

    digits = mp.dps

    def __str__(self) -> str:
        return mpmath.nstr(self, self.digits)

    def __repr__(self) -> str:
        return f"mpf('{self}')"


def sibson(components: Sequence[Component], alpha: Any, digits: int, base: float) -> mpf:
    """Sibson information, correct to `digits` significant digits."""
    alpha = checks.scalar("alpha", checks.order(alpha))
    digits = checks.count("digits", digits, 1, MOST_DIGITS)
    classes = _standardised(components)
    spare = GUARD_DIGITS
    while True:
        with mp.workdps(digits + spare):
            logarithm = _logarithm(classes, mpf(alpha)) if len(classes) > 1 else mpf(0)
            # The logarithm has an absolute error, so its leading zeros are digits lost.
            lost = max(0, math.ceil(-mpmath.log10(abs(logarithm)))) if logarithm else mp.dps
            if len(classes) == 1 or lost <= spare - GUARD_DIGITS / 2:
                value = logarithm if alpha in (1, math.inf) else logarithm * alpha / (mpf(alpha) - 1)
                result = Digits(value if base == math.e else value / mpmath.log(base))
                result.digits = digits
                return result
        spare = lost + GUARD_DIGITS


def _standardised(components: Sequence[Component]) -> list[Component]:
    """The distinct classes of positive prior, with the first at mean 0 and with variance close to 1."""
    priors: dict[tuple[Fraction, Fraction], Fraction] = {}
    for prior, mean, variance in components:
        if prior > 0:
            priors[mean, variance] = priors.get((mean, variance), Fraction(0)) + prior
    origin, variance = next(iter(priors))
    unit = Fraction(2) ** ((variance.numerator.bit_length() - variance.denominator.bit_length()) // 2)
    total = sum(priors.values())
    return [Component(p / total, (m - origin) / unit, v / unit**2) for (m, v), p in priors.items()]


def _number(value: Fraction) -> mpf:
    return mpf(value.numerator) / value.denominator


def _logarithm(classes: list[Component], alpha: mpf) -> mpf:
    """The log of the Sibson integral, or at α = 1 the mutual information, at the working precision."""
    if len(classes) == 2 and classes[0].variance == classes[1].variance and alpha > 1:
        d = mpmath.sqrt(_number(classes[1].mean ** 2 / classes[1].variance))
        return mpmath.log(_series(_number(classes[0].prior), _number(classes[1].prior), d, alpha))
    priors, means, variances = ([_number(v) for v in values] for values in zip(*classes, strict=True))
    sigmas = [mpmath.sqrt(variance) for variance in variances]
    rough = Gaussians(*(np.array(values, dtype=float) for values in (priors, means, sigmas)))
    if alpha == mpmath.inf:
        return mpmath.log(_envelope_mass(means, sigmas))
    log_heights = [-mpmath.log(sigma * mpmath.sqrt(2 * mp.pi)) for sigma in sigmas]
    # Quadrature works to an absolute error, so the integral is scaled to about 1.
    log_size = mpf(rough.sibson(float(alpha))) * (1 - 1 / alpha)

    def integrand(z: mpf) -> mpf:
        logs = [h - (z - m) ** 2 / (2 * v) for h, m, v in zip(log_heights, means, variances, strict=True)]
        peak = max(logs)
        shares = [prior * mpmath.exp(alpha * (log - peak)) for prior, log in zip(priors, logs, strict=True)]
        total = mpmath.fsum(shares)
        if alpha == 1:
            return mpmath.exp(peak) * (mpmath.fdot(shares, logs) - total * (peak + mpmath.log(total)))
        return mpmath.exp(peak - log_size + mpmath.log(total) / alpha)

    reach = (1 + math.sqrt(2 * math.log(10) * mp.dps)) * np.array([-1, -0.4, 0, 0.4, 1])
    # Below order 1 the integrand can peak anywhere between the means.
    between = np.linspace(rough.means.min(), rough.means.max(), 2 if alpha >= 1 else 9)
    around = np.append(rough.surroundings(reach, float(alpha)), between)
    edges = np.union1d(around, rough.kinks(float(alpha)).clip(around.min(), around.max()))
    integral = mpmath.fsum(_integral(integrand, mpf(a), mpf(b)) for a, b in itertools.pairwise(edges))
    return integral if alpha == 1 else log_size + mpmath.log(integral)


def _integral(f: Callable[[mpf], mpf], low: mpf, high: mpf, halvings: int = 0) -> mpf:
    value, error = mpmath.quad(f, [low, high], error=True, method="gauss-legendre")
    if error <= 10 * mp.eps:
        return value
    if halvings == MOST_HALVINGS:
        raise RuntimeError("quadrature did not reach the digits asked for")
    middle = (low + high) / 2
    return _integral(f, low, middle, halvings + 1) + _integral(f, middle, high, halvings + 1)


def _series(p0: mpf, p1: mpf, d: mpf, alpha: mpf) -> mpf:
    """The Sibson integral of two unit Gaussians for α > 1; see `two_gaussians` for the expansion."""
    numerators, denominator = tapering_weights(math.ceil(mp.dps / DIGITS_PER_TERM))
    # A distant crossing makes huge ratios meet a tiny density, and both need the digits of their exponent.
    with mp.extraprec(2 * max(0, mpmath.mag(d + abs(mpmath.log(p0 / p1)) / d))):
        s = 1 / alpha
        weight0, weight1 = p0**s, p1**s
        to_mean0 = d / 2 + s * mpmath.log(p0 / p1) / d
        to_mean1 = d - to_mean0
        rest = _tapered_sum(s, alpha * d, (to_mean0, to_mean1), numerators) / denominator if s else 0
        first = weight0 * mpmath.ncdf(to_mean0) + weight1 * mpmath.ncdf(to_mean1)
        return first + weight1 * mpmath.npdf(to_mean1) * rest


def _tapered_sum(s: mpf, slope: mpf, offsets: tuple[mpf, mpf], weights: Sequence[int]) -> mpf:
    """Σ weight_k · binomial(s, k) · Mills ratio at (k · slope - offset), in fixed point for speed."""
    bits = mp.prec + 16
    order, step, *starts = (int(mpmath.ldexp(value, bits)) for value in (s, slope, *offsets))
    binomial, total = 1 << bits, 0
    for k, weight in enumerate(weights, start=1):
        binomial = (binomial * (order - ((k - 1) << bits)) >> bits) // k
        total += weight * binomial * sum(_mills_ratio(k * step - start, bits) for start in starts)
    return mpmath.ldexp(total, -2 * bits)


def _mills_ratio(x: int, bits: int) -> int | mpf:
    """Q(x)/φ(x); it and x are scaled by 2^bits. Integer arithmetic is far quicker than mpmath's erfc."""
    reach = math.isqrt(bits // 4) << bits
    if x <= -reach:
        point = mpmath.ldexp(x, -bits)
        return mpmath.ldexp(mpmath.ncdf(-point) / mpmath.npdf(point), bits)
    return _mills_series(x, bits) if x < reach else _mills_fraction(x, bits)


def _mills_series(x: int, bits: int) -> int:
    """√(π/2) exp(x²/2) - (x + x³/3 + x⁵/15 + ...), with spare bits for what the difference cancels."""
    spare = bits // 4 + 8
    wide = bits + spare
    term, odd, total = abs(x) << spare, 1, 0
    square = term * term >> wide
    while term:
        total, odd = total + term, odd + 2
        term = (term * square >> wide) // odd
    with mp.workprec(wide):
        whole = int(mpmath.ldexp(mpmath.sqrt(mp.pi / 2) * mpmath.exp(mpmath.ldexp(square, -wide - 1)), wide))
    return (whole - total if x > 0 else whole + total) >> spare


def _mills_fraction(x: int, bits: int) -> int:
    """Laplace's continued fraction, 1/(x + 1/(x + 2/(x + ...)))."""
    rough = min(x, 10**9 << bits) / (1 << bits)
    # Level k shrinks the error by exp(-2 asinh(x / 2√k)). Counting in strides errs on the deep side.
    depth, log_error = 0, 0.0
    while log_error > -bits * math.log(2):
        stride = 4 + depth // 8
        depth += stride
        log_error -= 2 * stride * math.asinh(rough / math.sqrt(4 * depth))
    tail = x
    for k in range(depth, 0, -1):
        tail = x + (k << 2 * bits) // tail
    return (1 << 2 * bits) // tail


def _envelope_mass(means: list[mpf], sigmas: list[mpf]) -> mpf:
    """∫ max_c P(z|c) dz, between the exact crossings of all pairs of classes."""
    cuts = set()
    for (m0, s0), (m1, s1) in itertools.combinations(zip(means, sigmas, strict=True), 2):
        if s0 == s1:
            cuts.add((m0 + m1) / 2)
        else:
            root = s0 * s1 * mpmath.sqrt((m0 - m1) ** 2 + 2 * (s1**2 - s0**2) * mpmath.log(s1 / s0))
            cuts.update((m0 * s1**2 - m1 * s0**2 + sign * root) / (s1**2 - s0**2) for sign in (-1, 1))
    far = (mp.dps + 10) * max(sigmas)
    mass = mpf(0)
    for low, high in itertools.pairwise(sorted({min(means) - far, max(means) + far, *cuts})):
        middle = (low + high) / 2
        mean, sigma = max(zip(means, sigmas, strict=True), key=lambda law: mpmath.npdf(middle, *law))
        mass += mpmath.ncdf(high, mean, sigma) - mpmath.ncdf(low, mean, sigma)
    return mass
