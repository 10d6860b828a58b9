"""Gradient-boosted trees (Friedman, 2001).

Each tree is shaped by the errors of one class in turn, and its leaves then correct every class.
"""

import numpy as np

from gaussleak.auditing.classifiers import Predictor, indicators, softmax
from gaussleak.inputs.arrays import IntArray
from gaussleak.numerics.trees import PENALTY, bin_edges, binned, find_leaves, grow_tree

LEARNING_RATE = 0.2
# A tree is shaped on this many rows. Its leaves' values come from all.
SHAPING_ROWS = 12_000


def boosted_trees(x: np.ndarray, c: IntArray, rounds: int, depth: int) -> Predictor:
    """Fit on rows that come in random order. A missing value counts as larger than any other."""
    edges = [bin_edges(column) for column in x.T]

    bins, targets = binned(x.T, edges), indicators(c)
    priors = np.log(targets.mean(axis=1, keepdims=True))
    scores, trees = np.repeat(priors, len(c), axis=1), []
    # With two classes, each takes half of the step that parts them.
    rate = LEARNING_RATE / (2 if len(targets) == 2 else 1)
    parts = -(-len(c) // SHAPING_ROWS)
    shaping = [np.ascontiguousarray(bins[:, part::parts]) for part in range(parts)]
    for turn in range(rounds):
        fitted = softmax(scores)
        errors, curvatures = targets - fitted, fitted * (1 - fitted)
        chosen = turn % len(targets), slice(turn % parts, None, parts)
        levels = grow_tree(shaping[turn % parts], edges, errors[chosen], curvatures[chosen], depth)
        leaves = find_leaves(bins, levels)
        error, curvature = (
            np.array([np.bincount(leaves, row, 2**depth) for row in rows]) for rows in (errors, curvatures)
        )
        steps = (rate * error / (curvature + PENALTY)).astype(np.float32)
        scores += steps.take(leaves, axis=1)
        trees.append((levels, steps))

    def predict(x: np.ndarray) -> np.ndarray:
        bins = binned(x.T, edges)
        return softmax(
            sum((steps.take(find_leaves(bins, levels), axis=1) for levels, steps in trees), priors)
        ).T

    return predict
