"""How far a score on held-out rows can stray from its mean."""

import math

import numpy as np

from gaussleak.inputs.arrays import IntArray


def hoeffding_margin(counts: IntArray, risk: float) -> float:
    """A margin for the mean of several success rates, each measured on its own count of trials.

    That mean passes its expectation by more, in a given direction, with probability at most `risk`.
    """
    return math.sqrt(math.log(1 / risk) / 2 * np.sum(1 / counts)) / len(counts)
