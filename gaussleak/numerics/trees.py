"""Regression trees on histograms, grown a whole level at a time.

The table commands use these in place of scikit-learn's, which take longer to import than a command takes to
run.
"""

from collections.abc import Iterable

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray

MOST_BINS = 128
# Added to a leaf's curvature, which shrinks the steps that rest on few rows.
PENALTY = 3.0

# For each node of a level, the column that it tests and the last bin that goes left.
Level = tuple[IntArray, np.ndarray]


def bin_edges(column: np.ndarray) -> FloatArray:
    """The largest value of each bin but the last, which is left for missing and unseen large values."""
    present = np.sort(column[~np.isnan(column)])
    different = np.unique(present)
    if len(different) > MOST_BINS:
        different = np.unique(present[np.arange(1, MOST_BINS) * len(present) // MOST_BINS])
    return np.append(different[different < present[-1:].sum()], np.inf)


def binned(columns: Iterable[np.ndarray], edges: list[FloatArray]) -> np.ndarray:
    """`bins[column, row]`."""
    return np.array([np.searchsorted(*pair) for pair in zip(edges, columns, strict=True)], dtype=np.uint8)


def grow_tree(
    bins: np.ndarray, edges: list[FloatArray], errors: np.ndarray, curvatures: np.ndarray, depth: int
) -> list[Level]:
    """The splits that lower the loss most, to second order. All columns' bins lie along one axis."""
    widths = np.array([len(edge) + 1 for edge in edges])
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


def find_leaves(bins: np.ndarray, levels: list[Level]) -> IntArray:
    nodes = np.zeros(bins.shape[1], dtype=np.intp)
    for level in levels:
        nodes = _descend(bins, nodes, level)
    return nodes
