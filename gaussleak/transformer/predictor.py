"""A fitted prediction of the task or the label, as plain arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from gaussleak.inputs.arrays import FloatArray
from gaussleak.tables.encoding import PointArray
from gaussleak.transformer.quantizer import RESOLUTION, fixed_point
from gaussleak.transformer.trees import Trees


@dataclass(frozen=True, eq=False)
class StackedPredictor:
    """Class probabilities, or with one output a standardised number, from a row's point.

    The score is `clip(point, ±reach) @ slopes + intercept`, plus the trees of `point @ features`. With two
    classes, the trees add to the second alone.
    """

    reach: FloatArray
    slopes: FloatArray
    intercept: FloatArray
    features: FloatArray
    trees: Trees | None

    def predict(self, points: PointArray) -> FloatArray:
        scores = fixed_point(points.clip(-self.reach, self.reach)) @ fixed_point(self.slopes) + self.intercept
        if self.trees:
            # Each feature has one term that is not zero, so the order of the sum does not matter.
            scores[:, -self.trees.outputs :] += self.trees.predict(points @ self.features)
        return link(scores)


def task_scores(predictions: FloatArray, points: PointArray, dither: float) -> FloatArray:
    """Where a row lies for the task. Roots of probabilities make the distance Hellinger's.

    A hash of the row moves each score by up to `dither`, so that a cell can take a share of the rows whose
    task is all but certain, and not just all of them or none.
    """
    scores = np.sqrt(predictions) if predictions.shape[1] > 1 else predictions
    if not dither:
        return scores
    whole = (fixed_point(points) / RESOLUTION).astype(np.int64).view(np.uint64)
    hashes = _mixed(whole + _mixed(np.arange(1, whole.shape[1] + 1, dtype=np.uint64))).sum(axis=1)
    uniform = _mixed(hashes[:, None] + np.arange(scores.shape[1], dtype=np.uint64)) / 2.0**64
    return scores + dither * (2 * uniform - 1)


def _mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Bits that look random: products with an odd number carry upwards, and shifts carry back down."""
    for _ in range(2):
        bits = bits * np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(32)
    return bits


def link(scores: FloatArray) -> FloatArray:
    """Probabilities from the scores of several classes. A single score is a number, and stays as it is."""
    return softmax(scores, axis=1) if scores.shape[1] > 1 else scores
