"""Adaptive Gauss-Legendre quadrature of many integrals at once, in log space."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.legendre import leggauss

from gaussleak.inputs.arrays import FloatArray, IntArray

# log f(anchor + offset) for the integral `owner`; the three arrays have one entry a point. Keeping a point
# in two parts preserves the digits of the offset far from the origin.
LogIntegrand = Callable[[FloatArray, FloatArray, IntArray], FloatArray]

TOLERANCE = 1e-12
MOST_HALVINGS = 60
MOST_PANELS = 50_000
# Panels times the values that f works on at each point; so many stay in the processor's cache.
WORK_AT_ONCE = 512

(_FINE, _FINE_WEIGHTS), (_COARSE, _COARSE_WEIGHTS) = leggauss(20), leggauss(14)
_NODES = (np.concatenate([_FINE, _COARSE]) + 1) / 2
_VALUE_WEIGHTS = np.concatenate([_FINE_WEIGHTS, 0 * _COARSE_WEIGHTS]) / 2
_ERROR_WEIGHTS = np.concatenate([_FINE_WEIGHTS, -_COARSE_WEIGHTS]) / 2


def log_integrals(log_f: LogIntegrand, edges: FloatArray, *, atol: float = 0.0, terms: int = 1) -> FloatArray:
    """log ∫ f over each row of sorted break points, to about 1e-12 of the integral, or to `atol`.

    A panel is halved until two rules of different order agree on it. The break points must show where f
    has narrow peaks and kinks, since no rule sees what falls between its nodes. `terms` is how many
    values f works on at each point.
    """
    owner, column = np.nonzero(np.diff(edges) > 0)
    anchor = edges[owner, column]
    start, width = np.zeros_like(anchor), edges[owner, column + 1] - anchor
    settled = np.full(len(edges), -np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        for _ in range(MOST_HALVINGS):
            value, error = _panels(log_f, anchor, start, width, owner, max(1, WORK_AT_ONCE // terms))
            total = settled.copy()
            np.logaddexp.at(total, owner, value)
            # A large logarithm carries fewer digits of the integral.
            allowed = np.fmax(total + np.log(TOLERANCE * np.maximum(1, abs(total) / 100)), np.log(atol))
            done = error <= allowed[owner]
            if done.all():
                return total
            np.logaddexp.at(settled, owner[done], value[done])
            anchor, owner = np.tile(anchor[~done], 2), np.tile(owner[~done], 2)
            start = np.concatenate([start[~done], start[~done] + width[~done] / 2])
            width = np.tile(width[~done] / 2, 2)
            if np.bincount(owner).max() > MOST_PANELS:
                break
    raise RuntimeError("quadrature did not converge: the densities vary on scales too far apart")


def _panels(
    log_f: LogIntegrand,
    anchor: FloatArray,
    start: FloatArray,
    width: FloatArray,
    owner: IntArray,
    at_once: int,
) -> tuple[FloatArray, FloatArray]:
    """The logs of each panel's integral and of its error estimate."""
    logs = np.empty((len(owner), len(_NODES)))
    for first in range(0, len(owner), at_once):
        part = slice(first, first + at_once)
        offset = start[part, None] + width[part, None] * _NODES
        points = np.repeat(anchor[part], len(_NODES)), offset.ravel(), np.repeat(owner[part], len(_NODES))
        logs[part] = log_f(*points).reshape(offset.shape)
    peak = logs.max(axis=1, initial=np.finfo(float).min)
    heights = np.exp(logs - peak[:, None])
    scale = peak + np.log(width)
    return scale + np.log(heights @ _VALUE_WEIGHTS), scale + np.log(abs(heights @ _ERROR_WEIGHTS))
