"""An attacker for one-dimensional releases that assumes nothing about their form.

It cuts the line into cells of a few fitted values each, and averages over all ways to merge neighbouring
cells by how well each explains the labels (context-tree weighting: Willems, Shtarkov & Tjalkens, 1995).
So it is coarse where the release is smooth and sharp where it is not. Structure finer than any cell, such as
a label hidden in late digits, is sought by folding the line at decimal and binary steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import gammaln

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.numerics import digits

View = Callable[[FloatArray], FloatArray]

VALUES_PER_CELL = 4
MOST_COUNTS = 2**20
SCREENING_ROWS = 10_000
# A folded view keeps this many bands of the release itself, so that it loses little of the plain view.
BANDS = 32


@dataclass(frozen=True)
class Attacker:
    """P(C | cell) for the cells of one view. `evidence` is the log probability of the fitted labels."""

    view: View
    edges: FloatArray
    posterior: FloatArray
    evidence: float

    def recalls(self, z: FloatArray, c: IntArray, stakes: FloatArray) -> FloatArray:
        """How often each class is guessed right, for each row of `stakes`: what a right guess of it earns."""
        counts = _counts(self.view(z), c, self.edges, len(self.posterior))
        guesses = (stakes[:, :, None] * self.posterior).argmax(axis=1)
        right = guesses[:, None] == np.arange(len(counts))[:, None]
        return (counts * right).sum(axis=2) / counts.sum(axis=1)


def fit_attackers(z: FloatArray, c: IntArray, priors: FloatArray) -> tuple[Attacker, Attacker]:
    """The attacker that ignores floating-point rounding, and the one that reads every bit.

    Each takes the view of the release that best explains the labels.
    """
    few = z[:SCREENING_ROWS], c[:SCREENING_ROWS], priors
    attackers = [_fit(np.asarray, z, c, priors)]
    for ignored_bits in (digits.rounding_bits(z), 0):
        view = max(_folded_views(few[0], ignored_bits), key=lambda view: _fit(view, *few).evidence)
        attackers.append(max(attackers[-1], _fit(view, z, c, priors), key=lambda fit: fit.evidence))
    return attackers[1], attackers[2]


def _folded_views(z: FloatArray, ignored_bits: int) -> list[View]:
    bands = np.quantile(z, np.arange(1, BANDS) / BANDS)

    def view(fold: digits.Fold, z: FloatArray) -> FloatArray:
        return np.searchsorted(bands, z) + fold(z)

    return [
        partial(view, fold)
        for fold in digits.decimal_folds(z, ignored_bits) + digits.binary_folds(ignored_bits)
    ]


def _fit(view: View, z: FloatArray, c: IntArray, priors: FloatArray) -> Attacker:
    values = view(z)
    ordered, stride = np.sort(values), max(VALUES_PER_CELL, len(z) * len(priors) // MOST_COUNTS)
    picks = ordered[:-1:stride]
    # A repeated value gets a cell to itself.
    edges = np.union1d(picks, np.nextafter(picks[picks == ordered[1::stride]], np.inf))
    return Attacker(view, edges, *_weigh(_counts(values, c, edges, len(priors)), priors))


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
