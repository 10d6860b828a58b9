"""Gradient-boosted trees on histograms (Friedman, 2001), grown a whole level at a time.

Each tree is shaped by the errors of one class in turn, and its leaves then correct every class.
"""

import numpy as np

from gaussleak.auditing.classifiers import Predictor, indicators, softmax
from gaussleak.inputs.arrays import FloatArray, IntArray

MOST_BINS = 128
LEARNING_RATE = 0.2
# Added to a leaf's curvature, which shrinks the steps that rest on few rows.
PENALTY = 3.0
# A tree is shaped on this many rows. Its leaves' values come from all.
SHAPING_ROWS = 12_000

# For each node of a level, the column that it tests and the last bin that goes left.
Level = tuple[IntArray, np.ndarray]


def boosted_trees(x: np.ndarray, c: IntArray, rounds: int, depth: int) -> Predictor:
    """Fit on rows that come in random order. A missing value counts as larger than any other."""
    edges = [_edges(column) for column in x.T]

    def binned(x: np.ndarray) -> np.ndarray:
        return np.array([np.searchsorted(*pair) for pair in zip(edges, x.T, strict=True)], dtype=np.uint8)

    bins, targets = binned(x), indicators(c)
    widths = np.array([len(edge) + 1 for edge in edges])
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
        levels = _grow(shaping[turn % parts], widths, errors[chosen], curvatures[chosen], depth)
        leaves = _leaves(bins, levels)
        error, curvature = (
            np.array([np.bincount(leaves, row, 2**depth) for row in rows]) for rows in (errors, curvatures)
        )
        steps = (rate * error / (curvature + PENALTY)).astype(np.float32)
        scores += steps.take(leaves, axis=1)
        trees.append((levels, steps))

    def predict(x: np.ndarray) -> np.ndarray:
        bins = binned(x)
        return softmax(sum((steps.take(_leaves(bins, levels), axis=1) for levels, steps in trees), priors)).T

    return predict


def _edges(column: np.ndarray) -> FloatArray:
    """The largest value of each bin but the last, which is left for missing and unseen large values."""
    present = np.sort(column[~np.isnan(column)])
    different = np.unique(present)
    if len(different) > MOST_BINS:
        different = np.unique(present[np.arange(1, MOST_BINS) * len(present) // MOST_BINS])
    return np.append(different[different < present[-1:].sum()], np.inf)


def _grow(
    bins: np.ndarray, widths: IntArray, errors: np.ndarray, curvatures: np.ndarray, depth: int
) -> list[Level]:
    """The splits that lower the loss most, to second order. All columns' bins lie along one axis."""
    starts, total = np.cumsum(widths) - widths, widths.sum()
    column_of = np.repeat(np.arange(len(widths)), widths)
    places = bins + starts[:, None]
    weights = [np.tile(values.astype(float), len(widths)) for values in (errors, curvatures)]
    nodes, levels = np.zeros(bins.shape[1], dtype=np.intp), []
    for count in 2 ** np.arange(depth):
        cells = (places + nodes * total).ravel()
        sums = np.array([np.bincount(cells, weight, count * total) for weight in weights])
        sums = sums.reshape(2, count, total)
        whole = sums[..., : widths[0]].sum(axis=2, keepdims=True)
        # Each column's bins add up to the whole, so this restarts the running sum at each column.
        sums[..., starts[1:]] -= whole
        left = sums.cumsum(axis=2).astype(np.float32)
        right = whole.astype(np.float32) - left
        best = np.argmax(left[0] ** 2 / (left[1] + PENALTY) + right[0] ** 2 / (right[1] + PENALTY), axis=1)
        levels.append((column_of[best], (best - starts[column_of[best]]).astype(np.uint8)))
        nodes = _descend(bins, nodes, levels[-1])
    return levels


def _descend(bins: np.ndarray, nodes: IntArray, level: Level) -> IntArray:
    columns, last_left = level
    tested = bins.ravel().take((columns * len(nodes)).take(nodes) + np.arange(len(nodes)))
    return 2 * nodes + (tested > last_left.take(nodes))


def _leaves(bins: np.ndarray, levels: list[Level]) -> IntArray:
    nodes = np.zeros(bins.shape[1], dtype=np.intp)
    for level in levels:
        nodes = _descend(bins, nodes, level)
    return nodes
