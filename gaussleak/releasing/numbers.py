"""Drawing a numeric variable near each row's target, with the table's values and its local structure."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.numerics.trees import Level, bin_edges, binned, find_leaves, grow_tree
from gaussleak.releasing.bisection import order_within

ROWS_PER_LEAF = 50
DEEPEST = 9


class Moves(NamedTuple):
    """In standard deviations, a value may always move by `free`, and never by more than `largest`.

    Between those, it moves only as far as its quantile is off by more than `tolerated` standard errors.
    """

    free: float
    largest: float
    tolerated: float


# A tree's leaves are small, and following their noise would cost much distortion. Categories are large.
LEAF_MOVES, CATEGORY_MOVES = Moves(0.05, 0.2, 1.5), Moves(0, 0.75, 0.5)


@dataclass(frozen=True, eq=False)
class RankTree:
    """A tree for a number's rank, whose leaves stand for its conditional laws, as in the R package synthpop.

    `predictors` has a score for each category of a categorical variable, and None for a number.
    """

    predictors: dict[int, FloatArray | None]
    edges: list[FloatArray]
    levels: list[Level]
    fitted_leaves: IntArray

    @classmethod
    def fit(cls, rows: FloatArray, variable: int, categories: dict[int, int]) -> "RankTree":
        """Predict `variable`, where it is present, from those in `categories`, which has 0 for a number."""
        present = ~np.isnan(rows[:, variable])
        _, codes, counts = np.unique(rows[present, variable], return_inverse=True, return_counts=True)
        ranks = (counts.cumsum() - counts / 2)[codes] / len(codes) - 0.5

        def mean_ranks(j: int) -> FloatArray:
            category = rows[present, j].astype(np.intp)
            return np.bincount(category, ranks, categories[j]) / (
                np.bincount(category, None, categories[j]) + 1
            )

        predictors = {j: mean_ranks(j) if count else None for j, count in categories.items()}
        columns = [column[present] for column in _columns(rows, predictors)]
        edges = list(map(bin_edges, columns))
        bins, depth = binned(columns, edges), min(DEEPEST, int(np.log2(len(ranks) / ROWS_PER_LEAF)))
        levels = grow_tree(bins, edges, ranks, np.ones(len(ranks)), depth)
        return cls(predictors, edges, levels, find_leaves(bins, levels))

    def leaves(self, rows: FloatArray) -> IntArray:
        return find_leaves(binned(_columns(rows, self.predictors), self.edges), self.levels)


def _columns(rows: FloatArray, predictors: dict[int, FloatArray | None]) -> list[FloatArray]:
    return [rows[:, j] if s is None else s[rows[:, j].astype(np.intp)] for j, s in predictors.items()]


class Partition(NamedTuple):
    """The cell of each drawn row and of each value in the pool, and the moves that it may make."""

    drawn: IntArray
    real: IntArray
    moves: Moves


def draw_numbers(
    targets: np.ndarray,
    pool: FloatArray,
    partitions: list[Partition],
    bounds: tuple[FloatArray, FloatArray],
    unit: float,
) -> FloatArray:
    """The quantiles of `pool`, handed out in the order of the `targets`, and kept within their `bounds`.

    Each row first moves towards its quantile within its cell of each of the `partitions`, in turn.
    """
    ordered, order = np.sort(pool), np.argsort(targets)
    quantiles = ordered[((np.arange(len(targets)) + 0.5) * len(pool) / len(targets)).astype(np.intp)]
    values = np.empty(len(targets))
    values[order] = quantiles
    wanted, trace = values, np.argsort(order) * (1e-5 * unit / len(order))
    for partition in partitions:
        # The targets settle ties, through a trace of their ranks.
        wanted = _towards_cells(wanted, wanted + trace, pool, partition, unit)
    values[order[np.argsort(wanted.clip(*bounds)[order], kind="stable")]] = quantiles
    outside = np.flatnonzero((values < bounds[0]) | (values > bounds[1]))
    low, high = bounds[0][outside], bounds[1][outside]
    lowest, highest = np.searchsorted(ordered, low), np.searchsorted(ordered, high, side="right") - 1
    nearest = ordered[np.where(values[outside] < low, lowest, highest).clip(0, len(pool) - 1)]
    # A narrow range that holds no value of the pool is that of a sum.
    exact = (lowest > highest) & (low <= high) & (high - low < 1e-3 * unit)
    nearest[exact] = (low[exact] + high[exact]) / 2
    values[outside] = nearest
    return values


def _towards_cells(
    values: FloatArray,
    targets: np.ndarray,
    pool: FloatArray,
    partition: Partition,
    unit: float,
) -> FloatArray:
    leaves, pool_leaves, (free, largest, tolerance) = partition
    count = max(leaves.max(), pool_leaves.max()) + 1
    held, taking = np.bincount(pool_leaves, minlength=count), np.bincount(leaves, minlength=count)
    order = order_within(leaves, targets)
    leaf, start = leaves[order], values[order]
    shares = (np.arange(len(leaf)) - (taking.cumsum() - taking)[leaf] + 0.5) / taking[leaf]
    errors = tolerance * np.sqrt((shares * (1 - shares) + 1 / taking[leaf]) / taking[leaf])
    ordered, firsts = np.append(pool[order_within(pool_leaves, pool)], 0), (held.cumsum() - held)[leaf]

    def quantiles(shares: FloatArray, otherwise: FloatArray | float) -> FloatArray:
        inside = (shares > 0) & (shares < 1) & (held[leaf] > 0)
        return np.where(inside, ordered[firsts + (shares * held[leaf] * inside).astype(np.intp)], otherwise)

    tolerated = start.clip(quantiles(shares - errors, -np.inf), quantiles(shares + errors, np.inf))
    wanted = quantiles(shares, start).clip(tolerated - free * unit, tolerated + free * unit)
    moved = np.empty(len(values))
    moved[order] = wanted.clip(start - largest * unit, start + largest * unit)
    return moved
