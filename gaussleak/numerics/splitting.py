"""Random splits of rows that keep each class's share."""

import numpy as np

from gaussleak.inputs.arrays import IntArray


def stratified_folds(codes: IntArray, count: int, rng: np.random.Generator) -> list[IntArray]:
    """The positions in `codes`, in `count` shuffled folds that each have their share of every class."""
    rows = rng.permutation(len(codes))
    by_class = rows[np.argsort(codes[rows], kind="stable")]
    return [rng.permutation(by_class[i::count]) for i in range(count)]


def stratified_split(codes: IntArray, sizes: IntArray, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
    """The positions of `sizes[c]` random rows of each class c, and of the rest, both in random order."""
    rows = rng.permutation(len(codes))
    chosen = rank_in_class(codes[rows]) < sizes[codes[rows]]
    return rows[chosen], rows[~chosen]


def rank_in_class(codes: IntArray) -> IntArray:
    """For each row, how many earlier rows have its class."""
    counts = np.bincount(codes)
    ranks = np.empty(len(codes), dtype=np.intp)
    ranks[np.argsort(codes, kind="stable")] = np.arange(len(codes)) - np.repeat(
        counts.cumsum() - counts, counts
    )
    return ranks
