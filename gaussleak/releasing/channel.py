"""A channel from rows to words, and the odds that one or several such channels give a table's rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing.cells import nearest
from gaussleak.tables.encoding import Points
from gaussleak.tables.schema import Schema

BLOCK_ENTRIES = 2**21


@dataclass(frozen=True, eq=False)
class Cells:
    """A row of class c falls in cell c·K + k, where k has the least squared distance plus `tolls[c, k]`.

    An infinite toll closes a cell to a class.
    """

    centres: Points
    tolls: FloatArray

    def find(self, schema: Schema, values: FloatArray, labels: IntArray) -> IntArray:
        cells = np.empty(len(values), dtype=np.intp)
        for label, tolls in enumerate(self.tolls):
            entered = np.flatnonzero(np.isfinite(tolls))
            for rows in blocks(np.flatnonzero(labels == label), schema.width):
                best = nearest(schema.points(values[rows]), self.centres[entered], tolls[entered])
                cells[rows] = label * len(tolls) + entered[best]
        return cells


@dataclass(frozen=True, eq=False)
class WordChannel:
    """A row in cell i is released as `words[z]` with probability `matrix[i, z]`."""

    cells: Cells
    matrix: sparse.csr_array
    words: FloatArray

    @classmethod
    def plain(cls, centres: Points, words: FloatArray, classes: int) -> "WordChannel":
        """The channel that ignores the label, and releases the nearest word."""
        matrix = sparse.vstack([sparse.eye_array(len(words))] * classes, format="csr")
        return cls(Cells(centres, np.zeros((classes, len(words)))), matrix, words)


class Lottery:
    """The odds of each word for each row, when a row goes through channel m with probability `shares[m]`.

    `cells[m]` holds the rows' cells in channel m. Rows are drawn independently.
    """

    def __init__(
        self,
        schema: Schema,
        values: FloatArray,
        channels: Sequence[WordChannel],
        cells: Sequence[IntArray],
        shares: FloatArray,
    ) -> None:
        self.schema, self.values, self.cells, self.shares = schema, values, cells, shares
        self.words = np.concatenate([channel.words for channel in channels])
        self.matrix = sparse.block_diag([channel.matrix for channel in channels], format="csr")
        self.starts = np.cumsum([0] + [channel.matrix.shape[0] for channel in channels[:-1]])

    def law(self, labels: IntArray, rows: IntArray | slice = slice(None)) -> FloatArray:
        """For each class, the exact law of a random one of `rows`, released. Equal words count as one."""
        labels = labels[rows]
        counts = np.bincount(labels)
        filled = sparse.csr_array((len(counts), self.matrix.shape[0]))
        for share, start, cells in zip(self.shares, self.starts, self.cells, strict=True):
            filled += sparse.coo_array((share / counts[labels], (labels, start + cells[rows])), filled.shape)
        return (filled @ self.matrix @ self._same_words).toarray()

    @cached_property
    def _same_words(self) -> sparse.csr_array:
        kinds, _ = pd.factorize(np.array([word.tobytes() for word in self.words], dtype=object))
        return sparse.csr_array((np.ones(len(kinds)), (np.arange(len(kinds)), kinds)))

    def draw(self, rng: np.random.Generator) -> IntArray:
        """A word for each row."""
        drawn = np.empty(len(self.values), dtype=np.intp)
        for rows, odds in self._odds():
            running = np.cumsum(odds.data)
            first, last = odds.indptr[:-1], odds.indptr[1:] - 1
            picks = np.searchsorted(running, running[first] - odds.data[first] + rng.random(len(rows)))
            drawn[rows] = odds.indices[np.clip(picks, first, last)]
        return drawn

    def probabilities(self) -> sparse.csr_array:
        """The odds of each word for each row."""
        return sparse.vstack([odds for _, odds in self._odds()], format="csr")

    def spell(self, drawn: IntArray, names: pd.Index) -> pd.DataFrame:
        """The drawn words as a table."""
        return self.schema.decode(self.words).iloc[drawn].reset_index(drop=True).set_axis(names, axis=1)

    def column_distortions(self, drawn: IntArray) -> FloatArray:
        """Each column's distortion in one draw, without its weight."""
        columns = enumerate(self.schema.columns)
        return np.array(
            [column.cost(self.values[:, j], self.words[drawn, j]).mean() for j, column in columns]
        )

    def distortion(self, drawn: IntArray) -> float:
        """The distortion of one draw."""
        return float(np.mean(self.column_distortions(drawn) * [c.weight for c in self.schema.columns]))

    @cached_property
    def expected_distortion(self) -> float:
        return float(sum(odds @ cost for _, odds, cost in self._costs()) / len(self.values))

    def ceiling(self, chance: float) -> float:
        """A distortion that a draw exceeds with probability at most `chance`, by Chernoff's bound."""
        worst = variance = 0.0
        for first, odds, cost in self._costs():
            worst += np.maximum.reduceat(cost, first).sum()
            mean = np.add.reduceat(odds * cost, first)
            variance += odds @ np.square(cost - np.repeat(mean, np.diff(first, append=len(cost))))
        if variance > 1e-20:
            # Any slope gives a bound. The first is best for a normal sum, and heavy tails want the others.
            slopes = math.sqrt(2 * math.log(1 / chance) / variance) * np.array([1, 0.6, 0.3, 0.1, 0.02])
            bounds = math.log(1 / chance) / slopes
            for first, odds, cost in self._costs():
                peak = np.maximum.reduceat(cost, first)
                below = cost - np.repeat(peak, np.diff(first, append=len(cost)))
                moments = np.add.reduceat(odds * np.exp(np.outer(slopes, below)), first, axis=1)
                bounds += peak.sum() + np.log(moments).sum(axis=1) / slopes
            worst = min(worst, bounds.min())
        # Sums taken in another order may differ in their last digits.
        return float(worst / len(self.values)) * (1 + 1e-12)

    def _odds(self) -> Iterator[tuple[IntArray, sparse.csr_array]]:
        """Blocks of rows, each with its matrix of odds."""
        widths = np.diff(self.matrix.indptr)
        outcomes = sum(
            widths[start + cells].mean() for start, cells in zip(self.starts, self.cells, strict=True)
        )
        for rows in blocks(np.arange(len(self.values)), math.ceil(outcomes * self.values.shape[1])):
            parts = zip(self.shares, self.starts, self.cells, strict=True)
            first, *others = (share * self.matrix[start + cells[rows]] for share, start, cells in parts)
            yield rows, sum(others, first)

    def _costs(self) -> Iterator[tuple[IntArray, FloatArray, FloatArray]]:
        """For each block: where each row's outcomes start, and all outcomes' probabilities and costs."""
        for rows, odds in self._odds():
            values = np.repeat(self.values[rows], np.diff(odds.indptr), axis=0)
            yield odds.indptr[:-1], odds.data, self.schema.cost(values, self.words[odds.indices])


def blocks(rows: IntArray, width: int) -> Iterator[IntArray]:
    """`rows` in runs that take little memory at `width` numbers a row."""
    step = max(1, BLOCK_ENTRIES // width)
    return (rows[first : first + step] for first in range(0, len(rows), step))
