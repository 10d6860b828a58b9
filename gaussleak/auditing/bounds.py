"""Scores of held-out guesses, and confidence bounds that hold at every sample size.

Each bound comes from a moment generating function. By Jensen's inequality it therefore holds too for the
mean of two scores that depend on each other, as when two halves of the rows swap roles.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from gaussleak.auditing.splits import Sample
from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.numerics.concentration import hoeffding_margin

# The risk of each one-sided bound; two of them make 95%.
RISK = 0.025
# A class with fewer rows than this share of the second largest is rare.
RARE = 0.05


class Score(NamedTuple):
    """An attacker's recall in each class, and the number of independent trials that each is worth."""

    recalls: FloatArray
    counts: FloatArray

    @classmethod
    def of(cls, guesses: IntArray, rows: Sample) -> Self:
        """Score guesses so that each person is one trial in their class, however many rows they have."""
        weights = rows.class_weights
        people = np.bincount(rows.c, weights).round()
        # Someone with rows in m classes weighs up to m trials, so the bounds must count 1/m as many.
        shared = np.bincount(rows.people, weights).max().round()
        return cls(recalls(guesses, rows.c, weights), people[people > 0] / shared)

    @classmethod
    def mean(cls, scores: list[Self]) -> Self:
        """The mean over the halves. They are not independent of each other, so only one is counted."""
        rates, counts = zip(*scores, strict=True)
        return cls(np.mean(rates, axis=0), np.min(counts, axis=0))


def recalls(guesses: IntArray, labels: IntArray, weights: FloatArray | None = None) -> FloatArray:
    """The share of right guesses in each class that `labels` holds, in the order of the codes."""
    counts = np.bincount(labels, weights)
    right = np.bincount(labels, (guesses == labels) * (1 if weights is None else weights))
    return right[counts > 0] / counts[counts > 0]


def lower_bound(score: float, counts: np.ndarray, risk: float = RISK) -> float:
    """A lower bound on the mean of several success rates, each measured on its own count of trials.

    Hoeffding's bound suits uneven counts, and Chernoff's a score near 0 or 1. Both bound the same tail,
    so taking the better one costs no confidence.
    """
    most_divergence = -math.log(risk) / (len(counts) * counts.min())
    chernoff, too_high = 0.0, score
    while too_high - chernoff > 1e-12:
        rate = (chernoff + too_high) / 2
        divergence = sum(p * math.log(p / q) for p, q in ((score, rate), (1 - score, 1 - rate)) if p > 0)
        chernoff, too_high = (rate, too_high) if divergence > most_divergence else (chernoff, rate)
    return float(max(score - hoeffding_margin(counts, risk), chernoff))


def interval(score: float, counts: np.ndarray) -> tuple[float, float]:
    """A 95% interval for the mean success rate."""
    return lower_bound(score, counts), 1 - lower_bound(1 - score, counts)


def is_rare(counts: np.ndarray) -> np.ndarray:
    """Which classes are tiny beside the others. The two largest never are."""
    return counts < RARE * np.sort(counts)[-2:][0]


def leakage_bound(
    rates: FloatArray, counts: np.ndarray, claims: int = 1, without_rare: FloatArray | None = None
) -> float:
    """A 95% lower bound on maximal leakage, in nats, from an attacker's recall in each class.

    exp(maximal leakage) is at least the sum of any attacker's recalls over any set of classes. One rare
    class makes the whole sum too uncertain to show a leak, so half the risk goes on the sum without them.
    That sum may use the recalls of an attacker who ignores them, `without_rare`. The risk is shared among
    `claims` such bounds.
    """
    common = ~is_rare(counts)
    sets = (rates, counts), ((rates if without_rare is None else without_rare)[common], counts[common])
    sums = [len(n) * lower_bound(r.mean(), n, RISK / claims) for r, n in sets]
    return math.log(max(1, *sums))
