"""A fitted prediction of the task or the label, as plain arrays."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from gaussleak.inputs.arrays import FloatArray
from gaussleak.tables.encoding import Points
from gaussleak.transformer.quantizer import fixed_point
from gaussleak.transformer.trees import Trees


@dataclass(frozen=True, eq=False)
class Predictor:
    """Class probabilities, or with one output a standardised number, from a row's point.

    The score is `clip(point, ±reach) @ slopes + intercept`, plus the trees of `point @ features`. With two
    classes, the trees add to the second alone.
    """

    reach: FloatArray
    slopes: FloatArray
    intercept: FloatArray
    features: FloatArray
    trees: Trees | None

    def predict(self, points: Points) -> FloatArray:
        scores = fixed_point(points.clip(-self.reach, self.reach)) @ fixed_point(self.slopes) + self.intercept
        if self.trees:
            # Each feature has one term that is not zero, so the order of the sum does not matter.
            scores[:, -self.trees.outputs :] += self.trees.predict(points @ self.features)
        return link(scores)


def task_scores(predictions: FloatArray) -> FloatArray:
    """Where a row lies for the task. Roots of probabilities make the distance Hellinger's."""
    return np.sqrt(predictions) if predictions.shape[1] > 1 else predictions


def link(scores: FloatArray) -> FloatArray:
    """Probabilities from the scores of several classes. A single score is a number, and stays as it is."""
    return softmax(scores, axis=1) if scores.shape[1] > 1 else scores
