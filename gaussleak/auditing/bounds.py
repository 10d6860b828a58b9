"""Scores of held-out guesses, and confidence bounds that hold at every sample size.

Each bound comes from a moment generating function. By Jensen's inequality it therefore holds too for the
mean of two scores that depend on each other, as when two halves of the rows swap roles.
"""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import rel_entr

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.numerics.concentration import hoeffding_margin

# The risk of each one-sided bound; two of them make 95%.
RISK = 0.025
# A class with fewer rows than this share of the second largest is rare.
RARE = 0.05


def recalls(guesses: IntArray, labels: IntArray) -> FloatArray:
    """The share of right guesses in each class that `labels` holds, in the order of the codes."""
    counts = np.bincount(labels)
    return np.bincount(labels, weights=guesses == labels)[counts > 0] / counts[counts > 0]


def lower_bound(score: float, counts: IntArray) -> float:
    """A lower bound on the mean of several success rates, each measured on its own count of trials.

    Hoeffding's bound suits uneven counts, and Chernoff's a score near 0 or 1. Both bound the same tail,
    so taking the better one costs no confidence.
    """
    surprise = -math.log(RISK)
    hoeffding = score - hoeffding_margin(counts, RISK)
    trials = len(counts) * counts.min()

    def excess(rate: float) -> float:
        return trials * (rel_entr(score, rate) + rel_entr(1 - score, 1 - rate)) - surprise

    least = 1e-12
    chernoff = brentq(excess, least, score) if score > least and excess(least) > 0 else 0.0
    return float(max(hoeffding, chernoff))


def interval(score: float, counts: IntArray) -> tuple[float, float]:
    """A 95% interval for the mean success rate."""
    return lower_bound(score, counts), 1 - lower_bound(1 - score, counts)


def leakage_bound(rates: FloatArray, counts: IntArray) -> float:
    """A 95% lower bound on maximal leakage, in nats, from an attacker's recall in each class.

    exp(maximal leakage) is at least the sum of any attacker's recalls over any set of classes. One rare
    class makes the whole sum too uncertain to show a leak, so half the risk goes on the sum without them.
    """
    common = counts >= RARE * np.sort(counts)[-2]
    sums = [len(n) * lower_bound(r.mean(), n) for r, n in ((rates, counts), (rates[common], counts[common]))]
    return math.log(max(1, *sums))
