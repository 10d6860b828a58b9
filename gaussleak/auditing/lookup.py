"""Look-up tables from one column to the label, keyed by its range, its exact value, or some of its digits.

Smooth models miss a label that hides in digits, as when one class of whole numbers is moved by 0.37.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeAlias

import numpy as np
from scipy import sparse

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.numerics.digits import Fold, decimal_folds

Key: TypeAlias = Callable[[FloatArray], np.ndarray]

# The evidence, in standard deviations, from which a table is worth learning from.
CONVINCING = 3
MOST_TABLES = 32
SCREENED_CELLS = 1_000_000
FEWEST_SCREENED_ROWS = 1000
# Times are read as seconds. These are the step and the number of steps in each of their cycles.
CYCLES = {"hour": (3600, 24), "weekday": (86_400, 7), "month": (2_629_746, 12)}


@dataclass(frozen=True)
class LookupTable:
    """The count of each symbol of a column in each class of the fitting rows.

    `key` maps values to symbols from 0 up. One more symbol, the last, stands for a missing value.
    """

    name: str
    key: Key
    counts: IntArray

    @classmethod
    def fit(cls, name: str, key: Key, size: int, values: FloatArray, c: IntArray) -> Self:
        classes = c.max() + 1
        cells = _symbols(values, key, size) * classes + c
        return cls(name, key, np.bincount(cells, minlength=(size + 1) * classes).reshape(-1, classes))

    def symbols(self, values: FloatArray) -> IntArray:
        return _symbols(values, self.key, len(self.counts) - 1)

    def guess(self, values: FloatArray) -> IntArray:
        """The class under which each value's symbol was likeliest."""
        return np.argmax(self.counts / np.maximum(self.counts.sum(axis=0), 1), axis=1)[self.symbols(values)]

    @property
    def evidence(self) -> float:
        """How far Pearson's χ² stands above its mean under independence, in standard deviations."""
        counts = self.counts[self.counts.any(axis=1)][:, self.counts.any(axis=0)]
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        freedom = (len(counts) - 1) * (counts.shape[1] - 1)
        return float((np.sum((counts - expected) ** 2 / expected) - freedom) / np.sqrt(2 * max(freedom, 1)))

    @property
    def cross_validated(self) -> float:
        """The balanced accuracy of `guess` on the fitting rows, each left out in turn, up to a factor."""
        sizes = np.maximum(self.counts.sum(axis=0), 1)
        shares = self.counts / sizes
        best = shares.max(axis=1)
        runner_up = np.sort(shares, axis=1)[:, -2] if shares.shape[1] > 1 else 0
        return float(best[best - 1 / sizes[shares.argmax(axis=1)] > runner_up].sum())


def _symbols(values: FloatArray, key: Key, missing: int) -> IntArray:
    symbols = key(values)
    return np.where(np.isnan(values) | np.isnan(symbols), missing, symbols).astype(np.intp)


def _place_among(known: FloatArray, values: FloatArray) -> IntArray:
    """Each value's place among the known ones, in order. All others share the place after the last."""
    places = np.searchsorted(known, values)
    return np.where(np.append(known, np.nan)[places] == values, places, len(known))


def _place_in_cycle(step: float, size: int, values: FloatArray) -> FloatArray:
    return np.floor(values / step) % size


def lookup_tables(values: FloatArray, c: IntArray) -> list[LookupTable]:
    """A table for every key that suits these values, the plainest first."""
    present = np.sort(values[~np.isnan(values)])
    bins = round(len(present) ** (1 / 3)) + 1
    edges = present[np.arange(1, bins) * len(present) // bins] if len(present) else present
    keys: list[tuple[str, Key, int]] = [("range", edges.searchsorted, bins)]
    repeats = present[1:][present[1:] == present[:-1]]
    if len(known := np.unique(repeats)):
        keys.append(("exact value", partial(_place_among, known), len(known) + 1))
    # Where values repeat often, the exact value says all that its digits do.
    if len(repeats) < 0.95 * len(present):
        folds = [(Fold(period), period) for period in (10, 100) if period < present[-1] / 2 - present[0] / 2]
        if np.any(present != np.round(present)):
            # Every second power of ten, at two digits each, reads all the digits whatever the unit.
            decimal = [(fold, 100) for fold in decimal_folds(present, first=1)[::2]]
            folds += [(Fold(1), 20), *decimal, (Fold(bits=8), 16)]
        for fold, size in folds:
            name = "last digits" if fold.period > 1 or fold.bits else "fractional part"
            keys.append((name, partial(fold.digits, symbols=size), size))
        for name, (step, size) in CYCLES.items():
            if step * size < present[-1] / 2 - present[0] / 2:
                keys.append((name, partial(_place_in_cycle, step, size), size))
    return [LookupTable.fit(*key, values, c) for key in keys]


def symbol_indicators(x: FloatArray, c: IntArray) -> Callable[[FloatArray], sparse.csr_array]:
    """Indicators for the symbols of the most telling look-up tables on a matrix's columns."""
    rows = max(FEWEST_SCREENED_ROWS, SCREENED_CELLS // x.shape[1])
    found = [(i, table) for i in range(x.shape[1]) for table in lookup_tables(x[:rows, i], c[:rows])]
    evidence = np.array([table.evidence for _, table in found])
    count = np.clip(np.sum(evidence > CONVINCING), 1, MOST_TABLES)
    tables = [found[k] for k in np.argsort(-evidence, kind="stable")[:count]]
    starts = np.cumsum([0, *(len(table.counts) for _, table in tables)])

    def indicators(x: FloatArray) -> sparse.csr_array:
        places = np.column_stack([table.symbols(x[:, i]) for i, table in tables]) + starts[:-1]
        firsts = np.arange(len(x) + 1) * places.shape[1]
        return sparse.csr_array((np.ones(places.size), places.ravel(), firsts), shape=(len(x), starts[-1]))

    return indicators
