"""An attacker that assumes nothing about the form of a release.

It cuts the line into cells of a few fitted values each, and averages over all ways to merge neighbouring
cells by how well each explains the labels (context-tree weighting: Willems, Shtarkov & Tjalkens, 1995).
So it is coarse where the release is smooth and sharp where it is not. Structure finer than any cell, such as
a label hidden in late digits, is sought by folding the line at decimal and binary steps.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import gammaln, log_softmax

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.mechanisms.evaluate.scores import View, fit_scores
from gaussleak.numerics import digits

VALUES_PER_CELL = 4
MOST_COUNTS = 2**20
SCREENING_ROWS = 10_000
# A folded view keeps this many bands of the release itself, so that it loses little of the plain view.
BANDS = 32
MOST_FOLDED_COLUMNS = 8


@dataclass(frozen=True)
class Scorecard:
    """An attacker's `posterior[c, cell]`, and the `counts[c, cell]` of fresh rows."""

    priors: FloatArray
    posterior: FloatArray
    counts: IntArray

    def accuracy(self, weights: FloatArray) -> tuple[float, float]:
        """The weighted recall, or a blind guess's if that is higher, and its standard error."""
        guesses = ((weights / self.priors)[:, None] * self.posterior).argmax(axis=0)
        hits, sizes = (
            (self.counts * (guesses == np.arange(len(weights))[:, None])).sum(axis=1),
            self.counts.sum(axis=1),
        )
        # One more hit and one more miss keep the error above zero when every guess was right.
        smoothed = (hits + 1) / (sizes + 2)
        error = math.sqrt(weights**2 @ (smoothed * (1 - smoothed) / sizes))
        return float(np.clip(weights @ (hits / sizes), weights.max(), 1)), error

    def sibson(self, alpha: float) -> tuple[float, float]:
        """A lower bound on Sibson information, and its standard error.

        By Hölder's inequality it is at least log E[(π(C|Z) / P(C))^k] / k, with k = 1 - 1/α, for any guess π.
        The best guess is the posterior tilted to P(c)·P(z|c)^α.
        """
        log_priors, sizes, k = np.log(self.priors)[:, None], self.counts.sum(axis=1), 1 - 1 / alpha
        tilted = log_priors + min(alpha, 1e100) * (np.log(self.posterior) - log_priors)
        log_gains = log_softmax(tilted, axis=0) - log_priors
        terms = np.expm1(np.minimum(k * log_gains, 300)) / k if k else log_gains
        means = (self.counts * terms).sum(axis=1) / sizes
        variances = (self.counts * (terms - means[:, None]) ** 2).sum(axis=1) / (sizes - 1)
        excess, error = self.priors @ means, math.sqrt(self.priors**2 @ (variances / sizes))
        total = max(1 + k * excess, 1e-16)
        return max(math.log1p(total - 1) / k if abs(k) > 1e-8 else float(excess), 0.0), error / total


@dataclass(frozen=True)
class ContextTree:
    """P(C | cell) for the cells of one view. `evidence` is the log probability of the fitted labels."""

    view: View
    edges: FloatArray
    posterior: FloatArray
    evidence: float

    def score(self, z: FloatArray, c: IntArray, priors: FloatArray) -> Scorecard:
        return Scorecard(priors, self.posterior, _counts(self.view(z), c, self.edges, len(priors)))


def fit_attackers(
    z: FloatArray, c: IntArray, priors: FloatArray, discriminant: FloatArray | None
) -> tuple[ContextTree, ContextTree]:
    """The attacker that ignores floating-point rounding, and the one that reads every bit.

    Each takes the view of the release that best explains the labels. Rows of several columns are first turned
    into scores, which learn from half of the rows; `discriminant` is the raw data's.
    """
    views: list[View] = [np.ravel]
    columns = np.zeros(1, dtype=np.intp)
    if discriminant is not None and z[0].size > 1:
        half = len(z) // 2
        views, columns = fit_scores(z[:half], c[:half], discriminant)
        z, c = z[half:], c[half:]
    attackers = [max((_fit(view, z, c, priors) for view in views), key=lambda fit: fit.evidence)]
    few = z[:SCREENING_ROWS], c[:SCREENING_ROWS], priors
    for ignored_bits in (digits.rounding_bits(z), 0):
        folded = _folded_views(few[0], attackers[0].view, columns[:MOST_FOLDED_COLUMNS], ignored_bits)
        view = max(folded, key=lambda view: _fit(view, *few).evidence)
        attackers.append(max(attackers[-1], _fit(view, z, c, priors), key=lambda fit: fit.evidence))
    return attackers[1], attackers[2]


def _folded_views(screened: FloatArray, plain: View, columns: IntArray, ignored_bits: int) -> list[View]:
    bands = np.quantile(scores := plain(screened), np.arange(1, BANDS) / BANDS)
    known = np.searchsorted(bands, scores)  # found once, as every fold is tried on these rows

    def view(fold: digits.Fold, column: int, z: FloatArray) -> FloatArray:
        band = known if z is screened else np.searchsorted(bands, plain(z))
        return band + fold(z.reshape(len(z), -1)[:, column])

    return [
        partial(view, fold, column)
        for column in columns
        for fold in digits.decimal_folds(screened.reshape(len(screened), -1)[:, column], ignored_bits)
        + digits.binary_folds(ignored_bits)
    ]


def _fit(view: View, z: FloatArray, c: IntArray, priors: FloatArray) -> ContextTree:
    values = view(z)
    ordered, stride = np.sort(values), max(VALUES_PER_CELL, len(z) * len(priors) // MOST_COUNTS)
    picks = ordered[:-1:stride]
    # A repeated value gets a cell to itself.
    edges = np.union1d(picks, np.nextafter(picks[picks == ordered[1::stride]], np.inf))
    return ContextTree(view, edges, *_weigh(_counts(values, c, edges, len(priors)), priors))


def _counts(values: FloatArray, c: IntArray, edges: FloatArray, classes: int) -> IntArray:
    """The values of each class in each cell, in shape (classes, cells)."""
    bounds = np.concatenate([[-np.inf], edges, [np.inf]])
    below = np.stack([np.searchsorted(np.sort(values[c == label]), bounds) for label in range(classes)])
    return below[:, 1:] - below[:, :-1]


def _weigh(counts: IntArray, priors: FloatArray) -> tuple[FloatArray, float]:
    """P(C | cell), averaged over the prunings of the binary tree of cells, and the log evidence."""
    pseudo = priors[:, None]
    levels, split = [], None
    while True:
        totals = counts.sum(axis=0)
        whole = (gammaln(counts + pseudo) - gammaln(pseudo)).sum(axis=0) - gammaln(totals + 1)
        evidence = whole if split is None else np.logaddexp(whole, split) - np.log(2)
        levels.append(
            ((counts + pseudo) / (totals + 1), 1.0 if split is None else np.exp(whole - evidence) / 2)
        )
        if len(totals) == 1:
            break
        firsts = np.arange(0, len(totals), 2)
        counts, split = np.add.reduceat(counts, firsts, axis=1), np.add.reduceat(evidence, firsts)
    # From the root down, each node takes its share of the weight that its ancestors left.
    posterior, left = np.zeros_like(pseudo), np.ones(1)
    for frequencies, share in reversed(levels):
        parent = np.arange(frequencies.shape[1]) // 2
        posterior, left = (
            posterior[:, parent] + left[parent] * share * frequencies,
            left[parent] * (1 - share),
        )
    return posterior, float(evidence[0])
