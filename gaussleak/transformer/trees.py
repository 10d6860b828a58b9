"""Boosted trees as plain arrays.

scikit-learn grows the trees, and this module evaluates them, so a saved mechanism outlives any version of
that library. All trees are evaluated at once with bit masks, as in QuickScorer (Lucchese et al., 2015).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaussleak.inputs.arrays import FloatArray, IntArray

# A tree's leaves are the bits of one mask, from left to right.
LEAVES = 16
Masks = NDArray[np.uint16]
BLOCK_ENTRIES = 2**17


@dataclass(frozen=True, eq=False)
class Trees:
    """Split s of tree t rules out the leaves `left[t, s]` if `x[columns[t, s]]` is above `thresholds[t, s]`.

    A row ends in the leftmost leaf that remains. Tree t adds that leaf's value to output t mod `outputs`.
    """

    columns: IntArray
    thresholds: FloatArray
    left: Masks
    leaves: FloatArray
    outputs: int

    @classmethod
    def of(cls, booster: Any) -> "Trees":
        """The trees of a fitted histogram booster, without its constant term."""
        # scikit-learn has no public view of these trees. `stacking` checks them against its own output.
        trees = [tree.nodes for iteration in booster._predictors for tree in iteration]
        shape = len(trees), LEAVES - 1
        columns, thresholds = np.zeros(shape, np.intp), np.full(shape, np.inf)
        left, leaves = np.zeros(shape, np.uint16), np.zeros((len(trees), LEAVES))
        for t, nodes in enumerate(trees):
            # Nodes are listed depth first, so a split's left subtree runs up to its right child.
            is_leaf = nodes["is_leaf"].astype(bool)
            before, splits = np.cumsum(is_leaf) - is_leaf, nodes[~is_leaf]
            used = slice(len(splits))
            columns[t, used], thresholds[t, used] = splits["feature_idx"], splits["num_threshold"]
            left[t, used] = 2 ** before[splits["right"]] - 2 ** before[splits["left"]]
            leaves[t, : len(splits) + 1] = nodes["value"][is_leaf]
        return cls(columns, thresholds, left, leaves, booster.n_trees_per_iteration_)

    def subset(self, trees: IntArray) -> "Trees":
        """Some whole rounds of the trees."""
        columns, thresholds = self.columns[trees], self.thresholds[trees]
        return Trees(columns, thresholds, self.left[trees], self.leaves[trees], self.outputs)

    def predict(self, x: FloatArray) -> FloatArray:
        """The sum of the trees for each row of `x` and each output."""
        count = len(self.leaves)
        bins = [(np.searchsorted(edges, x[:, j]), masks) for j, edges, masks in self._remaining]
        starts, sums = LEAVES * np.arange(count), np.empty((len(x), self.outputs))
        step = max(1, BLOCK_ENTRIES // count)
        for first in range(0, len(x), step):
            rows = slice(first, first + step)
            remaining = bins[0][1].take(bins[0][0][rows], axis=0)
            for places, masks in bins[1:]:
                remaining &= masks.take(places[rows], axis=0)
            leftmost = np.bitwise_count((remaining - np.uint16(1)) & ~remaining)
            reached = self.leaves.take(starts + leftmost, mode="clip")
            sums[rows] = reached.reshape(len(reached), -1, self.outputs).sum(axis=1)
        return sums

    @cached_property
    def _remaining(self) -> list[tuple[int, FloatArray, Masks]]:
        """For each column, its thresholds, and the leaves that each tree has left between two of them."""
        tables = []
        for j in np.unique(self.columns):
            trees, splits = np.nonzero(self.columns == j)
            edges, places = np.unique(self.thresholds[trees, splits], return_inverse=True)
            masks = np.full((len(edges) + 1, len(self.leaves)), 2**LEAVES - 1, np.uint16)
            np.bitwise_and.at(masks, (places + 1, trees), ~self.left[trees, splits])
            tables.append((int(j), edges, np.bitwise_and.accumulate(masks)))
        return tables
