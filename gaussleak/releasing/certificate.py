"""The bounds behind a release. docs/guarantees.md gives the argument."""

import math

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray

# The chance that a certificate is too low.
RISK = 0.05


def best_balanced_accuracy(law: FloatArray) -> float:
    """What the best attacker reaches when row c of `law` is the law of the release in class c."""
    return float(law.max(axis=0).sum() / len(law))


def margin(counts: IntArray, risk: float = RISK) -> float:
    """How far a fixed attacker's balanced accuracy can exceed its mean over `counts[c]` rows of each class.

    By Hoeffding's inequality, it is exceeded with probability at most `risk`.
    """
    return math.sqrt(math.log(1 / risk) / 2 * np.sum(1 / counts)) / len(counts)


def population_bound(law: FloatArray, counts: IntArray, risk: float = RISK) -> float:
    """An upper bound on every attacker, from the class laws on rows that took no part in the channel."""
    return min(1.0, best_balanced_accuracy(law) + margin(counts, risk))


def table_bound(law: FloatArray, redraw: float) -> float:
    """The bound on the rows that gave `law`, if a draw is thrown away with probability at most `redraw`."""
    return min(1.0, best_balanced_accuracy(law) / (1 - redraw))
