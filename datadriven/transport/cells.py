"""The line cut into cells, and plausible laws of each class over them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, ndtr

from gaussleak.inputs.arrays import FloatArray, IntArray

SIZES = (1, 2, 3, 4, 6, 8, 12, 18)
ROWS_A_COMPONENT = 20
SEARCH_STEPS, REFIT_STEPS = 100, 40
# What a Gaussian component must add to the log-likelihood, in nats: 2 for each of its three numbers.
COMPONENT_PRICE = 6.0
# The weights, in rows, that a fitted mixture may have against the counts themselves.
CONCENTRATIONS = np.geomspace(10, 1e8, 15)


class LineCells(NamedTuple):
    """The inner edges of the cells, and the mean and the variance of the values in each."""

    edges: FloatArray
    means: FloatArray
    variances: FloatArray

    @classmethod
    def of(cls, t: FloatArray, count: int) -> "LineCells":
        """Two thirds of the edges follow the quantiles. The rest are even, so that gaps have cells too."""
        quantiles = np.quantile(t, ndtr(np.linspace(-3.5, 3.5, 2 * count // 3)))
        low, high = np.quantile(t, [0.005, 0.995])
        edges = np.union1d(quantiles, np.linspace(low, high, count // 3))
        # The middle of each cell counts as one more value, so that none is empty.
        middles = np.r_[edges[0] - 1e-9, (edges[1:] + edges[:-1]) / 2, edges[-1] + 1e-9]
        return cls(edges, *_moments(np.r_[t, middles], np.r_[edges.searchsorted(t), : len(middles)])[1:])


def plausible_masses(
    t: FloatArray, c: IntArray, cells: LineCells, draws: int, components: int, rng: np.random.Generator
) -> FloatArray:
    """Bootstrap draws of P(C = c, T in a cell), in shape (classes, draws, cells).

    Each class is a Gaussian mixture, of at most so many `components`. Where no mixture explains the counts,
    the draws come nearer to the counts themselves, and differ more.
    """
    edges = np.r_[-np.inf, cells.edges, np.inf]
    masses = []
    for label in range(c.max() + 1):
        values = t[c == label]
        mixtures = _bootstrap(_moments(values, cells.edges.searchsorted(values)), draws, components, rng)
        weights, means, variances = (part[..., None] for part in mixtures)
        smooth = np.diff((weights * ndtr((edges - means) / np.sqrt(variances))).sum(1)).clip(0) + 1e-12
        counts = np.bincount(cells.edges.searchsorted(values), minlength=len(cells.means))
        masses.append(rng.gamma(_concentration(counts, smooth.mean(0)) * smooth + counts) + 1e-6)
        masses[-1] *= rng.gamma(len(values), size=(draws, 1)) / masses[-1].sum(1, keepdims=True)
    joint = np.array(masses)
    return joint / joint.sum((0, 2), keepdims=True)


def _moments(values: FloatArray, cell: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The count, the mean and the variance of the values in each cell that has any."""
    counts = np.bincount(cell)
    means = np.bincount(cell, values) / counts.clip(1)
    variances = np.bincount(cell, (values - means[cell]) ** 2) / counts.clip(1)
    return counts[counts > 0].astype(float), means[counts > 0], variances[counts > 0]


def _bootstrap(
    moments: Sequence[FloatArray], draws: int, components: int, rng: np.random.Generator
) -> FloatArray:
    """Weights, means and variances, each (draws, components), of the best mixture refitted to resamples."""
    counts, means, variances = moments
    ranks = (counts.cumsum() - counts / 2) / counts.sum()
    spread = np.diff(np.interp([0.1, 0.9], ranks, means))[0] / 2.5 + 1e-9
    best, best_score = np.empty(0), -np.inf
    most = min(components, 1 + counts.sum() / ROWS_A_COMPONENT)
    for size in (size for size in SIZES if size <= most):
        centres = np.interp([(np.arange(size) + 0.5) / size, *rng.random((2, size))], ranks, means)
        # Three starts: narrow components for modes, wide ones for skew, and all widths for heavy tails.
        widths = spread * np.geomspace([0.5 / size, size**-0.5, 0.1], [0.5 / size, size**-0.5, 10], size).T
        start = np.array([np.full_like(centres, 1 / size), centres, widths**2])
        fits, likelihoods = _em(start, counts[None], means, variances, SEARCH_STEPS if size > 1 else 2)
        if (score := likelihoods.max() - COMPONENT_PRICE * size) > best_score:
            best, best_score = fits[:, [likelihoods.argmax()]], score
    return _em(best, rng.gamma(counts, size=(draws, len(counts))), means, variances, REFIT_STEPS)[0]


def _em(
    mixtures: FloatArray, counts: FloatArray, means: FloatArray, variances: FloatArray, steps: int
) -> tuple[FloatArray, FloatArray]:
    """Expectation-maximisation for several mixtures at once, on binned values. Also gives log-likelihoods."""
    weight, centre, variance = mixtures[..., None]
    # No component may be narrower than the gaps between the values that it holds.
    gaps = np.minimum(np.diff(means, prepend=means[0] - 1), np.diff(means, append=means[-1] + 1))
    variances = variances + gaps**2 / 12 / counts.mean(0).clip(1) + 1e-24
    for _ in range(steps):
        logs = np.log(weight / np.sqrt(variance)) - ((means - centre) ** 2 + variances) / (2 * variance)
        peak = logs.max(1, keepdims=True)
        shares = np.exp((logs - peak).clip(-60))
        total = shares.sum(1, keepdims=True)
        shares = shares * (counts[:, None] / total)
        weight = shares.sum(2, keepdims=True)
        centre = shares @ means[:, None] / weight
        variance = (shares * ((means - centre) ** 2 + variances)).sum(2, keepdims=True) / weight
        weight /= weight.sum(1, keepdims=True)
    return np.array([weight, centre, variance])[..., 0], (counts * (peak + np.log(total))[:, 0]).sum(1)


def _concentration(counts: IntArray, masses: FloatArray) -> float:
    """The weight of a Dirichlet prior around `masses` under which the counts are likeliest, or nearly."""
    prior = CONCENTRATIONS[:, None] * (masses + 0.1 / counts.sum() / len(masses))
    evidence = (gammaln(prior + counts) - gammaln(prior)).sum(1)
    evidence += gammaln(prior.sum(1)) - gammaln(prior.sum(1) + counts.sum())
    return CONCENTRATIONS[evidence >= evidence.max() - 2].max()
