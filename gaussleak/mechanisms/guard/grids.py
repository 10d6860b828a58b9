"""Tests for grids and piles among standard normal scores, laid out as for `marginal`."""

import numpy as np
from scipy.special import gammaln, ndtr

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.guard.evidence import Finding, strongest
from gaussleak.mechanisms.guard.marginal import Name

# The concentrations of the Dirichlet laws that stand for uneven bins.
CONCENTRATIONS = 8.0 ** np.arange(-2, 5)
MOST_BINS = 4**14
# Grids this much finer than the blur are erased before the search for clumps.
FINE = 1 / 16
# The periodogram wraps the scores around this length, and tries steps up to the length over this frequency.
PERIOD, LOWEST_FREQUENCY = 8, 10
MOST_CELLS = 2**22


def periods(groups: dict[int, FloatArray], name: Name, blur: FloatArray) -> Finding:
    """A periodogram, which finds an even grid even under noise.

    At these frequencies a Gaussian's phase is uniform, so Chernoff's bound holds for each class's power as if
    it were exponential.
    """
    classes, columns = len(groups), len(blur)
    cells = 2 ** int(np.log2(np.clip(MOST_CELLS / classes / columns, 64, max(2 * PERIOD / blur.min(), 64))))
    power = np.zeros((columns, cells // 4 - LOWEST_FREQUENCY))
    for scores in groups.values():
        places = np.floor(scores * (cells / PERIOD)).astype(np.intp) % cells + cells * np.arange(columns)
        counts = np.bincount(places.ravel(), minlength=cells * columns).reshape(columns, cells)
        power += abs(np.fft.rfft(counts)[:, LOWEST_FREQUENCY : cells // 4]) ** 2 / len(scores)
    column, peak = np.unravel_index(power.argmax(), power.shape)
    mean = max(power[column, peak] / classes, 1)
    return Finding(
        power.size * np.exp(classes * (1 + np.log(mean) - mean)),
        f"{name(None, int(column))} is rounded to a grid",
    )


def clumps(groups: dict[int, FloatArray], name: Name, blur: FloatArray, rng: np.random.Generator) -> Finding:
    """A test for grids, piles and gaps at every scale that `blur` would not hide.

    At each scale the scores fall into equally likely bins. The counts' likelihood under Dirichlet-distributed
    chances, over that under equal ones, has mean 1, so by Markov's inequality its inverse is a p-value.
    """
    widths = FINE * blur
    bins = 4 ** np.arange(1, 1 + np.ceil(np.log2(min(1 / widths.min(), MOST_BINS)) / 2), dtype=np.int64)
    evidence = []
    for scores in groups.values():
        uniform = ndtr(np.sqrt(1 - widths**2) * scores + widths * rng.standard_normal(scores.shape))
        places = np.sort(np.minimum(uniform.T * bins[-1], bins[-1] - 1).astype(np.int32, order="C"))
        evidence.append([_log_ratios(places // int(bins[-1] // count), count) for count in bins])
    labels = [*groups, None]

    def describe(row: int, scale: int, _: int, column: int) -> str:
        fault = (
            "another shape than the model's" if bins[scale] <= 16 else "repeated, rounded or clumped values"
        )
        return f"{name(labels[row], column)} has {fault}"

    return strongest(np.exp(-np.maximum([*evidence, np.sum(evidence, axis=0)], 0)), describe)


def _log_ratios(places: IntArray, bins: int) -> FloatArray:
    """The log likelihood ratio at each concentration, for each sorted row of bin numbers."""
    series, n = places.shape
    repeats = np.zeros((series, n + 1), dtype=bool)
    repeats[:, 1:n] = places[:, 1:] == places[:, :-1]
    # Bins with one value add nothing, so only the runs of repeats are counted.
    starts, ends = np.flatnonzero(np.diff(repeats.ravel())).reshape(-1, 2).T
    counts, owners, a = ends - starts + 1, starts // (n + 1), CONCENTRATIONS[:, None]
    sizes = np.arange(counts.max(initial=0) + 1)
    gains = gammaln(a + sizes) - gammaln(a) - sizes * np.log(a)
    penalty = gammaln(bins * a + n) - gammaln(bins * a) - n * np.log(bins * a)
    return np.array([np.bincount(owners, gain[counts], series) for gain in gains]) - penalty
