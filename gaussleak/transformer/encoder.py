"""From the values of rows to the codewords that stand for them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.tables.encoding import Number, PointArray
from gaussleak.tables.schema import Schema
from gaussleak.transformer.predictor import StackedPredictor, task_scores
from gaussleak.transformer.quantizer import Quantizer

BLOCK_ENTRIES = 2**20


@dataclass(frozen=True, eq=False)
class RowEncoder:
    """A row's point, or what `task` predicts from it, falls in one cell of each quantizer.

    The quantizers go by the row's label, or by the `posterior` of it if there is one. A new mechanism has one
    quantizer, whose output k is codeword k, and no `matrix`. In one from a version 1 file, `matrix` has a row
    for each quantizer, class and cell, and a table's row has the sum of those that it falls in for its odds.
    """

    schema: Schema
    task: StackedPredictor | None
    dither: float
    posterior: StackedPredictor | None
    quantizers: tuple[Quantizer, ...]
    matrix: sparse.csr_array | None
    codewords: FloatArray

    @cached_property
    def codebook(self) -> pd.DataFrame:
        return self.schema.decode(self.codewords)

    def draw(self, values: FloatArray, labels: IntArray, rng: np.random.Generator | None) -> IntArray:
        """The place of each row's codeword. `rng` is needed only if there is a matrix."""
        drawn = np.empty(len(values), np.intp)
        for rows, cells in self._cells(values, labels):
            if self.matrix is None:
                drawn[rows] = cells[0]
                continue
            assert rng is not None
            odds = self._odds(cells, labels[rows])
            running, first, last = np.cumsum(odds.data), odds.indptr[:-1], odds.indptr[1:] - 1
            picks = np.searchsorted(running, running[first] - odds.data[first] + rng.random(len(first)))
            drawn[rows] = odds.indices[np.clip(picks, first, last)]
        return drawn

    def probabilities(self, values: FloatArray, labels: IntArray) -> sparse.csr_array:
        """The odds of each codeword for each row."""
        blocks = [self._odds(cells, labels[rows]) for rows, cells in self._cells(values, labels)]
        return sparse.vstack([sparse.csr_array((0, len(self.codewords))), *blocks], format="csr")

    def law(self, drawn: IntArray, labels: IntArray, classes: int) -> FloatArray:
        """The share of each class that each different output has. Rows with no class do not count."""
        outputs, _ = pd.factorize(np.array([word.tobytes() for word in self.codewords], dtype=object))
        size, known = outputs.max() + 1, labels >= 0
        counts = np.bincount(labels[known] * size + outputs[drawn[known]], minlength=classes * size)
        counts = counts.reshape(classes, size)
        return counts / counts.sum(axis=1, keepdims=True).clip(1)

    def column_distortions(self, values: FloatArray, drawn: IntArray) -> FloatArray:
        """Each column's mean distortion, without its weight."""
        columns = enumerate(self.schema.columns)
        return np.array([column.cost(values[:, j], self.codewords[drawn, j]).mean() for j, column in columns])

    def distortion(self, by_column: FloatArray) -> float:
        return float(np.mean(by_column * [column.weight for column in self.schema.columns]))

    def _cells(self, values: FloatArray, labels: IntArray) -> Iterator[tuple[slice, list[IntArray]]]:
        step = max(1024, BLOCK_ENTRIES // max(self.schema.width, *self.quantizers[0].potentials.shape))
        for first in range(0, len(values), step):
            rows = slice(first, first + step)
            points = canonical_points(self.schema, values[rows])
            classes = self.posterior.predict(points) if self.posterior else labels[rows]
            scores = task_scores(self.task.predict(points), points, self.dither) if self.task else points
            yield rows, [quantizer.cells(scores, classes) for quantizer in self.quantizers]

    def _odds(self, cells: list[IntArray], labels: IntArray) -> sparse.csr_array:
        if self.matrix is None:
            return sparse.eye_array(len(self.codewords), format="csr")[cells[0]]
        start, odds = 0, sparse.csr_array((len(labels), len(self.codewords)))
        for quantizer, found in zip(self.quantizers, cells, strict=True):
            odds += self.matrix[start + labels * len(quantizer.centres) + found]
            start += quantizer.potentials.size
        return odds


def canonical_points(schema: Schema, values: FloatArray) -> PointArray:
    """Points that are the same whether the numbers came in single or in double precision."""
    # Single precision would blur a column whose values are close together for their size.
    narrow = [
        isinstance(column, Number) and 1e-30 < column.scale < 1e30 and abs(column.mean) < 1e3 * column.scale
        for column in schema.columns
    ]
    return schema.points(np.where(narrow, values.clip(-1e38, 1e38).astype(np.float32), values))
