"""An upper bound on every attacker, from people who took no part in the fit.

docs/transformer.md has the proof.
"""

import math

import numpy as np
from scipy.special import betaincinv

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.numerics.concentration import hoeffding_margin

# The chance that a certificate is too low.
RISK = 0.05


def upper_bound(hits: float, trials: int, risk: float = RISK) -> float:
    """The Clopper-Pearson bound on the mean success rate of independent trials, whose rates may differ."""
    return float(betaincinv(hits + 1, trials - hits, 1 - risk)) if hits < trials - 1 else 1.0


def certify(cells: IntArray, labels: IntArray, risk: float = RISK) -> float:
    """A bound on the best balanced accuracy from the cell, given equally many people of each class."""
    counts = np.zeros((cells.max() + 1, labels.max() + 1), np.intp)
    np.add.at(counts, (cells, labels), 1)
    return upper_bound(counts.max(axis=1).sum(), len(labels), risk)


def best_balanced_accuracy(law: FloatArray) -> float:
    """What the best attacker reaches when row c of `law` is the law of the output in class c."""
    return min(1.0, float(law.max(axis=0).sum() / len(law)))


def recertify(law: FloatArray, counts: IntArray) -> float:
    """The same kind of bound from classes of any sizes, by Hoeffding's inequality."""
    return min(1.0, best_balanced_accuracy(law) + hoeffding_margin(counts, RISK)) if counts.all() else 1.0


def has_shifted(outputs: FloatArray, law: FloatArray, rows: int) -> bool:
    """Whether the shares of `outputs` among some rows are far from every mixture of the classes' laws."""
    outside = np.abs(outputs - outputs.clip(law.min(axis=0), law.max(axis=0))).sum()
    # Chance alone stays below the first term but once in a million, and the second is for trifles.
    return bool(outside > 2 * (math.sqrt(len(outputs)) + 4) / math.sqrt(rows) + 0.05)
